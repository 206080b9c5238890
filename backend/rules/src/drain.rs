//! What Cluster API's drain of a node does with each pod, and which budgets stand in its way.

use unstick_graph::{GroupKind, Listing};

use crate::Kind;
use crate::model::{Budget, DrainRule, LabelSelector, Labels, Pod, PodSelector};
use crate::view::View;

pub const NAMESPACE: GroupKind = GroupKind::named("", "Namespace");
/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const WAIT_COMPLETED: &str = "WaitCompleted";
/// Past this many pairs of budgets in one namespace, a plain list of its pods costs less.
const MAX_PAIRS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainBehavior {
    Evict,
    Skip,
    /// The pod is not evicted, and the drain waits until it has ended by itself.
    WaitCompleted,
    /// A rule chooses by the labels of the pod's namespace, which were not seen.
    Unknown,
}

impl<'a> View<'a> {
    /// The pod's own label decides, and otherwise the first MachineDrainRule by name that matches it.
    pub fn drain_behavior(&self, pod: &Pod) -> DrainBehavior {
        let label = pod.meta.label(Pod::DRAIN_LABEL).unwrap_or_default().replacen('-', "", 1);
        if !pod.is_drained() {
            return DrainBehavior::Skip;
        } else if label.eq_ignore_ascii_case(WAIT_COMPLETED) {
            return DrainBehavior::WaitCompleted;
        }
        let Some((machine, cluster)) = self.machine_on(&pod.node).zip(self.cluster) else {
            return DrainBehavior::Evict;
        };
        let rules = self.management.views::<DrainRule>().within(self.namespace());
        for rule in rules.filter(|rule| rule.applies_to(&machine.meta.labels, &cluster.meta.labels)) {
            let matches: Vec<Option<bool>> = rule.pods.iter().map(|selector| self.selects(selector, pod)).collect();
            if matches.is_empty() || matches.contains(&Some(true)) {
                return match rule.drain.behavior.as_str() {
                    "Skip" => DrainBehavior::Skip,
                    WAIT_COMPLETED => DrainBehavior::WaitCompleted,
                    _ => DrainBehavior::Evict,
                };
            } else if matches.contains(&None) {
                return DrainBehavior::Unknown;
            }
        }
        DrainBehavior::Evict
    }

    /// `None` if that depends on labels of the pod's namespace which were not seen.
    fn selects(&self, selector: &PodSelector, pod: &Pod) -> Option<bool> {
        if !selector.selector.matches(&pod.meta.labels) {
            return Some(false);
        }
        let mut labels = match self.workload.graph().get(&NAMESPACE, "", &pod.meta.namespace) {
            Some(namespace) => Labels::clone(&namespace.meta.labels),
            None if needs_namespaces(selector) => return None,
            None => Labels::new(),
        };
        labels.insert(NAMESPACE_NAME.to_owned(), pod.meta.namespace.clone());
        Some(selector.namespace_selector.matches(&labels))
    }

    /// Each budget that refuses the eviction of pods on the chosen nodes, with those pods.
    pub fn blocking_budgets(&self, is_drained: impl Fn(&str) -> bool) -> Vec<(&'a Budget, Vec<&'a Pod>)> {
        let may_be_evicted =
            |pod: &Pod| matches!(self.drain_behavior(pod), DrainBehavior::Evict | DrainBehavior::Unknown);
        let protected = |budget: &'a Budget| {
            let pods = self.workload.views::<Pod>().within(&budget.meta.namespace);
            let budgets = || self.workload.views::<Budget>().within(&budget.meta.namespace);
            // The API server refuses to evict a pod under two budgets, whatever they allow.
            let is_shared =
                |pod: &Pod| budget.applies_to(pod) && budgets().filter(|any| any.applies_to(pod)).count() > 1;
            let refused = pods.filter(|pod| is_drained(&pod.node) && (budget.protects(pod) || is_shared(pod)));
            let pods: Vec<&Pod> = refused.filter(|pod| may_be_evicted(pod)).collect();
            (!pods.is_empty()).then_some((budget, pods))
        };
        self.workload.views::<Budget>().iter().filter_map(protected).collect()
    }

    /// The MachineDrainRules that apply to any of its Machines.
    fn drain_rules(&self) -> Vec<&'a DrainRule> {
        let Some(cluster) = self.cluster else { return Vec::new() };
        let applies = |rule: &&DrainRule| {
            self.machines.iter().any(|machine| rule.applies_to(&machine.meta.labels, &cluster.meta.labels))
        };
        self.management.views::<DrainRule>().within(self.namespace()).filter(applies).collect()
    }
}

fn needs_namespaces(selector: &PodSelector) -> bool {
    selector.namespace_selector.keys().any(|key| key != NAMESPACE_NAME)
}

/// The list of namespaces, if a MachineDrainRule chooses pods by their labels.
pub fn selected_namespaces(view: &View) -> Vec<Listing> {
    let is_needed = view.drain_rules().iter().flat_map(|rule| &rule.pods).any(needs_namespaces);
    is_needed.then(|| Listing::all(NAMESPACE).metadata_only()).into_iter().collect()
}

/// The lists that find the pods for whose end a MachineDrainRule has a drain wait.
pub fn awaited_pods(view: &View) -> Vec<Listing> {
    let lists = |rule: &DrainRule| match rule.pods.as_slice() {
        [] => vec![Listing::all(Kind::Pod)],
        pods => {
            pods.iter().map(|own| Listing::all(Kind::Pod).labels(LabelSelector::request([&own.selector]))).collect()
        }
    };
    view.drain_rules().into_iter().filter(|rule| rule.drain.behavior == WAIT_COMPLETED).flat_map(lists).collect()
}

/// The lists that find the pods which two budgets may both select.
pub fn pods_under_two_budgets(view: &View) -> Vec<Listing> {
    let budgets: Vec<&Budget> = view.workload.views::<Budget>().iter().collect();
    let lists = |budgets: &[&Budget]| {
        let all = Listing::within(Kind::Pod, &budgets[0].meta.namespace);
        let selectors: Vec<&LabelSelector> = budgets.iter().filter_map(|budget| budget.selector.as_ref()).collect();
        let pairs =
            selectors.iter().enumerate().flat_map(|(place, a)| selectors[..place].iter().map(move |b| [*a, *b]));
        let overlapping = pairs.filter(|[a, b]| !a.rules_out(b) && !b.rules_out(a)).take(MAX_PAIRS + 1);
        let lists: Vec<Listing> = overlapping.map(|pair| all.clone().labels(LabelSelector::request(pair))).collect();
        if lists.len() > MAX_PAIRS { vec![all] } else { lists }
    };
    budgets.chunk_by(|a, b| a.meta.namespace == b.meta.namespace).flat_map(lists).collect()
}
