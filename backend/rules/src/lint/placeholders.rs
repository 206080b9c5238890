//! Values that a template has yet to fill in, such as clusterctl's `${WORKER_MACHINE_COUNT}`. Nothing is said of them.

use serde_json::Value;

/// Fields that are text in every object, and so can be read with a placeholder in them.
const TEXTS: &[&str] = &["name", "namespace", "class", "classNamespace", "clusterName", "version", "value"];

pub fn has_placeholder(text: &str) -> bool {
    ["${", "$(", "{{"].iter().any(|opening| text.contains(opening))
}

/// The names of the variables in a text.
pub fn variables(text: &str) -> Vec<&str> {
    text.split("${").skip(1).filter_map(|rest| rest.split('}').next()).collect()
}

fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(has_placeholder)
}

/// A copy that the typed views can read. A placeholder may stand for a number or a list, so it is left out.
pub fn readable(object: &Value) -> Value {
    let mut copy = object.clone();
    leave_out(&mut copy);
    copy
}

fn leave_out(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(leave_out),
        Value::Object(fields) => {
            fields.retain(|name, field| !is_placeholder(field) || TEXTS.contains(&name.as_str()));
            let holds_args = fields.get("name").and_then(Value::as_str).is_some_and(is_args);
            for (name, field) in fields {
                match name.as_str() {
                    // The name of an arg counts whatever its value, which is always text.
                    "value" if holds_args && field.is_object() => {}
                    name if is_args(name) => {}
                    "value" => blank(field),
                    _ => leave_out(field),
                }
            }
        }
        _ => {}
    }
}

fn is_args(name: &str) -> bool {
    name == "extraArgs" || name.ends_with("ExtraArgs")
}

/// In a variable a placeholder becomes a null, which counts as set and which every schema accepts.
fn blank(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Object(fields) => fields.values_mut().for_each(blank),
        text if is_placeholder(text) => *text = Value::Null,
        _ => {}
    }
}
