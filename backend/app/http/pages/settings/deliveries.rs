//! The delivery log.

use strum::IntoEnumIterator;

use crate::domain::{DeliveryFilter, DeliveryState, MAX_LIMIT};
use crate::http::pages::prelude::*;
use crate::notify::deliveries::{self, Delivery};
use crate::notify::destinations::{self, Destination, DestinationFilter};

#[derive(Template)]
#[template(path = "settings/deliveries.html")]
struct DeliveriesPage<'a> {
    visit: &'a Visit,
    deliveries: Page<Delivery>,
    destinations: Vec<Destination>,
}

pub async fn list(visit: &Visit) -> Reply {
    let (app, actor, query) = (&visit.app, &visit.actor, &visit.query);
    let (destination_id, state) = (query.parse("destinationId")?, query.parse("state")?);
    let filter = DeliveryFilter { destination_id, state, ..DeliveryFilter::default() };
    let deliveries = deliveries::list(&app.notifier, actor, &filter, &visit.paging()?).await?;
    let destinations =
        destinations::list(&app.notifier, actor, &DestinationFilter::default(), &Paging::first(MAX_LIMIT)).await?;
    visit.show(&DeliveriesPage { visit, deliveries, destinations: destinations.items })
}

impl DeliveriesPage<'_> {
    fn destination_choices(&self) -> ui::Choices {
        ui::choices(self.destinations.iter().map(|destination| (destination.id, &destination.name)))
    }

    fn state_choices(&self) -> ui::Choices {
        ui::choices(DeliveryState::iter().map(|state| (state.into_str(), state.badge().label)))
    }

    fn redelivery(&self, delivery: &Delivery) -> String {
        self.visit.query.carry(&format!("/settings/deliveries/{}/redeliver", delivery.id))
    }

    fn destination(&self, delivery: &Delivery) -> &str {
        let found = self.destinations.iter().find(|destination| destination.id == delivery.destination_id);
        found.map_or("", |destination| &destination.name)
    }
}

/// One that is overdue waits for an earlier message, so its time says nothing.
fn coming_attempt(visit: &Visit, delivery: &Delivery) -> Option<Time> {
    delivery.next_attempt_at.filter(|next| *next > visit.now)
}

pub async fn redeliver(visit: &Visit) -> Reply {
    let delivery = deliveries::redeliver(&visit.app.notifier, &visit.actor, visit.id()?).await?;
    let is_due = delivery.next_attempt_at.is_some_and(|next| next <= delivery.queued_at);
    visit.done(visit.query.carry("/settings/deliveries"), if is_due { Notice::Queued } else { Notice::QueuedToWait })
}
