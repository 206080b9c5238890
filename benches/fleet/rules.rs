//! The row about users' rules.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use unstick_lab::Fleet;

use crate::BINARY;
use crate::check::{FOUND_SOMETHING, check, file, in_turns, path};
use crate::measure;
use crate::report::{Line, Target};

const VARIANTS: usize = 5;

/// A kind, and how its objects relate to the matched one.
type Relation = (&'static str, &'static str);

/// A kind, what it relates to, and a `when` that is false throughout the fleet. `#` is the variant.
const SHAPES: [(&str, Option<Relation>, &str); 10] = [
    ("Cluster", None, "semver(object.spec.topology.version) < semver('1.1#')"),
    ("Cluster", None, "object.spec.topology.variables.exists(it, it.name == 'retired#')"),
    ("Cluster", None, "object.spec.topology.workers.machineDeployments.exists(it, it.?replicas.orValue(1) > 10#)"),
    ("KubeadmControlPlane", None, "object.spec.replicas % 2 == 0 || object.spec.replicas > 1#"),
    ("MachineDeployment", None, "cluster.metadata.?labels['tier'].orValue('') == 'edge' && object.spec.replicas > 10#"),
    ("MachineDeployment", Some(("Machine", "cluster")), "related.others.exists(it, it.status.phase == 'Failed#')"),
    ("Machine", None, "now - timestamp(object.metadata.creationTimestamp) > duration('9000#h')"),
    ("Machine", None, "object.?status.conditions.orValue([]).exists(it, it.type == 'Site#' && it.status == 'False')"),
    ("Node", None, "object.metadata.name.matches('^retired#-[a-z0-9]+$')"),
    ("Node", Some(("Machine", "referrer")), "related.others.exists(it, it.spec.version.startsWith('v0.#'))"),
];

fn selection(kind: &str) -> Value {
    let (side, group) = match kind {
        "Node" => ("workload", ""),
        "KubeadmControlPlane" => ("management", "controlplane.cluster.x-k8s.io"),
        _ => ("management", "cluster.x-k8s.io"),
    };
    json!({ "side": side, "apiGroup": group, "kind": kind })
}

/// The text of all rules, each with `prefix` before its `when`.
fn rules(prefix: &str) -> String {
    let rule = |number: usize| {
        let (kind, related, when) = SHAPES[number / VARIANTS];
        let mut spec = json!({
            "title": "A fault of this site", "severity": "info", "match": selection(kind), "advice": "Mend it.",
            "when": format!("{prefix}({})", when.replace('#', &(number % VARIANTS).to_string())),
            "summary": "object.kind + ' ' + object.metadata.name + ' has the fault.'",
        });
        if let Some((kind, via)) = related {
            spec["related"]["others"] = selection(kind);
            spec["related"]["others"]["via"] = via.into();
        }
        let metadata = json!({ "name": format!("site-{number}") });
        json!({ "apiVersion": "unstick.io/v1", "kind": "Rule", "metadata": metadata, "spec": spec })
    };
    (0..SHAPES.len() * VARIANTS).map(|number| format!("---\n{}\n", rule(number))).collect()
}

/// A rule that finds nothing may have looked at nothing. Turned round, each must find something.
async fn require_that_all_run(fleet: &Fleet) -> Result<()> {
    let (opposites, kubeconfig) = (file(rules("!"))?, fleet.management.kubeconfig_file().display().to_string());
    let command = [BINARY, "check", "--output=json", "--kubeconfig", &kubeconfig, "--cluster", &fleet.members[0].name];
    let (_, output) = measure::run(&[&command[..], &["--rules", &path(&opposites)]].concat(), FOUND_SOMETHING).await?;
    let report: Value = serde_json::from_slice(&output)?;
    for id in (0..SHAPES.len() * VARIANTS).map(|number| format!("site-{number}")) {
        let mut findings = report["findings"].as_array().into_iter().flatten();
        ensure!(findings.any(|finding| finding["rule"] == id), "rule {id} looked at nothing");
    }
    Ok(())
}

pub async fn fifty(fleet: &Fleet, runs: usize) -> Result<Vec<Line>> {
    require_that_all_run(fleet).await?;
    let rules = file(rules(""))?;
    let [with, without] =
        in_turns(runs, async || check(fleet, &["--rules", &path(&rules)]).await, async || check(fleet, &[]).await)
            .await?;
    Ok(vec![Line::new(
        "Processor time of a check with 50 users' rules, against none",
        with.cpu_seconds / without.cpu_seconds,
        Target::AtMost(1.25),
        format!("{with} and {:.0} MiB against {without} and {:.0} MiB", with.peak_mib, without.peak_mib),
    )])
}
