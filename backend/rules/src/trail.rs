//! The trail of a finding whose rule has found its subject without a walk.

use unstick_graph::Object;

use crate::check::Fault;
use crate::view::View;
use crate::walk::{Located, Step, ancestry, own_signs};
use crate::{Kind, Rule, Side, Subject, TrailStep};

/// From the Cluster down to the fault's subject.
pub(crate) fn to_subject(view: &View, rule: Rule, fault: &Fault) -> Vec<TrailStep> {
    let subject = match rule {
        Rule::BuiltIn(_) => locate(view, &fault.subject),
        Rule::User(rule) => {
            let (side, namespace) = (rule.subjects.side, fault.subject.namespace.as_deref().unwrap_or_default());
            let object = view.inventory(side).graph().get(&rule.subjects.kind, namespace, &fault.subject.name);
            object.map(|object| Located { side, object })
        }
    };
    let ancestors = subject.map(|subject| ancestry(view, subject)).unwrap_or_default();
    let steps = ancestors.into_iter().map(|at| Step::of(at, own_signs(at)).shown());
    let side = subject.map_or(Side::Management, |subject| subject.side);
    steps.chain([TrailStep::new(fault.subject.clone(), side, &fault.summary)]).collect()
}

fn locate<'a>(view: &View<'a>, subject: &Subject) -> Option<Located<'a>> {
    let namespace = subject.namespace.as_deref().unwrap_or_default();
    let kind = Kind::ALL.iter().find(|kind| kind.info().kind == subject.kind);
    let on = |side: Side| {
        Some(Located { side, object: view.inventory(side).graph().get(&kind?.open(), namespace, &subject.name)? })
    };
    let member = || view.members().find(|member: &&Object| member.subject() == *subject).map(Located::management);
    match view.is_managed() {
        true => member().or_else(|| on(Side::Workload)).or_else(|| on(Side::Management)),
        false => on(Side::Workload),
    }
}
