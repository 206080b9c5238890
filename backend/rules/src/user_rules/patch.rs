//! Turns a rule's merge patch into changes, each of which knows the value before it and so can be reverted.

use serde_json::Value;
use unstick_plan::redact::REDACTED;
use unstick_plan::{Change, Path, Segment};

const MAX_CHANGES: usize = 100;
const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;
/// With the value `delete`, it removes the list item that holds it, as in a strategic merge patch.
const DIRECTIVE: &str = "$patch";

/// What `patch` changes in `object`, or why a rule may not make it.
pub fn changes(object: &Value, patch: &Value) -> Result<Vec<Change>, String> {
    let text = patch.to_string();
    if !patch.is_object() {
        return Err("the result is no map".to_owned());
    }
    if text.len() > MAX_BYTES || depth(patch) > MAX_DEPTH {
        return Err(format!("the patch is larger than {} KiB, or deeper than {MAX_DEPTH} levels", MAX_BYTES >> 10));
    }
    if text.contains(REDACTED) {
        return Err("the patch holds a value that is masked in this snapshot".to_owned());
    }
    let mut changes = Vec::new();
    merge(object, Path::default(), patch, &mut changes)?;
    match changes.iter().find(|change| !may_change(&change.path)) {
        Some(change) => Err(format!("the patch changes {}, which no rule may change", change.path)),
        None if changes.is_empty() => Err("the patch changes nothing".to_owned()),
        None if changes.len() > MAX_CHANGES => Err(format!("the patch changes more than {MAX_CHANGES} fields")),
        None => Ok(changes),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or_default(),
        _ => 0,
    }
}

/// The rest of the metadata says which object it is, or has other objects deleted with it.
fn may_change(path: &Path) -> bool {
    let is = |position: usize, names: &[&str]| matches!(path.0.get(position), Some(Segment::Field(name)) if names.contains(&name.as_str()));
    if is(0, &["metadata"]) { is(1, &["labels", "annotations"]) } else { !is(0, &["apiVersion", "kind", "status"]) }
}

fn are_named(items: &[Value]) -> bool {
    items.iter().all(|item| item["name"].is_string())
}

fn merge(object: &Value, path: Path, patch: &Value, changes: &mut Vec<Change>) -> Result<(), String> {
    let present = path.get(object);
    let present_items = present.map_or(Some(&[][..]), |present| present.as_array().map(Vec::as_slice));
    match (patch, present_items) {
        (Value::Object(fields), _) if present.map_or(!fields.is_empty(), Value::is_object) => {
            if fields.contains_key(DIRECTIVE) {
                return Err(format!("{DIRECTIVE} can only delete a named item of a list"));
            }
            fields.iter().try_for_each(|(name, field)| merge(object, path.clone().field(name), field, changes))?;
        }
        (Value::Array(items), Some(present)) if !items.is_empty() && are_named(items) && are_named(present) => {
            for (item, name) in items.iter().filter_map(|item| Some((item, item["name"].as_str()?))) {
                let count = |items: &[Value]| items.iter().filter(|other| other["name"] == name).count();
                let place = path.clone().item(name);
                match count(present) {
                    0 | 1 if item[DIRECTIVE] == "delete" => merge(object, place, &Value::Null, changes)?,
                    0 if count(items) == 1 => changes.push(Change::of(object, place, Some(item.clone()))),
                    1 if count(items) == 1 => merge(object, place, item, changes)?,
                    _ => return Err(format!("{path} has several items of one name")),
                }
            }
        }
        _ => {
            let after = Some(patch).filter(|patch| !patch.is_null());
            if present != after {
                changes.push(Change::of(object, path, after.cloned()));
            }
        }
    }
    Ok(())
}
