//! The audit log as a file to download.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::Bytes;
use anyhow::Context;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::replies::AuditEntryReply;
use crate::access::audit;
use crate::domain::{Actor, AuditEntry, AuditFilter, Error, MAX_LIMIT, Page, Paging, Result};
use crate::http::{App, csv};

const COLUMNS: [&str; 10] =
    ["sequence", "at", "actor", "address", "action", "clusterId", "target", "detail", "clusterName", "title"];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
}

/// Streams every entry that [`audit::list`] would page through.
pub async fn export(app: &App, actor: &Actor, filter: AuditFilter, format: Format) -> Result<HttpResponse> {
    audit::check(&filter)?;
    audit::record_export(&app.access, actor, json!({ "format": format, "filter": filter })).await?;

    let (content_type, file_name, heading) = match format {
        Format::Jsonl => ("application/x-ndjson", "unstick-audit.jsonl", None),
        Format::Csv => ("text/csv; charset=utf-8", "unstick-audit.csv", Some(csv::row(COLUMNS).map(Bytes::from))),
    };
    let start = (app.clone(), actor.clone(), filter, Some(Paging::first(MAX_LIMIT)));
    let batches = stream::try_unfold(start, move |(app, actor, filter, paging)| async move {
        let Some(paging) = paging else { return Ok(None) };
        let Page { items, next, .. } = audit::list(&app.access, &actor, &filter, &paging).await?;
        let lines = items.into_iter().map(|entry| line(entry, format)).collect::<Result<Vec<_>>>()?;
        let next = next.map(|cursor| Paging { cursor: Some(cursor), ..paging });
        Ok::<_, Error>(Some((Bytes::from(lines.concat()), (app, actor, filter, next))))
    });
    let mut response = HttpResponse::Ok();
    response.content_type(content_type).insert_header(ContentDisposition::attachment(file_name));
    Ok(response.streaming(stream::iter(heading).chain(batches)))
}

fn line(entry: AuditEntry, format: Format) -> Result<Vec<u8>> {
    let entry = serde_json::to_value(AuditEntryReply::from(entry)).context("cannot export an audit entry")?;
    match format {
        Format::Jsonl => Ok(format!("{entry}\n").into_bytes()),
        Format::Csv => csv::row(COLUMNS.map(|column| match &entry[column] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })),
    }
}
