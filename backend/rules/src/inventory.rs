//! The graph of one API server, with the typed views that rules read.

use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde_json::Value;
use unstick_graph::{Fetch, Graph, GroupKind, LabelPool, Listing, Log, Object, Origin, Visibility};

use crate::kind::resource_of;
use crate::model::{Cluster, Model, Reader, SharedJson, Source, WebhookConfiguration};
use crate::text::{kubectl, quote};
use crate::version::Version;
use crate::{ClusterRef, Coverage, Kind, LogQuery, Registry, redact_text, user_rules};

/// Where Telco Cloud Automation runs its nodeconfig daemon.
pub(crate) const TCA_NAMESPACE: &str = "tca-system";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a {kind} could not be read: {reason}")]
pub struct ReadError {
    pub kind: Kind,
    pub reason: String,
}

/// An object of any kind that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a {kind} could not be read: {reason}")]
pub struct UnreadableObject {
    kind: GroupKind,
    reason: String,
}

/// What was seen on one API server, and what could not be seen.
#[derive(Default)]
pub struct Inventory {
    graph: Graph,
    /// If there are any, nothing outside them is looked at but what their Clusters refer to.
    namespaces: Vec<String>,
    labels: LabelPool,
    shared: SharedJson,
    /// The TKG version of the management cluster's own Cluster.
    pub(crate) tkg_version: Option<Version>,
    /// The UID of the API server's `kube-system` namespace.
    pub(crate) identity: Option<String>,
    registry: Registry,
}

/// Shows no object, since a Cluster's variables can hold credentials.
impl fmt::Debug for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.graph.fmt(f)
    }
}

/// The typed views of one type in a graph.
pub(crate) struct Views<'a, T>(&'a Graph, PhantomData<T>);

impl<'a, T: Model> Views<'a, T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&'a T> {
        Reader::kinds_of::<T>().find_map(|kind| self.0.get(kind, namespace, name)?.view())
    }

    /// Those of a namespace that belong to a Cluster, or to a Service. By name.
    pub fn group(&self, namespace: &str, group: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let attached = self.0.attached_to(namespace, group).filter_map(Object::view::<T>);
        attached.filter(|view| view.group() == group).collect::<Vec<_>>().into_iter()
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let objects: Vec<_> = Reader::kinds_of::<T>().map(|kind| self.0.within(kind, namespace)).collect();
        objects.into_iter().flatten().filter_map(Object::view)
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let graph = self.0;
        Reader::kinds_of::<T>().flat_map(|kind| graph.all(kind)).filter_map(Object::view)
    }
}

impl Inventory {
    /// Nothing is known until its request is recorded.
    pub fn live() -> Self {
        Self::default()
    }

    /// A dump without a manifest. A kind that it lacks is a blind spot only where something that was seen needs it.
    pub fn unlabelled_dump() -> Self {
        Self { graph: Graph::new(Origin::UnlabelledDump), ..Self::default() }
    }

    pub fn unreachable(reason: String) -> Self {
        Self { graph: Graph::new(Origin::Unreachable(reason)), ..Self::default() }
    }

    /// Only the Clusters of these namespaces are wanted, and not the cluster that holds them. None means all.
    pub fn confined_to(self, namespaces: Vec<String>) -> Self {
        Self { namespaces, ..self }
    }

    /// Keeps whole, from now on, the objects that the users' rules of `registry` read.
    ///
    /// A snapshot is judged by the rules that its management cluster's inventory was read for.
    pub fn read_for(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// The rules that it was read for.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// With the UID of its API server's `kube-system` namespace, which tells a cluster that manages itself.
    pub fn identified_as(self, identity: Option<String>) -> Self {
        Self { identity, ..self }
    }

    /// Those that it is confined to.
    pub fn namespaces(&self) -> &[String] {
        &self.namespaces
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// For noting what is not an object: how a request went, or what discovery said.
    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// Adds one object. Of two sightings the newer one stays. One that cannot be read makes its kind a blind spot.
    pub fn insert(&mut self, kind: Kind, api_version: &str, json: &str) -> Result<(), ReadError> {
        self.add(&kind.open(), api_version, json).map_err(|error| ReadError { kind, reason: error.reason })
    }

    /// The same, for an object of any kind.
    pub fn add(&mut self, kind: &GroupKind, api_version: &str, json: &str) -> Result<(), UnreadableObject> {
        self.read(kind, api_version, json).map_err(|error| {
            let reason = format!("{}{}", name_in(json), redact_text(&error.to_string()));
            let error = UnreadableObject { kind: kind.clone(), reason };
            self.graph.note_unreadable(kind.clone(), error.to_string());
            error
        })
    }

    fn read(&mut self, kind: &GroupKind, api_version: &str, json: &str) -> serde_json::Result<()> {
        let reader = Reader::for_kind(kind);
        // The reader's copy of the name is static, and costs the many objects of its kind nothing.
        let kind = reader.map_or(kind, |reader| &reader.kind);
        let is_namespaced = Kind::matching(kind).map(|known| known.info().namespaced);
        let (mut object, body) = Object::read(kind.clone(), api_version, json, is_namespaced, &mut self.labels)?;
        let is_read_whole = self.registry.kinds_read_whole().contains(kind);
        if is_read_whole {
            object.whole = user_rules::whole(&object, &body);
        }
        if let Some(reader) = reader {
            let mut source =
                Source { object: &object, body, api_version, json, shared: &mut self.shared, happened: None };
            let view = (reader.read)(&mut source)?;
            self.graph.happened(source.happened.max(object.last_change()));
            match view {
                Some(view) => object.attach(view),
                None if is_read_whole => {}
                None => {
                    self.graph.note_kind(kind.clone());
                    return Ok(());
                }
            }
        }
        if let Some(own) = object.view::<Cluster>().filter(|it| it.meta.labels.contains_key(Cluster::MANAGEMENT_ROLE)) {
            self.tkg_version = self.tkg_version.max(own.tkg_version());
        }
        self.graph.insert(object);
        Ok(())
    }

    /// Takes in all that `other` holds, as if it had been inserted and recorded here.
    pub fn absorb(&mut self, other: Inventory) {
        self.tkg_version = self.tkg_version.max(other.tkg_version);
        self.graph.absorb(other.graph);
    }

    pub fn insert_log(&mut self, log: LogQuery, text: &str) {
        let read = read_log(&log, text);
        self.graph.insert_log(log, read);
    }

    /// The Cluster API Clusters in it.
    pub fn clusters(&self) -> Vec<ClusterRef> {
        let metas = self.views::<Cluster>().iter().map(|cluster| &cluster.meta);
        let wanted = metas.filter(|meta| self.namespaces.is_empty() || self.namespaces.contains(&meta.namespace));
        wanted.map(|meta| ClusterRef { namespace: Some(meta.namespace.clone()), name: meta.name.clone() }).collect()
    }

    /// Whether the Cluster of that name has labels that `selector` matches. An empty one also matches without a Cluster.
    pub fn is_selected(&self, cluster: &ClusterRef, selector: &crate::Selector) -> bool {
        let found = || self.views::<Cluster>().get(cluster.namespace.as_ref()?, &cluster.name);
        selector.is_empty() || found().is_some_and(|found| selector.matches(&found.meta.labels))
    }

    /// Whether a Cluster that was asked for and is not here is gone.
    pub fn lists_all_clusters(&self) -> bool {
        let kind = Kind::Cluster.open();
        let mut answers = self.graph.coverage_of(&kind).peekable();
        match self.namespaces.is_empty() {
            true => {
                answers.peek().is_some()
                    && answers.all(|coverage| *coverage == Coverage::Complete)
                    && !self.graph.has_unreadable(&kind)
            }
            false => self.fleet_wide(Listing::all(kind)).into_iter().all(|listing| self.sees(listing)),
        }
    }

    /// The latest time at which something in it happened.
    pub fn newest_event(&self) -> Option<Timestamp> {
        self.graph.newest_event()
    }

    pub fn serves_cluster_api(&self) -> bool {
        let kind = Kind::Cluster.open();
        self.graph.has_kind(&kind) || self.graph.coverage_of(&kind).any(|answer| *answer == Coverage::Complete)
    }

    /// A list of all namespaces, or one for each that it is confined to.
    pub fn fleet_wide(&self, listing: Listing) -> Vec<Listing> {
        let within = |namespace: &String| {
            let mut listing = listing.clone();
            listing.namespace = Some(namespace.clone());
            listing
        };
        if self.namespaces.is_empty() { vec![listing] } else { self.namespaces.iter().map(within).collect() }
    }

    pub(crate) fn views<T: Model>(&self) -> Views<'_, T> {
        Views(&self.graph, PhantomData)
    }

    /// For a view that several kinds share.
    pub(crate) fn view_of<T: Model>(&self, kind: impl Into<GroupKind>, namespace: &str, name: &str) -> Option<&T> {
        self.graph.get(&kind.into(), namespace, name)?.view()
    }

    pub(crate) fn is_unlabelled_dump(&self) -> bool {
        *self.graph.origin() == Origin::UnlabelledDump
    }

    pub(crate) fn sees(&self, listing: Listing) -> bool {
        self.graph.visibility(&listing.into()) == Visibility::Seen
    }

    /// Why it cannot answer a request, as a blind spot's reason.
    ///
    /// A kind that is not served, or not in a dump without a manifest, is missed only if it `is_expected`.
    pub(crate) fn gap(&self, fetch: &Fetch, is_expected: impl FnOnce() -> bool) -> Option<String> {
        match self.graph.visibility(fetch) {
            Visibility::Seen => None,
            Visibility::Unreachable(reason) => Some(reason.to_owned()),
            Visibility::Failed(why) => Some(unseen_reason(fetch, why)),
            Visibility::NotCollected => Some(unseen_reason(fetch, "not collected")),
            Visibility::NotServed => is_expected().then(|| unseen_reason(fetch, "the API server does not serve them")),
            Visibility::NotInDump => is_expected().then(|| {
                // kubectl's empty list does not say of what kind it is, so the file's name must.
                let file = if let Fetch::List(listing) = fetch { redirection(listing) } else { String::new() };
                unseen_reason(fetch, "not in the dump") + &file
            }),
        }
    }

    /// For lists that are wanted whether or not a dump's other objects call for them.
    pub(crate) fn why_unseen(&self, listing: Listing) -> Option<String> {
        self.gap(&listing.into(), || true)
    }

    pub(crate) fn webhook_configurations(&self) -> impl Iterator<Item = (Kind, &WebhookConfiguration)> {
        let kinds = [Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration];
        kinds.into_iter().flat_map(|kind| self.graph.all(&kind.open()).filter_map(move |one| Some((kind, one.view()?))))
    }
}

/// Of the nodeconfig daemon's log one rule reads one line. Any other log is read for its errors.
pub(crate) fn read_log(query: &LogQuery, text: &str) -> Log {
    if query.namespace == TCA_NAMESPACE { Log::without_errors(text) } else { Log::read(text) }
}

fn redirection(listing: &Listing) -> String {
    let namespace = listing.namespace.as_ref().map(|namespace| format!("_{namespace}")).unwrap_or_default();
    format!(" > {}", quote(&format!("{}{namespace}.yaml", resource_of(&listing.kind))))
}

pub(crate) fn unseen_reason(fetch: &Fetch, why: &str) -> String {
    let what = match fetch {
        Fetch::List(listing) => format!("{} objects", listing.kind),
        Fetch::Log(log) => format!("The log of {}/{}", log.namespace, log.pod),
        Fetch::Kinds(group) => format!("The kinds of {group}"),
    };
    format!("{what} could not be seen: {}. To fetch: {}", why.trim_end_matches('.'), command(fetch))
}

/// The command with which a person fetches the same. It has no selectors, so one command serves many clusters.
fn command(fetch: &Fetch) -> String {
    match fetch {
        Fetch::Log(log) => kubectl(&["logs", "-n", &log.namespace, &log.pod, "-c", &log.container]),
        Fetch::Kinds(group) => kubectl(&["api-resources", "--api-group", group]),
        Fetch::List(listing) => {
            let resource = resource_of(&listing.kind);
            let has_namespaces = Kind::matching(&listing.kind).is_none_or(|kind| kind.info().namespaced);
            match &listing.namespace {
                Some(namespace) => kubectl(&["get", &resource, "-n", namespace, "-o", "yaml"]),
                None if has_namespaces => kubectl(&["get", &resource, "-A", "-o", "yaml"]),
                None => kubectl(&["get", &resource, "-o", "yaml"]),
            }
        }
    }
}

/// "name: ", if a broken object still shows one.
fn name_in(json: &str) -> String {
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    object["metadata"]["name"].as_str().map(|name| format!("{name}: ")).unwrap_or_default()
}
