//! The badge of each state. No two differ by colour alone.

use askama::Template;
use askama::filters::HtmlSafe;
use unstick_rules::{Severity, Verdict, WayBack};

use crate::domain::{
    BatchMember, DeliveryState, DryRunResult, FindingRecord, FindingState, Remediation, RemediationState, Scan,
    ScanState, TokenState,
};
use crate::remediation::batches::{Batch, BatchState};

/// A class of `app.css`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Bad,
    Warn,
    Good,
    Blind,
    Info,
    Quiet,
}

/// Shown as it is, it makes a badge.
#[derive(Clone, Copy, Template)]
#[template(ext = "html", source = r#"<span class="badge {{ tone }}">{{ super::icon(icon) }}{{ label }}</span>"#)]
pub struct Badge {
    pub tone: Tone,
    pub icon: &'static str,
    pub label: &'static str,
}
impl HtmlSafe for Badge {}

#[derive(Template)]
#[template(
    ext = "html",
    source = r##"<svg class="icon icon-{{ badge.icon }} toned {{ badge.tone }}" role="img" aria-label="{{ badge.label }}"><use href="#icon-{{ badge.icon }}"/></svg>"##
)]
pub struct Mark {
    badge: Badge,
}
impl HtmlSafe for Mark {}

impl Badge {
    pub const fn new(tone: Tone, icon: &'static str, label: &'static str) -> Self {
        Self { tone, icon, label }
    }

    /// The icon alone.
    pub fn mark(&self) -> Mark {
        Mark { badge: *self }
    }
}

pub trait Badged {
    fn badge(&self) -> Badge;
}

impl Badged for Severity {
    fn badge(&self) -> Badge {
        match self {
            Self::Critical => Badge::new(Tone::Bad, "critical", "Critical"),
            Self::Warning => Badge::new(Tone::Warn, "warning", "Warning"),
            Self::Info => Badge::new(Tone::Info, "info", "Info"),
        }
    }
}

impl Badged for FindingRecord {
    fn badge(&self) -> Badge {
        match self.state {
            FindingState::Resolved => Badge::new(Tone::Good, "check", "Resolved"),
            _ if self.archived => Badge::new(Tone::Quiet, "dash", "Archived"),
            FindingState::Silenced => Badge::new(Tone::Quiet, "silenced", "Silenced"),
            FindingState::Open => self.finding.severity.badge(),
        }
    }
}

impl Badged for RemediationState {
    fn badge(&self) -> Badge {
        match self {
            Self::Proposed => Badge::new(Tone::Warn, "clock", "Proposed"),
            Self::Approved => Badge::new(Tone::Info, "clock", "Approved"),
            Self::Applying => Badge::new(Tone::Info, "busy", "Applying"),
            Self::Verifying => Badge::new(Tone::Info, "busy", "Verifying"),
            Self::Verified => Badge::new(Tone::Good, "check", "Verified"),
            Self::Failed => Badge::new(Tone::Bad, "cross", "Failed"),
            Self::Stale => Badge::new(Tone::Quiet, "dash", "Stale"),
            Self::Rejected => Badge::new(Tone::Quiet, "cross", "Rejected"),
            Self::RolledBack => Badge::new(Tone::Quiet, "undo", "Rolled back"),
        }
    }
}

const WAITING: Badge = Badge::new(Tone::Warn, "pause", "Waiting");

impl Badged for Remediation {
    fn badge(&self) -> Badge {
        if self.execution.waiting_for.is_empty() { self.state().badge() } else { WAITING }
    }
}

impl Badged for BatchMember {
    fn badge(&self) -> Badge {
        if self.obstacles().next().is_none() { self.state.badge() } else { WAITING }
    }
}

impl Badged for Batch {
    fn badge(&self) -> Badge {
        let is_whole = self.members.iter().all(|member| member.state == RemediationState::Verified);
        match self.state {
            BatchState::Proposed => RemediationState::Proposed.badge(),
            BatchState::Running if self.is_held() => WAITING,
            BatchState::Running => Badge::new(Tone::Info, "busy", "Running"),
            BatchState::Stopped => Badge::new(Tone::Bad, "cross", "Stopped"),
            BatchState::Finished if is_whole => Badge::new(Tone::Good, "check", "Finished"),
            BatchState::Finished => Badge::new(Tone::Quiet, "dash", "Ended, not all verified"),
            BatchState::Rejected => RemediationState::Rejected.badge(),
        }
    }
}

impl Badged for DryRunResult {
    fn badge(&self) -> Badge {
        match self {
            Self::Passed => Badge::new(Tone::Good, "check", "Dry run passed"),
            Self::Partial => Badge::new(Tone::Info, "check", "Dry run passed in part"),
            Self::Skipped => Badge::new(Tone::Warn, "warning", "No dry run yet"),
        }
    }
}

impl Badged for WayBack {
    fn badge(&self) -> Badge {
        match self.possible {
            true => Badge::new(Tone::Good, "undo", "Can be rolled back"),
            false => Badge::new(Tone::Warn, "warning", "No way back"),
        }
    }
}

impl Badged for Scan {
    fn badge(&self) -> Badge {
        match self.state {
            ScanState::Queued => Badge::new(Tone::Info, "clock", "Queued"),
            ScanState::Running => Badge::new(Tone::Info, "busy", "Running"),
            ScanState::Done if self.blind_spot_count == 0 => Badge::new(Tone::Good, "check", "Done"),
            ScanState::Done => Badge::new(Tone::Blind, "blind", "Done, with blind spots"),
            ScanState::Failed => Badge::new(Tone::Bad, "cross", "Failed"),
        }
    }
}

impl Badged for Verdict {
    fn badge(&self) -> Badge {
        match self {
            Self::Go => Badge::new(Tone::Good, "check", "Go"),
            Self::NoGo => Badge::new(Tone::Bad, "critical", "No-go"),
            Self::Unknown => Badge::new(Tone::Blind, "blind", "Unknown"),
        }
    }
}

impl Badged for DeliveryState {
    fn badge(&self) -> Badge {
        match self {
            Self::Pending => Badge::new(Tone::Warn, "clock", "Pending"),
            Self::Delivered => Badge::new(Tone::Good, "check", "Delivered"),
            Self::Failed => Badge::new(Tone::Bad, "cross", "Failed"),
        }
    }
}

impl Badged for TokenState {
    fn badge(&self) -> Badge {
        match self {
            Self::Active => Badge::new(Tone::Good, "check", "Active"),
            Self::Expired => Badge::new(Tone::Quiet, "clock", "Expired"),
            Self::Revoked => Badge::new(Tone::Quiet, "cross", "Revoked"),
        }
    }
}
