//! The Kubernetes objects in one file, however they are wrapped.

use std::collections::BTreeSet;
use std::io::Read;

use super::budget::Budget;
use super::lists::{Finder, NEEDS_YAML};
use super::object::{Object, Type};
use super::templates;
use crate::decode::Text;

pub(super) const NO_KIND: &str = "an object has no kind or apiVersion: the file may have been cut off";

/// What a file holds besides the objects that were taken from it.
pub(super) struct Rest {
    /// The type of the items of each list that has none. kubectl's own list does not say the kind.
    pub empty_lists: BTreeSet<Type>,
    /// Whether it has objects of which nothing says what they are.
    pub has_untyped: bool,
}

/// Gives each object to `take`. Those that neither say their type nor lie in a list that does are `of_file`.
///
/// After an error, some objects may have been taken.
pub(super) fn in_text(
    text: &mut Text<impl Read>,
    of_file: &Type,
    budget: &Budget,
    mut take: impl FnMut(Object),
) -> Result<Rest, String> {
    refusal(&text.head()).map_or(Ok(()), Err)?;
    let mut finder = Finder::new(budget, &mut take);
    text.parse(&mut finder).map_err(|error| error.to_string())?;
    if let Some(flaw) = finder.flaw.or(finder.has_half_typed().then_some(NO_KIND)) {
        return Err(flaw.to_owned());
    }
    Ok(Rest { has_untyped: finder.finish(of_file), empty_lists: finder.empty_lists })
}

fn refusal(head: &str) -> Option<String> {
    if is_for_people(head) {
        return Some(NEEDS_YAML.to_owned());
    }
    if ["Error from server", "error: "].iter().any(|start| head.trim_start().starts_with(start)) {
        return Some("it holds an error message of kubectl, not objects".to_owned());
    }
    templates::refusal(head)
}

/// Whether a file, readable or not, names API groups and only such as have nothing to do with Cluster API.
///
/// That is never known of a long file.
pub(super) fn is_of_other_products(text: &Text<impl Read>) -> bool {
    text.is_whole() && names_only_other_groups(&text.head())
}

fn names_only_other_groups(text: &str) -> bool {
    fn indent_and_group(line: &str) -> Option<(usize, &str)> {
        let field = line.trim_start_matches([' ', '-', '"']);
        let value = field.strip_prefix("apiVersion")?.trim_start_matches(['"', ':', ' ']);
        Some((line.len() - field.len(), value.split_once('/').map_or("", |(group, _)| group)))
    }
    let is_read = |group: &str| {
        ["cluster.x-k8s.io", "vmware.com"].iter().any(|domain| group.ends_with(domain))
            || unstick_rules::Kind::ALL.iter().any(|kind| kind.info().group == group)
    };
    // Those that lie deeper belong to references.
    let groups = || text.lines().filter_map(indent_and_group);
    groups()
        .map(|(indent, _)| indent)
        .min()
        .is_some_and(|top| !groups().any(|(indent, group)| indent == top && is_read(group)))
}

pub(super) fn is_for_people(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let first = lines.next().unwrap_or_default();
    let is_table = ["NAME ", "NAMESPACE ", "LAST SEEN "].iter().any(|column| first.starts_with(column));
    is_table || (first.starts_with("Name: ") && lines.take(10).any(|line| line.starts_with("Labels:")))
}

/// Whether a file of any name begins as kubectl's YAML or JSON does.
pub(super) fn begins_like_objects(start: &str) -> bool {
    let mut lines = start.lines().map(str::trim).filter(|line| !matches!(*line, "" | "---") && !line.starts_with('#'));
    let first = lines.next().unwrap_or_default();
    ["{", "apiVersion:", "kind:"].iter().any(|opening| first.starts_with(opening)) && start.contains("apiVersion")
}
