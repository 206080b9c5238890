//! The lab with a small faulty fleet, and a server that has already scanned it.

mod api;
mod campaign;

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use unstick::cli::serve;
use unstick::domain::Clock;
use unstick_lab::{ClusterSpec, Fault, Lab, Pool, Version, eventually};

use self::api::Api;

/// Unstick with a small faulty fleet on real API servers. Nothing is kept when it ends
#[derive(Parser)]
struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS:PORT")]
    listen: SocketAddr,
    /// How long a new machine takes to join
    #[arg(long, default_value_t = 8, value_name = "SECONDS")]
    pace: u64,
}

fn fleet() -> [(ClusterSpec, &'static str); 7] {
    let labelled = ClusterSpec::new("data", "lake").pool(Pool::new("md-0", 3)).pool(Pool::new("md-1", 1));
    [
        (ClusterSpec::new("ran", "cell").fault(Fault::NodeconfigStall), "ran/cell      a node stays cordoned"),
        (ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount), "retail/shop   an upgrade never starts"),
        (ClusterSpec::new("retail", "depot").fault(Fault::WorkerCount), "retail/depot  the same"),
        (ClusterSpec::new("telco", "core").fault(Fault::StalledUpgrade), "telco/core    an upgrade stops halfway"),
        (labelled.fault(Fault::PoolLabels), "data/lake     a label never reaches the nodes"),
        (ClusterSpec::new("web", "portal"), "web/portal    healthy"),
        (ClusterSpec::new("ran", "edge").unreachable(), "ran/edge      out of sight"),
    ]
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    anyhow::ensure!(options.listen.port() != 0, "--listen needs a port other than 0");
    unstick_cluster::install_crypto();
    let data = tempfile::tempdir()?;
    let token = uuid::Uuid::new_v4().simple().to_string();
    let flags = serve::Options::parse_from([
        "serve".to_owned(),
        format!("--listen={}", options.listen),
        format!("--data-dir={}", data.path().display()),
        format!("--admin-token={token}"),
        "--schedule=1m".to_owned(),
        "--log-level=warn".to_owned(),
    ]);
    tokio::select! {
        stopped = serve::run(flags, Clock::system()) => stopped,
        failed = host(&options, &token, data.path()) => failed,
    }
}

/// Sets the fleet up, and keeps it running.
async fn host(options: &Options, token: &str, data: &Path) -> anyhow::Result<()> {
    println!("Starting seven API servers. This takes about half a minute.");
    let lab = Lab::start(Version::V1beta1).await;
    let clusters = futures::future::join_all(fleet().map(|(spec, _)| lab.create(spec))).await;
    campaign::label(&lab, &clusters).await;
    lab.pace(Duration::from_secs(options.pace)).await;

    let url = format!("http://{}", options.listen);
    let api = Api::new(&url, token)?;
    register_and_scan(&lab, &api).await?;
    let campaign = campaign::start(&api).await?;
    let password = std::fs::read_to_string(data.join("unstick-first-password"))?;
    println!("\nThe fleet is registered and scanned:");
    fleet().iter().for_each(|(_, story)| println!("  {story}"));
    println!("\nOpen {url} and sign in as `admin` with the password {}", password.trim());
    println!("Choose a finding, propose its fix, and approve it. Ctrl-C ends the demo.\n");
    println!("A campaign takes shop, portal and depot to the next version: {url}{campaign}");
    println!("Approve a batch for its blocker. The upgrades then start, and one gets stuck until you fix it.\n");
    println!("The API:  curl -H 'Authorization: Bearer {token}' {url}/api/v1/findings");
    println!("kubectl:  export KUBECONFIG={}", lab.kubeconfig_file().display());
    campaign::play_git(&api, &campaign, &clusters).await?;
    std::future::pending().await
}

async fn register_and_scan(lab: &Lab, api: &Api) -> anyhow::Result<()> {
    let registration = json!({ "name": "management", "kubeconfig": lab.kubeconfig() });
    let cluster = api.create("/clusters", &registration, "clusters").await?;
    let scan = api.create(&format!("{cluster}/scans"), &json!({}), "scans").await?;
    let finished = || async { api.get(&scan).await.ok().filter(|scan| !scan["finishedAt"].is_null()) };
    let scan = eventually("the first scan", finished).await;
    anyhow::ensure!(scan["state"] == "done", "the first scan failed: {}", scan["error"]);
    Ok(())
}
