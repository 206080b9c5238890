//! An object of any kind, as far as a plan changes it.

use serde_json::{Value, json};
use unstick_graph::{GroupKind, Object};

use crate::model::Meta;
use crate::view::View;
use crate::{Plan, Step};

/// Whether a plan is that of a user's rule, which may change any field.
pub(crate) fn is_users(view: &View, plan: &Plan) -> bool {
    view.management.registry().user_rule(&plan.finding.rule).is_some()
}

/// The fields of a step's object that fixes change or rely on.
pub(crate) fn patchable<'a>(view: &View<'a>, plan: &Plan, step: &Step) -> Option<(&'a Meta, Value)> {
    let (target, graph) = (&step.object, view.inventory(step.side).graph());
    let kind = GroupKind::of(&target.api_version, &target.kind);
    let object = graph.get(&kind, target.namespace.as_deref().unwrap_or_default(), &target.name)?;
    if is_users(view, plan) {
        return Some((&object.meta, object.whole.as_ref()?.to_value().ok()?));
    }
    let mut fields = view.object(target).map_or_else(|| outline(object), |(_, typed)| typed);
    if object.spec_paused {
        fields["spec"]["paused"] = json!(true);
    }
    Some((&object.meta, fields))
}

/// What all kinds share of that: identity, annotations, deletion and the pause.
pub(crate) fn outline(object: &Object) -> Value {
    let meta = &object.meta;
    let annotations = Some(&meta.annotations).filter(|annotations| !annotations.is_empty());
    json!({
        "apiVersion": object.api_version(),
        "kind": object.kind.kind,
        "metadata": {
            "name": meta.name,
            "namespace": Some(&meta.namespace).filter(|namespace| !namespace.is_empty()),
            "uid": meta.uid,
            "annotations": annotations,
            "deletionTimestamp": meta.deleted,
        },
        "spec": { "paused": object.spec_paused.then_some(true) },
    })
}
