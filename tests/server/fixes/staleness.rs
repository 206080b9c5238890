//! What was approved is what runs.

use serde_json::{Value, json};
use unstick_lab::{Fault, StandIn, Trouble, When};

use super::scene::*;

fn reverse_pools(cluster: &mut Value) {
    cluster.pointer_mut(POOLS).unwrap().as_array_mut().unwrap().reverse();
}

fn set_pool_labels(cluster: &mut Value) {
    let theirs = json!({ "name": "nodePoolLabels", "value": [{ "key": "zone", "value": "a" }] });
    overrides(cluster, "md-0").as_array_mut().unwrap().push(theirs);
}

#[tokio::test]
async fn a_change_that_the_plan_depends_on_makes_it_stale() {
    let scene = Scene::of(Fault::PoolLabels).await;
    let old = scene.propose(LABELS).await;
    scene.lab.edit("Cluster", "retail", "shop", |cluster| pool(cluster, "md-0")["replicas"] = json!(3)).await;
    scene.lab.settle().await;
    scene.approve(&old).await;
    scene.ends(&old, "stale", "it would replace 3 nodes instead of 2. Nothing was written").await;
    assert_eq!(scene.writes(), [""; 0]);

    let new = scene.propose(LABELS).await;
    assert_eq!((&old["effects"]["replacesNodes"], &new["effects"]["replacesNodes"]), (&json!(2), &json!(3)));
    scene.act(&new, "approve", json!({ "planHash": old["planHash"] })).await.refused(409, "planHash");
    scene.apply(&new).await;
}

#[tokio::test]
async fn churn_and_reordered_pools_leave_a_plan_fresh_and_the_right_pool_is_patched() {
    for fix in &CORE_FIXES[1..] {
        let scene = Scene::of(fix.fault).await;
        let proposal = scene.propose(fix.rule).await;
        let churn = |cluster: &mut Value| {
            cluster["metadata"]["annotations"]["team"] = json!("retail");
            cluster["status"]["failureDomains"] = json!({ "a": {} });
            reverse_pools(cluster);
        };
        scene.lab.edit("Cluster", "retail", "shop", churn).await;
        // Once more between the executor's last read and its write.
        let write = scene.proxy.pause_before(When::write().path("/clusters/"));
        scene.approve(&proposal).await;
        write.reached().await;
        scene.lab.edit("Cluster", "retail", "shop", reverse_pools).await;
        write.resume();

        scene.reaches(&proposal, "verified").await;
        assert_eq!(scene.writes(), fix.writes);
        assert!(!overrides(&mut scene.shop.object().await, "md-1").to_string().contains("nodePoolLabels"));
    }
}

#[tokio::test]
async fn a_change_just_before_the_write_makes_it_stale_and_is_kept() {
    let scene = Scene::of(Fault::PoolLabels).await;
    let fix = scene.propose(LABELS).await;
    let write = scene.proxy.pause_before(When::write());
    scene.approve(&fix).await;
    write.reached().await;
    scene.lab.edit("Cluster", "retail", "shop", set_pool_labels).await;
    let theirs = scene.shop.object().await["spec"].clone();
    write.resume();
    scene.ends(&fix, "stale", "Nothing was written").await;
    assert_eq!(scene.shop.object().await["spec"], theirs);
}

/// The server dies with its first write on the way, and the pool grows while it is down.
async fn crash_and_grow_the_pool() -> (Scene, Value) {
    let mut scene = Scene::of(Fault::PoolLabels).await;
    let fix = scene.propose(LABELS).await;
    let write = scene.proxy.pause_before(When::write());
    scene.approve(&fix).await;
    write.reached().await;
    scene.server.kill();
    scene.lab.edit("Cluster", "retail", "shop", |cluster| pool(cluster, "md-0")["replicas"] = json!(3)).await;
    (scene, fix)
}

#[tokio::test]
async fn a_plan_is_made_again_after_a_crash_before_its_first_write() {
    let (mut scene, fix) = crash_and_grow_the_pool().await;
    scene.restart_with(&["--fix-timeout", "1s"]).await;
    scene.ends(&fix, "stale", "Nothing was written").await;
    assert_eq!(scene.writes(), [""; 0]);
}

#[tokio::test]
async fn a_changed_plan_is_stale_even_if_its_time_ran_out_while_its_write_was_in_doubt() {
    let (mut scene, fix) = crash_and_grow_the_pool().await;
    scene.proxy.on(When::any().always(), Trouble::Status(401));
    scene.restart_with(&["--fix-timeout", "10ms"]).await;
    scene.held_by(&fix, "retry").await;
    scene.after_more_requests(6).await;
    scene.proxy.behave();
    scene.ends(&fix, "stale", "it would replace 3 nodes instead of 2. Nothing was written").await;
    assert_eq!(scene.writes(), [""; 0]);
}

#[tokio::test]
async fn a_step_that_turns_stale_after_a_write_fails_and_says_what_is_left() {
    let scene = Scene::of(Fault::KubeletArgs).await;
    let fix = scene.propose(ARGS).await;
    scene.lab.hold(StandIn::Classes).await;
    scene.approve(&fix).await;
    assert!(scene.held_by(&fix, "retry").await.contains("reconciled"));
    let theirs = |cluster: &mut Value| cluster["spec"]["topology"]["class"] = json!("theirs");
    scene.lab.edit("Cluster", "retail", "shop", theirs).await;
    scene.lab.release(StandIn::Classes).await;

    let failed = scene.ends(&fix, "failed", "Step 3 failed.").await;
    let outcome = text(&failed["outcome"]);
    assert!(outcome.contains(") was carried out. Step 3 (") && outcome.ends_with("was not carried out."), "{outcome}");
    assert_eq!(scene.writes(), ["create clusterclasses"]);
}

#[tokio::test]
async fn proposals_expire_and_do_not_pile_up() {
    let scene = Scene::of(Fault::PoolLabels).await;
    let first = scene.propose(LABELS).await;
    assert_eq!(scene.propose(LABELS).await["id"], first["id"]);

    scene.lab.edit("Cluster", "retail", "shop", set_pool_labels).await;
    scene.lab.settle().await;
    scene.settings(json!({ "proposalLifetimeSeconds": 1 })).await;
    let second = scene.propose(LABELS).await;
    let replaced = scene.ends(&first, "stale", text(&second["id"])).await;
    assert!(text(&replaced["outcome"]).contains("overrides[nodePoolLabels]"), "{}", replaced["outcome"]);
    scene.ends(&second, "stale", "expired").await;
    scene.act(&second, "approve", json!({ "planHash": second["planHash"] })).await.refused(409, "expired");
    assert_eq!(scene.items("/remediations").await.len(), 2);
}

#[tokio::test]
async fn a_refused_dry_run_means_no_fix() {
    let scene = Scene::of(Fault::WorkerCount).await;
    let (finding, approved) = (scene.finding(COUNT).await, scene.propose(COUNT).await);
    let undeclared = |cluster: &mut Value| {
        named(&mut cluster["spec"]["topology"]["variables"], "worker")["value"]["flavour"] = json!("large");
    };
    scene.lab.edit("Cluster", "retail", "shop", undeclared).await;
    scene.try_propose(&finding).await.refused(409, "flavour");
    scene.approve(&approved).await;
    scene.ends(&approved, "stale", "flavour").await;
    assert_eq!(scene.writes(), [""; 0]);
}

#[tokio::test]
async fn a_dry_run_is_not_trusted_while_the_class_is_unreconciled() {
    let scene = Scene::of(Fault::WorkerCount).await;
    let class = scene.shop.object().await["spec"]["topology"]["class"].clone();
    scene.lab.hold(StandIn::Classes).await;
    let change = json!([{ "op": "add", "path": "/spec/patches/0/description", "value": "changed" }]);
    scene.lab.patch("ClusterClass", "retail", text(&class), change).await;
    let fix = scene.propose(COUNT).await;
    assert_eq!(fix["dryRun"]["result"], "skipped");
    scene.approve(&fix).await;
    scene.held_by(&fix, "class-unreconciled").await;
    assert!(scene.lab.calls().iter().all(|call| call.verb != "patch"));
    scene.lab.release(StandIn::Classes).await;
    scene.reaches(&fix, "verified").await;
}

#[tokio::test]
async fn what_the_plan_depends_on_is_checked_again_after_its_first_write() {
    let scene = Scene::of(Fault::KubeletArgs).await;
    let fix = scene.propose(ARGS).await;
    scene.lab.hold(StandIn::Classes).await;
    scene.approve(&fix).await;
    scene.held_by(&fix, "retry").await;
    scene.lab.edit("Cluster", "retail", "shop", |cluster| pool(cluster, "md-0")["replicas"] = json!(5)).await;
    scene.lab.release(StandIn::Classes).await;
    scene.ends(&fix, "failed", "the plan would now be another").await;
    assert_eq!(scene.writes(), ["create clusterclasses"]);
}

#[tokio::test]
async fn a_change_that_the_fix_would_release_makes_it_stale() {
    let scene = Scene::of(Fault::WorkerCount).await;
    let fix = scene.propose(COUNT).await;
    scene.lab.edit("Cluster", "retail", "shop", |cluster| pool(cluster, "md-0")["replicas"] = json!(1)).await;
    scene.approve(&fix).await;
    scene.ends(&fix, "stale", "now pool md-0 goes from 2 to 1 replica").await;
}
