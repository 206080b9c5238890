//! What a large fleet asks of the machine: open files, and a share of the processor.

use std::fs;

use futures::future::join_all;
use serde_json::json;
use unstick_lab::{ClosedPort, SilentPort};

use crate::harness::{BINARY, PATIENCE, Server};

#[tokio::test]
async fn more_silent_clusters_than_the_soft_limit_on_files_harm_no_other() {
    let (mut server, silent, alive) = (Server::stopped(&[]), SilentPort::reserve(), unstick_lab::Server::plain().await);
    let command = server.command_of("sh", &["-ec", "ulimit -Sn 64; exec \"$0\" serve --timeout 1h", BINARY]);
    server.launch(command).await;

    let register = |number| {
        server.post("/clusters", json!({ "name": format!("mast-{number}"), "kubeconfig": silent.kubeconfig() }))
    };
    let replies = tokio::time::timeout(PATIENCE, join_all((0..100).map(register))).await;
    replies.expect("a server that still takes requests").into_iter().for_each(|reply| drop(reply.expect(201)));
    let cluster = server.register("shop", &alive.kubeconfig()).await;
    assert_eq!(server.get(&format!("/clusters/{cluster}")).await.expect(200)["health"], "healthy");
    assert_eq!(server.items("/scans?state=running").await.len(), 100, "each still waits on its socket");
}

/// The name and the niceness of each thread.
fn threads(server: &Server) -> Vec<(String, i32)> {
    let tasks = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
    let stats = tasks.filter_map(|task| fs::read_to_string(task.unwrap().path().join("stat")).ok());
    let parse = |stat: String| {
        let (name, fields) = stat.split_once('(').unwrap().1.rsplit_once(')').unwrap();
        (name.to_owned(), fields.split_whitespace().nth(16).unwrap().parse().unwrap())
    };
    stats.map(parse).collect()
}

#[tokio::test]
async fn scans_and_their_rules_run_below_the_priority_of_every_other_thread() {
    let (server, dead) = (Server::start().await, ClosedPort::reserve());
    let kubeconfig = dead.kubeconfig();
    join_all(["a", "b", "c", "d", "e", "f"].map(|name| server.register(name, &kubeconfig))).await;

    let own = rustix::process::getpriority_process(None).unwrap();
    let (scanning, others): (Vec<_>, Vec<_>) =
        threads(&server).into_iter().partition(|(name, _)| name == "scan" || name == "rules");
    let named = |wanted: &str| scanning.iter().filter(|(name, _)| name == wanted).count();
    let most_for_rules = std::thread::available_parallelism().unwrap().get().min(4);
    assert!(named("scan") == 1 && (1..=most_for_rules).contains(&named("rules")), "{scanning:?}");
    assert!(scanning.iter().all(|(_, nice)| *nice == (own + 10).min(19)), "{scanning:?}");
    assert!(others.iter().any(|(name, _)| name.starts_with("sqlx")), "{others:?}");
    assert!(others.iter().all(|(_, nice)| *nice == own), "{others:?}");
}
