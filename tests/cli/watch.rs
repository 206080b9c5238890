//! `check --watch`.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use unstick_lab::{ClusterSpec, Fault, FaultyProxy, Lab, Pool, StandIn, Trouble, Version, When};

use crate::support::{BINARY, Desk, assert_says};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(150);

struct Watching {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    printed: String,
}

impl Watching {
    fn start(desk: &Desk, flags: &[&str]) -> Self {
        let mut command = Command::from(desk.command(BINARY));
        command.args(["check", "--watch"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines, printed: String::new() }
    }

    /// Reads up to the next line that holds `words`.
    async fn until(&mut self, words: &str) -> String {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.ok().and_then(Result::unwrap);
            let line = line.unwrap_or_else(|| panic!("no line holds {words:?}:\n{}", self.printed));
            self.printed += &format!("{line}\n");
            if line.contains(words) {
                return line;
            }
        }
    }

    /// Gives what it wrote to standard error.
    async fn exits(self, code: i32) -> String {
        let output = tokio::time::timeout(PATIENCE, self.process.wait_with_output()).await.unwrap().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{}{errors}", self.printed);
        errors
    }
}

#[tokio::test]
async fn it_follows_an_upgrade_machine_by_machine_and_ends_when_all_is_settled() {
    let lab = Lab::start(Version::V1beta1).await;
    let spec = ClusterSpec::new("retail", "shop").kubernetes_version("v1.28.7").control_plane_replicas(1);
    let shop = lab.create(spec.pool(Pool::new("md-0", 2))).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    assert_says(desk.run("check --watch").exits(0).stdout, &["no findings"]);

    lab.hold(StandIn::Rollouts).await;
    shop.patch(json!({ "spec": { "topology": { "version": "v1.29.6" } } })).await;
    lab.settle().await;
    let mut watching = Watching::start(&desk, &[]);
    watching.until("retail/shop  v1.28.7 to v1.29.6: control plane, 0 of 1 machine").await;
    lab.step().await;
    watching.until("retail/shop  v1.28.7 to v1.29.6: pool md-0, 0 of 2 machines").await;
    lab.step().await;
    watching.until("pool md-0, 1 of 2 machines").await;
    lab.release(StandIn::Rollouts).await;
    watching.until("retail/shop  Settled.").await;
    watching.until("no findings").await;
    assert_eq!(watching.exits(0).await, "");
}

#[tokio::test]
async fn without_the_right_to_watch_it_says_so_and_polls() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    let proxy = FaultyProxy::before(&lab);
    proxy.on(When::any().path("watch=true").always(), Trouble::Status(403));
    let desk = Desk::with_kubeconfig(&proxy.kubeconfig());

    let mut watching = Watching::start(&desk, &["-o", "json", "--rule", "legacy-worker-count"]);
    let first: Value = serde_json::from_str(&watching.until("findings").await).unwrap();
    assert_eq!(first["findings"][0]["rule"], "legacy-worker-count");
    lab.edit("Cluster", "retail", "shop", |cluster| {
        let topology = &mut cluster["spec"]["topology"];
        topology["variables"].as_array_mut().unwrap().retain(|variable| variable["name"] != "worker");
        for pool in topology["workers"]["machineDeployments"].as_array_mut().unwrap() {
            pool.as_object_mut().unwrap().remove("variables");
        }
    })
    .await;
    watching.until(r#""findings":[]"#).await;
    assert_says(watching.exits(0).await, &["may not watch clusters", "Checking every 10s"]);
}

#[test]
fn a_dump_cannot_be_watched() {
    Desk::with_site().run("check --watch --from site").refuses(&["--watch", "--from"]);
}
