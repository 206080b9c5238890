//! Runs `unstick serve` and talks to it.
#![allow(dead_code)]

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_unstick");
pub const ADMIN_TOKEN: &str = "admin-token-of-the-tests-0123456789";
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Polls until `look` gives a value. Its error says what it saw instead.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match look().await {
            Ok(value) => return value,
            Err(seen) => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}: {seen}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A client that keeps no connection and follows no redirect.
pub fn http() -> reqwest::Client {
    unstick_cluster::install_crypto();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

pub struct Server {
    pub url: String,
    /// Flags after `serve`, used again by `restart`.
    pub flags: Vec<String>,
    pub env: Vec<(String, String)>,
    folder: TempDir,
    process: Option<Child>,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// Asserts a problem document whose detail holds `words`.
    #[track_caller]
    pub fn refused(self, status: u16, words: &str) {
        let problem = self.expect(status);
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
    }
}

pub fn id(object: &Value) -> String {
    object["id"].as_str().unwrap_or_else(|| panic!("no id in {object}")).to_owned()
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(flags: &[&str]) -> Self {
        let mut server = Self::stopped(flags);
        server.restart().await;
        server
    }

    /// A server to prepare, then start with `restart`.
    pub fn stopped(flags: &[&str]) -> Self {
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        let env = vec![("UNSTICK_ADMIN_TOKEN".to_owned(), ADMIN_TOKEN.to_owned())];
        Self { url: String::new(), flags, env, folder: TempDir::new().unwrap(), process: None, client: http() }
    }

    /// A scratch folder that holds the data folder and the log.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder().join("data")
    }

    /// All that it has printed, over every start.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder().join("log")).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// `unstick` with this server's environment and data folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(BINARY, arguments)
    }

    /// The same for a program that goes on to run `unstick`.
    pub fn command_of(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).envs(self.env.clone()).env("UNSTICK_DATA_DIR", self.data_dir());
        command.env("UNSTICK_LISTEN", "127.0.0.1:0").current_dir(self.folder());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Kills it if it runs, and starts it on the same data folder and a new port.
    pub async fn restart(&mut self) {
        let mut command = self.command(&["serve"]);
        command.args(&self.flags);
        self.launch(command).await;
    }

    /// Like `restart`, with a command that ends in `unstick serve`.
    pub async fn launch(&mut self, mut command: Command) {
        self.kill();
        let earlier = self.log().len();
        let log = File::options().create(true).append(true).open(self.folder().join("log")).unwrap();
        self.process = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        self.url = eventually("the server to listen", async || {
            let log = self.log().split_off(earlier);
            assert!(!self.has_exited(), "the server exited: {log}");
            let line = log.split_once("Unstick is listening on ").and_then(|(_, rest)| rest.split_once('\n'));
            line.map(|(url, _)| url.trim().to_owned()).ok_or(log.clone())
        })
        .await;
    }

    pub fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some())
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            process.wait().unwrap();
        }
    }

    /// SIGTERM, then waits for its exit.
    pub fn stop(&mut self) -> std::process::ExitStatus {
        let pid = nix::unistd::Pid::from_raw(self.pid().try_into().unwrap());
        nix::sys::signal::kill(pid, nix::sys::signal::SIGTERM).unwrap();
        self.process.take().unwrap().wait().unwrap()
    }

    /// A request without credentials, to a path from the root.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// A request to a path under `/api/v1`. A null body is none.
    pub async fn call(&self, token: &str, method: Method, path: &str, body: Value) -> Reply {
        let request = self.request(method, &format!("/api/v1{path}")).bearer_auth(token);
        Reply::of(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call(ADMIN_TOKEN, Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.call(ADMIN_TOKEN, Method::POST, path, body).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.call(ADMIN_TOKEN, Method::PUT, path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        self.call(ADMIN_TOKEN, Method::PATCH, path, body).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.call(ADMIN_TOKEN, Method::DELETE, path, Value::Null).await
    }

    /// The first page of a list.
    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await.expect(200)["items"].as_array().unwrap().clone()
    }

    /// Polls a path until its JSON passes `test`.
    pub async fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(path, async || {
            let reply = self.get(path).await;
            if test(&reply.json) { Ok(reply.json) } else { Err(reply.text) }
        })
        .await
    }

    /// Registers a cluster that is scanned only on request, waits for its first scan, and gives its id.
    pub async fn register(&self, name: &str, kubeconfig: &str) -> String {
        let body = json!({ "name": name, "kubeconfig": kubeconfig, "schedule": "off" });
        let cluster = id(&self.post("/clusters", body).await.expect(201));
        self.until(&format!("/scans?clusterId={cluster}"), |scans| scans["items"][0]["state"] == "done").await;
        cluster
    }

    /// Scans now, and gives the finished scan.
    pub async fn scan(&self, cluster: &str) -> Value {
        let scan = id(&self.post(&format!("/clusters/{cluster}/scans"), Value::Null).await.expect(202));
        let scan = self.until(&format!("/scans/{scan}"), |scan| !scan["finishedAt"].is_null()).await;
        assert_eq!(scan["state"], "done", "{scan}");
        scan
    }

    /// The only open finding of a rule.
    pub async fn finding(&self, rule: &str) -> Value {
        let mut findings = self.items(&format!("/findings?state=open&rule={rule}")).await;
        assert_eq!(findings.len(), 1, "open findings of {rule}: {findings:?}");
        findings.remove(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("INFO")).collect();
            eprintln!("the server's log:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
