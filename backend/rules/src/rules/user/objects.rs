//! One cluster's objects as users' rules see them. Each is selected once and parsed once, for all rules.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use unstick_graph::{GroupKind, Listing, Object};

use super::requests::{everywhere, is_part_of_a_cluster, of_cluster};
use crate::data::Data;
use crate::model::{Cluster, Pod};
use crate::user_rules::{JsonMap, Meter, NO_CLUSTER, Relation, Selection, UserRule, Variables, Via};
use crate::view::View;
use crate::{Inventory, Kind, Side};

/// Objects, or the reason of the blind spot that hides some of them.
type Seen<'a> = Result<Rc<[&'a Object]>, String>;

/// Why a rule has no answer for an object.
pub(super) enum NoAnswer {
    /// It needs objects that could not be seen. The reason is a whole sentence.
    Unseen(String),
    /// The rule itself failed.
    Failed(String),
}

pub(super) struct Objects<'a> {
    pub view: &'a View<'a>,
    now: Timestamp,
    cluster: Option<&'a Object>,
    no_cluster: JsonMap<'a>,
    selected: BTreeMap<(&'a Selection, bool), Seen<'a>>,
    parsed: BTreeMap<*const Object, JsonMap<'a>>,
}

/// The Cluster that an object of a management cluster belongs to, if that is there.
pub(super) fn cluster_of<'a>(management: &'a Inventory, object: &'a Object) -> Option<&'a Object> {
    if object.kind == Kind::Cluster.open() {
        return Some(object);
    }
    let name = object.cluster().or_else(|| object.meta.owner("Cluster"))?;
    management.graph().get(&Kind::Cluster.open(), &object.meta.namespace, name)
}

impl<'a> Objects<'a> {
    pub fn new(view: &'a View<'a>, now: Timestamp) -> Self {
        Self {
            view,
            now,
            cluster: view.cluster_object(),
            no_cluster: JsonMap::new(NO_CLUSTER),
            selected: BTreeMap::new(),
            parsed: BTreeMap::new(),
        }
    }

    /// The objects that a rule is asked about in this cluster.
    ///
    /// An object of the management cluster that belongs to no Cluster, such as a class, is the management cluster's.
    pub fn subjects(&mut self, rule: &'a UserRule) -> Result<Vec<&'a Object>, String> {
        let (view, selection) = (self.view, &rule.subjects);
        if !view.is_managed() {
            if selection.side == Side::Management || rule.spans_sides() {
                // Until its Clusters are seen, nobody knows whether it is a management cluster, or what is whose.
                view.management.gap(&Listing::all(Kind::Cluster).into(), || false).map_or(Ok(()), Err)?;
            }
            if rule.spans_sides() || selection.side == Side::Management && !view.management.serves_cluster_api() {
                return Ok(Vec::new());
            }
        }
        let has_unowned = selection.side == Side::Management
            && !rule.spans_sides()
            && (!view.is_managed() || view.hosts_itself() && !is_part_of_a_cluster(&selection.kind));
        let mut subjects = Vec::new();
        if view.is_managed() || selection.side == Side::Workload {
            subjects.extend(self.select(selection, true)?.iter());
        }
        if has_unowned {
            subjects.extend(self.select(selection, false)?.iter());
        }
        Ok(subjects)
    }

    /// Whether an object on that side is the cluster's own, as against one that lies on its management cluster.
    pub fn is_own(&self, side: Side, object: &Object) -> bool {
        self.view.is_managed() && (side == Side::Workload || cluster_of(self.view.management, object).is_some())
    }

    /// The cluster's own objects or, on a management cluster, those that belong to no Cluster.
    fn select(&mut self, selection: &'a Selection, are_own: bool) -> Seen<'a> {
        let view = self.view;
        self.selected.entry((selection, are_own)).or_insert_with(|| select(view, selection, are_own)).clone()
    }

    pub fn variables(
        &mut self,
        rule: &'a UserRule,
        object: &'a Object,
        meter: &Meter,
    ) -> Result<Variables<'a>, NoAnswer> {
        let cluster = self.cluster.filter(|_| rule.reads_cluster && self.is_own(rule.subjects.side, object));
        let mut related = Vec::new();
        for relation in &rule.relations {
            let objects = self.related(relation, rule.subjects.side, object, meter)?;
            related.push((
                relation.name.as_str(),
                objects.into_iter().map(|it| self.parsed(it)).collect::<Result<_, _>>()?,
            ));
        }
        Ok(Variables {
            object: self.parsed(object)?,
            cluster: match cluster {
                Some(cluster) => self.parsed(cluster)?,
                None => self.no_cluster.clone(),
            },
            related,
            now: self.now,
        })
    }

    fn parsed(&mut self, object: &'a Object) -> Result<JsonMap<'a>, NoAnswer> {
        let Some(whole) = &object.whole else {
            let kind = &object.kind;
            return Err(NoAnswer::Unseen(format!(
                "The snapshot has only outlines of {kind} objects. Take it with --rules."
            )));
        };
        Ok(self.parsed.entry(object).or_insert_with(|| JsonMap::of(whole)).clone())
    }

    fn related(
        &mut self,
        Relation { via, objects: selection, .. }: &'a Relation,
        side: Side,
        subject: &'a Object,
        meter: &Meter,
    ) -> Result<Vec<&'a Object>, NoAnswer> {
        let (view, kind, inventory) = (self.view, &selection.kind, self.view.inventory(selection.side));
        let (graph, is_across) = (inventory.graph(), selection.side != side);
        let namespace = match (is_across, selection.side) {
            (true, Side::Management) => view.namespace(),
            (true, Side::Workload) => "",
            (false, _) => &subject.meta.namespace,
        };
        // With a subject at hand, a kind that a dump lacks is one that is needed.
        let require = |namespace: &str| {
            let listing = Listing::within(kind.clone(), selection.namespace.as_deref().unwrap_or(namespace));
            let gap = inventory.gap(&listing.into(), || inventory.is_unlabelled_dump());
            gap.map_or(Ok(()), |reason| Err(NoAnswer::Unseen(reason)))
        };
        let named = |names: Vec<(&str, &str)>| {
            let get = |(namespace, name)| {
                require(if is_across && selection.side == Side::Workload { "" } else { namespace })?;
                Ok(graph.get(kind, namespace, name).or_else(|| graph.get(kind, "", name)))
            };
            names.into_iter().map(get).filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()
        };
        let mut found: Vec<&Object> = match via {
            Via::Reference => named(Vec::from_iter(references(subject, kind).collect::<BTreeSet<_>>()))?,
            Via::Owner => {
                let owners = subject.meta.owners.iter().filter(|owner| owner.kind == kind.kind);
                let owners = owners.filter(|owner| owner.group_kind().is_none_or(|own| own == *kind));
                named(owners.map(|owner| (namespace, owner.name.as_str())).collect())?
            }
            Via::Owned if !namespace.is_empty() => {
                require(namespace)?;
                graph.attached_to(namespace, &subject.meta.name).filter(|it| it.kind == *kind).collect()
            }
            Via::Namespace | Via::Referrer if !namespace.is_empty() && (!is_across || *via == Via::Namespace) => {
                require(namespace)?;
                graph.within(kind, namespace).collect()
            }
            _ => {
                let are_own = selection.side == Side::Workload || self.is_own(side, subject);
                if inventory.is_unlabelled_dump() {
                    require(namespace)?;
                }
                self.select(selection, are_own).map_err(NoAnswer::Unseen)?.to_vec()
            }
        };
        meter.pay_for_search(found.len()).map_err(|failure| NoAnswer::Failed(failure.0))?;
        let is_subject = |(namespace, name): (&str, &str)| {
            name == subject.meta.name && (subject.meta.namespace.is_empty() || namespace == subject.meta.namespace)
        };
        found.retain(|it| {
            selection.includes_namespace(&it.meta.namespace)
                && match via {
                    Via::Owned => it.is_owned_by(subject),
                    Via::Referrer => references(it, &subject.kind).any(is_subject),
                    _ => true,
                }
        });
        Ok(found)
    }
}

fn select<'a>(view: &View<'a>, selection: &Selection, are_own: bool) -> Seen<'a> {
    let (kind, inventory) = (&selection.kind, view.inventory(selection.side));
    let is_of_members = are_own && selection.side == Side::Management;
    if is_of_members && !selection.includes_namespace(view.namespace()) {
        return Ok(Rc::default());
    }
    let lists = if is_of_members { vec![of_cluster(kind, view.reference)] } else { everywhere(selection, inventory) };
    let is_expected = || are_own && inventory.is_unlabelled_dump() && is_called_for(view, selection);
    lists.into_iter().find_map(|list| inventory.gap(&list.into(), is_expected)).map_or(Ok(()), Err)?;
    let all = inventory.graph().all(kind).filter(|it| selection.includes_namespace(&it.meta.namespace));
    Ok(match selection.side {
        Side::Workload => all.collect(),
        Side::Management if !are_own => all.filter(|it| cluster_of(inventory, it).is_none()).collect(),
        Side::Management if *kind == Kind::Cluster.open() => view.cluster_object().into_iter().collect(),
        Side::Management => {
            let is_here =
                |it: &Object| cluster_of(inventory, it).is_some_and(|own| own.meta.name == view.reference.name);
            view.members().filter(|it| it.kind == *kind && is_here(it)).collect()
        }
    })
}

/// Whether what a dump does hold shows that the cluster must have objects of a kind that the dump lacks.
fn is_called_for(view: &View, selection: &Selection) -> bool {
    let is_of_selection = |data: &&Data| data.side() == selection.side && data.kinds()[0].open() == selection.kind;
    let is_referred_to = |holder: &Object| references(holder, &selection.kind).next().is_some();
    match [Data::Pools, Data::Machines, Data::MachineSetTemplates, Data::Nodes].iter().find(is_of_selection) {
        Some(data) => !data.gaps(view).is_empty(),
        None => {
            selection.side == Side::Management
                && view.cluster_object().into_iter().chain(view.members()).any(is_referred_to)
        }
    }
}

/// The namespaces and names of the objects of a kind that an object refers to. One may come twice.
fn references<'a>(holder: &'a Object, kind: &GroupKind) -> impl Iterator<Item = (&'a str, &'a str)> {
    let in_spec = holder.references.iter().filter_map(|reference| {
        Some((reference.namespace.as_deref().unwrap_or(&holder.meta.namespace), reference.to(kind)?))
    });
    let nodes = (*kind == Kind::Node.open()).then(|| {
        let of_pod = holder.view::<Pod>().map(|pod| pod.node.as_str());
        holder.nodes.iter().map(AsRef::as_ref).chain(of_pod).map(|node| ("", node))
    });
    let class = holder.view::<Cluster>().filter(|_| *kind == Kind::ClusterClass.open()).and_then(Cluster::class);
    in_spec.chain(nodes.into_iter().flatten()).chain(class)
}
