//! Runs the rules on threads of their own, so that neither the database nor the reading of clusters waits for them.

use std::num::NonZero;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use unstick_rules::{Context, Diagnosis, ObjectState, Snapshot, TreeRow, UpgradeProgress};

use super::background::Background;
use super::campaign_tracking::{Statuses, Targets};
use crate::domain::Result;

type Rules = dyn Fn(&Snapshot, &Context) -> Diagnosis + Send + Sync;

/// What the rules made of one cluster.
pub(super) struct Evaluation {
    pub diagnosis: Diagnosis,
    pub tree: Vec<TreeRow>,
    pub progress: UpgradeProgress,
    pub campaigns: Statuses,
    pub context: Context,
}

#[derive(Clone)]
pub struct Evaluator {
    rules: Arc<Rules>,
    /// Shared by all scans.
    pool: Arc<Background>,
    threads: usize,
}

impl Evaluator {
    pub fn new(rules: impl Fn(&Snapshot, &Context) -> Diagnosis + Send + Sync + 'static, threads: usize) -> Self {
        let pool = Background::for_blocking("rules", threads);
        Self { rules: Arc::new(rules), pool: Arc::new(pool), threads }
    }

    /// One for each cluster, in the same order.
    pub(super) async fn evaluate(
        &self,
        clusters: Vec<(Snapshot, Context)>,
        targets: Targets,
    ) -> Result<Vec<Evaluation>> {
        let tasks = stream::iter(clusters).map(|(snapshot, context)| {
            let (rules, targets) = (self.rules.clone(), targets.clone());
            self.pool.handle().spawn_blocking(move || {
                let diagnosis = rules(&snapshot, &context);
                let mut tree = unstick_rules::tree(&snapshot, &diagnosis);
                // A scan does not follow the references of what is settled.
                tree.retain(|row| row.on_trail || row.state != ObjectState::Unread);
                let campaigns = targets.judge(&snapshot, &context, &diagnosis);
                Evaluation { diagnosis, tree, progress: UpgradeProgress::of(&snapshot), campaigns, context }
            })
        });
        // A large scan queues no more than the threads can take, so that a small one soon has its turn.
        Ok(tasks.buffered(self.threads).try_collect().await.map_err(anyhow::Error::from)?)
    }
}

impl Default for Evaluator {
    /// The built-in rules, on a thread for each core.
    fn default() -> Self {
        // Beyond a few, the one writer of the database sets the pace, and each thread keeps memory of its own.
        const MOST_THREADS: usize = 4;
        Self::new(
            unstick_rules::diagnose,
            std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS),
        )
    }
}
