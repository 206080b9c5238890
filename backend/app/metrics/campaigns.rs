//! The gauges of the campaigns that run. A campaign is named by its id, since its name is free text.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::domain::Result;
use crate::fleet::{Fleet, campaigns};

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

pub async fn add(fleet: &Fleet, registry: &mut Registry) -> Result<()> {
    let (clusters, blockers, finishes) = (Gauges::default(), Gauges::default(), Gauges::default());
    for board in campaigns::running(fleet).await? {
        let own = vec![("campaign", board.campaign.id.to_string()), ("version", board.campaign.version.clone())];
        let set = |gauges: &Gauges, label: &'static str, value: &str, count: usize| {
            let labels = [own.clone(), vec![(label, value.to_owned())]].concat();
            gauges.get_or_create(&labels).set(i64::try_from(count).unwrap_or(i64::MAX));
        };
        board.tallies().into_iter().for_each(|(stage, count)| set(&clusters, "stage", stage.as_str(), count));
        board.causes().into_iter().for_each(|cause| set(&blockers, "rule", cause.rule, cause.members.len()));
        if let Some(finish) = board.estimate().and_then(|estimate| estimate.finish_at) {
            finishes.get_or_create(&own).set(finish.0.as_second());
        }
    }
    registry.register("campaign_clusters", "Clusters of a running campaign, by their stage", clusters);
    registry.register(
        "campaign_blocked_clusters",
        "Clusters of a campaign that a rule blocks or has stopped",
        blockers,
    );
    registry.register("campaign_finish_timestamp_seconds", "When a campaign is estimated to be done", finishes);
    Ok(())
}
