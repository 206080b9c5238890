//! Which args, commands and files were rendered with a stripped escape.

use serde_json::Value;

use crate::escapes::{has_residue, is_at_risk, mangled, residues, restored};
use crate::model::{Args, Kubeadm, Pool, Template};
use crate::view::View;

/// Kubelet rejects these unless each threshold has a `<`.
pub const THRESHOLDS: [&str; 2] = ["eviction-hard", "eviction-soft"];

pub struct Corrupt<'a> {
    pub key: &'a str,
    pub rendered: &'a str,
    /// `None` where the variable itself holds the rejected text.
    pub intended: Option<String>,
}

/// The thresholds among kubelet's args that hold a stripped escape, on which it exits.
pub fn rejected_thresholds(args: &Args) -> impl Iterator<Item = (&String, &String)> {
    args.iter().filter(|(key, value)| THRESHOLDS.contains(&key.as_str()) && has_residue(value))
}

fn any_text(value: &Value, test: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, test)),
        Value::Object(fields) => fields.values().any(|field| any_text(field, test)),
        _ => false,
    }
}

fn any_variable(view: &View, test: impl Fn(&str) -> bool) -> bool {
    let mut variables = view.topology().into_iter().flat_map(|topology| topology.all_variables());
    variables.any(|(_, variable)| any_text(&variable.value(), &test))
}

pub fn corrupt_args<'a>(view: &View<'a>, pool: &Pool) -> Vec<Corrupt<'a>> {
    let suspects = view.kubeadm(pool).into_iter().flat_map(|kubeadm| &kubeadm.kubelet);
    let judge = |(key, rendered): (&'a String, &'a String)| {
        let is_rejected = THRESHOLDS.contains(&key.as_str());
        let comes_from_a_variable = || any_variable(view, |text| is_at_risk(text) && rendered.contains(&mangled(text)));
        let intended = match view.wanted(pool).and_then(|wanted| view.kubelet_variable(wanted).remove(key)) {
            Some(written) if written == *rendered => is_rejected.then_some(None)?,
            Some(written) if is_rejected || mangled(&written) == *rendered => Some(written),
            None if is_rejected || comes_from_a_variable() => Some(restored(rendered)),
            _ => return None,
        };
        Some(Corrupt { key, rendered, intended })
    };
    suspects.filter(|(_, rendered)| has_residue(rendered)).filter_map(judge).collect()
}

/// Commands and files that the topology has rendered with a stripped escape that neither variables nor class hold.
pub(super) fn corrupt_fields<'a>(
    view: &View<'a>,
    pool: &Pool,
    kubeadm: &'a Kubeadm,
) -> Vec<&'a (String, &'static str)> {
    let Some(wanted) = view.wanted(pool).filter(|_| !kubeadm.residues.is_empty()) else { return Vec::new() };
    let base = view.class().and_then(|class| {
        let name = class.bootstrap_template(&wanted.class)?["name"].as_str()?;
        view.management.views::<Template>().get(&class.meta.namespace, name)
    });
    let was_written = |residue: &str| {
        let holds_it = |text: &str| residues(text).any(|own| own == residue);
        any_variable(view, holds_it)
            || view.class().is_some_and(|class| class.patches().any(|patch| any_text(patch, &holds_it)))
            || base.is_some_and(|base| base.kubeadm.residues.iter().any(|(_, own)| *own == residue))
    };
    kubeadm.residues.iter().filter(|(_, residue)| !was_written(residue)).collect()
}
