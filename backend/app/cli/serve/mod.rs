//! `unstick serve`: starts the HTTP server and the background work, and stops them.

mod descriptors;
mod logging;
mod options;
pub mod workers;

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::access::{self, Access, housekeeping};
use crate::domain::Clock;
use crate::fleet::{self, Evaluator, Fleet};
use crate::http::{self, App, Services, tls};
use crate::integrations::Integrations;
use crate::notify::{self, Notifier};
use crate::remediation::{self, Remediator};
use crate::store::vault::{Vault, keys};
use crate::store::{Store, folder};

pub use options::Options;

/// These add up to less than the 30 seconds that Kubernetes allows.
const WORKER_GRACE: Duration = Duration::from_secs(20);
const DATABASE_GRACE: Duration = Duration::from_secs(5);

pub async fn run(options: Options, clock: Clock) -> anyhow::Result<()> {
    logging::init(options.log_format, options.log_level);
    descriptors::raise_limit();
    let tls = options.tls_cert.as_deref().zip(options.tls_key.as_deref());
    let tls = tls.map(|(certificate, key)| tls::config(certificate, key)).transpose()?;
    let rule_files = unstick_cluster::read_rule_files(&options.fleet.rules)?;
    let _lock = folder::lock(&options.data_dir)?;
    let listener = TcpListener::bind(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    if !options.site().is_https() && !options.listen.ip().is_loopback() {
        tracing::warn!(
            "passwords and tokens travel unencrypted: set --tls-cert, or an https --public-url behind a proxy"
        );
    }
    let (store, vault) = keys::open(&options.data_dir, &options.folder().key_file(), clock).await?;
    let app = assemble(options, store, vault)?;
    fleet::rule_packs::load(&app.fleet, rule_files).await?;
    let welcome = access::recovery::welcome(&app.access).await?;
    let workers = vec![
        ("HTTP server", http::start(&app, listener, tls)?.map(log_failure).boxed()),
        ("signal handler", stop_on_signal(app.clone())?.boxed()),
        (
            "scanner",
            fleet::run(app.fleet.clone(), app.stopping.clone()).context("cannot start the thread that scans")?.boxed(),
        ),
        ("executor", remediation::run(app.remediator.clone()).boxed()),
        ("notifier", notify::run(app.notifier.clone()).boxed()),
        ("change request reader", notify::change_requests::run(app.notifier.clone(), app.remediator.clone()).boxed()),
        ("housekeeper", housekeeping::run(app.access.clone(), app.stopping.clone()).boxed()),
    ];
    let welcome = welcome.map(|welcome| format!("{welcome}\n")).unwrap_or_default();
    // Nobody may be reading, which is no reason to stop.
    let _ = std::io::stdout().write_all(format!("{welcome}Unstick is listening on {url}\n").as_bytes());
    let outcome = workers::supervise(workers, &app.stopping, WORKER_GRACE).await;
    let _ = tokio::time::timeout(DATABASE_GRACE, app.store.close()).await;
    outcome
}

/// Hands each layer what it needs of those above it.
fn assemble(options: Options, store: Store, vault: Vault) -> anyhow::Result<App> {
    let (site, stopping) = (options.site(), CancellationToken::new());
    let access = Access::new(options.access, store.clone(), vault.clone(), site.clone(), options.data_dir)?;
    let fleet = Fleet::new(options.fleet, store.clone(), vault.clone(), Evaluator::default());
    let remediator =
        Remediator::new(options.remediation, store.clone(), vault.clone(), fleet.clone(), stopping.clone());
    let integrations = Integrations::new(options.integrations, store.clone(), site.clone());
    let notifier = Notifier::new(options.notify, store.clone(), vault.clone(), integrations, stopping.clone());
    let (access, clock, metrics_token) = (Arc::new(access), store.clock(), options.metrics_token);
    Ok(Arc::new(Services { access, fleet, remediator, notifier, store, vault, clock, site, metrics_token, stopping }))
}

fn log_failure(outcome: std::io::Result<()>) {
    if let Err(error) = outcome {
        tracing::error!(%error, "the HTTP server failed");
    }
}

fn stop_on_signal(app: App) -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = app.stopping.cancelled() => {}
        }
        tracing::info!("stopping");
        app.stopping.cancel();
    })
}
