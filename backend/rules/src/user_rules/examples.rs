//! Runs the examples that a rule carries.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use unstick_plan::Edit;
use utoipa::ToSchema;

use super::cel::{Failure, JsonMap, Meter, Variables, with_room_on_stack};
use super::document::NO_CLUSTER;
use super::format::{Example, Expectation};
use super::rule::UserRule;

/// 2026-01-01T00:00:00Z. An example gives the same result on any day.
const DEFAULT_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);
const DEFAULT_NAME: &str = "example";

/// How one of a rule's examples went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[non_exhaustive]
pub struct ExampleResult {
    /// The rule's id.
    pub rule: String,
    /// The example's name.
    pub name: String,
    /// The line of that name in its file or pack.
    pub line: u64,
    /// Null if it passed.
    pub failure: Option<String>,
}

impl UserRule {
    /// Runs each of its examples.
    pub fn test(&self) -> Vec<ExampleResult> {
        let result = |example: &Example| ExampleResult {
            rule: self.id.clone(),
            name: example.name.value.clone(),
            line: example.name.referenced.line(),
            failure: self.run(example).err(),
        };
        with_room_on_stack(|| self.examples.iter().map(result).collect())
    }

    fn run(&self, example: &Example) -> Result<(), String> {
        let object = complete(&example.object, &self.subjects.kind.kind);
        let cluster = example.cluster.as_ref().map(|cluster| complete(cluster, "Cluster").to_string());
        let is_cluster = self.subjects.kind == crate::kind::Kind::Cluster.open();
        let text = object.to_string();
        let cluster = cluster.unwrap_or_else(|| if is_cluster { text.clone() } else { NO_CLUSTER.to_owned() });
        let mut related = Vec::new();
        for relation in &self.relations {
            let objects = example.related.get(&relation.name).into_iter().flatten();
            let objects: Vec<_> = objects.map(|it| complete(it, &relation.objects.kind.kind).to_string()).collect();
            related.push((relation.name.as_str(), objects));
        }
        let variables = Variables {
            object: JsonMap::new(&text),
            cluster: JsonMap::new(&cluster),
            related: related
                .iter()
                .map(|(name, all)| (*name, all.iter().map(|it| JsonMap::new(it)).collect()))
                .collect(),
            now: example.now.unwrap_or(DEFAULT_TIME),
        };
        let meter = Meter::default();
        let (outcome, said) = match self.outcome(&variables, &meter) {
            Ok(outcome) => outcome,
            Err(failure) => (Expectation::BlindSpot, failure.0),
        };
        if outcome != example.expect {
            let got = if said.is_empty() { words(outcome).to_owned() } else { format!("{}: {said}", words(outcome)) };
            return Err(format!("expected {}, and got {got}", words(example.expect)));
        }
        if example.summary.as_ref().is_some_and(|summary| summary.trim() != said) {
            return Err(format!("the summary is \"{said}\""));
        }
        let Some(wanted) = &example.fixed else { return Ok(()) };
        let changes = self.changes(&object, &variables, &meter).map_err(|why| format!("there is no fix: {why}"))?;
        let fixed = Edit::new(&object, changes, Vec::new())?.applied_to(&object)?;
        if has(&fixed, &json!(wanted)) { Ok(()) } else { Err(format!("the fixed object is {fixed}")) }
    }

    /// With the summary, if there is a fault.
    fn outcome(&self, variables: &Variables, meter: &Meter) -> Result<(Expectation, String), Failure> {
        if !self.finds_fault(variables, meter)? {
            return Ok((Expectation::Healthy, String::new()));
        }
        let fault = self.describe(variables, meter);
        let is_young = |since| !self.grace.is_zero() && variables.now.duration_since(since) < self.grace;
        let outcome = if fault.since.is_some_and(is_young) { Expectation::Underway } else { Expectation::Finding };
        fault.failure.map_or(Ok((outcome, fault.summary)), Err)
    }
}

fn words(outcome: Expectation) -> &'static str {
    match outcome {
        Expectation::Finding => "a finding",
        Expectation::Underway => "a state that is under way",
        Expectation::Healthy => "no finding",
        Expectation::BlindSpot => "a blind spot",
    }
}

/// With the kind and the name that every real object has.
fn complete(fields: &BTreeMap<String, Value>, kind: &str) -> Value {
    let mut object = json!({ "kind": kind, "metadata": { "name": DEFAULT_NAME } });
    json_patch::merge(&mut object, &json!(fields));
    object
}

/// Whether `object` has every field of `wanted`. A list must have the same items in the same order.
fn has(object: &Value, wanted: &Value) -> bool {
    match (object, wanted) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, wanted)| has(&object[name], wanted)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| has(item, wanted))
        }
        _ => object == wanted,
    }
}
