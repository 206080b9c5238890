//! One round of requests to an API server. However many of them hang, the round costs about one deadline.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;
use unstick_rules::LogQuery;
use unstick_rules::graph::Fetch;

use super::list::{self, Listed, Source};
use crate::connection::{Call, Target};
use crate::error::Cause;
use crate::limits::Slot;

/// The most requests that are open to a server which has gone quiet.
const MAX_LANES: usize = 16;
/// A server counts as quiet after this fraction of the deadline.
const PATIENCE_DIVISOR: u32 = 10;
/// The API cannot give a log's last bytes, only its last lines. These are then cut to size.
const LOG_LINES: u32 = 10_000;

/// `Ok(None)` is an API that the server does not have.
pub(super) type Outcome = Result<Option<Listed>, Cause>;

pub(super) struct Round {
    /// One for each request.
    pub outcomes: Vec<(Fetch, Outcome)>,
    /// Why the round was given up before each request had run its course.
    pub given_up: Option<Cause>,
    /// Whether the server has given any list, in this round or before.
    pub has_listed: bool,
}

impl Round {
    /// Makes the requests, `lanes` at a time.
    ///
    /// While the server is quiet, other clusters get the slot, and a further request finds out whether just one kind
    /// hangs or all of them.
    pub async fn run(source: &Source, slot: &mut Slot, requests: Vec<Fetch>, lanes: usize, has_listed: bool) -> Self {
        let (connection, deadline) = (&source.connection, source.connection.deadline());
        let patience = deadline / PATIENCE_DIVISOR;
        let mut round = Self { outcomes: Vec::new(), given_up: None, has_listed };
        let (mut waiting, mut running) = (VecDeque::from(requests.clone()), FuturesUnordered::new());
        let mut open_lanes = lanes;
        slot.hold().await;
        while round.given_up.is_none() {
            while running.len() < open_lanes
                && let Some(request) = waiting.pop_front()
            {
                running.push(fetch(source, request));
            }
            match timeout(patience, running.next()).await {
                Ok(None) => break,
                Ok(Some((request, outcome))) => {
                    let do_others_hang = !running.is_empty() && connection.quiet_for() >= deadline / 2;
                    round.given_up = outcome.as_ref().err().filter(|it| it.is_timeout() && do_others_hang).cloned();
                    round.has_listed |= request.kind().is_some() && matches!(outcome, Ok(Some(_)));
                    round.outcomes.push((request, outcome));
                }
                Err(_) if connection.quiet_for() < patience => {}
                Err(_) => {
                    slot.release();
                    let most_lanes = if round.has_listed { MAX_LANES } else { lanes + 1 };
                    // Neighbours are of one API group, and so may hang for the same reason.
                    if open_lanes < most_lanes
                        && let Some(request) = waiting.pop_back()
                    {
                        open_lanes += 1;
                        running.push(fetch(source, request));
                    }
                }
            }
        }
        if let Some(cause) = &round.given_up {
            let mut unanswered = requests;
            unanswered.retain(|request| round.outcomes.iter().all(|(ended, _)| ended != request));
            round.outcomes.extend(unanswered.into_iter().map(|request| (request, Err(cause.clone()))));
        }
        round
    }
}

async fn fetch(source: &Source, request: Fetch) -> (Fetch, Outcome) {
    let outcome = match &request {
        Fetch::List(query) => list::fetch(source, query).await,
        Fetch::Kinds(group) => list::kinds(source, group).await.map(Some),
        Fetch::Log(log) => fetch_log(source, log).await.map(Some),
    };
    (request, outcome)
}

async fn fetch_log(source: &Source, log: &LogQuery) -> Result<Listed, Cause> {
    let target = Target::collection("v1", Some(&log.namespace), "pods").join(&log.pod).join("log");
    let target = target.with("container", Some(&log.container)).with("tailLines", Some(LOG_LINES));
    // A line's own stamp may lack the year, and an old error is not today's cause.
    let target = target.with("timestamps", Some(true));
    let text = source.connection.tail(&Call { accept: "*/*", ..Call::get(target) }).await?;
    let mut listed = Listed::new(source.records);
    if let Some(recording) = &mut listed.recording {
        recording.add_log(log, &text);
    }
    listed.inventory.insert_log(log.clone(), &text);
    Ok(listed)
}
