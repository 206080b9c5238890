//! Clusters, scans, findings, silences and events.

use std::collections::BTreeMap;

use serde_json::Value;
use unstick_rules::{BlindSpot, Selector, Settings, Subject, SwitchedOff, TracedFinding, Underway, UpgradeProgress};

use crate::domain::{
    Cluster, ClusterId, Event, EventId, EventKind, FindingId, FindingRecord, FindingState, Health, LabelSources,
    RemediationId, Resolution, Scan, ScanId, ScanState, Schedule, Silence, SilenceId, Source, Ticket, Time, Window,
};

reply! {
    ClusterReply from Cluster {
        id: ClusterId,
        name: String,
        source: Source,
        /// The UID of its `kube-system` namespace, once it has been reached.
        identity: Option<String>,
        /// The cluster that holds its Cluster API Cluster. A management cluster that manages itself names itself.
        management_id: Option<ClusterId>,
        /// The namespace of its Cluster API Cluster.
        namespace: Option<String>,
        /// The name of its Cluster API Cluster.
        capi_name: Option<String>,
        /// Set where it stands for one namespace of a management cluster.
        only_namespace: Option<String>,
        server: Option<String>,
        skips_tls_verification: bool,
        /// Whether it is reached by credentials of its own.
        has_credentials: bool,
        /// Null means the server's schedule, or without credentials of its own, that of its management cluster.
        #[schema(value_type = Option<String>)]
        schedule: Option<Schedule>,
        /// On a management cluster it covers the workload clusters too.
        read_only: bool,
        /// When fixes may start. With none, those of its management cluster apply, and then the fleet's.
        windows: Vec<Window>,
        rules: Settings,
        label_sources: LabelSources,
        is_management: bool,
        /// The version that it asks for.
        version: Option<String>,
        /// The oldest version that any of its machines runs.
        running_version: Option<String>,
        /// Set while some of its machines have yet to reach `version`.
        upgrade: Option<UpgradeProgress>,
        /// One sentence that names what blocks it.
        headline: Option<String>,
        health: Health,
        /// Whether its data has missed two scheduled scans, or with no schedule is over an hour old.
        is_stale: bool,
        /// Open findings of this severity.
        critical: u32,
        warning: u32,
        info: u32,
        silenced: u32,
        /// Rollouts that move, and faults within their grace period.
        underway: Vec<Underway>,
        /// What rules that are switched off would report.
        switched_off: Vec<SwitchedOff>,
        blind_spots: Vec<BlindSpot>,
        /// Since when every scan has left blind spots.
        blind_since: Option<Time>,
        last_scan_at: Option<Time>,
        /// When its uploaded snapshot was taken.
        snapshot_at: Option<Time>,
        next_scan_at: Option<Time>,
        created_at: Time,
        removed_at: Option<Time>,
        /// It proved to be this other cluster.
        merged_into: Option<ClusterId>,
    } and methods {
        /// What selectors match: the labels of its Cluster API Cluster, with those set in Unstick.
        labels: BTreeMap<String, String>,
    }
}

reply! {
    ScanReply from Scan {
        id: ScanId,
        cluster_id: ClusterId,
        state: ScanState,
        /// Null when the schedule started it.
        requested_by: Option<String>,
        queued_at: Time,
        started_at: Option<Time>,
        finished_at: Option<Time>,
        /// How many clusters it covered.
        clusters: u32,
        /// How many findings it saw.
        findings: u32,
        /// How many blind spots it left, even where `blindSpots` leaves some out.
    blind_spot_count: u32,
    blind_spots: Vec<BlindSpot>,
        error: Option<String>,
    }
}

reply! {
    FindingReply from FindingRecord {
        id: FindingId,
        cluster_id: ClusterId,
        state: FindingState,
        /// No longer watched, though never seen cured: its cluster was removed, or its rule switched off.
        archived: bool,
        /// Its place among its cluster's findings: causes first, and fixes in the order to apply them.
        position: u32,
        caused_by_id: Option<FindingId>,
        first_seen: Time,
        last_seen: Time,
        /// When it last opened or reopened.
        opened_at: Time,
        resolved_at: Option<Time>,
        resolution: Option<Resolution>,
        /// How many times it has come back.
        reopened: u32,
        ticket: Option<Ticket>,
        /// Whether the rule has a fix, even where `fix` was left out.
        has_fix: bool,
    #[serde(flatten)]
    finding: TracedFinding,
    }
}

reply! {
    /// It covers the findings that match all of `rule`, `clusterId`, `labelSelector` and `subject` that it names.
    SilenceReply from Silence {
        id: SilenceId,
        rule: Option<String>,
        /// A management cluster includes its workload clusters, unless a subject is named.
        cluster_id: Option<ClusterId>,
        label_selector: Option<Selector>,
        subject: Option<Subject>,
        reason: String,
        created_by: String,
        created_at: Time,
        expires_at: Time,
        /// When it expired or was ended.
        ended_at: Option<Time>,
    }
}

reply! {
    EventReply from Event {
        /// Grows with each event; pass the last one seen as `after`.
        sequence: i64,
        id: EventId,
        #[serde(rename = "type")]
        kind: EventKind,
        at: Time,
        cluster_id: ClusterId,
        finding_id: Option<FindingId>,
        remediation_id: Option<RemediationId>,
        /// Null when the server itself made the change.
        actor: Option<String>,
        data: Value,
    }
}
