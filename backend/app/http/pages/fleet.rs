//! The fleet page. It reads the clusters' rows and no finding, so that it stays quick however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use unstick_rules::Selector;

use super::clusters::{ClusterStatus, ClusterSummary};
use super::prelude::*;
use super::web::Fields;
use crate::domain::{ClusterId, Remediation, RemediationFilter, RemediationState};
use crate::fleet::clusters::{self, ClusterFilter};
use crate::fleet::trends::{self, Trend, TrendGroup, TrendQuery};
use crate::remediation;

const MOST_URGENT: usize = 6;
const PROPOSALS: u32 = 4;
const TILES_IN_A_GROUP: usize = 30;
const SLOWEST_GROUPS: usize = 10;
const ROWS_IN_A_PAGE: usize = 100;
/// In place of a management cluster's id: the clusters that have none.
const ALONE: &str = "none";

#[derive(Template)]
#[template(path = "welcome.html")]
struct WelcomePage<'a> {
    visit: &'a Visit,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage<'a> {
    visit: &'a Visit,
    total: usize,
    tallies: [(ClusterStatus, usize); ClusterStatus::ALL.len()],
    view: View<'a>,
}

enum View<'a> {
    Overview(Overview<'a>),
    Matches(Matches<'a>),
}

struct Overview<'a> {
    urgent: Vec<&'a ClusterSummary>,
    needing_attention: usize,
    proposals: Page<Remediation>,
    trend: Trend,
    /// The keys by which the time to fix can be split.
    label_keys: ui::Choices,
    groups: Vec<Group<'a>>,
}

struct Matches<'a> {
    count: usize,
    page: Page<&'a ClusterSummary>,
    title: String,
}

/// A management cluster with its workload clusters, the most urgent first.
struct Group<'a> {
    key: String,
    name: String,
    members: Vec<&'a ClusterSummary>,
}

pub async fn show(visit: &Visit) -> Reply {
    let (fleet, actor, query) = (&visit.app.fleet, &visit.actor, &visit.query);
    let lists_removed = query.flag("removed");
    let clusters =
        if lists_removed { clusters::removed(fleet, actor).await? } else { clusters::visible(fleet, actor).await? };
    if clusters.is_empty() && !lists_removed {
        return visit.show(&WelcomePage { visit });
    }
    let (clusters, label_selector) = match query.parse("labelSelector") {
        Ok(selector) => (ClusterSummary::all(clusters), selector),
        Err(mistake) => visit.refuse(mistake).map(|()| (Vec::new(), None))?,
    };
    let filter = ClusterFilter { q: query.optional("q"), label_selector, ..ClusterFilter::default() };
    let (status, management) = (query.parse::<ClusterStatus>("standing")?, query.optional("management"));
    let is_in_group = |summary: &&ClusterSummary| management.as_ref().is_none_or(|key| *key == group_key(summary));
    let mut found: Vec<_> =
        clusters.iter().filter(is_in_group).filter(|summary| filter.matches(&summary.cluster)).collect();
    let (total, tallies) = (found.len(), tallies(&found));

    let is_list = ["standing", "management", "q", "removed", "all"].into_iter().any(|name| query.flag(name));
    let view = if is_list || found.is_empty() {
        let title = match management {
            _ if lists_removed => "Removed clusters".to_owned(),
            Some(key) => group_name(visit, &key),
            None => "Clusters".to_owned(),
        };
        found.retain(|summary| status.is_none_or(|status| summary.status == status));
        let (count, skipped) = (found.len(), query.number("cursor")?.unwrap_or(0) as usize);
        let next = Some(skipped.saturating_add(ROWS_IN_A_PAGE)).filter(|next| *next < count);
        let mut page = Page::whole(found.into_iter().skip(skipped).take(ROWS_IN_A_PAGE).collect());
        page.next = next.map(|next| next.to_string());
        View::Matches(Matches { count, page, title })
    } else {
        View::Overview(overview(visit, found, filter.label_selector).await?)
    };
    visit.show(&FleetPage { visit, total, tallies, view })
}

async fn overview<'a>(
    visit: &Visit,
    clusters: Vec<&'a ClusterSummary>,
    label_selector: Option<Selector>,
) -> Result<Overview<'a>> {
    let trend =
        TrendQuery { days: None, label_selector: label_selector.clone(), group_by: visit.query.optional("groupBy") };
    let filter = RemediationFilter { state: Some(RemediationState::Proposed), label_selector, ..Default::default() };
    let needing_attention = clusters.iter().filter(|summary| summary.status.needs_attention()).count();
    let label_keys: BTreeSet<_> = clusters.iter().flat_map(|summary| summary.cluster.labels().into_keys()).collect();
    Ok(Overview {
        urgent: clusters.iter().copied().take(needing_attention.min(MOST_URGENT)).collect(),
        needing_attention,
        proposals: remediation::list(&visit.app.remediator, &visit.actor, &filter, &Paging::first(PROPOSALS)).await?,
        trend: trends::get(&visit.app.fleet, &visit.actor, &trend).await?,
        label_keys: ui::choices(label_keys.iter().map(|key| (key, key))),
        groups: groups(visit, &clusters),
    })
}

impl FleetPage<'_> {
    /// A link to another list, for the same group of clusters.
    fn group_list(&self, path: &str) -> String {
        Fields::default().link(path, "labelSelector", self.visit.query.text("labelSelector"))
    }
}

fn tallies(clusters: &[&ClusterSummary]) -> [(ClusterStatus, usize); ClusterStatus::ALL.len()] {
    ClusterStatus::ALL.map(|status| (status, clusters.iter().filter(|summary| summary.status == status).count()))
}

fn group_key(summary: &ClusterSummary) -> String {
    let cluster = &summary.cluster;
    let management = if cluster.is_management { Some(cluster.id) } else { cluster.management_id };
    management.map_or_else(|| ALONE.to_owned(), |id| id.to_string())
}

fn group_name(visit: &Visit, key: &str) -> String {
    let Ok(id) = key.parse::<ClusterId>() else { return "Without a management cluster".to_owned() };
    let known = visit.cluster_names.get(&id).map(|management| &management.name).or_else(|| {
        let mut managers = visit.cluster_names.values().filter_map(|name| name.management.as_ref());
        managers.find(|(management, _)| *management == id).map(|(_, name)| name)
    });
    known.map_or("Of another management cluster", String::as_str).to_owned()
}

fn groups<'a>(visit: &Visit, clusters: &[&'a ClusterSummary]) -> Vec<Group<'a>> {
    let mut members: BTreeMap<String, Vec<&ClusterSummary>> = BTreeMap::new();
    for summary in clusters {
        members.entry(group_key(summary)).or_default().push(summary);
    }
    let group =
        |(key, members): (String, Vec<&'a ClusterSummary>)| Group { name: group_name(visit, &key), key, members };
    let mut groups: Vec<_> = members.into_iter().map(group).collect();
    groups.sort_by_cached_key(|group| (group.key == ALONE, group.name.clone()));
    groups
}

/// One status's part of a group's bar.
struct Share {
    start: usize,
    size: usize,
    badge: Badge,
}

impl Group<'_> {
    fn shares(&self) -> Vec<Share> {
        let mut start = 0;
        let shares = tallies(&self.members).into_iter().filter(|(_, size)| *size > 0).map(|(status, size)| {
            start += size;
            Share { start: start - size, size, badge: status.badge() }
        });
        shares.collect()
    }
}

impl Overview<'_> {
    fn open_now(&self) -> i64 {
        self.trend.days.last().map_or(0, |day| day.open)
    }

    /// The values of the chosen label whose findings took longest to fix.
    fn slowest(&self) -> Vec<&TrendGroup> {
        let mut groups: Vec<_> = self.trend.groups.iter().filter(|group| group.resolved > 0).collect();
        groups.sort_by_key(|group| Reverse(group.mean_seconds_to_fix));
        groups.truncate(SLOWEST_GROUPS);
        groups
    }

    fn resolved(&self) -> i64 {
        self.trend.days.iter().map(|day| day.resolved).sum()
    }
}
