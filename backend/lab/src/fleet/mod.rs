//! A large fleet for benchmarks. It stands still: no stand-in runs.
//!
//! Its workload clusters share one API server and its ten Nodes. Each has a port of its own, where a front answers for
//! its identity and passes every other request on.

mod exemplar;
mod front;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::Value;

use self::exemplar::Exemplar;
pub use self::front::Recorded;
use self::front::Switches;
use crate::infra::https::Listener;
use crate::infra::lease::Role;
use crate::infra::pki::{self, PKI};
use crate::infra::runtime::{self, lock};
use crate::objects::{CLUSTER_NAME, Json, POOL_NAME, namespace};
use crate::{Fault, Link, Relay, Server, Version, kinds, provider, scenario};

const CLUSTERS_IN_A_NAMESPACE: usize = 10;
/// One cluster in twenty has a fault.
const FAULTY_EVERY: usize = 20;
const FAULTS: [Fault; 3] = [Fault::WorkerCount, Fault::KubeletArgs, Fault::PoolLabels];

pub struct Fleet {
    pub management: Server,
    pub members: Vec<Member>,
    /// How many objects the management cluster holds, by plural.
    pub counts: BTreeMap<String, usize>,
    /// Leads to the management cluster over the link, and lets watches through.
    pub management_relay: Relay,
    management_front: Listener,
    switches: Arc<Switches>,
    /// A Machine of each cluster that can be stranded, as it is while healthy.
    strandable: Vec<Value>,
    _workload: Server,
}

pub struct Member {
    pub namespace: String,
    pub name: String,
    pub fault: Option<Fault>,
    front: Listener,
}

impl Member {
    pub fn kubeconfig(&self) -> String {
        pki::admin_kubeconfig(&self.name, self.front.port)
    }
}

impl Fleet {
    /// Clusters of ten machines each: a control plane of three, and pools of four and three.
    pub async fn generate(version: Version, clusters: usize) -> Self {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).expect("a limit on open files");
        setrlimit(Resource::RLIMIT_NOFILE, most_files.min(65_536), most_files).expect("the soft limit can be raised");
        let role = Role::Management { version, real_crds: false };
        let (management, workload) = tokio::join!(Server::lease(role), Server::plain());
        let build = move || (Exemplar::new(version, None), FAULTS.map(|fault| Exemplar::new(version, Some(fault))));
        let (healthy, faulty) = runtime::blocking(build).await;
        workload.store().put(&healthy.nodes).await;

        let switches = Arc::<Switches>::default();
        let members = Vec::from_iter((0..clusters).map(|index| Member {
            namespace: format!("site-{:03}", index / CLUSTERS_IN_A_NAMESPACE),
            name: format!("cell-{index:04}"),
            fault: (index % FAULTY_EVERY == 1).then_some(FAULTS[index / FAULTY_EVERY % FAULTS.len()]),
            front: front::open(workload.port(), Some(index), switches.clone()),
        }));
        let (mut counts, mut strandable) = (BTreeMap::new(), Vec::new());
        let batches = members.iter().enumerate().map(|(index, member)| {
            let exemplar = faulty.iter().find(|exemplar| exemplar.fault == member.fault).unwrap_or(&healthy);
            let objects = objects_of(exemplar, member, index);
            objects.iter().for_each(|object| *counts.entry(kinds::plural(object.text("/kind"))).or_default() += 1);
            let worker = objects.iter().find(|object| object["kind"] == "Machine" && object.label(POOL_NAME).is_some());
            strandable.extend(worker.filter(|_| index % 10 == 5).cloned());
            let store = management.store();
            async move { store.put(&objects).await }
        });
        stream::iter(batches).buffer_unordered(4).count().await;
        let management_front = front::open(management.port(), None, switches.clone());
        let management_relay = Relay::before(&management, &switches.link);
        Self {
            management,
            members,
            counts,
            management_relay,
            management_front,
            switches,
            strandable,
            _workload: workload,
        }
    }

    /// Leads to the management cluster through a front, so that recording and replaying cover it too.
    pub fn fronted_kubeconfig(&self) -> String {
        pki::admin_kubeconfig("lab", self.management_front.port)
    }

    /// The network before every front, and before `management_relay`.
    pub fn link(&self) -> &Link {
        &self.switches.link
    }

    /// The PEM of the authority, and that of the admin's certificate and key.
    pub fn credentials() -> (String, String) {
        (PKI.authority.clone(), format!("{}{}", PKI.admin.certificate, PKI.admin.key))
    }

    /// The requests that pass the fronts while `work` runs, in the order of their arrival.
    pub async fn record(&self, work: impl Future) -> Vec<Recorded> {
        *lock(&self.switches.recording) = Some(Vec::new());
        work.await;
        lock(&self.switches.recording).take().unwrap_or_default()
    }

    /// Whether every tenth workload cluster takes requests and never answers. None of those has a fault.
    pub fn silence_a_tenth(&self, silent: bool) {
        *lock(&self.switches.tenth_silent) = silent;
    }

    /// Serves the kinds of the provider on which `strand_a_tenth` leaves machines.
    pub async fn add_unknown_provider(&self) {
        self.management.install_rack_provider().await;
    }

    /// Whether a machine of every tenth cluster is stuck for a reason that no rule knows. Gives those clusters' names.
    pub async fn strand_a_tenth(&self, stranded: bool) -> Vec<&str> {
        for machine in &self.strandable {
            let objects = provider::stranded(machine.clone(), self.management.version());
            self.management.store().put(if stranded { &objects } else { std::slice::from_ref(machine) }).await;
        }
        self.strandable.iter().filter(|_| stranded).filter_map(|machine| machine.label(CLUSTER_NAME)).collect()
    }

    /// Whether the fronts repeat an API server's earlier reply to the same request, which takes it out of the timing.
    pub fn replay(&self, on: bool) {
        *lock(&self.switches.replies) = on.then(BTreeMap::new);
    }
}

fn objects_of(exemplar: &Exemplar, member: &Member, index: usize) -> Vec<Value> {
    let now = Timestamp::now();
    let mut objects = exemplar.cluster(member, index);
    objects.push(scenario::kubeconfig_secret(&member.namespace, &member.name, &member.kubeconfig(), now));
    if index.is_multiple_of(CLUSTERS_IN_A_NAMESPACE) {
        objects.push(namespace(&member.namespace, now));
        objects.extend(exemplar.class(member, index));
    }
    objects
}
