//! The compiled rules that scans and fixes run.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, watch};
use unstick_rules::{Pack, Registry};

use crate::domain::RulePackId;

/// Where users' rules come from.
#[derive(Clone, Default)]
pub(super) struct Sources {
    /// Those of `--rules`.
    pub files: Vec<Pack>,
    /// Every stored pack that compiles, and whether it is switched on.
    pub stored: BTreeMap<RulePackId, (Pack, bool)>,
}

/// Clones share everything.
#[derive(Clone, Default)]
pub struct RulesInForce {
    sources: Arc<Mutex<Sources>>,
    registry: watch::Sender<Registry>,
}

impl RulesInForce {
    /// The rules as they are now. A scan keeps to those that it began with.
    pub fn registry(&self) -> Registry {
        self.registry.borrow().clone()
    }

    /// Held for the whole of a change, so that changes take effect in the order in which they are stored.
    pub(super) async fn sources(&self) -> MutexGuard<'_, Sources> {
        self.sources.lock().await
    }

    pub(super) fn replace(&self, registry: Registry) {
        self.registry.send_replace(registry);
    }
}
