//! What each policy looks for.

use serde_json::json;

use super::expressions::{LINES, Variable, args_as_list, effective, faults, places, silences_of, topology};
use super::manifests::Policy;
use crate::Kind;
use crate::rules::flag_removed_in_target;
use crate::rules::kubelet_args_escaped::corrupt::THRESHOLDS;
use crate::rules::kubelet_args_escaped::{self, MENDED};
use crate::rules::removed_flags::{COMPONENTS, Component};
use crate::rules::{legacy_worker_count, pool_labels_not_on_nodes};
use crate::stock_classes::{WITH_EXTENSION, WITHOUT_COUNT};

fn on_clusters(rule: &'static str, suffix: &'static str, advice: &'static str, own: Vec<Variable>) -> Policy {
    Policy { rule, suffix, kind: Kind::Cluster, reads_classes: false, variables: [topology(), own].concat(), advice }
}

fn worker_count(suffix: &'static str, is_refused: &str) -> Policy {
    let counts = format!(
        "$places.filter(place, place.variables.exists(variable,
            variable.name == 'worker' && variable.?value.?count.hasValue()) && {is_refused})
        .map(place, 'The class does not declare worker.count, which is set in ' + place.title + '.')"
    );
    let advice = "Take count out of the worker variable, and set the pool's size as replicas in \
                  spec.topology.workers.machineDeployments.";
    on_clusters(legacy_worker_count::RULE.id, suffix, advice, vec![places(), faults(&counts)])
}

pub fn worker_count_under_a_stock_class() -> Policy {
    worker_count("", &format!("$className.matches(r'{WITHOUT_COUNT}')"))
}

/// The name of any other class says nothing, so the class itself is asked.
pub fn worker_count_under_another_class() -> Policy {
    let is_refused = format!(
        "$className == params.metadata.name && !$className.matches(r'{WITHOUT_COUNT}')
        && $topology.?classRef.?namespace.orValue($topology.?classNamespace.orValue('')) in ['', request.namespace]
        && params.?status.?variables.orValue([]).exists(variable, variable.name == 'worker'
            && variable.definitions.map(definition, definition.schema.openAPIV3Schema).all(schema,
                !schema.?properties.?count.hasValue() && !has(schema.additionalProperties)
                && !schema[?'x-kubernetes-preserve-unknown-fields'].orValue(false)))"
    );
    Policy { reads_classes: true, ..worker_count("-by-class", &is_refused) }
}

pub fn args_that_will_be_corrupted() -> Policy {
    let at_risk = |variable: &str, title: &str| {
        format!(
            "[{}].map(args, args.filter(name, string(args[name]).matches('[<>&]'))
                .map(name, 'TKG 2.4.1 to 2.5.2 will corrupt the kubelet arg ' + name + ' of ' + {title}
                    + ', since it holds <, > or &, and new machines may not join.').{LINES})[0]",
            effective(variable, "{}")
        )
    };
    let is_mended = format!(
        r"[object.metadata.?annotations.?TKGVERSION.orValue('').findAll(r'\d+').map(number, int(number)) + [0, 0, 0]]
            .exists(tkg, tkg[0] * 1000000 + tkg[1] * 1000 + tkg[2] >= {})",
        (MENDED.major * 1000 + MENDED.minor) * 1000 + MENDED.patch
    );
    let lines = format!(
        "!$className.matches(r'{WITH_EXTENSION}') || {is_mended} ? ['']
            : [$topology.?controlPlane.orValue({{}})].map(pool, {}) + $pools.map(pool, {})",
        at_risk("'controlPlaneKubeletExtraArgs'", "'the control plane'"),
        at_risk("'workerKubeletExtraArgs'", "'pool ' + pool.name"),
    );
    let advice = "Leave the arg out until the management cluster runs TKG 2.5.3 or later, or set it by an inline patch \
                  in a copy of the class.";
    on_clusters(kubelet_args_escaped::RULE.id, "", advice, vec![faults(&lines)])
}

/// The kubelet args of a kubeadm configuration, for the first node and for those that join.
fn kubelet_args() -> String {
    let of = |node: &str| args_as_list(&format!("$kubeadm.?{node}.?nodeRegistration.?kubeletExtraArgs"));
    format!("({} + {})", of("initConfiguration"), of("joinConfiguration"))
}

fn corrupted_args(suffix: &'static str, kind: Kind, kubeadm: &str) -> Policy {
    let corrupted = format!(
        r"{}.filter(arg, arg.name in {} && arg.?value.orValue('').matches(r'(^|[^\\])u00(3c|3e|26)'))
            .map(arg, 'The kubelet arg ' + arg.name + ' holds an escape without its backslash, so kubelet will exit.')",
        kubelet_args(),
        json!(THRESHOLDS)
    );
    Policy {
        rule: kubelet_args_escaped::RULE.id,
        suffix,
        kind,
        reads_classes: false,
        variables: vec![("kubeadm", format!("$object.{kubeadm}.orValue({{}})")), faults(&corrupted)],
        advice: "Write < in place of u003c, as in memory.available<500Mi.",
    }
}

pub fn corrupted_args_in_a_template() -> Policy {
    corrupted_args("-template", Kind::KubeadmConfigTemplate, "?spec.?template.?spec")
}

pub fn corrupted_args_in_a_control_plane() -> Policy {
    corrupted_args("-control-plane", Kind::KubeadmControlPlane, "?spec.?kubeadmConfigSpec")
}

pub fn pool_labels() -> Policy {
    let rule = pool_labels_not_on_nodes::RULE.id;
    // Silences are read from the new object alone, so that lifting one does not make an old fault a new one.
    let is_silenced = format!(
        "([object] + variables.pools.filter(own, own.name == pool.name)).exists(owner,
            {}.exists(entry, entry in ['*', '{rule}', '{rule}:' + key]))",
        silences_of("dyn(owner)")
    );
    let lines = format!(
        "$pools.map(pool, [{}].map(entries, pool.?metadata.?labels.orValue({{}})
            .filter(key, !key.matches(r'{}')
                && !entries.exists(entry, entry.key == key && entry.?value.orValue('') == pool.metadata.labels[key])
                && !{is_silenced})
            .map(key, 'The label ' + key + ' of pool ' + pool.name + ' will not reach its Nodes.').{LINES})[0])",
        effective("'nodePoolLabels'", "[]"),
        pool_labels_not_on_nodes::EXEMPT_KEYS,
    );
    let advice = "Add it as {key, value} to the pool's nodePoolLabels variable, beside the labels that the pool inherits, \
                  or give it a key under node.cluster.x-k8s.io. If it is not meant for Nodes, annotate the Cluster with \
                  unstick.io/silence: pool-labels-not-on-nodes:KEY.";
    on_clusters(rule, "", advice, vec![faults(&lines)])
}

const REMOVE_THE_FLAG: &str = "Leave the flag out: the component exits on a flag that it does not know.";

fn minor_version(version: &str) -> Variable {
    ("minor", format!("int(({version}.orValue('') + '.0').split('.')[1])"))
}

/// The sentences for those of `names` that a component no longer has at `$minor`.
fn removed_flags(component: &Component, names: &str, place: &str) -> String {
    let removed = component.removed.iter().flat_map(|(minor, flags)| flags.iter().map(move |flag| (*flag, *minor)));
    let removed: serde_json::Map<_, _> = removed.map(|(flag, minor)| (flag.to_owned(), minor.into())).collect();
    format!(
        "[{}].map(removed, {names}.filter(name, name in removed && $minor >= removed[name])
            .map(name, 'Kubernetes 1.' + string(removed[name]) + ' removed {} --' + name + ', which is set in '
                + {place} + '.').{LINES})[0]",
        json!(removed),
        component.name
    )
}

pub fn removed_flags_in_variables() -> Policy {
    let lines = COMPONENTS.iter().map(|component| {
        format!(
            "$places.map(place, place.variables.filter(variable, variable.name in {}).map(variable, {}).{LINES})",
            json!(component.variables.iter().flatten().collect::<Vec<_>>()),
            removed_flags(component, "variable.?value.orValue({})", "variable.name + ' in ' + place.title")
        )
    });
    let variables = vec![places(), minor_version("$topology.?version"), faults(&lines.collect::<Vec<_>>().join(" + "))];
    on_clusters(flag_removed_in_target::RULE.id, "", REMOVE_THE_FLAG, variables)
}

pub fn removed_flags_in_a_control_plane() -> Policy {
    let lines = COMPONENTS.iter().map(|component| {
        let args = match component.name {
            "kubelet" => kubelet_args(),
            _ => args_as_list(&format!("$kubeadm.?clusterConfiguration.?{}.?extraArgs", component.field)),
        };
        removed_flags(component, &format!("{args}.map(arg, arg.name)"), "'spec.kubeadmConfigSpec'")
    });
    Policy {
        rule: flag_removed_in_target::RULE.id,
        suffix: "-control-plane",
        kind: Kind::KubeadmControlPlane,
        reads_classes: false,
        variables: vec![
            ("kubeadm", "$object.?spec.?kubeadmConfigSpec.orValue({})".to_owned()),
            minor_version("$object.?spec.?version"),
            faults(&format!("[{}]", lines.collect::<Vec<_>>().join(", "))),
        ],
        advice: REMOVE_THE_FLAG,
    }
}
