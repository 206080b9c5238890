//! A campaign as a file for a change board.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::domain::text::markdown;
use crate::domain::{Actor, CampaignId, Result, Time, upgrade_table};
use crate::fleet::campaigns::{self, Board, MemberStatus};
use crate::http::{App, csv};

/// The id tells apart clusters of one name under different management clusters.
const CSV_HEADINGS: [&str; 4] = ["Started", "Done", "Last seen", "Id"];

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = CampaignFormat)]
pub enum Format {
    #[default]
    Csv,
    Markdown,
}

pub async fn export(app: &App, actor: &Actor, id: CampaignId, format: Format) -> Result<HttpResponse> {
    let board = campaigns::get(&app.fleet, actor, id).await?;
    let statuses = board.statuses(&app.fleet, board.members.iter().collect()).await?;
    let (content_type, ending, body) = match format {
        Format::Csv => ("text/csv; charset=utf-8", "csv", to_csv(&statuses)?),
        Format::Markdown => ("text/markdown; charset=utf-8", "md", to_markdown(&board, &statuses).into_bytes()),
    };
    let file = ContentDisposition::attachment(format!("unstick-campaign-{}.{ending}", board.campaign.version));
    Ok(HttpResponse::Ok().content_type(content_type).insert_header(file).body(body))
}

fn to_csv(statuses: &[MemberStatus]) -> Result<Vec<u8>> {
    let mut file = csv::row(upgrade_table::HEADINGS.into_iter().chain(CSV_HEADINGS))?;
    for MemberStatus { member, status } in statuses {
        let times = [member.standing.started_at, member.standing.done_at, member.seen_at];
        let times = times.map(|time| time.as_ref().map(Time::to_string).unwrap_or_default());
        file.extend(csv::row(
            upgrade_table::row(&member.cluster, status).into_iter().chain(times).chain([member.cluster_id.to_string()]),
        )?);
    }
    Ok(file)
}

fn to_markdown(board: &Board, statuses: &[MemberStatus]) -> String {
    let campaign = &board.campaign;
    let tallies = board.tallies().map(|(stage, count)| format!("{count} {}", stage.as_str()));
    let mut facts = vec![
        ("Target version", campaign.version.clone()),
        ("Clusters", campaign.label_selector.as_ref().map_or_else(|| "all".to_owned(), ToString::to_string)),
        (if campaign.ended_at.is_some() { "Ended" } else { "As of" }, board.as_of.to_string()),
        ("Stages", tallies.join(", ")),
    ];
    facts.extend(
        board.estimate().and_then(|estimate| estimate.finish_at).map(|at| ("Estimated finish", at.to_string())),
    );
    let facts: String = facts.iter().map(|(name, value)| format!("- **{name}:** {}\n", markdown(value))).collect();

    let causes = board.causes().into_iter().map(|cause| {
        format!(
            "| {} | {} | {} | {} |\n",
            markdown(cause.rule),
            cause.members.len(),
            cause.stuck(),
            cause.fixable.len()
        )
    });
    let blockers = match causes.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => {
            format!("## Blockers\n\n| Cause | Clusters | Of them stuck | With a fix |\n|---|---|---|---|\n{rows}\n")
        }
    };
    let table =
        upgrade_table::to_markdown(statuses.iter().map(|one| upgrade_table::row(&one.member.cluster, &one.status)));
    format!("# Campaign: {}\n\n{facts}\n{blockers}## Clusters\n\n{table}", markdown(&campaign.name))
}
