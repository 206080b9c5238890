//! A running `unstick serve`, and a client of its API and pages.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder, Response, header, redirect};
use serde_json::{Value, json};
use tempfile::TempDir;
use unstick_lab::{Process, eventually};

use crate::BINARY;
use crate::database::Database;

const TOKEN: &str = "admin-token-of-the-benchmark-0123456789";

pub struct Server {
    process: Process,
    url: String,
    http: Client,
    /// The management cluster's id.
    cluster: String,
    session: String,
    data: TempDir,
}

impl Server {
    /// Registers the management cluster, which starts its first scan.
    pub async fn start(kubeconfig: &str) -> Result<Self> {
        Self::with_schedule(kubeconfig, "off").await
    }

    async fn with_schedule(kubeconfig: &str, schedule: &str) -> Result<Self> {
        let data = tempfile::tempdir()?;
        let mut command = Command::new(BINARY);
        command.args(["serve", "--listen=127.0.0.1:0", "--schedule", schedule, "--data-dir"]).arg(data.path());
        let process = Process::spawn(command.env("UNSTICK_ADMIN_TOKEN", TOKEN));
        let announced =
            || async { Some(process.output().split_once("listening on ")?.1.split_once('\n')?.0.to_owned()) };
        let url = eventually("the server to listen", announced).await;
        let http = Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none()).build()?;
        let mut server = Self { process, url, http, cluster: String::new(), session: String::new(), data };
        let registration = json!({ "name": "management", "kubeconfig": kubeconfig });
        let cluster = server.call(server.http.post(server.api("/clusters")).json(&registration)).await?;
        server.cluster = cluster["id"].as_str().context("a cluster has an id")?.to_owned();
        Ok(server)
    }

    /// The same, and waits for that scan.
    pub async fn scanned(kubeconfig: &str) -> Result<Self> {
        let server = Self::start(kubeconfig).await?;
        server.finish_scan().await?;
        Ok(server)
    }

    /// The same, with the management cluster watched. Its schedule brings no scan for years.
    pub async fn watching(kubeconfig: &str) -> Result<Self> {
        let server = Self::with_schedule(kubeconfig, "0 0 29 2 *").await?;
        let watch = format!("/clusters/{}/watch", server.cluster);
        let is_watching = || async { server.get(&watch).await.ok().filter(|watch| watch["state"] == "watching") };
        eventually("the watch to start", is_watching).await;
        server.finish_scan().await?;
        Ok(server)
    }

    /// A reply of the API.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(self.http.get(self.api(path))).await
    }

    /// The reply of the API to a POST.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(self.http.post(self.api(path)).json(body)).await
    }

    /// Asks for a scan, and waits until it has seen everything.
    pub async fn rescan(&self) -> Result<()> {
        self.request_scan().await?;
        ensure!(self.finish_scan().await? == 0, "a scan had blind spots");
        Ok(())
    }

    fn api(&self, path: &str) -> String {
        format!("{}/api/v1{path}", self.url)
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value> {
        Ok(request.bearer_auth(TOKEN).send().await?.error_for_status()?.json().await?)
    }

    pub async fn database(&self) -> Result<Database> {
        Database::open(self.data.path()).await
    }

    pub async fn request_scan(&self) -> Result<()> {
        self.call(self.http.post(self.api(&format!("/clusters/{}/scans", self.cluster)))).await.map(drop)
    }

    /// Waits for the newest scan, and says how many of its clusters were blind spots.
    pub async fn finish_scan(&self) -> Result<usize> {
        loop {
            let scans = self.call(self.http.get(self.api("/scans?limit=1"))).await?;
            let scan = &scans["items"][0];
            ensure!(scan["state"] != "failed", "a scan failed: {}", scan["error"]);
            if scan["state"] == "done" {
                return Ok(scan["blindSpots"].as_array().map_or(0, Vec::len));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn sign_in(&mut self) -> Result<()> {
        let address = format!("{}/sign-in", self.url);
        let form = self.http.get(&address).send().await?.error_for_status()?;
        let visit = cookies(&form);
        let page = form.text().await?;
        let csrf = page.split_once(r#"name="csrf" value=""#).and_then(|(_, rest)| rest.split('"').next());
        let password = std::fs::read_to_string(self.data.path().join("unstick-first-password"))?;
        let fields =
            [("csrf", csrf.context("the form has a token")?), ("name", "admin"), ("password", password.trim())];
        self.session = cookies(&self.http.post(&address).header(header::COOKIE, visit).form(&fields).send().await?);
        Ok(())
    }

    /// Milliseconds until the last byte of a page, or of a reply of the API.
    pub async fn time(&self, path: &str) -> Result<f64> {
        let request = self.http.get(format!("{}{path}", self.url));
        let request = if path.starts_with("/api/") {
            request.bearer_auth(TOKEN)
        } else {
            request.header(header::COOKIE, &self.session)
        };
        let started = Instant::now();
        let reply = request.send().await?;
        ensure!(reply.status() == 200, "{path} answers {}", reply.status());
        reply.bytes().await?;
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        let id = self.process.id().context("the server has a process id")?;
        let output = Command::new("ps").args(["-o", "rss=", "-p", &id.to_string()]).output()?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().parse::<f64>()? / 1024.0)
    }
}

fn cookies(reply: &Response) -> String {
    let set = reply.headers().get_all(header::SET_COOKIE).iter();
    Vec::from_iter(set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next())).join("; ")
}
