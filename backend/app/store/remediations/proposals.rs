//! Proposals that wait for a decision, as a scan needs them.

use sqlx::types::Json;
use unstick_plan::{ClosedGate, Plan};

use super::rows;
use crate::domain::{ClusterId, RemediationId, Result};
use crate::store::Db;

pub struct OpenProposal {
    pub id: RemediationId,
    pub cluster_id: ClusterId,
    /// That of its Cluster API Cluster, if it has one.
    pub cluster_namespace: Option<String>,
    pub plan: Plan,
}

/// Those on uploaded snapshots are left out, since no gate will ever hold them.
pub async fn on_clusters(db: &mut Db, clusters: &[ClusterId]) -> Result<Vec<OpenProposal>> {
    let query = sqlx::query!(
        r#"SELECT r.id AS "id!", r.cluster_id, c.capi_namespace, r.plan
         FROM remediations r JOIN clusters c ON c.id = r.cluster_id
         WHERE r.state = 'proposed' AND c.source != 'snapshot' AND r.cluster_id IN (SELECT value FROM json_each(?))"#,
        Json(clusters)
    );
    let proposals = query.fetch_all(db.connection()).await?.into_iter().map(|row| {
        let plan = rows::json("plan", &row.plan)?;
        Ok(OpenProposal { id: row.id, cluster_id: row.cluster_id, cluster_namespace: row.capi_namespace, plan })
    });
    proposals.collect()
}

/// It does nothing to one that has been decided meanwhile.
pub async fn set_closed_gates(db: &mut Db, id: RemediationId, closed: &[ClosedGate]) -> Result<()> {
    sqlx::query!(
        "UPDATE remediations SET expected_holds = ?1 WHERE id = ?2 AND state = 'proposed' AND expected_holds != ?1",
        Json(closed),
        id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}
