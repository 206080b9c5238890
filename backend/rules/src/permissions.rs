//! The RBAC that follows from what rules declare.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::data::{Data, FOR_FIXES};
use crate::inventory::TCA_NAMESPACE;
use crate::user_rules::Selection;
use crate::walk::GROUPS_ON_TRAILS;
use crate::{Kind, Registry, Side, catalog};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Permission {
    /// Empty for the core group.
    pub group: String,
    /// A plural, with its subresource if it has one: `pods/log`.
    pub resource: String,
    pub verbs: Vec<String>,
    /// Null for all namespaces.
    pub namespace: Option<String>,
    /// The rules that need it; none where every scan or fix does.
    pub rules: Vec<String>,
}

/// A group, a resource, and the namespace if it is only one.
type Resource<'a> = (&'a str, &'a str, Option<&'a str>);

/// What Unstick needs on one API server, Secrets apart.
///
/// A management cluster is also scanned as a cluster in its own right, so its permissions include a workload cluster's.
pub fn permissions(side: Side, with_fixes: bool) -> Vec<Permission> {
    Registry::default().permissions(side, with_fixes)
}

impl Registry {
    /// As [`permissions`], with what its users' rules need.
    pub fn permissions(&self, side: Side, with_fixes: bool) -> Vec<Permission> {
        needed_by(self, side, with_fixes)
    }
}

fn resource(selection: &Selection) -> Resource<'_> {
    (&selection.kind.group, &selection.plural, selection.namespace.as_deref())
}

fn needed_by<'a>(registry: &'a Registry, side: Side, with_fixes: bool) -> Vec<Permission> {
    let mut granted: BTreeMap<Resource, (BTreeSet<&str>, BTreeSet<&str>)> = BTreeMap::new();
    let mut grant = |resource: Resource<'a>, verbs: &[&'static str], rule: Option<&'a str>| {
        let (all_verbs, rules) = granted.entry(resource).or_default();
        all_verbs.extend(verbs);
        rules.extend(rule);
    };
    let of = |kind: Kind, namespace| (kind.info().group, kind.info().plural, namespace);
    let is_here = |needed: Side| side == Side::Management || needed == Side::Workload;

    // The UID of kube-system is a cluster's identity.
    grant(("", "namespaces", Some("kube-system")), &["get"], None);
    let by_rules = catalog().iter().flat_map(|rule| rule.data().map(|data| (data, Some(rule.id))));
    let reads = by_rules.chain(FOR_FIXES.iter().map(|data| (*data, None)));
    for (data, rule) in reads.filter(|(data, _)| is_here(data.side())) {
        data.kinds().iter().for_each(|kind| grant(of(*kind, None), &["list"], rule));
        match data {
            Data::DaemonLogs => grant(("", "pods/log", Some(TCA_NAMESPACE)), &["get"], rule),
            Data::WorkloadTrails => grant(("", "pods/log", Some("kube-system")), &["get"], rule),
            Data::Namespaces => grant(("", "namespaces", None), &["list"], rule),
            Data::Apps => grant(("kappctrl.k14s.io", "apps", None), &["list"], rule),
            Data::Trails => {
                // Providers choose their own namespaces and kinds. These groups hold drain rules and releases too.
                grant(("", "pods/log", None), &["get"], rule);
                GROUPS_ON_TRAILS.iter().for_each(|group| grant((group, "*", None), &["list"], rule));
            }
            _ => {}
        }
    }
    if with_fixes {
        grant(of(Kind::Event, None), &["create"], None);
        for rule in catalog() {
            for write in rule.fix.iter().flat_map(|fix| fix.writes).filter(|write| is_here(write.side)) {
                grant(of(write.kind, write.namespace), &["get", write.verb], Some(rule.id));
            }
        }
    }
    for rule in registry.user_rules() {
        for selection in rule.selections().filter(|selection| is_here(selection.side)) {
            grant(resource(selection), &["list"], Some(&rule.id));
        }
        if with_fixes && rule.fix.is_some() && is_here(rule.subjects.side) {
            grant(resource(&rule.subjects), &["get", "patch"], Some(&rule.id));
        }
    }
    let owned = |words: BTreeSet<&str>| words.into_iter().map(str::to_owned).collect();
    let permission = |((group, resource, namespace), (verbs, rules)): (Resource, _)| Permission {
        group: group.to_owned(),
        resource: resource.to_owned(),
        verbs: owned(verbs),
        namespace: namespace.map(str::to_owned),
        rules: owned(rules),
    };
    granted.into_iter().map(permission).collect()
}
