//! Templates. One with clusterctl's `${VARIABLES}` can be read as it is, and one for Helm or ytt cannot.

use serde_json::Value;

/// Private-use characters, which stand in for a variable's braces while the YAML is parsed.
const OPEN: &str = "$\u{e000}";
const CLOSE: &str = "\u{e001}";

/// The text with each variable as one plain word, which is valid even in `[${POD_CIDR}]`. A default is dropped, since
/// whoever fills the template in may give another value. No line moves.
pub fn hide_variables(text: &str) -> String {
    let mut parts = text.split("${");
    let mut hidden = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let variable = part.split_once('}').filter(|(inside, _)| !inside.contains('\n'));
        let name = variable.and_then(|(inside, _)| {
            inside.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next()
        });
        match name.filter(|name| !name.is_empty()).zip(variable) {
            Some((name, (_, rest))) => hidden.extend([OPEN, name, CLOSE, rest]),
            None => hidden.extend(["${", part]),
        }
    }
    hidden
}

/// Gives a text that was parsed from such a one its variables back.
fn restore(text: &str) -> String {
    text.replace(OPEN, "${").replace(CLOSE, "}")
}

pub fn restore_variables(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(OPEN) => *text = restore(text),
        Value::Array(items) => items.iter_mut().for_each(restore_variables),
        Value::Object(fields) => {
            fields.values_mut().for_each(restore_variables);
            *fields = std::mem::take(fields).into_iter().map(|(key, field)| (restore(&key), field)).collect();
        }
        _ => {}
    }
}

/// ytt's directives are comments to YAML, so its templates would parse, with their values missing.
pub fn is_for_ytt(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("#@") || line.contains(": #@ "))
}

/// For a text that is not valid YAML.
pub fn is_for_helm(text: &str) -> bool {
    text.contains("{{")
}
