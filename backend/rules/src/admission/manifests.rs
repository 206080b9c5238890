//! One policy, and what all share: whose writes they judge, and that only a new fault counts.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use super::expressions::{Variable, silences_of};
use super::options::AdmissionOptions;
use crate::Kind;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// Unstick's own fixes, and `clusterctl move`, which creates a cluster anew with the faults that it had.
const TRUSTED_FIELD_MANAGERS: [&str; 2] = ["unstick", "clusterctl"];

pub struct Policy {
    pub rule: &'static str,
    /// Tells the policies of one rule apart.
    pub suffix: &'static str,
    pub kind: Kind,
    /// Whether it runs once for each ClusterClass of the namespace, which is then `params`.
    pub reads_classes: bool,
    /// Each is computed for the new object and for the old one. The last is `faults`: a sentence for each fault, which
    /// must stay the same for as long as the fault does.
    pub variables: Vec<Variable>,
    /// What to write in its place.
    pub advice: &'static str,
}

impl Policy {
    fn name(&self) -> String {
        format!("unstick-{}{}", self.rule, self.suffix)
    }

    pub fn manifest(&self, options: &AdmissionOptions) -> Value {
        let kind = self.kind.info();
        let rule = self.rule;
        let mut spec = json!({
            // A policy that cannot be evaluated must never keep anyone from mending a cluster.
            "failurePolicy": "Ignore",
            "matchConstraints": { "resourceRules": [{
                "apiGroups": [kind.group],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [kind.plural],
            }] },
            "matchConditions": [
                named("not-a-controller", &is_a_person(options)),
                named("not-a-fix-or-a-move", &format!(
                    "!(dyn(request.options).?fieldManager.orValue('') in {})", json!(TRUSTED_FIELD_MANAGERS)
                )),
                named("not-silenced", &format!("!{}.exists(entry, entry in ['*', '{rule}'])", silences_of("object"))),
            ],
            "variables": self.variables_of_both_objects(),
            "validations": [{
                "expression": "variables.added.size() == 0",
                "message": format!("{rule}: {}", self.advice),
                "messageExpression": format!(
                    "variables.added[0] + (variables.added.size() > 1 \
                     ? ' There are ' + string(variables.added.size()) + ' such faults. ' : ' ') + {}",
                    json!(self.advice)
                ),
            }],
        });
        if self.reads_classes {
            let api_version = format!("{}/{}", Kind::ClusterClass.info().group, options.class_version);
            spec["paramKind"] = json!({ "apiVersion": api_version, "kind": Kind::ClusterClass.to_string() });
        }
        self.object("ValidatingAdmissionPolicy", spec)
    }

    pub fn binding(&self, options: &AdmissionOptions) -> Value {
        let actions: &[&str] = if options.deny { &["Deny"] } else { &["Warn", "Audit"] };
        let mut spec = json!({ "policyName": self.name(), "validationActions": actions });
        if self.reads_classes {
            spec["paramRef"] = json!({ "selector": {}, "parameterNotFoundAction": "Allow" });
        }
        self.object("ValidatingAdmissionPolicyBinding", spec)
    }

    fn object(&self, kind: &str, spec: Value) -> Value {
        let metadata = json!({ "name": self.name(), "labels": { "app.kubernetes.io/name": "unstick" } });
        json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec })
    }

    fn variables_of_both_objects(&self) -> Vec<Value> {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\w+)").expect("a valid pattern"));
        let mut variables = Vec::new();
        for (object, suffix) in [("object", ""), ("oldObject", "Before")] {
            let resolve = |placeholder: &Captures| match &placeholder[1] {
                "object" => object.to_owned(),
                name => format!("variables.{name}{suffix}"),
            };
            variables.extend(self.variables.iter().map(|(name, expression)| {
                named(&format!("{name}{suffix}"), &PLACEHOLDER.replace_all(expression, resolve))
            }));
        }
        variables.push(named(
            "added",
            "variables.faults.filter(fault, oldObject == null || !(fault in variables.faultsBefore))",
        ));
        variables
    }
}

fn is_a_person(options: &AdmissionOptions) -> String {
    let is_person = "!request.userInfo.username.matches('^system:(serviceaccount:|kube-)')";
    match options.checked_accounts.as_slice() {
        [] => is_person.to_owned(),
        accounts => format!("{is_person} || request.userInfo.username in {}", json!(accounts)),
    }
}

fn named(name: &str, expression: &str) -> Value {
    json!({ "name": name, "expression": expression.split_whitespace().collect::<Vec<_>>().join(" ") })
}
