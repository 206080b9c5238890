//! One list, page by page, in an API version that the server has.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::value::RawValue;
use unstick_rules::graph::{GroupKind, Listing};
use unstick_rules::{ClusterRef, Inventory, Kind, Registry};

use super::pages::Pages;
use super::secrets;
use crate::connection::{Discovery, JSON, Target};
use crate::dump::Recording;
use crate::error::Cause;
use crate::{Connection, decode};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const MAX_PASSES: u32 = 4;
const MAX_PAGES: u32 = 10_000;

/// What one request brought. It joins the rest only once it is whole.
pub(super) struct Listed {
    pub inventory: Inventory,
    /// In base64, as their Secrets have them.
    pub kubeconfigs: BTreeMap<ClusterRef, SecretString>,
    pub recording: Option<Recording>,
}

impl Listed {
    pub fn new(records: bool) -> Self {
        Self { inventory: Inventory::live(), kubeconfigs: BTreeMap::new(), recording: records.then(Recording::default) }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// `None` if the server has no such kind.
pub(super) async fn fetch(source: &Source, listing: &Listing) -> Result<Option<Listed>, Cause> {
    if let Some(kind) = Kind::matching(&listing.kind) {
        return in_a_known_version(source, listing, kind).await;
    }
    let Some(resource) = source.discovery.resource(&source.connection, &listing.kind).await? else { return Ok(None) };
    let namespace = listing.namespace.as_deref().filter(|_| resource.namespaced);
    let collection = Collection { api_version: &resource.api_version, namespace, plural: &resource.name };
    passes(source, listing, collection).await.map(Some)
}

/// The kinds with namespaces that a group has.
pub(super) async fn kinds(source: &Source, group: &str) -> Result<Listed, Cause> {
    let mut listed = Listed::new(source.records);
    for resource in source.discovery.listable(&source.connection, group).await?.into_iter().filter(|it| it.namespaced) {
        listed.inventory.graph_mut().note_served(GroupKind::new(group, &resource.kind));
    }
    Ok(listed)
}

#[derive(Clone, Copy)]
struct Collection<'a> {
    api_version: &'a str,
    namespace: Option<&'a str>,
    plural: &'a str,
}

/// Rules read the bodies of these kinds, and so only in the versions that they were written for.
async fn in_a_known_version(source: &Source, listing: &Listing, kind: Kind) -> Result<Option<Listed>, Cause> {
    let Source { connection, discovery, .. } = source;
    let info = kind.info();
    let passes = async |version: &str| {
        let api_version = format!("{}/{version}", info.group);
        let (api_version, plural) = (api_version.trim_start_matches('/'), info.plural);
        let namespace = listing.namespace.as_deref().filter(|_| info.namespaced);
        passes(source, listing, Collection { api_version, namespace, plural }).await
    };
    if let (true, Some(version)) = (Discovery::is_built_in(info.group), info.versions.first()) {
        return passes(version).await.map(Some);
    }

    let best = |served: &[&str]| info.versions.iter().copied().find(|version| served.contains(version));
    // The group's best version nearly always has the kind, which saves asking.
    let likely = best(&discovery.versions(connection, info.group).await?);
    let mut refusal = None;
    if let Some(version) = likely {
        match passes(version).await {
            // A server says "forbidden" before it looks whether the kind exists.
            Err(cause) if matches!(cause.code(), Some(403 | 404)) => refusal = Some(cause),
            outcome => return outcome.map(Some),
        }
    }
    let served = discovery.versions_with(connection, info.group, info.plural).await?;
    match (best(&served), refusal) {
        (version, Some(cause)) if version == likely => Err(cause),
        (Some(version), _) => passes(version).await.map(Some),
        (None, _) if served.is_empty() => Ok(None),
        (None, _) => Err(Cause::Unusable(format!(
            "the server has them as {}, and Unstick reads only {}",
            served.join(" and "),
            info.versions.join(" and ")
        ))),
    }
}

/// Starts again when the continue token expires, and the server offers no other.
async fn passes(source: &Source, listing: &Listing, collection: Collection<'_>) -> Result<Listed, Cause> {
    for _ in 1..MAX_PASSES {
        match pass(source, listing, collection).await {
            Err(cause) if cause.code() == Some(410) => {}
            outcome => return outcome,
        }
    }
    pass(source, listing, collection).await
}

async fn pass(source: &Source, listing: &Listing, collection: Collection<'_>) -> Result<Listed, Cause> {
    let Collection { api_version, namespace, plural } = collection;
    let target = Target::collection(api_version, namespace, plural)
        .with("labelSelector", listing.labels.as_ref())
        .with("fieldSelector", listing.fields.as_ref());
    let accept = if listing.metadata_only { METADATA_ONLY } else { JSON };
    let mut listed = Listed { inventory: Inventory::live().read_for(&source.registry), ..Listed::new(source.records) };
    let (mut pages, mut token) = (Pages::new(&source.connection, target, accept, source.page_size), None);
    for _ in 0..MAX_PAGES {
        let bytes = pages.fetch(token.clone()).await?;
        let page: Page = serde_json::from_slice(&bytes).map_err(|_| Cause::Garbled("it is not a list"))?;
        for item in page.items.into_iter().flatten().map(RawValue::get) {
            if !decode::fits(item) {
                return Err(Cause::Unusable(format!("a {} could not be read: {}", listing.kind, decode::TOO_LARGE)));
            }
            if listing.kind == Kind::Secret.open() {
                // The clusters' CA keys have the same type, and go no further than this.
                let Some((cluster, kubeconfig)) = secrets::kubeconfig_in(item) else { continue };
                listed.kubeconfigs.insert(cluster, kubeconfig);
            }
            let _makes_its_kind_blind = listed.inventory.add(&listing.kind, api_version, item);
            if let Some(recording) = &mut listed.recording {
                recording.add_object(&source.registry, &listing.kind, api_version, item)?;
            }
        }
        match page.metadata.next.filter(|next| !next.is_empty()) {
            None => return Ok(listed),
            next if next == token => break,
            next => token = next,
        }
    }
    Err(Cause::Garbled("the list has no end"))
}

/// An API server that has answered.
pub(super) struct Source {
    pub connection: Connection,
    pub discovery: Discovery,
    pub page_size: u32,
    /// Whether objects are wanted for a snapshot too.
    pub records: bool,
    pub registry: Registry,
}
