//! Silences.

use crate::domain::{FindingId, FindingRecord, Silence, SilenceFilter};
use crate::fleet::silences::{self, NewSilence};
use crate::http::pages::prelude::*;

#[derive(Template)]
#[template(path = "settings/silences.html")]
struct SilencesPage<'a> {
    visit: &'a Visit,
    silences: Page<Silence>,
}

impl SilencesPage<'_> {
    fn ending_path(&self, silence: &Silence) -> String {
        format!("/settings/silences/{}/end", silence.id)
    }

    /// Only those whose access reaches the whole fleet are offered to silence it.
    fn cluster_field(&self) -> ui::Field<'_> {
        let field = self.visit.field("clusterId", "Cluster").select(self.visit.cluster_choices(&[]));
        let field = field.hint("To silence one object, use its finding's page.");
        match self.visit.actor.require_fleet_wide(Role::Viewer) {
            Ok(()) => field.or_blank("The whole fleet"),
            Err(_) => field.required(),
        }
    }
}

pub async fn list(visit: &Visit) -> Reply {
    let filter = SilenceFilter { active: Some(!visit.query.flag("ended")), ..SilenceFilter::default() };
    let silences = silences::list(&visit.app.fleet, &visit.actor, &filter, &visit.paging()?).await?;
    visit.show(&SilencesPage { visit, silences })
}

pub fn lengths() -> ui::Choices {
    ui::choices([("4h", "4 hours"), ("1d", "1 day"), ("7d", "1 week"), ("30d", "30 days"), ("365d", "1 year")])
}

/// A silence of nothing yet, with the posted reason and length.
fn posted(visit: &Visit) -> Result<NewSilence> {
    let (reason, expires_at) = (visit.form.text("reason").to_owned(), visit.form.expiry("length", visit.now)?);
    Ok(NewSilence { rule: None, cluster_id: None, label_selector: None, subject: None, reason, expires_at })
}

pub async fn of_finding(visit: &Visit, record: FindingRecord) -> Result<Silence> {
    let (rule, subject) = (Some(record.finding.rule.clone()), Some(record.finding.subject.clone()));
    let silence = NewSilence { rule, cluster_id: Some(record.cluster_id), subject, ..posted(visit)? };
    silences::create(&visit.app.fleet, &visit.actor, silence).await
}

pub async fn create(visit: &Visit) -> Reply {
    let (rule, cluster_id) = (visit.form.optional("rule"), visit.form.parse("clusterId")?);
    let silence = NewSilence { rule, cluster_id, label_selector: visit.form.parse("labelSelector")?, ..posted(visit)? };
    silences::create(&visit.app.fleet, &visit.actor, silence).await?;
    visit.done("/settings/silences", Notice::Silenced)
}

pub async fn end(visit: &Visit) -> Reply {
    silences::end(&visit.app.fleet, &visit.actor, visit.id()?).await?;
    match visit.query.parse::<FindingId>("findingId")? {
        Some(finding) => visit.done(format!("/findings/{finding}"), Notice::SilenceEnded),
        None => visit.done("/settings/silences", Notice::SilenceEnded),
    }
}
