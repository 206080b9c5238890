//! What a rule is made of.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use unstick_plan::Goal;

use crate::check::Check;
use crate::data::Data;
use crate::model::{Machine, Pool};
use crate::remedy::revert;
use crate::view::View;
use crate::{Choice, Context, FindingKey, Kind, Manual, NoPlan, Plan, Progress, Severity, Side, Subject};

/// The rule that reports what no other explains.
pub(crate) const CATCH_ALL: &str = "stuck-unexplained";

#[derive(Debug)]
pub struct RuleInfo {
    pub id: &'static str,
    pub title: &'static str,
    pub severity: Severity,
    /// How long a state may last before it is a finding.
    pub grace: SignedDuration,
    pub manual: Manual,
    pub(crate) scope: Scope,
    /// Without any of this the rule is blind.
    pub(crate) needs: &'static [Data],
    /// Fetched too, but the rule is blind without it only where it says so.
    pub(crate) consults: &'static [Data],
    pub(crate) check: fn(&mut Check),
    /// The rules whose findings are symptoms of this one's, and what the two must have in common.
    pub(crate) explains: &'static [(&'static str, Link)],
    pub(crate) fix: Option<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// It is about Cluster API's objects.
    ClusterApi,
    /// It also applies to a cluster that was reached directly.
    AnyCluster,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
    Cluster,
    Subject,
    Pool,
    Machine,
    /// The symptom's message names the cause.
    Named,
}

#[derive(Debug)]
pub(crate) struct Fix {
    pub writes: &'static [Write],
    pub plan: fn(&Case) -> Result<Plan, NoPlan>,
    pub verify: fn(&View, &Plan, &Goal) -> Progress,
    /// The finding whose fix must be applied first.
    pub goes_after: fn(&View, &Subject) -> Option<FindingKey>,
    /// Whether the fault is what keeps a present upgrade from going on, so that the fix must not wait for its end.
    pub stalls_upgrade: fn(&View) -> bool,
    /// Whether the fault is why a control plane machine is unhealthy, so that the fix must not wait for its health.
    pub cures_machine: fn(&View, &Machine) -> bool,
    /// For a plan that releases changes: whether one of them drains nodes of this pool.
    pub releases_drain: for<'a> fn(&View<'a>, &Plan, &'a Pool) -> bool,
    /// Whether it lifts the pause of its subject, which therefore does not hold it.
    pub unpauses: bool,
    pub rollback: fn(&View, &Plan, &Goal) -> Result<Plan, NoPlan>,
}

impl Fix {
    /// A fix that waits for no other, waits for upgrades, and is rolled back by reversing its patches.
    pub const fn new(
        writes: &'static [Write],
        plan: fn(&Case) -> Result<Plan, NoPlan>,
        verify: fn(&View, &Plan, &Goal) -> Progress,
    ) -> Self {
        Self {
            writes,
            plan,
            verify,
            goes_after: |_, _| None,
            stalls_upgrade: |_| false,
            cures_machine: |_, _| false,
            releases_drain: |_, _, _| true,
            unpauses: false,
            rollback: revert,
        }
    }
}

/// A finding to plan for.
pub(crate) struct Case<'a> {
    pub view: &'a View<'a>,
    pub context: &'a Context,
    pub finding: &'a FindingKey,
    pub choice: &'a Choice,
}

impl RuleInfo {
    pub fn has_fix(&self) -> bool {
        self.fix.is_some()
    }

    /// The resources that it reads.
    pub fn reads(&self) -> Vec<String> {
        let others = |data| match data {
            Data::DaemonLogs | Data::WorkloadTrails => &["pods/log"][..],
            Data::Trails => &["pods/log", "*.cluster.x-k8s.io"],
            Data::DrainRules => &["machinedrainrules.cluster.x-k8s.io"],
            Data::PoolConfigs => &["kubeadmconfigs.bootstrap.cluster.x-k8s.io"],
            Data::Releases => &["tanzukubernetesreleases.run.tanzu.vmware.com"],
            Data::Namespaces => &["namespaces"],
            Data::Apps => &["apps.kappctrl.k14s.io"],
            _ => &[],
        };
        let resources = self.data().flat_map(Data::kinds).map(|kind| kind.resource());
        let all = resources.chain(self.data().flat_map(others).map(|name| (*name).to_owned()));
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// What its fix does, as a verb and a resource.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.fix.iter().flat_map(|fix| fix.writes);
        writes.map(|write| format!("{} {}", write.verb, write.kind.resource())).collect()
    }

    pub(crate) fn run<'a>(&self, view: &'a View<'a>, now: Timestamp) -> Check<'a> {
        self.run_in(Check::new(view, now))
    }

    pub(crate) fn run_in<'a>(&self, mut check: Check<'a>) -> Check<'a> {
        check.gaps.extend(self.needs.iter().flat_map(|data| data.gaps(check.view)));
        (self.check)(&mut check);
        check
    }

    pub(crate) fn data(&self) -> impl Iterator<Item = Data> {
        self.needs.iter().chain(self.consults).copied()
    }

    pub(crate) fn applies(&self, is_managed: bool) -> bool {
        is_managed || self.scope == Scope::AnyCluster
    }

    pub(crate) fn key(&self, subject: Subject) -> FindingKey {
        FindingKey { rule: self.id.to_owned(), subject }
    }
}

/// What a rule's fix writes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub side: Side,
    pub kind: Kind,
    pub verb: &'static str,
    pub namespace: Option<&'static str>,
}

impl Write {
    pub const fn management(verb: &'static str, kind: Kind) -> Self {
        Self { side: Side::Management, kind, verb, namespace: None }
    }
}
