//! The steps of `docs/stuck-upgrade.md`. With `--nocapture`, this prints the output for that page.

use unstick_lab::{ClusterSpec, Fault, Lab, Version};

use crate::support::{Desk, assert_says};

const PAGE: &str = include_str!("../../docs/stuck-upgrade.md");
const CHECK: &str = "check --cluster telco/core";
const FIX: &str = "fix --cluster telco/core --rule kubelet-args-escaped";

#[tokio::test]
async fn the_manuals_walk_through_a_stuck_upgrade_ends_in_its_cure() {
    let lab = Lab::start(Version::V1beta1).await;
    let core = lab.create(ClusterSpec::new("telco", "core").fault(Fault::StalledUpgrade)).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    let step = |arguments: &str, code: i32, quoted: &[&str]| {
        let run = desk.run(arguments).exits(code);
        let output = format!("{}{}", run.stdout, run.stderr);
        println!("$ unstick {arguments}\n{output}");
        assert_says(output, quoted);
        assert_says(PAGE, quoted);
    };

    let symptom = "upgrade-half-finished (critical) on Cluster telco/core";
    step(CHECK, 1, &["CRITICAL kubelet-args-escaped on MachineDeployment", "memory.availableu003c400M", symptom]);
    step("describe telco/core", 0, &["! ├─ MachineDeployment core-md-0-", "[unsettled] is Provisioned"]);
    step(FIX, 0, &["Replaces the nodes of pool md-0 (2 nodes, one at a time).", "Gates All are open."]);
    assert!(lab.writes().is_empty());

    let plan = desk.run(&format!("{FIX} -o json")).json();
    let approve = format!("{FIX} --approve {} --fix-poll-interval 200ms", plan["planHash"].as_str().unwrap());
    step(&approve, 0, &["Step 3 of 3, done", "The plan is verified. The cluster shows the cure."]);
    lab.settle().await;
    step(CHECK, 0, &["Nothing blocks this cluster."]);
    let version = core.object().await["spec"]["topology"]["version"].clone();
    assert!(core.machines("md-1").await.iter().all(|machine| machine["spec"]["version"] == version));
    step(&format!("{CHECK} --upgrade-to v1.29.6"), 1, &["Upgrade: no-go (see kubelet-args-pinned)"]);
}
