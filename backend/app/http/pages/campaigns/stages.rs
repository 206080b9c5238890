//! How stages look: each as a badge, and a campaign's as one bar.

use askama::filters::HtmlSafe;
use unstick_rules::Stage;

use crate::domain::upgrade_table::MOST_URGENT_FIRST;
use crate::fleet::campaigns::Board;
use crate::http::pages::prelude::*;

impl Badged for Stage {
    fn badge(&self) -> Badge {
        match self {
            Self::Blocked => Badge::new(Tone::Warn, "pause", "Blocked"),
            Self::Ready => Badge::new(Tone::Quiet, "circle", "Ready"),
            Self::Upgrading => Badge::new(Tone::Info, "busy", "Upgrading"),
            Self::Stuck => Badge::new(Tone::Bad, "critical", "Stuck"),
            Self::Done => Badge::new(Tone::Good, "check", "Done"),
        }
    }
}

impl Badged for Board {
    fn badge(&self) -> Badge {
        match self.campaign.ended_at {
            _ if self.is_done() => Stage::Done.badge(),
            Some(_) => Badge::new(Tone::Quiet, "dash", "Ended"),
            None => Badge::new(Tone::Info, "clock", "Running"),
        }
    }
}

#[derive(Template)]
#[template(path = "campaigns/bar.html")]
pub struct Bar {
    total: usize,
    /// Each stage that has clusters, with where its part starts and how many they are.
    parts: Vec<(Badge, usize, usize)>,
}
impl HtmlSafe for Bar {}

/// It fills from the left with what is done.
pub fn bar(board: &Board) -> Bar {
    let (mut total, mut parts) = (0, Vec::new());
    for stage in MOST_URGENT_FIRST.into_iter().rev() {
        let count = board.count(stage);
        parts.extend((count > 0).then(|| (stage.badge(), total, count)));
        total += count;
    }
    Bar { total, parts }
}
