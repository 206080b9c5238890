//! The list of findings, its bulk actions and its export.

pub mod finding;

use std::collections::HashMap;
use std::rc::Rc;

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::Bytes;
use futures::{StreamExt, stream};

use super::fixes::{PROPOSED, Proposed};
use super::prelude::*;
use super::settings::silences;
use crate::domain::{ClusterId, FindingFilter, FindingId, FindingRecord, FindingState, MAX_LIMIT};
use crate::fleet::findings;
use crate::http::csv;
use crate::remediation::{self, BulkProposal};

/// The filter of state that lets all through. With none, the open findings are listed.
const ANY: &str = "any";
const ARCHIVED: &str = "archived";
const STATES: [(&str, &str); 5] =
    [("", "Open"), ("silenced", "Silenced"), ("resolved", "Resolved"), (ARCHIVED, "Archived"), (ANY, "Any")];
const KINDS: [(&str, &str); 3] = [("", "All"), ("causes", "Causes only"), ("fixable", "With a fix")];
const ORDERS: [(&str, &str); 5] =
    [("", "Severity"), ("newest", "Newest"), ("oldest", "Oldest"), ("cluster", "Cluster"), ("rule", "Rule")];

#[derive(Template)]
#[template(path = "findings/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    findings: Page<FindingRecord>,
    cluster: Option<ClusterId>,
}

fn filter(visit: &Visit) -> Result<FindingFilter> {
    let query = &visit.query;
    let is_archived = query.text("state") == ARCHIVED;
    let is_any = is_archived || query.text("state") == ANY;
    Ok(FindingFilter {
        state: if is_any { None } else { query.parse("state")?.or(Some(FindingState::Open)) },
        rule: query.optional("rule"),
        severity: query.parse("severity")?,
        cluster_id: query.parse("clusterId")?,
        label_selector: query.parse("labelSelector")?,
        archived: is_archived.then_some(true),
        has_fix: (query.text("show") == "fixable").then_some(true),
        is_symptom: (query.text("show") == "causes").then_some(false),
        q: query.optional("q"),
        sort: query.parse("sort")?,
    })
}

pub async fn list(visit: &Visit) -> Reply {
    let filter = match filter(visit) {
        Ok(filter) => filter,
        Err(mistake) => {
            visit.refuse(mistake)?;
            return visit.show(&ListPage { visit, findings: Page::whole(Vec::new()), cluster: None });
        }
    };
    let findings = findings::list(&visit.app.fleet, &visit.actor, &filter, &visit.paging()?).await?;
    visit.show(&ListPage { visit, findings, cluster: filter.cluster_id })
}

fn selected(visit: &Visit) -> Result<Vec<FindingId>> {
    match visit.form.parse_all("findingIds")? {
        ids if (1..=MAX_LIMIT as usize).contains(&ids.len()) => Ok(ids),
        _ => Err(Error::invalid("findingIds", format!("tick from 1 to {MAX_LIMIT} findings first"))),
    }
}

pub async fn silence_many(visit: &Visit) -> Reply {
    let mut records = Vec::new();
    for id in selected(visit)? {
        records.push(findings::get(&visit.app.fleet, &visit.actor, id).await?);
    }
    for record in records {
        silences::of_finding(visit, record).await?;
    }
    visit.done(visit.query.carry("/findings"), Notice::Silenced)
}

pub async fn propose_many(visit: &Visit) -> Reply {
    let bulk = BulkProposal { finding_ids: selected(visit)? };
    let mut proposed = Proposed::default();
    for result in remediation::propose_many(&visit.app.remediator, &visit.actor, bulk).await? {
        match result.refusal {
            None => proposed.count += 1,
            Some(why) => {
                proposed.refusals.push((findings::get(&visit.app.fleet, &visit.actor, result.finding_id).await?, why))
            }
        }
    }
    visit.go(format!("/approvals?proposed={}", PROPOSED.put(visit, proposed)))
}

type Column = (&'static str, fn(&FindingRecord) -> String);

/// The last column, which tells clusters of one name apart.
const MANAGEMENT: &str = "managementCluster";

const COLUMNS: [Column; 12] = [
    ("id", |record| record.id.to_string()),
    ("state", |record| record.state.into_str().to_owned()),
    ("archived", |record| record.archived.to_string()),
    ("severity", |record| record.finding.severity.to_string()),
    ("rule", |record| record.finding.rule.clone()),
    ("cluster", |record| record.finding.cluster.to_string()),
    ("subject", |record| record.finding.subject.to_string()),
    ("summary", |record| record.finding.summary.clone()),
    ("firstSeen", |record| record.first_seen.to_string()),
    ("lastSeen", |record| record.last_seen.to_string()),
    ("resolvedAt", |record| record.resolved_at.map(|time| time.to_string()).unwrap_or_default()),
    ("ticket", |record| record.ticket.as_ref().map(|ticket| ticket.key.clone()).unwrap_or_default()),
];

/// Every page of the filter, one in memory at a time.
pub async fn csv(visit: &Visit) -> Reply {
    let (app, actor, filter) = (visit.app.clone(), visit.actor.clone(), filter(visit)?);
    let managers = visit.cluster_names.values().filter_map(|name| Some((name.id, name.management.clone()?.1)));
    let managers: Rc<HashMap<_, _>> = Rc::new(managers.collect());
    let rows = stream::try_unfold(Some(Paging::first(MAX_LIMIT)), move |paging| {
        let (app, actor, filter, managers) = (app.clone(), actor.clone(), filter.clone(), managers.clone());
        async move {
            let Some(paging) = paging else { return Ok(None) };
            let Page { items, next, .. } = findings::list(&app.fleet, &actor, &filter, &paging).await?;
            let rows = items.iter().map(|record| {
                let management = managers.get(&record.cluster_id).cloned().unwrap_or_default();
                csv::row(COLUMNS.iter().map(|(_, cell)| cell(record)).chain([management]))
            });
            let text = Bytes::from(rows.collect::<Result<Vec<_>>>()?.concat());
            Ok::<_, Error>(Some((text, next.map(|cursor| Paging { cursor: Some(cursor), ..paging }))))
        }
    });
    let heading = Bytes::from(csv::row(COLUMNS.iter().map(|(name, _)| *name).chain([MANAGEMENT]))?);
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment("unstick-findings.csv"))
        .streaming(stream::iter([Ok(heading)]).chain(rows)))
}
