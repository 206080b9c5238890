//! The data that rules declare. Requests, blind spots and permissions all follow from here.

use std::collections::BTreeSet;

use unstick_graph::{Fetch, Listing, Object};

use crate::inventory::TCA_NAMESPACE;
use crate::model::{
    APP, Budget, CLUSTER_NAME, Class, Cluster, Condition, DRAIN_RULE, EndpointSlice, KUBEADM_CONFIG, MACHINE_POOL,
    Machine, Node, Package, Pod, Pool, RELEASE,
};
use crate::view::View;
use crate::{ClusterRef, Inventory, Kind, LogQuery, Side, drain};

const WEBHOOK_KINDS: [Kind; 2] = [Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Data {
    Cluster,
    Classes,
    /// The management cluster's own Cluster.
    TkgVersion,
    Pools,
    MachineSets,
    /// Whole, to tell what each machine was made from.
    MachineSetTemplates,
    Machines,
    ControlPlane,
    Templates,
    /// The KubeadmConfigs of MachinePools.
    PoolConfigs,
    HealthChecks,
    DrainRules,
    /// TanzuKubernetesReleases, where TKG chooses among them.
    Releases,
    VSphereCluster,
    /// With the VSphereVMs of machines that are not well.
    VSphereMachines,
    Bootstrap,
    Warnings,
    /// Whatever the walk comes to on the management cluster, which `fetches` asks the walk for.
    Trails,
    /// Where the Cluster's conditions name a webhook that failed.
    ManagementWebhooks,
    Nodes,
    /// On cordoned nodes.
    DaemonPods,
    DaemonLogs,
    ValidatorEndpoints,
    /// On the nodes that are being drained.
    DrainingPods,
    Budgets,
    /// Under budgets that allow no disruption.
    ProtectedPods,
    /// Where the selectors of two budgets overlap.
    PodsUnderTwoBudgets,
    /// Those for whose end a MachineDrainRule has a drain wait.
    AwaitedPods,
    /// Where a MachineDrainRule selects by their labels.
    Namespaces,
    /// Where a Machine waits for volumes.
    Attachments,
    /// With their endpoints.
    Webhooks,
    /// A management cluster's webhooks and their certificates.
    WebhookCertificates,
    Packages,
    /// Of packages that are being reconciled.
    Apps,
    /// Whatever the walk comes to on the cluster's own API server.
    WorkloadTrails,
}

/// What gates and verification read, whatever the rule.
pub(crate) const FOR_FIXES: &[Data] = &[
    Data::Cluster,
    Data::Classes,
    Data::Pools,
    Data::MachineSetTemplates,
    Data::Machines,
    Data::ControlPlane,
    Data::Templates,
    Data::DrainRules,
    Data::Nodes,
    Data::Budgets,
    Data::ProtectedPods,
    Data::PodsUnderTwoBudgets,
];

impl Data {
    pub fn side(self) -> Side {
        if self < Self::Nodes { Side::Management } else { Side::Workload }
    }

    /// The kinds that it lists.
    pub fn kinds(self) -> &'static [Kind] {
        use Kind::{MutatingWebhookConfiguration as Mutating, ValidatingWebhookConfiguration as Validating};
        match self {
            Self::Cluster | Self::TkgVersion => &[Kind::Cluster],
            Self::Classes => &[Kind::ClusterClass],
            Self::Pools => &[Kind::MachineDeployment],
            Self::MachineSets | Self::MachineSetTemplates => &[Kind::MachineSet],
            Self::Machines => &[Kind::Machine],
            Self::ControlPlane => &[Kind::KubeadmControlPlane],
            Self::Templates => &[Kind::KubeadmConfigTemplate],
            Self::HealthChecks => &[Kind::MachineHealthCheck],
            Self::VSphereCluster => &[Kind::VSphereCluster],
            Self::VSphereMachines => &[Kind::VSphereMachine],
            Self::Bootstrap => &[Kind::ClusterBootstrap],
            Self::Warnings => &[Kind::Event],
            Self::ManagementWebhooks | Self::Webhooks => &[Mutating, Validating, Kind::EndpointSlice, Kind::Service],
            Self::WebhookCertificates => &[Mutating, Validating, Kind::Certificate],
            Self::Nodes => &[Kind::Node],
            Self::DaemonPods | Self::DrainingPods | Self::ProtectedPods => &[Kind::Pod],
            Self::PodsUnderTwoBudgets | Self::AwaitedPods => &[Kind::Pod],
            Self::DaemonLogs | Self::Apps | Self::DrainRules | Self::Releases | Self::Namespaces => &[],
            Self::PoolConfigs => &[],
            Self::Trails => &[Kind::Pod],
            Self::WorkloadTrails => &[Kind::Pod, Kind::Event],
            Self::ValidatorEndpoints => &[Kind::EndpointSlice],
            Self::Budgets => &[Kind::PodDisruptionBudget],
            Self::Attachments => &[Kind::VolumeAttachment],
            Self::Packages => &[Kind::PackageInstall],
        }
    }

    /// One list for each kind, for all clusters of a management cluster.
    pub fn for_fleet(self, seen: &Inventory) -> Vec<Listing> {
        let lists = match self {
            Self::MachineSets => vec![Listing::all(Kind::MachineSet).metadata_only()],
            Self::Warnings if seen.serves_cluster_api() => vec![warnings(Listing::all(Kind::Event))],
            Self::Warnings => Vec::new(),
            Self::ManagementWebhooks if seen.namespaces().is_empty() => return webhooks(seen),
            Self::ManagementWebhooks | Self::Trails => Vec::new(),
            Self::DrainRules if seen.serves_cluster_api() => vec![Listing::all(DRAIN_RULE)],
            Self::PoolConfigs => return seen.graph().all(&MACHINE_POOL).filter_map(config_of).collect(),
            Self::Releases => {
                return Vec::from_iter(seen.views::<Cluster>().iter().find_map(|own| releases(seen, own)));
            }
            _ => self.kinds().iter().copied().map(Listing::all).collect(),
        };
        lists.into_iter().flat_map(|list| seen.fleet_wide(list)).collect()
    }

    /// The narrowest requests that give one cluster's part, as far as what was seen calls for them.
    pub fn fetches(self, view: &View) -> Vec<Fetch> {
        if self.side() == Side::Management && !view.is_managed() {
            return Vec::new();
        }
        let (namespace, name) = (view.namespace(), &view.reference.name);
        let own = |kind| Listing::within(kind, namespace).labels(format!("{CLUSTER_NAME}={name}"));
        let when = |is_needed: bool, query: Listing| if is_needed { vec![query] } else { Vec::new() };
        let on_node = |pods: Listing, node: &str| pods.fields(format!("spec.nodeName={node}"));
        let queries = match self {
            Self::Cluster => vec![Listing::within(Kind::Cluster, namespace).named(name)],
            Self::Classes => {
                let class = view.cluster.and_then(Cluster::class);
                class.map(|(namespace, _)| Listing::within(Kind::ClusterClass, namespace)).into_iter().collect()
            }
            Self::TkgVersion => when(
                view.class().is_some_and(|class| class.origin().is_some() || class.has_extension()),
                Listing::all(Kind::Cluster).labels(Cluster::MANAGEMENT_ROLE.to_owned()),
            ),
            Self::Pools | Self::MachineSetTemplates | Self::Machines | Self::HealthChecks => {
                self.kinds().iter().copied().map(own).collect()
            }
            Self::MachineSets => vec![own(Kind::MachineSet).metadata_only()],
            Self::ControlPlane | Self::Templates | Self::Bootstrap => {
                self.kinds().iter().map(|kind| Listing::within(*kind, namespace)).collect()
            }
            Self::PoolConfigs => view.machine_pools().filter_map(config_of).collect(),
            Self::DrainRules => vec![Listing::within(DRAIN_RULE, namespace)],
            Self::Releases => Vec::from_iter(view.cluster.and_then(|cluster| releases(view.management, cluster))),
            Self::VSphereCluster => when(
                view.cluster.is_some_and(|cluster| cluster.infrastructure.to(Kind::VSphereCluster).is_some()),
                Listing::within(Kind::VSphereCluster, namespace),
            ),
            Self::VSphereMachines => when(
                view.machines.iter().any(|machine| machine.vsphere_machine.is_some()),
                Listing::within(Kind::VSphereMachine, namespace),
            ),
            Self::Warnings => vec![warnings(Listing::within(Kind::Event, namespace))],
            Self::ManagementWebhooks if webhook_failures(view).next().is_some() => webhooks(view.management),
            Self::ManagementWebhooks => Vec::new(),
            Self::Nodes | Self::Budgets | Self::Packages => self.kinds().iter().copied().map(Listing::all).collect(),
            Self::DaemonPods => {
                cordoned(view).map(|node| on_node(Listing::within(Kind::Pod, TCA_NAMESPACE), &node.meta.name)).collect()
            }
            Self::DaemonLogs => return cordoned_daemons(view).flat_map(logs_of).map(Fetch::Log).collect(),
            Self::ValidatorEndpoints => {
                when(cordoned_daemons(view).next().is_some(), Listing::within(Kind::EndpointSlice, TCA_NAMESPACE))
            }
            Self::DrainingPods => draining(view).map(|(_, node)| on_node(Listing::all(Kind::Pod), node)).collect(),
            Self::ProtectedPods => {
                let exhausted = view.workload.views::<Budget>().iter().filter(|budget| budget.allowed == 0);
                let pods = |namespace| Listing::within(Kind::Pod, namespace);
                exhausted.map(|budget| pods(&budget.meta.namespace).labels(budget.labels())).collect()
            }
            Self::PodsUnderTwoBudgets => drain::pods_under_two_budgets(view),
            Self::AwaitedPods => drain::awaited_pods(view),
            Self::Namespaces => drain::selected_namespaces(view),
            Self::Attachments => when(
                view.machines.iter().any(|machine| machine.waits_for_volumes()),
                Listing::all(Kind::VolumeAttachment),
            ),
            Self::Trails | Self::WorkloadTrails => Vec::new(),
            Self::Apps => {
                let retrying = view.workload.views::<Package>().iter().filter(|package| package.is_reconciling);
                retrying
                    .map(|package| Listing::within(APP, &package.meta.namespace).named(&package.meta.name))
                    .collect()
            }
            Self::Webhooks => webhooks(view.workload),
            Self::WebhookCertificates if is_management(view) => {
                self.kinds().iter().copied().map(Listing::all).collect()
            }
            Self::WebhookCertificates => Vec::new(),
        };
        queries.into_iter().map(Fetch::List).collect()
    }

    /// Whether something that was seen shows that there must be some.
    fn is_expected(self, view: &View, fetch: &Fetch) -> bool {
        let is_unwell = |machine: &&Machine| machine.conditions.get("InfrastructureReady").is_some();
        match self {
            Self::Cluster | Self::DaemonLogs => true,
            // A deletion takes them away one by one, and the class may have gone before.
            _ if view.is_deleting() && self.side() == Side::Management => false,
            Self::Classes | Self::PoolConfigs => true,
            Self::DaemonPods => cordoned(view).any(|node| !is_being_replaced(view, node)),
            Self::DrainingPods | Self::ProtectedPods | Self::Attachments => true,
            Self::PodsUnderTwoBudgets | Self::AwaitedPods | Self::Namespaces => true,
            Self::DrainRules | Self::Releases => false,
            Self::Pools => view.topology().is_some_and(|topology| !topology.pools().is_empty()),
            Self::MachineSetTemplates => view.machines.iter().any(|machine| machine.set.is_some()),
            Self::Machines => {
                let is_uncounted =
                    |pool: &Pool| view.object_of(pool.kind, &pool.meta).is_some_and(|it| !it.status.exists);
                view.pools().any(|pool| pool.counted > 0 || pool.replicas > 0 && is_uncounted(pool))
            }
            Self::ControlPlane => {
                view.cluster.is_some_and(|cluster| cluster.control_plane.to(Kind::KubeadmControlPlane).is_some())
            }
            Self::Templates => view.workers.iter().any(|pool| pool.template.to(Kind::KubeadmConfigTemplate).is_some()),
            Self::VSphereCluster => view.cluster.is_some_and(|own| own.conditions.get("InfrastructureReady").is_some()),
            Self::VSphereMachines => view.machines.iter().any(is_unwell),
            Self::Nodes => view.machines.iter().any(|machine| machine.node.is_some()),
            Self::Budgets => draining(view).next().is_some(),
            Self::Webhooks | Self::ManagementWebhooks => {
                fetch.kind().and_then(Kind::matching).is_some_and(|kind| !WEBHOOK_KINDS.contains(&kind))
            }
            Self::TkgVersion | Self::MachineSets | Self::HealthChecks | Self::Bootstrap | Self::Warnings => false,
            // TKG installs every add-on as a package.
            Self::Packages => view.workload.is_unlabelled_dump() && view.has_cluster_bootstrap(),
            Self::ValidatorEndpoints | Self::WebhookCertificates | Self::Apps => false,
            Self::Trails | Self::WorkloadTrails => false,
        }
    }

    /// Why it cannot be seen for this cluster; empty when it can.
    pub fn gaps(self, view: &View) -> Vec<String> {
        let gap = |fetch: Fetch| view.inventory(self.side()).gap(&fetch, || self.is_expected(view, &fetch));
        self.fetches(view).into_iter().filter_map(gap).collect()
    }
}

/// Why the first of `data` that cannot be seen cannot.
pub(crate) fn first_gap(view: &View, data: &[Data]) -> Option<String> {
    data.iter().find_map(|data| data.gaps(view).into_iter().next())
}

/// The list of releases, if TKG chooses this Cluster's among them.
fn releases(seen: &Inventory, cluster: &Cluster) -> Option<Listing> {
    let class = cluster.class().and_then(|(namespace, name)| seen.views::<Class>().get(namespace, name));
    cluster.release_selector(class).map(|_| Listing::all(RELEASE))
}

/// The list that holds a MachinePool's KubeadmConfig, if kubeadm bootstraps it.
fn config_of(machine_pool: &Object) -> Option<Listing> {
    let name = machine_pool.reference("configRef")?.to(&KUBEADM_CONFIG)?;
    Some(Listing::within(KUBEADM_CONFIG, &machine_pool.meta.namespace).named(name))
}

pub(crate) fn warnings(events: Listing) -> Listing {
    events.fields("type=Warning".to_owned())
}

/// Webhook configurations, then endpoints where their Services are, then the Services that have none.
fn webhooks(seen: &Inventory) -> Vec<Listing> {
    let mut queries = BTreeSet::from(WEBHOOK_KINDS.map(Listing::all));
    let all = seen.webhook_configurations().flat_map(|(_, configuration)| &configuration.webhooks);
    for (namespace, name) in all.filter(|webhook| webhook.fails_closed()).filter_map(|webhook| webhook.service()) {
        let endpoints = Listing::within(Kind::EndpointSlice, namespace);
        if seen.sees(endpoints.clone()) && seen.views::<EndpointSlice>().group(namespace, name).next().is_none() {
            queries.insert(Listing::within(Kind::Service, namespace));
        }
        queries.insert(endpoints);
    }
    queries.into_iter().collect()
}

/// Whether the cluster's own API server serves Cluster API: as the one that was reached, or as one that manages itself.
pub(crate) fn is_management(view: &View) -> bool {
    view.workload.serves_cluster_api()
        || view.cluster.is_some_and(|cluster| cluster.meta.labels.contains_key(Cluster::MANAGEMENT_ROLE))
}

/// The conditions of a Cluster and its pools that say a webhook could not be called.
pub(crate) fn webhook_failures<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Condition> {
    let own = view.cluster.into_iter().flat_map(|cluster| cluster.conditions.iter());
    own.chain(view.pools().flat_map(|pool| pool.conditions.iter())).filter(|one| one.failed_webhook().is_some())
}

/// Ready nodes that are cordoned, and not for their Machine's deletion.
pub(crate) fn cordoned<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Node> {
    let is_going = |node: &Node| view.machine_on(&node.meta.name).is_some_and(Machine::is_deleting);
    view.workload.views::<Node>().iter().filter(move |node| node.is_ready && node.unschedulable && !is_going(node))
}

/// A dump is not taken in an instant: it can show a rollout's cordon, and not yet the deletion that caused it.
fn is_being_replaced(view: &View, node: &Node) -> bool {
    let Some(machine) = view.machine_on(&node.meta.name) else { return false };
    let is_successor = |other: &Machine| other.set != machine.set && other.meta.created > machine.meta.created;
    view.pool_of(machine).is_some_and(|pool| !pool.is_rolled_out && view.machines_of(pool).any(is_successor))
}

/// The nodeconfig daemon's pods on a node.
pub(crate) fn daemons<'a>(view: &View<'a>, node: &'a str) -> impl Iterator<Item = &'a Pod> + use<'a> {
    view.workload.views::<Pod>().within(TCA_NAMESPACE).filter(move |pod| {
        pod.node == node && pod.meta.name.starts_with("nodeconfig-daemon") && pod.meta.owner("DaemonSet").is_some()
    })
}

fn cordoned_daemons<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Pod> {
    let pods = cordoned(view).flat_map(|node| daemons(view, &node.meta.name));
    pods.filter(|pod| pod.meta.deleted.is_none() && pod.phase != "Pending")
}

pub(crate) fn logs_of(pod: &Pod) -> impl Iterator<Item = LogQuery> {
    pod.containers.iter().map(|container| LogQuery {
        namespace: pod.meta.namespace.clone(),
        pod: pod.meta.name.clone(),
        container: container.clone(),
    })
}

/// The Machines that are being drained, with their nodes' names.
pub(crate) fn draining<'a>(view: &View<'a>) -> impl Iterator<Item = (&'a Machine, &'a str)> {
    let machines = view.machines.iter().copied().filter(|machine| machine.is_draining());
    machines.filter_map(|machine| Some((machine, machine.node.as_deref()?)))
}

/// The Secrets that reach workload clusters. Rules never ask for them, and read only their certificates' expiry.
pub fn kubeconfig_secrets(only: Option<&ClusterRef>) -> Listing {
    let of_type = "type=cluster.x-k8s.io/secret";
    match only.and_then(|cluster| Some((cluster.namespace.as_ref()?, &cluster.name))) {
        Some((namespace, name)) => {
            Listing::within(Kind::Secret, namespace).fields(format!("{of_type},metadata.name={name}-kubeconfig"))
        }
        None => Listing::all(Kind::Secret).fields(of_type.to_owned()),
    }
}
