//! The version that a cluster runs beside the one that it asks for, pool by pool.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::data::{Data, first_gap};
use crate::model::{Machine, Node, Pool};
use crate::text::count;
use crate::version::Version;
use crate::view::View;
use crate::{Diagnosis, Severity, Snapshot, TracedFinding};

const CONTROL_PLANE: &str = "control plane";
const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";

/// Rules that only warn of a cluster at rest, and that stop a rollout.
const HALTING_WARNINGS: [&str; 3] = ["cluster-left-paused", "object-left-paused", crate::rule::CATCH_ALL];
/// Rules that are critical for what will happen, while a rollout goes on.
const FORECASTS: [&str; 1] = ["certificate-expiring"];

/// How far a cluster is on the way to the version that it asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct UpgradeProgress {
    /// The oldest version that any of its machines runs. Null if its machines could not be seen, or none has joined.
    pub running_version: Option<String>,
    /// The version of its topology or control plane. Without either, the newest that it runs.
    pub wanted_version: Option<String>,
    /// Whether Cluster API has machines to replace for a new version, other than those that a person has deferred.
    pub is_underway: bool,
    /// The control plane, then each pool.
    pub pools: Vec<PoolProgress>,
}

/// How many machines of a control plane or pool run the cluster's wanted version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PoolProgress {
    /// Such as "control plane" or "pool md-0".
    pub name: String,
    /// The machines that have joined with the wanted version, up to `machines`.
    pub upgraded: u32,
    /// How many machines it should have.
    pub machines: u32,
    /// The machines of an older version that are left.
    pub outdated: u32,
    /// Whether a person has put off its upgrade, or replaces its machines by hand.
    pub is_deferred: bool,
}

impl UpgradeProgress {
    /// What a snapshot shows of it.
    pub fn of(snapshot: &Snapshot) -> Self {
        let view = View::of(snapshot);
        let asked = view.topology().map(|topology| topology.version.as_str());
        let asked = asked.or(view.control_plane.and_then(|control_plane| control_plane.pool.version.as_deref()));
        if !sees_machines(&view) {
            return Self { wanted_version: asked.map(str::to_owned), ..Self::default() };
        }
        let groups = groups(&view);
        let members = || groups.iter().flat_map(|group| &group.members);
        let joined = || members().filter(|member| member.has_joined).filter_map(|member| member.version);
        let wanted = asked.or_else(|| joined().max_by_key(|version| Version::parse(version)));
        // Of two builds of one version, the one that is not wanted is the older.
        let running = joined().min_by_key(|version| (Version::parse(version), Some(*version) == wanted));
        Self {
            running_version: running.map(str::to_owned),
            wanted_version: wanted.map(str::to_owned),
            is_underway: view.behind().into_iter().any(|pool| !view.is_deferred(pool)),
            pools: groups.iter().map(|group| group.progress(wanted)).collect(),
        }
    }

    /// Whether every machine that it should have runs the wanted version, and no older one is left.
    pub fn is_complete(&self) -> bool {
        self.running_version.is_some() && !self.is_underway && self.pools.iter().all(PoolProgress::is_complete)
    }

    /// The pool whose turn it is: one that is half done, or else the first that is neither complete nor deferred.
    pub fn current_pool(&self) -> Option<&PoolProgress> {
        let waiting = || self.pools.iter().filter(|pool| !pool.is_complete());
        let control_plane = waiting().find(|pool| pool.name == CONTROL_PLANE && pool.outdated > 0);
        control_plane
            .or_else(|| waiting().min_by_key(|pool| (pool.is_deferred, pool.outdated == 0, pool.upgraded == 0)))
    }

    /// How many machines run the wanted version, and how many there should be.
    pub fn machines(&self) -> (u32, u32) {
        self.pools.iter().fold((0, 0), |(upgraded, all), pool| {
            (upgraded.saturating_add(pool.upgraded), all.saturating_add(pool.machines))
        })
    }

    /// The findings that would keep a rollout from going on, without those that they explain.
    pub fn obstacles(diagnosis: &Diagnosis) -> Vec<&TracedFinding> {
        let halts = |finding: &TracedFinding| match finding.severity {
            Severity::Critical => !FORECASTS.contains(&finding.rule.as_str()),
            _ => HALTING_WARNINGS.contains(&finding.rule.as_str()),
        };
        let explains_a_halt = |cause: &TracedFinding| {
            diagnosis.findings.iter().any(|symptom| halts(symptom) && symptom.caused_by == Some(cause.key()))
        };
        let causes = diagnosis.findings.iter().filter(|finding| finding.caused_by.is_none());
        causes.filter(|cause| halts(cause) || explains_a_halt(cause)).collect()
    }
}

/// "v1.28.7 to v1.29.6: control plane, 1 of 3 machines", or the one version of a cluster at rest.
impl fmt::Display for UpgradeProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.running_version, &self.wanted_version) {
            (Some(running), Some(wanted)) if running != wanted => write!(f, "{running} to {wanted}")?,
            (Some(running), _) => f.write_str(running)?,
            (None, _) => return f.write_str("version unknown"),
        }
        self.current_pool().map_or(Ok(()), |pool| write!(f, ": {pool}"))
    }
}

impl PoolProgress {
    /// Whether all of its machines run the wanted version, and no older one is left.
    pub fn is_complete(&self) -> bool {
        self.upgraded == self.machines && self.outdated == 0
    }
}

/// "pool md-0, 2 of 5 machines".
impl fmt::Display for PoolProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} of {}", self.name, self.upgraded, count(self.machines, "machine"))?;
        if self.upgraded == self.machines && self.outdated > 0 {
            write!(f, ", {} left to remove", self.outdated)?;
        }
        f.write_str(if self.is_deferred && !self.is_complete() { " (deferred)" } else { "" })
    }
}

/// Part of a list would show a cluster as further along than it is.
fn sees_machines(view: &View) -> bool {
    if !view.is_managed() {
        return first_gap(view, &[Data::Nodes]).is_none();
    }
    // The machines of a MachinePool may show only as Nodes.
    let needs_nodes = view.topology().is_some_and(|topology| topology.has_machine_pools());
    view.cluster.is_some()
        && first_gap(view, &[Data::Pools, Data::ControlPlane, Data::Machines]).is_none()
        && (!needs_nodes || first_gap(view, &[Data::Nodes]).is_none())
}

/// A Machine, or a Node that has none.
struct Member<'a> {
    version: Option<&'a str>,
    has_joined: bool,
    is_leaving: bool,
}

impl<'a> Member<'a> {
    fn of_machine(view: &View<'a>, machine: &'a Machine) -> Self {
        let asked = machine.version.as_deref();
        // An update in place changes the Machine first. Builds are not compared, since a kubelet spells them its own way.
        let kubelet = view.node_of(machine).map(|node| node.version.as_str());
        let differs =
            |kubelet: &&str| Version::parse(kubelet).is_some_and(|own| Some(own) != asked.and_then(Version::parse));
        Self {
            version: kubelet.filter(differs).or(asked),
            has_joined: machine.node.is_some(),
            is_leaving: machine.is_deleting(),
        }
    }

    fn of_node(node: &'a Node) -> Self {
        let version = Some(node.version.as_str()).filter(|version| !version.is_empty());
        Self { version, has_joined: true, is_leaving: false }
    }

    fn runs(&self, wanted: Option<&str>) -> bool {
        self.version
            .zip(wanted)
            .is_some_and(|(own, wanted)| own == wanted || Version::parse(own) > Version::parse(wanted))
    }
}

struct Group<'a> {
    name: String,
    /// `None` where no object says how many there should be.
    replicas: Option<u32>,
    is_deferred: bool,
    members: Vec<Member<'a>>,
}

impl Group<'_> {
    fn progress(&self, wanted: Option<&str>) -> PoolProgress {
        let number = |counts: &dyn Fn(&Member) -> bool| {
            u32::try_from(self.members.iter().filter(|member| counts(member)).count()).unwrap_or(u32::MAX)
        };
        let machines = self.replicas.unwrap_or_else(|| number(&|member| !member.is_leaving));
        PoolProgress {
            name: self.name.clone(),
            upgraded: number(&|member| member.runs(wanted) && member.has_joined && !member.is_leaving).min(machines),
            machines,
            outdated: number(&|member| !member.runs(wanted)),
            is_deferred: self.is_deferred,
        }
    }
}

fn groups<'a>(view: &View<'a>) -> Vec<Group<'a>> {
    let of_pool = |pool: &'a Pool| Group {
        name: if pool.is_control_plane() { CONTROL_PLANE.to_owned() } else { pool.title() },
        replicas: Some(pool.replicas),
        is_deferred: view.is_deferred(pool),
        members: view.machines_of(pool).map(|machine| Member::of_machine(view, machine)).collect(),
    };
    let without_pool = |name: &str, of_control_plane: bool| {
        let machines = view.machines.iter().filter(|machine| view.pool_of(machine).is_none());
        let machines = machines.filter(|machine| machine.is_control_plane == of_control_plane);
        let nodes = view.workload.views::<Node>().iter().filter(|node| {
            // A Node can outlive its Machine, and then runs nothing.
            let is_left_over = view.is_managed() && !node.is_ready;
            let has_role = node.meta.labels.contains_key(CONTROL_PLANE_ROLE);
            !is_left_over
                && view.machine_on(&node.meta.name).is_none()
                && of_control_plane == (has_role && view.control_plane.is_none())
        });
        let members: Vec<_> =
            machines.map(|machine| Member::of_machine(view, machine)).chain(nodes.map(Member::of_node)).collect();
        (!members.is_empty()).then(|| Group { name: name.to_owned(), replicas: None, is_deferred: false, members })
    };
    let others = without_pool(if view.is_managed() { "other nodes" } else { "workers" }, false);
    without_pool(CONTROL_PLANE, true).into_iter().chain(view.pools().map(of_pool)).chain(others).collect()
}
