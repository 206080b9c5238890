//! Applies the active silences to findings.

use unstick_rules::Finding;

use super::transitions;
use crate::domain::{Cluster, FindingState, Result, Silence};
use crate::store::Db;
use crate::store::fleet::{clusters, findings, silences};

pub struct Silences(Vec<Silence>);

impl Silences {
    pub async fn active(db: &mut Db) -> Result<Self> {
        Ok(Self(silences::active(db).await?))
    }

    pub fn state_of(&self, cluster: &Cluster, finding: &Finding) -> FindingState {
        let is_silenced =
            finding.silenced_by.is_some() || self.0.iter().any(|silence| silence.covers(cluster, finding));
        if is_silenced { FindingState::Silenced } else { FindingState::Open }
    }
}

/// Works out again which findings of these clusters are silenced. Call it when their silences or their labels change.
pub async fn apply_to(db: &mut Db, affected: &[Cluster], actor: Option<&str>) -> Result<()> {
    let active = Silences::active(db).await?;
    for cluster in affected {
        for record in findings::live(db, cluster.id).await? {
            let state = active.state_of(cluster, &record.finding);
            if state != record.state {
                transitions::set_silencing(db, record, state, actor).await?;
            }
        }
        clusters::recount(db, cluster.id).await?;
    }
    Ok(())
}
