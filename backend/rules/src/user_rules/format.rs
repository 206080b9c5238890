//! A rule as its author writes it. The comments here are the help that an editor shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_saphyr::Spanned;
use unstick_plan::Side;
use utoipa::ToSchema;

use crate::finding::Severity;

/// A text, and the line that it stands on.
pub type Text = Spanned<String>;

/// The JSON Schema of a rule, for editors.
pub fn rule_schema() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Document>().to_value();
    schema.sort_all_objects();
    schema
}

/// A rule for Unstick: a fault that an object can have, written in CEL.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "Unstick rule")]
pub struct Document {
    #[schemars(with = "String", extend("const" = "unstick.io/v1"))]
    pub api_version: Text,
    #[schemars(with = "String", extend("const" = "Rule"))]
    pub kind: Text,
    pub metadata: Metadata,
    pub spec: Spec,
}

/// Other fields, such as labels, are allowed and mean nothing to Unstick.
#[derive(Deserialize, JsonSchema)]
pub struct Metadata {
    /// The rule's id, in findings, settings and silences.
    #[schemars(with = "String", extend("pattern" = "^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$"))]
    pub name: Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// What the rule finds, in one line.
    #[schemars(with = "String")]
    pub title: Text,
    /// A critical finding also blocks an upgrade.
    #[schemars(with = "String", extend("enum" = ["critical", "warning", "info"]))]
    pub severity: Severity,
    /// How long the state may last before it is a finding, such as 10m or 2h.
    #[schemars(with = "Option<String>")]
    pub grace: Option<Text>,
    /// The objects that the rule looks at, one by one.
    #[serde(rename = "match")]
    pub subjects: Match,
    /// Other objects that the expressions read. Each entry is a list in CEL, as `related.NAME`.
    #[serde(default)]
    pub related: BTreeMap<String, Related>,
    /// CEL: true if `object` has the fault. `cluster`, `related` and `now` are bound too.
    #[schemars(with = "String")]
    pub when: Text,
    /// CEL: the time at which the fault began, from which the grace period counts.
    #[schemars(with = "Option<String>")]
    pub since: Option<Text>,
    /// CEL: one sentence that says what is wrong with this object.
    #[schemars(with = "String")]
    pub summary: Text,
    /// The facts that a finding shows.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// What a person should do.
    pub advice: Option<String>,
    /// The ids of rules whose findings are symptoms of this one's, and fold under it.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub explains: Vec<Text>,
    /// The ids of rules under whose findings this one's fold.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub explained_by: Vec<Text>,
    /// The rule's page.
    #[serde(default)]
    pub manual: ManualPage,
    /// A patch of the object, which a person can approve.
    pub fix: Option<Fix>,
    /// Examples, which `unstick rules test` runs.
    #[serde(default)]
    pub tests: Vec<Example>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// The API server that holds them; by default, the management cluster's.
    #[schemars(with = "Option<String>", extend("enum" = ["management", "workload"]))]
    pub side: Option<Side>,
    /// Their API group, without a version. Leave it out for the core group.
    #[serde(default)]
    pub api_group: String,
    /// Their kind, as the objects spell it.
    #[schemars(with = "String")]
    pub kind: Text,
    /// The kind's plural for RBAC, if it is irregular.
    pub resource: Option<String>,
    /// Only those in this namespace.
    pub namespace: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Related {
    /// The API server that holds them; by default, that of the matched object.
    #[schemars(with = "Option<String>", extend("enum" = ["management", "workload"]))]
    pub side: Option<Side>,
    /// Their API group, without a version. Leave it out for the core group.
    #[serde(default)]
    pub api_group: String,
    /// Their kind, as the objects spell it.
    #[schemars(with = "String")]
    pub kind: Text,
    /// The kind's plural for RBAC, if it is irregular.
    pub resource: Option<String>,
    /// Only those in this namespace.
    pub namespace: Option<String>,
    /// How they relate to the matched object.
    pub via: Via,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Via {
    /// They belong to the same cluster.
    Cluster,
    /// They lie in the same namespace.
    Namespace,
    /// They own it.
    Owner,
    /// It owns them.
    Owned,
    /// It refers to them.
    Reference,
    /// They refer to it.
    Referrer,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// Where the fact was seen, such as the name of a field.
    pub source: String,
    /// CEL: the fact. Null leaves it out.
    #[schemars(with = "String")]
    pub value: Text,
}

/// Plain text, in which backticks mark names and commands.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ManualPage {
    /// Why the fault comes about, and what harm it does.
    pub cause: String,
    /// How the rule tells.
    pub detection: String,
    /// What looks alike, and is something else.
    pub not_this_fault: String,
    /// The fix, or what a person should do.
    pub remedy: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fix {
    /// What the fix does, in one line.
    #[schemars(with = "String")]
    pub title: Text,
    /// CEL: the fix is offered only where this is true.
    #[schemars(with = "Option<String>")]
    pub only_if: Option<Text>,
    /// CEL: a merge patch of the object. Null removes a field, and the items of a list are merged by their `name`.
    #[schemars(with = "String")]
    pub patch: Text,
    /// Whether the change makes Cluster API replace nodes. Unless this is false, the gates for a rollout apply.
    pub replaces_nodes: Option<bool>,
    /// What the approver should know.
    pub impact: Option<String>,
    /// CEL: what must be true in the end, besides that `when` is false.
    #[schemars(with = "Option<String>")]
    pub verify: Option<Text>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Example {
    /// What the example shows.
    #[schemars(with = "String")]
    pub name: Text,
    /// The object. It needs only the fields that the rule reads.
    pub object: BTreeMap<String, Value>,
    /// Its Cluster.
    pub cluster: Option<BTreeMap<String, Value>>,
    /// The objects of each entry of `related`. One that is left out is an empty list.
    #[serde(default)]
    pub related: BTreeMap<String, Vec<BTreeMap<String, Value>>>,
    /// The time, such as 2026-01-01T00:00:00Z, which is the default.
    #[schemars(with = "Option<String>")]
    pub now: Option<Timestamp>,
    /// What the rule must say.
    pub expect: Expectation,
    /// The summary that the finding must have.
    pub summary: Option<String>,
    /// Fields that the object must have after the fix. A null stands for a field that is gone.
    pub fixed: Option<BTreeMap<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Expectation {
    /// The object has the fault.
    Finding,
    /// It has the fault, and `since` lies within the grace period.
    Underway,
    /// It does not have the fault.
    Healthy,
    /// The rule fails on it.
    BlindSpot,
}
