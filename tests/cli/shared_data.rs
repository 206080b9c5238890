//! States that were recorded from Cluster API's real controllers.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{BINARY, Desk, Run};

/// The rule that a state shows, and a part of its subject's name.
fn expected(state: &str) -> Option<(&'static str, &'static str)> {
    match state {
        "worker-count" => Some(("legacy-worker-count", "shop")),
        "kubelet-args" | "upgrade-stalled" => Some(("kubelet-args-escaped", "md-0")),
        "pool-labels" => Some(("pool-labels-not-on-nodes", "md-1")),
        "nodeconfig-stall" => Some(("nodeconfig-stall", "cell-np1")),
        _ => None,
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_recorded_state_gives_its_finding_and_exit_code() {
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/recorded");
    let states = ["v1beta1", "v1beta2"].iter().flat_map(|version| recorded.join(version).read_dir().unwrap());
    let states: Vec<_> = states.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(states.len(), 25);
    let desk = Desk::new();
    for folder in states {
        let check = |flags: &[&str]| {
            Run::of(desk.command(BINARY).args(["check", "-o", "json", "--from"]).arg(&folder).args(flags))
        };
        let state = folder.file_name().unwrap().to_str().unwrap();
        let report = check(&[]).exits(expected(state).is_some().into()).json();
        assert_eq!(report["blindSpots"], json!([]), "{folder:?}");
        match (expected(state), &report["findings"].as_array().unwrap()[..]) {
            (None, []) => {}
            (Some((rule, subject)), [finding]) => {
                assert!(finding["rule"] == rule && finding["fix"].is_object(), "{folder:?}: {finding}");
                assert!(finding["subject"]["name"].as_str().unwrap().contains(subject), "{folder:?}: {finding}");
            }
            (_, findings) => panic!("{folder:?}: {findings:#?}"),
        }
        if state == "drain-blocked" {
            let later = report["time"].as_str().unwrap().parse::<Timestamp>().unwrap() + SignedDuration::from_hours(3);
            assert_eq!(check(&["--now", &later.to_string()]).exits(1).causes(), ["drain-blocked-by-pdb"]);
        }
    }
}

#[test]
#[ignore = "needs ../shared/cases"]
fn every_preflight_case_gets_its_verdict() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/cases");
    let mut judge = Desk::new().command("python3");
    judge.current_dir(&cases).args(["judge.py", BINARY, "preflight"]);
    Run::of(&mut judge).exits(0);
}
