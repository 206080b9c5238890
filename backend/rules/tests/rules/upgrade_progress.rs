use serde_json::json;
use unstick_rules::{Kind, Stage, Target, UpgradeProgress, UpgradeStatus, Verdict};

use crate::cases::core_faults::leave_counts;
use crate::site::{NEXT_VERSION, Site, VERSION, in_both};

fn progress(site: &Site) -> UpgradeProgress {
    UpgradeProgress::of(&site.collect(false).0)
}

fn status(site: &Site, version: &str) -> UpgradeStatus {
    let target = Target::new(Some(version), None).expect("a version");
    UpgradeStatus::of(&site.collect(false).0, &site.context, &site.diagnosis(), &target)
}

fn stage(site: &Site, version: &str) -> Stage {
    status(site, version).stage
}

#[test]
fn an_upgrade_goes_through_the_control_plane_and_then_each_pool() {
    in_both(|mut site| {
        let says = |site: &Site, words: &str| {
            assert_eq!(progress(site).to_string(), format!("{VERSION} to {NEXT_VERSION}: {words}"));
            assert_eq!(stage(site, "v1.29"), Stage::Upgrading);
        };
        assert_eq!((progress(&site).to_string().as_str(), stage(&site, "v1.29")), (VERSION, Stage::Ready));
        site.topology()["version"] = json!(NEXT_VERSION);
        site.get("Cluster", "shop")["metadata"]["generation"] = json!(2);
        site.remember();
        says(&site, "control plane, 0 of 1 machine");
        site.render();
        site.roll("cp");
        says(&site, "pool md-0, 0 of 2 machines");
        let machine = site.boot("md-0", 0);
        says(&site, "pool md-0, 0 of 2 machines");
        site.join("md-0", &machine);
        says(&site, "pool md-0, 1 of 2 machines");
        assert_eq!(progress(&site).machines(), (2, 4));
        site.settle();
        assert_eq!((progress(&site).to_string().as_str(), stage(&site, "v1.29")), (NEXT_VERSION, Stage::Done));
        assert_eq!(stage(&site, "v1.30.1"), Stage::Ready);
    });
}

#[test]
fn a_cluster_is_not_done_until_its_last_machine_has_joined_with_the_version() {
    in_both(|mut site| {
        site.topology()["version"] = json!(NEXT_VERSION);
        site.settle();
        let last = site.machine("md-1");
        site.get("Node", &last)["status"]["nodeInfo"] = json!({ "kubeletVersion": VERSION });
        assert_eq!(stage(&site, NEXT_VERSION), Stage::Upgrading);
        site.destroy(&last);
        site.boot("md-1", 1);
        assert_eq!(stage(&site, NEXT_VERSION), Stage::Upgrading);
        site.wait(60);
        assert_eq!(stage(&site, NEXT_VERSION), Stage::Stuck);
        assert_eq!(stage(&site, VERSION), Stage::Done);
    });
}

#[test]
fn a_later_build_of_the_same_version_is_still_to_come() {
    in_both(|site| {
        for reached in ["v1.28.7", "1.28", "v1.28.7---vmware.1-tkg.3", "v1.27.9+vmware.4"] {
            assert_eq!(stage(&site, reached), Stage::Done, "{reached}");
        }
        assert_eq!(status(&site, "v1.28.7+vmware.2").hops, ["v1.28.7+vmware.2"]);
    });
}

#[test]
fn a_cluster_whose_machines_cannot_be_seen_is_neither_ready_nor_done() {
    in_both(|mut site| {
        site.forbidden.push(Kind::Machine.open());
        assert_eq!(progress(&site).running_version, None);
        assert_eq!([stage(&site, VERSION), stage(&site, NEXT_VERSION)], [Stage::Blocked; 2]);
    });
}

#[test]
fn the_verdict_is_on_the_next_hop_and_names_the_cause_that_has_a_fix() {
    in_both(|mut site| {
        let ready = status(&site, "v1.30.2");
        assert_eq!((ready.stage, ready.verdict), (Stage::Ready, Some(Verdict::Go)));
        assert_eq!(ready.hops, ["v1.29", "v1.30.2"]);
        leave_counts(&mut site);
        let blocked = status(&site, "v1.30.2");
        assert_eq!((blocked.stage, blocked.verdict), (Stage::Blocked, Some(Verdict::NoGo)));
        let blockers: Vec<_> = blocked.blockers().map(|reason| (reason.rule.as_str(), reason.has_fix)).collect();
        assert_eq!(blockers, [("legacy-worker-count", true)]);
        site.set_variable("retired", json!(true));
        assert!(status(&site, "v1.30.2").blockers().any(|reason| reason.rule == "variables-refused"));
    });
}

#[test]
fn a_cluster_that_is_done_stays_so_while_it_grows_or_is_out_of_sight() {
    in_both(|mut site| {
        let (done, ready) = (status(&site, VERSION), status(&site, NEXT_VERSION));
        site.pool("md-0")["replicas"] = json!(3);
        site.render();
        assert_eq!(status(&site, VERSION).after(&done).stage, Stage::Done);
        site.forbidden.push(Kind::Machine.open());
        let unseen = status(&site, VERSION).after(&done);
        assert_eq!((unseen.stage, unseen.blind_spots.is_empty()), (Stage::Done, false));
        let unseen = status(&site, NEXT_VERSION).after(&ready);
        assert_eq!((unseen.stage, unseen.verdict), (Stage::Blocked, Some(Verdict::Unknown)));
    });
}
