//! The delivery log, redelivery and the test button. All of it is for admins of the whole fleet.

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::Notifier;
use super::destinations::is_endless;
use crate::domain::{
    Actor, ClusterId, DeliveryFilter, DeliveryId, DeliveryState, DestinationId, Error, FindingId, Message, MessageId,
    Page, Paging, Result, Role, Time,
};
use crate::integrations::{Config, Sender};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::notify::deliveries::{self, Row};
use crate::store::notify::{destinations, threads};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub id: DeliveryId,
    pub destination_id: DestinationId,
    /// What a webhook gets as `webhook-id`: the id of the event behind the message, if there is one.
    pub message_id: MessageId,
    /// An event's type, or `destination.test`.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub cluster_id: Option<ClusterId>,
    pub finding_id: Option<FindingId>,
    pub state: DeliveryState,
    pub attempts: u32,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub queued_at: Time,
    /// Null if it has ended, or if its destination waits for new settings.
    pub next_attempt_at: Option<Time>,
    pub finished_at: Option<Time>,
}

impl Delivery {
    /// A delivery that is due still waits for the end of its destination's rest.
    fn new(row: Row, rest_ends: Option<Time>, now: Time) -> Self {
        let next_attempt_at = row.next_attempt_at.map(|due| due.max(rest_ends.unwrap_or(due)));
        Self {
            id: row.id,
            destination_id: row.destination_id,
            message_id: row.message.id,
            kind: row.message.type_name(),
            title: row.message.title(),
            cluster_id: row.message.cluster_id,
            finding_id: row.message.finding_id,
            state: row.state,
            attempts: row.attempts,
            error: row.error,
            queued_at: row.queued_at,
            next_attempt_at: next_attempt_at.filter(|next| !is_endless(*next, now)),
            finished_at: row.finished_at,
        }
    }
}

/// Newest first.
pub async fn list(
    notifier: &Notifier,
    actor: &Actor,
    filter: &DeliveryFilter,
    paging: &Paging,
) -> Result<Page<Delivery>> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = notifier.store.read().await?;
    let rows = deliveries::list(&mut db, filter, paging.after()?, paging.rows()?).await?;
    let destinations = destinations::all(&mut db).await?;
    Ok(paging.page(rows, |row| row.sequence).map(|row| {
        let destination = destinations.iter().find(|destination| destination.id == row.destination_id);
        Delivery::new(row, destination.and_then(|destination| destination.retry_at), db.now())
    }))
}

pub async fn get(notifier: &Notifier, actor: &Actor, id: DeliveryId) -> Result<Delivery> {
    actor.require_fleet_wide(Role::Admin)?;
    load(&mut notifier.store.read().await?, id).await
}

async fn load(db: &mut Db, id: DeliveryId) -> Result<Delivery> {
    let row = deliveries::get(db, id).await?;
    let rest_ends = destinations::get(db, row.destination_id).await?.retry_at;
    Ok(Delivery::new(row, rest_ends, db.now()))
}

/// Queues the same message again, whatever became of it. It waits if the destination has asked for a pause.
pub async fn redeliver(notifier: &Notifier, actor: &Actor, id: DeliveryId) -> Result<Delivery> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = notifier.store.write().await?;
    let Row { destination_id, mut message, state, .. } = deliveries::get(&mut db, id).await?;
    let destination = destinations::get(&mut db, destination_id).await?;
    if destination.paused {
        return Err(Error::Conflict(format!("the destination {} is paused", destination.name)));
    }
    // Later messages may have gone out, and an old one must not undo what they did to a ticket or an alert.
    let keeps_state = destination.kind.keeps_tickets() || destination.kind.keeps_alerts();
    if keeps_state
        && state != DeliveryState::Pending
        && let Some(thread) = threads::find(&mut db, destination_id, message.topic()).await?
    {
        message.notified = thread.notified;
        message.severity = thread.severity;
    }
    deliveries::requeue(&mut db, id, &message).await?;
    audit::record(&mut db, actor, "delivery.redeliver", message.cluster_id, &destination.name, json!({ "id": id }))
        .await?;
    let delivery = load(&mut db, id).await?;
    db.commit().await?;
    notifier.wake_workers();
    Ok(delivery)
}

/// Makes one attempt now, past the queue, and logs it. A destination that refuses it is no `Err`.
///
/// `with_ticket` has a ticket system make a real ticket and close it.
pub async fn test(notifier: &Notifier, actor: &Actor, id: DestinationId, with_ticket: bool) -> Result<Delivery> {
    actor.require_fleet_wide(Role::Admin)?;
    let destination = destinations::get(&mut notifier.store.read().await?, id).await?;
    let config = Config::unseal(&notifier.vault, destination.kind, &destination.sealed_config)?;
    let mut message = Message::test(&actor.name, notifier.clock.now());
    if with_ticket {
        message.details["withTicket"] = json!(true);
    }
    let error =
        Sender::new(&notifier.integrations, id, &config)?.send(&message).await.err().map(|failure| failure.reason);

    let mut db = notifier.store.write().await?;
    // It may have been removed meanwhile.
    destinations::get(&mut db, id).await?;
    let delivery = deliveries::enqueue(&mut db, id, &message).await?;
    deliveries::begin_attempt(&mut db, delivery, notifier.clock.now()).await?;
    deliveries::finish(&mut db, delivery, error.as_deref(), notifier.clock.now()).await?;
    match &error {
        Some(error) => destinations::failed_test(&mut db, id, error).await?,
        None => destinations::succeeded(&mut db, id).await?,
    }
    let delivery = load(&mut db, delivery).await?;
    let detail = json!({ "id": id, "outcome": delivery.state, "error": error, "withTicket": with_ticket });
    audit::record(&mut db, actor, "destination.test", None, &destination.name, detail).await?;
    db.commit().await?;
    notifier.wake_workers();
    Ok(delivery)
}
