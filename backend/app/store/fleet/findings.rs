use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{FromRow, QueryBuilder, Row, Sqlite};
use unstick_rules::{Finding, FindingKey, Plan, Severity, TracedFinding};

use crate::domain::{
    ClusterId, Error, FindingFilter, FindingId, FindingOrder, FindingRecord, MAX_PAGE_BYTES, Page, Result, Time,
};
use crate::store::Db;

/// Findings without their fixes, by the rest of a query and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, cluster_id, state, archived, position, caused_by_id, first_seen, last_seen, opened_at,
                    resolved_at, resolution, reopened, ticket, has_fix, body
             FROM findings "# + $rest
            $(, $argument)*
        )
        .map(|row| FindingRecord {
            id: row.id,
            cluster_id: row.cluster_id,
            state: row.state,
            archived: row.archived,
            position: row.position,
            caused_by_id: row.caused_by_id,
            first_seen: row.first_seen,
            last_seen: row.last_seen,
            opened_at: row.opened_at,
            resolved_at: row.resolved_at,
            resolution: row.resolution,
            reopened: row.reopened,
            ticket: row.ticket.map(|json| json.0),
            has_fix: row.has_fix,
            finding: row.body.0,
        })
    };
}

/// With its fix, which no other query here reads.
pub async fn get(db: &mut Db, id: FindingId) -> Result<FindingRecord> {
    let record = select!("WHERE id = ?", id).fetch_optional(db.connection()).await?;
    let mut page = Page::whole(vec![record.ok_or(Error::NotFound("finding"))?]);
    add_fixes(db, &mut page).await?;
    page.items.pop().ok_or(Error::NotFound("finding"))
}

/// Reads the fixes of a page of findings, and ends the page where they alone would fill it.
pub async fn add_fixes(db: &mut Db, page: &mut Page<FindingRecord>) -> Result<()> {
    let ids: Vec<_> = page.items.iter().filter(|record| record.has_fix).map(|record| record.id).collect();
    let query = sqlx::query!(
        r#"SELECT findings.id AS "id!", fix AS "fix!: String"
           FROM json_each(?) AS ids CROSS JOIN findings ON findings.id = ids.value WHERE fix IS NOT NULL"#,
        Json(ids)
    );
    let (mut fixes, mut bytes) = (query.fetch(db.connection()), 0);
    while let Some(row) = fixes.try_next().await? {
        let Some((record, count)) = page.items.iter_mut().zip(1..).find(|(record, _)| record.id == row.id) else {
            continue;
        };
        record.finding.fix = serde_json::from_str(&row.fix).map_err(anyhow::Error::from)?;
        bytes += row.fix.len();
        if bytes > MAX_PAGE_BYTES {
            page.end_after(count);
            break;
        }
    }
    Ok(())
}

pub async fn with_key(db: &mut Db, cluster: ClusterId, key: &FindingKey) -> Result<Option<FindingRecord>> {
    Ok(select!(
        "WHERE cluster_id = ? AND rule = ? AND subject_kind = ? AND subject_namespace = ? AND subject_name = ?",
        cluster,
        key.rule,
        key.subject.kind,
        key.subject.namespace.as_deref().unwrap_or_default(),
        key.subject.name
    )
    .fetch_optional(db.connection())
    .await?)
}

/// A cluster's open and silenced findings, in the order of its last report.
pub async fn live(db: &mut Db, cluster: ClusterId) -> Result<Vec<FindingRecord>> {
    Ok(select!(
        "INDEXED BY findings_cluster
         WHERE cluster_id = ? AND state IN ('open', 'silenced') AND archived = 0 ORDER BY position, id",
        cluster
    )
    .fetch_all(db.connection())
    .await?)
}

/// A rule's open and silenced findings, in all clusters.
pub async fn live_of_rule(db: &mut Db, rule: &str) -> Result<Vec<FindingRecord>> {
    Ok(select!("WHERE rule = ? AND state IN ('open', 'silenced') AND archived = 0", rule)
        .fetch_all(db.connection())
        .await?)
}

/// Stores all but its fix.
pub async fn save(db: &mut Db, record: &FindingRecord) -> Result<()> {
    let finding = &record.finding;
    sqlx::query!(
        "INSERT INTO findings (id, cluster_id, rule, subject_kind, subject_namespace, subject_name, first_seen, state,
            urgency, cluster_name, summary, archived, has_fix, position, caused_by_id, last_seen, opened_at,
            resolved_at, resolution, reopened, ticket, body)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22)
         ON CONFLICT (id) DO UPDATE SET state = ?8, urgency = ?9, cluster_name = ?10, summary = ?11, archived = ?12,
            has_fix = ?13, position = ?14, caused_by_id = ?15, last_seen = ?16, opened_at = ?17, resolved_at = ?18,
            resolution = ?19, reopened = ?20, ticket = ?21, body = ?22",
        record.id,
        record.cluster_id,
        finding.rule,
        finding.subject.kind,
        finding.subject.namespace.as_deref().unwrap_or_default(),
        finding.subject.name,
        record.first_seen,
        record.state,
        urgency(finding.severity),
        finding.cluster.to_string(),
        finding.summary,
        record.archived,
        record.has_fix,
        record.position,
        record.caused_by_id,
        record.last_seen,
        record.opened_at,
        record.resolved_at,
        record.resolution,
        record.reopened,
        record.ticket.as_ref().map(Json),
        Json(TracedFinding { finding: Finding { fix: None, ..finding.finding.clone() }, trail: finding.trail.clone() })
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// Notes that a scan saw the finding, with this fix. SQLite writes no page whose bytes stay the same.
pub async fn touch(db: &mut Db, id: FindingId, seen: Time, fix: Option<&Plan>) -> Result<()> {
    let query = sqlx::query!("UPDATE findings SET last_seen = ?, fix = ? WHERE id = ?", seen, fix.map(Json), id);
    query.execute(db.connection()).await?;
    Ok(())
}

pub async fn is_being_fixed(db: &mut Db, id: FindingId) -> Result<bool> {
    Ok(sqlx::query_scalar!(r#"SELECT EXISTS (SELECT 1 FROM remediations WHERE finding_id = ? AND state IN ('applying', 'verifying')) AS "exists!: bool""#, id).fetch_one(db.connection()).await?)
}

fn urgency(severity: Severity) -> i64 {
    match severity {
        Severity::Critical => 0,
        Severity::Warning => 1,
        Severity::Info => 2,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum SortValue {
    Number(i64),
    Text(String),
}

pub fn sort_key(order: FindingOrder, record: &FindingRecord) -> (SortValue, FindingId) {
    let value = match order {
        FindingOrder::Severity => SortValue::Number(urgency(record.finding.severity)),
        FindingOrder::Newest | FindingOrder::Oldest => SortValue::Number(record.opened_at.0.as_millisecond()),
        FindingOrder::Cluster => SortValue::Text(record.finding.cluster.to_string()),
        FindingOrder::Rule => SortValue::Text(record.finding.rule.clone()),
    };
    (value, record.id)
}

pub async fn list(
    db: &mut Db,
    scope: Option<String>,
    filter: &FindingFilter,
    after: Option<(SortValue, FindingId)>,
    rows: u32,
) -> Result<Vec<FindingRecord>> {
    let mut query = QueryBuilder::new(
        "SELECT id, cluster_id, state, archived, position, caused_by_id, first_seen, last_seen, opened_at,
                resolved_at, resolution, reopened, ticket, has_fix, body FROM findings WHERE TRUE",
    );
    if let Some(scope) = scope {
        query.push(" AND cluster_id IN (SELECT value FROM json_each(").push_bind(scope).push("))");
    }
    if let Some(state) = filter.state {
        query.push(" AND state = ").push_bind(state);
    }
    match filter.archived.or(filter.state.map(|_| false)) {
        Some(true) => query.push(" AND archived"),
        Some(false) => query.push(" AND NOT archived"),
        None => &mut query,
    };
    if let Some(rule) = &filter.rule {
        query.push(" AND rule = ").push_bind(rule);
    }
    if let Some(severity) = filter.severity {
        query.push(" AND urgency = ").push_bind(urgency(severity));
    }
    if let Some(cluster) = filter.cluster_id {
        query.push(" AND cluster_id IN (SELECT coalesce(merged_into, id) FROM clusters WHERE ").push_bind(cluster);
        query.push(" IN (id, management_id))");
    }
    if let Some(has_fix) = filter.has_fix {
        query.push(" AND has_fix = ").push_bind(has_fix);
    }
    if let Some(is_symptom) = filter.is_symptom {
        query.push(" AND (caused_by_id IS NOT NULL) = ").push_bind(is_symptom);
    }
    for word in filter.q.iter().flat_map(|text| text.split_whitespace()).take(10) {
        require_word(&mut query, word);
    }
    let (column, beyond, direction) = match filter.sort.unwrap_or_default() {
        FindingOrder::Severity => ("urgency", ">", "ASC"),
        FindingOrder::Newest => ("opened_at", "<", "DESC"),
        FindingOrder::Oldest => ("opened_at", ">", "ASC"),
        FindingOrder::Cluster => ("cluster_name", ">", "ASC"),
        FindingOrder::Rule => ("rule", ">", "ASC"),
    };
    if let Some((value, id)) = after {
        query.push(format!(" AND ({column}, id) {beyond} ("));
        match value {
            SortValue::Number(number) => query.push_bind(number),
            SortValue::Text(text) => query.push_bind(text),
        };
        query.push(", ").push_bind(id).push(")");
    }
    query.push(format!(" ORDER BY {column} {direction}, id {direction} LIMIT ")).push_bind(rows);
    Ok(query.build_query_as().fetch_all(db.connection()).await?)
}

/// Narrows a query to the findings that have a word in their own text, their cluster's names or their tickets.
fn require_word(query: &mut QueryBuilder<Sqlite>, word: &str) {
    // Each is the start of a subquery, and the columns to search in it.
    const PLACES: [(&str, &str); 4] = [
        ("(", "summary, rule, subject_kind, subject_name, cluster_name, ticket ->> 'key'"),
        (
            "cluster_id IN (SELECT own.id FROM clusters AS own
             LEFT JOIN clusters AS management ON management.id = own.management_id WHERE ",
            "own.name, management.name",
        ),
        // A finding shows one ticket, but each destination may have opened its own.
        ("id IN (SELECT topic FROM threads WHERE ", "memory ->> '$.ticket.key'"),
        (
            "id IN (SELECT finding_id FROM remediations
             LEFT JOIN change_request_members ON remediation_id = remediations.id
             LEFT JOIN change_requests ON change_requests.id = change_request_id WHERE ",
            "change_request, change_requests.key",
        ),
    ];
    query.push(" AND (FALSE");
    for (start, columns) in PLACES {
        query.push(format!(" OR {start}instr(lower(concat_ws(' ', {columns})), lower(")).push_bind(word).push(")))");
    }
    query.push(")");
}

impl FromRow<'_, SqliteRow> for FindingRecord {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            cluster_id: row.try_get("cluster_id")?,
            state: row.try_get("state")?,
            archived: row.try_get("archived")?,
            position: row.try_get("position")?,
            caused_by_id: row.try_get("caused_by_id")?,
            first_seen: row.try_get("first_seen")?,
            last_seen: row.try_get("last_seen")?,
            opened_at: row.try_get("opened_at")?,
            resolved_at: row.try_get("resolved_at")?,
            resolution: row.try_get("resolution")?,
            reopened: row.try_get("reopened")?,
            ticket: row.try_get::<Option<Json<_>>, _>("ticket")?.map(|json| json.0),
            has_fix: row.try_get("has_fix")?,
            finding: row.try_get::<Json<_>, _>("body")?.0,
        })
    }
}
