//! The rules in force: the built-in ones, and those that users have added.

use std::collections::BTreeSet;
use std::sync::Arc;

use unstick_graph::GroupKind;

use crate::kind::Kind;
use crate::user_rules::{RuleError, UserRule};

const MAX_USER_RULES: usize = 500;

/// The compiled rules of one file, or of one text that an admin has stored.
#[derive(Clone, Debug)]
pub struct Pack(pub(crate) Vec<Arc<UserRule>>);

impl Pack {
    /// In the order in which they were written.
    pub fn rules(&self) -> impl Iterator<Item = &UserRule> {
        self.0.iter().map(Arc::as_ref)
    }
}

/// The built-in rules, and users' rules beside them. The default has only the former. Clones share everything.
///
/// An inventory is read for a registry, since it must keep whole the objects that users' rules read. Whatever judges
/// that inventory then runs the same rules, so no rule is ever asked about data that was not collected for it.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    user_rules: Arc<[Arc<UserRule>]>,
    read_whole: Arc<BTreeSet<GroupKind>>,
}

impl Registry {
    /// The built-in rules and those of these packs. No two may have one id.
    pub fn of<'a>(packs: impl IntoIterator<Item = &'a Pack>) -> Result<Self, RuleError> {
        let mut rules: Vec<Arc<UserRule>> = Vec::new();
        for rule in packs.into_iter().flat_map(|pack| &pack.0) {
            let cause = match rules.iter().find(|earlier| earlier.id == rule.id) {
                Some(it) => format!("there is already a rule {}, in {}, line {}", it.id, it.pack, it.line),
                None if rules.len() == MAX_USER_RULES => format!("there are more than {MAX_USER_RULES} rules"),
                None => {
                    rules.push(rule.clone());
                    continue;
                }
            };
            return Err(RuleError { file: rule.pack.clone(), line: Some(rule.line), cause });
        }
        let selected = rules.iter().flat_map(|rule| rule.selections()).map(|selection| selection.kind.clone());
        let cluster = rules.iter().any(|rule| rule.reads_cluster).then(|| Kind::Cluster.open());
        Ok(Self { read_whole: Arc::new(selected.chain(cluster).collect()), user_rules: rules.into() })
    }

    /// Users' rules alone.
    pub fn user_rules(&self) -> impl Iterator<Item = &UserRule> {
        self.user_rules.iter().map(Arc::as_ref)
    }

    /// The user's rule of that id.
    pub fn user_rule(&self, id: &str) -> Option<&UserRule> {
        self.user_rules().find(|rule| rule.id == id)
    }

    /// The kinds whose objects users' rules read.
    pub fn kinds_read_whole(&self) -> &BTreeSet<GroupKind> {
        &self.read_whole
    }
}
