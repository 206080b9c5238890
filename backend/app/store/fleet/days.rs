use std::collections::BTreeMap;

use jiff::civil::Date;

use crate::domain::{ClusterId, Result};
use crate::store::Db;

#[derive(Clone, Copy, Default)]
pub struct DayChange {
    pub opened: i64,
    /// Resolved or archived.
    pub closed: i64,
    pub resolved: i64,
    /// How long the resolved ones were open, added up.
    pub seconds_open: i64,
}

/// Adds to today's counts, of the cluster and of the fleet.
pub async fn add(db: &mut Db, cluster: ClusterId, change: DayChange) -> Result<()> {
    sqlx::query!(
        "INSERT INTO finding_days (cluster_id, day, opened, closed, resolved, seconds_open)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6), ('', ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET opened = opened + ?3, closed = closed + ?4, resolved = resolved + ?5,
            seconds_open = seconds_open + ?6",
        cluster,
        db.now().date().to_string(),
        change.opened,
        change.closed,
        change.resolved,
        change.seconds_open
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// By day, for the clusters in `scope` and those merged into them, or for the fleet.
pub async fn changes(db: &mut Db, scope: Option<String>) -> Result<BTreeMap<String, DayChange>> {
    let query = sqlx::query!(
        r#"WITH scope AS (SELECT value FROM json_each(coalesce(?, '[""]')))
           SELECT day AS "day!", sum(opened) AS "opened!: i64", sum(closed) AS "closed!: i64",
                  sum(resolved) AS "resolved!: i64", sum(seconds_open) AS "seconds_open!: i64"
           FROM finding_days
           WHERE cluster_id IN (SELECT value FROM scope UNION SELECT id FROM clusters WHERE merged_into IN scope)
           GROUP BY day"#,
        scope
    );
    let query = query.map(|row| {
        (
            row.day,
            DayChange {
                opened: row.opened,
                closed: row.closed,
                resolved: row.resolved,
                seconds_open: row.seconds_open,
            },
        )
    });
    Ok(query.fetch_all(db.connection()).await?.into_iter().collect())
}

/// How many findings each cluster has resolved from this day on, and for how many seconds they were open in all.
pub async fn resolutions(db: &mut Db, first: Date) -> Result<BTreeMap<ClusterId, (i64, i64)>> {
    let query = sqlx::query!(
        r#"SELECT coalesce(merged_into, id) AS "cluster!: ClusterId", sum(resolved) AS "resolved!: i64",
                  sum(seconds_open) AS "seconds_open!: i64"
           FROM clusters JOIN finding_days ON cluster_id = id WHERE day >= ? GROUP BY coalesce(merged_into, id)"#,
        first.to_string()
    );
    let query = query.map(|row| (row.cluster, (row.resolved, row.seconds_open)));
    Ok(query.fetch_all(db.connection()).await?.into_iter().collect())
}
