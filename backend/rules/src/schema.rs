//! Checks a Cluster's variables against a class's schemas, as Cluster API's webhook would. CEL rules and formats are left out.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::Value;

use crate::Path;
use crate::model::{Class, Topology};
use crate::redact::REDACTED;

/// TKG's own webhook fills this variable in, and it can look undeclared where it is accepted.
const FILLED_BY_TKG: &str = "TKR_DATA";
/// The booleans of YAML 1.1 that later versions take for text.
const BOOLEAN_WORDS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];

/// Why the webhook would refuse something. It never quotes a value.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    pub path: String,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Problem {
    #[error("is not declared by the class")]
    Undeclared,
    #[error("is required by the class, and is not set")]
    Missing,
    #[error("is set more than once")]
    Repeated,
    /// A text such as `yes` where a boolean must be. In a manifest, kubectl reads it as one.
    #[error("must be of type boolean")]
    BooleanWord,
    #[error("{0}")]
    Invalid(String),
}

pub fn refusals(topology: &Topology, class: &Class) -> Vec<Refusal> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let variables = topology.all_variables().chain(topology.machine_pool_overrides());
    for (pool, variable) in variables.filter(|(_, variable)| variable.name != FILLED_BY_TKG) {
        let path = variable.path(pool);
        let whole = || path.prefix(path.0.len() - 1).to_string();
        if !seen.insert((pool.map(|pool| (pool.list(), &pool.name)), &variable.name, &variable.definition_from)) {
            found.push(Refusal { path: whole(), problem: Problem::Repeated });
        }
        match class.schema(&variable.name, &variable.definition_from) {
            Some(schema) => validate(&path.to_string(), &variable.value(), schema, false, &mut found),
            None if class.knows_all_variables() => {
                found.push(Refusal { path: whole(), problem: Problem::Undeclared });
            }
            None => {}
        }
    }
    for (name, definition) in class.definitions().filter(|(name, _)| *name != FILLED_BY_TKG) {
        let has_default = !definition["schema"]["openAPIV3Schema"]["default"].is_null();
        if definition["required"] == true && !has_default && topology.variable(name).is_none() {
            found.push(Refusal { path: Path::to_string(&Topology::variable_path(name)), problem: Problem::Missing });
        }
    }
    found.sort();
    found.dedup();
    found
}

/// Whether an object's schema admits a field of that name.
pub fn allows(schema: &Value, field: &str) -> bool {
    schema["properties"].get(field).is_some()
        || schema.get("additionalProperties").is_some_and(|additional| *additional != false)
        || keeps_unknown_fields(schema)
}

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn validate(path: &str, value: &Value, schema: &Value, is_lenient: bool, found: &mut Vec<Refusal>) {
    let mut refuse = |path: String, problem| found.push(Refusal { path, problem });
    let is_boolean_word = |text: &str| BOOLEAN_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if schema["type"] == "boolean" && value.as_str().is_some_and(is_boolean_word) {
        return refuse(path.to_owned(), Problem::BooleanWord);
    }
    if let Some(problem) = mismatch(value, schema) {
        return refuse(path.to_owned(), Problem::Invalid(problem));
    }
    // What lies under a schema that keeps unknown fields is given the benefit of the doubt.
    let is_lenient = is_lenient || keeps_unknown_fields(schema);
    match value {
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                if !fields.contains_key(name) && schema["properties"][name]["default"].is_null() {
                    refuse(format!("{path}.{name}"), Problem::Missing);
                }
            }
            for (name, field) in fields {
                let path = format!("{path}.{name}");
                match schema["properties"]
                    .get(name)
                    .or(schema.get("additionalProperties").filter(|own| own.is_object()))
                {
                    Some(schema) => validate(&path, field, schema, is_lenient, found),
                    None if is_lenient || allows(schema, name) => {}
                    None => found.push(Refusal { path, problem: Problem::Undeclared }),
                }
            }
        }
        Value::Array(items) if schema["items"].is_object() => {
            for (index, item) in items.iter().enumerate() {
                validate(&format!("{path}[{index}]"), item, &schema["items"], is_lenient, found);
            }
        }
        _ => {}
    }
}

fn mismatch(value: &Value, schema: &Value) -> Option<String> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    let has_type = match wanted {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        _ => true,
    };
    // Of a redacted text only the type is known.
    if value.is_null() || has_type && value.as_str().is_some_and(|text| text.contains(REDACTED)) {
        return None;
    }
    if !has_type {
        return Some(format!("must be of type {wanted}"));
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some(format!("must be one of {}", schema["enum"]));
    }
    if let (Some(text), Some(pattern)) = (value.as_str(), schema["pattern"].as_str())
        && Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
    {
        return Some(format!("must match {pattern}"));
    }
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        _ => return None,
    };
    let too_small =
        schema[least].as_f64().is_some_and(|limit| size < limit || size == limit && schema["exclusiveMinimum"] == true);
    let too_large =
        schema[most].as_f64().is_some_and(|limit| size > limit || size == limit && schema["exclusiveMaximum"] == true);
    let broken = too_small.then_some(least).or(too_large.then_some(most))?;
    Some(format!("is outside the class's {broken} of {}", schema[broken]))
}
