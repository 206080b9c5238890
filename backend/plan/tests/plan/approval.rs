//! An approval covers what a plan does, and not how it is worded.

use serde_json::{Value, json};
use unstick_plan::{Action, Cure, Guard, Path, Plan};

use crate::plans::{class_copy, patch, plan};

#[test]
fn a_reworded_plan_is_the_same_plan() {
    let (approved, mut fresh) = (class_copy(), class_copy());
    for text in [&mut fresh.title, &mut fresh.impact, &mut fresh.diff, &mut fresh.way_back.note] {
        *text = "In other words".to_owned();
    }
    fresh.steps[0].description = "In other words".to_owned();
    assert_eq!(approved.hash(), fresh.hash());
    assert!(approved.covers(&fresh, 0, false));
}

/// The same patch, worked out for a Cluster that has another value where the patch relies on it.
fn relying_on(name: &str, value: Value) -> Plan {
    let mut step = patch("Cluster", "new");
    let Action::Patch(edit) = &mut step.action else { unreachable!() };
    edit.guards = vec![Guard { path: Path::fields(&["spec", name]), value: Some(value) }];
    plan(vec![step])
}

#[test]
fn a_plan_that_does_anything_else_is_another_plan_and_says_what() {
    type Change = fn(&mut Plan);
    let changes: [(Change, &str); 8] = [
        (
            |plan| plan.steps[2] = patch("Cluster", "other"),
            "it would set `spec.value` of Cluster shop to another value",
        ),
        (|plan| plan.steps.push(patch("Machine", "new")), "it would now change Machine shop"),
        (|plan| drop(plan.steps.remove(0)), "it would no longer create ClusterClass shop"),
        (|plan| plan.effects.replaces_nodes = 2, "it would replace 2 nodes instead of 1"),
        (|plan| plan.way_back.possible = false, "it could no longer be rolled back"),
        (|plan| plan.managed_by = Some("Flux".to_owned()), "Flux now manages what it changes"),
        (
            |plan| plan.goal["revisions"] = json!({ "md-0": "other" }),
            "a value that it depends on is no longer the same",
        ),
        (
            |plan| plan.goal["consequences"] = json!([{ "type": "poolDeleted", "pool": "pool md-0" }]),
            "now pool md-0 is deleted",
        ),
    ];
    for (change, difference) in changes {
        let (approved, mut fresh) = (class_copy(), class_copy());
        change(&mut fresh);
        assert_ne!(approved.hash(), fresh.hash());
        assert!(!approved.covers(&fresh, 0, false), "{fresh:?}");
        assert_eq!(approved.describe_difference(&fresh, 0), difference);
    }
}

#[test]
fn a_difference_quotes_the_values_that_changed_and_no_credential() {
    let difference = |name, was, is| relying_on(name, was).describe_difference(&relying_on(name, is), 0);
    assert_eq!(difference("replicas", json!(2), json!(5)), "`spec.replicas` of Cluster shop was 2 and is now 5");
    assert_eq!(difference("pools", json!(["a"]), json!(["b"])), "`spec.pools` of Cluster shop has changed");
    let secret = difference("password", json!("hunter2"), json!("hunter3"));
    assert!(!secret.is_empty() && !secret.contains("hunter"), "{secret}");
}

#[test]
fn after_a_write_the_rest_must_still_be_the_plan() {
    let (approved, mut rest) = (class_copy(), class_copy());
    rest.steps.remove(0);
    assert!(approved.covers(&rest, 2, false) && !approved.covers(&rest, 0, false));
    rest.effects.replaces_nodes = 5;
    assert!(!approved.covers(&rest, 2, false));
    assert!(approved.covers(&rest, 2, true), "its own rollout changes the pools");
    assert!(!approved.covers(&plan(vec![patch("Cluster", "other")]), 2, true));
}

#[test]
fn an_approval_of_the_first_release_covers_the_consequences_that_its_impact_named() {
    let stored = |impact: &str| Plan { impact: impact.to_owned(), goal: json!({}), ..class_copy() };
    assert!(stored("Nothing is waiting.").covers(&class_copy(), 0, false));
    let scale = json!({ "consequences": [{ "type": "scale", "pool": "pool md-0", "from": 3, "to": 1 }] });
    let fresh = Plan { goal: scale, ..class_copy() };
    assert!(stored("These will start: pool md-0 goes from 3 to 1 replica.").covers(&fresh, 0, false));
    assert!(!stored("Nothing is waiting.").covers(&fresh, 0, false));
}

#[test]
fn every_goal_of_the_first_release_is_read_whole() {
    let args =
        json!({ "md-0": { "version": "v1.28.7", "before": { "a": "1" }, "changed": ["a"], "wanted": { "a": "2" } } });
    let goals = [
        json!({ "labels": { "tier": "gold" }, "entriesBefore": [], "revisions": { "md-0": "template" } }),
        json!({ "after": "2026-01-01T00:00:01Z" }),
        json!({ "machine": "uid", "node": "" }),
        json!({ "oldPod": "uid" }),
        json!({ "class": "copy" }),
        json!({ "class": "copy", "pools": args }),
        json!({ "pools": args, "machinesJoinAfterRollback": false }),
        json!({ "pools": { "md-0": { "kubelet --log-dir": true } } }),
        json!({ "machinesJoin": true }),
    ];
    for stored in goals {
        let goal = Plan { goal: stored.clone(), ..class_copy() }.goal().unwrap();
        assert_ne!(goal.cure, Cure::Reconciled {});
        assert_eq!(json!(goal), stored);
    }
}
