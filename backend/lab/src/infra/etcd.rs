//! The one etcd of this process, spoken to through its JSON gateway. Each API server has a key prefix of its own.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::sync::{Notify, OnceCell};

use super::https;
use super::pki::base64;
use super::ports::free_port;
use super::process::{Process, scratch};
use super::runtime::{self, Task, eventually};
use crate::objects::Json;
use crate::tools;

pub struct Etcd {
    pub url: String,
    _process: Process,
}

pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
    pub revision: String,
}

pub async fn shared() -> &'static Etcd {
    static ETCD: OnceCell<Etcd> = OnceCell::const_new();
    ETCD.get_or_init(|| runtime::run(start())).await
}

async fn start() -> Etcd {
    let program = runtime::blocking(tools::etcd).await;
    let mut output = String::new();
    // Another program may take a free port first.
    for _ in 0..3 {
        let name = uuid::Uuid::new_v4().to_string();
        let [url, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut command = Command::new(&program);
        command.arg("--data-dir").arg(scratch().join(&name)).env("GOGC", "200").args([
            format!("--name={name}"),
            format!("--listen-client-urls={url}"),
            format!("--advertise-client-urls={url}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster={name}={peer}"),
        ]);
        command.args(["--unsafe-no-fsync", "--max-txn-ops=10000", "--max-request-bytes=33554432"]);
        let process = std::sync::Mutex::new(Process::spawn(&command));
        let is_ours = || async {
            let members = call(&url, "cluster/member/list", json!({})).await;
            let ready = members.is_ok_and(|members| members.text("/members/0/name") == name);
            (ready || runtime::lock(&process).has_exited()).then_some(ready)
        };
        if eventually("etcd to start", is_ours).await {
            return Etcd { url, _process: process.into_inner().expect("no panic while it was held") };
        }
        output = runtime::lock(&process).output();
    }
    panic!("etcd does not start:\n{output}");
}

async fn call(url: &str, method: &str, body: Value) -> Result<Value> {
    let reply = https::send(https::client().post(format!("{url}/v3/{method}")).json(&body)).await?;
    ensure!(reply.status().is_success(), "etcd refused {method}: {}", String::from_utf8_lossy(reply.body()));
    Ok(serde_json::from_slice(reply.body())?)
}

/// Every key under `prefix`, which ends in a slash.
fn range(prefix: &str) -> Value {
    json!({ "key": base64(prefix), "range_end": base64(format!("{}0", prefix.trim_end_matches('/'))) })
}

/// Writes that happen together, or not at all if a condition fails.
#[derive(Default)]
pub struct Transaction {
    conditions: Vec<Value>,
    operations: Vec<Value>,
}

impl Transaction {
    /// With no revision, the key must be absent.
    pub fn expect_revision(&mut self, key: &str, revision: Option<&str>) {
        self.conditions.push(json!({ "key": base64(key), "target": "MOD", "mod_revision": revision.unwrap_or("0") }));
    }

    pub fn expect_value(&mut self, key: &str, value: &str) {
        self.conditions.push(json!({ "key": base64(key), "target": "VALUE", "value": base64(value) }));
    }

    pub fn put(&mut self, key: &str, value: impl AsRef<[u8]>) {
        self.operations.push(json!({ "request_put": { "key": base64(key), "value": base64(value) } }));
    }

    pub fn delete(&mut self, key: &str) {
        self.operations.push(json!({ "request_delete_range": { "key": base64(key) } }));
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// Whether the conditions held.
    pub async fn commit(self) -> bool {
        self.send().await["succeeded"] == true
    }

    async fn send(self) -> Value {
        let body = Value::from_iter([("compare", self.conditions), ("success", self.operations)]);
        call(&shared().await.url, "kv/txn", body).await.unwrap_or_else(|error| panic!("{error:#}"))
    }
}

/// Everything under the prefixes, as of one moment.
pub async fn read(prefixes: impl IntoIterator<Item = String>) -> Vec<Entry> {
    let operations = prefixes.into_iter().map(|prefix| json!({ "request_range": range(&prefix) })).collect();
    let reply = Transaction { conditions: Vec::new(), operations }.send().await;
    let decode = |text| BASE64_STANDARD.decode(text).expect("etcd sends base64");
    let pairs = reply.items("/responses").iter().flat_map(|response| response.items("/response_range/kvs"));
    pairs
        .map(|pair| Entry {
            key: String::from_utf8_lossy(&decode(pair.text("/key"))).into_owned(),
            value: decode(pair.text("/value")),
            revision: pair.text("/mod_revision").to_owned(),
        })
        .collect()
}

/// Forgets every revision but the present one.
pub async fn compact() {
    let revision = Transaction::default().send().await["header"]["revision"].take();
    call(&shared().await.url, "kv/compaction", json!({ "revision": revision })).await.expect("etcd compacts");
}

/// Notifies once the watch stands, and after each change under `prefix`.
pub fn watch(prefix: &str, changed: Arc<Notify>) -> Task {
    let body = json!({ "create_request": range(prefix) });
    runtime::spawn(async move {
        let url = format!("{}/v3/watch", shared().await.url);
        loop {
            if let Ok(mut events) = https::client().post(&url).json(&body).send().await {
                while let Ok(Some(_)) = events.chunk().await {
                    changed.notify_one();
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    })
}
