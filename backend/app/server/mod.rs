//! The HTTP server: starts it, and stops it.

pub mod csv;
mod descriptors;
mod edge;
pub mod folder;
mod idempotency;
pub mod limits;
pub mod logging;
mod openapi;
mod options;
mod routes;
mod tls;
pub mod workers;

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use actix_web::HttpServer;
use actix_web::dev::Server;
use actix_web::middleware::from_fn;
use actix_web::web::Data;
use anyhow::Context;
use futures::FutureExt;
pub use options::Options;
use rustls::ServerConfig;
use tokio::signal::unix::{SignalKind, signal};

use crate::vault::keys;
use crate::{App, access, fleet, notify, remediation};

/// These add up to less than the 30 seconds that Kubernetes allows.
const REQUEST_GRACE: Duration = Duration::from_secs(10);
const WORKER_GRACE: Duration = Duration::from_secs(20);
const DATABASE_GRACE: Duration = Duration::from_secs(5);

pub async fn run(options: Options) -> anyhow::Result<()> {
    logging::init(options.log_format, options.log_level);
    descriptors::raise_limit();
    let tls = options.tls_cert.as_deref().zip(options.tls_key.as_deref());
    let tls = tls.map(|(certificate, key)| tls::config(certificate, key)).transpose()?;
    let _lock = folder::lock(&options.data_dir)?;
    let listener = TcpListener::bind(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    if !options.is_https() && !options.listen.ip().is_loopback() {
        tracing::warn!(
            "passwords and tokens travel unencrypted: set --tls-cert, or an https --public-url behind a proxy"
        );
    }
    let (store, vault) = keys::open(&options.data_dir, &options.folder().key_file()).await?;
    let app = App::new(options, store, vault)?;
    let welcome = access::recovery::welcome(&app).await?;
    let workers = vec![
        ("HTTP server", http_server(&app, listener, tls)?.map(log_failure).boxed()),
        ("signal handler", stop_on_signal(app.clone())?.boxed()),
        ("scanner", fleet::run(app.clone()).context("cannot start the thread that scans")?.boxed()),
        ("executor", remediation::run(app.clone()).boxed()),
        ("notifier", notify::run(app.clone()).boxed()),
        ("housekeeper", access::run(app.clone()).boxed()),
    ];
    let welcome = welcome.map(|welcome| format!("{welcome}\n")).unwrap_or_default();
    // Nobody may be reading, which is no reason to stop.
    let _ = std::io::stdout().write_all(format!("{welcome}Unstick is listening on {url}\n").as_bytes());
    let outcome = workers::supervise(workers, &app.stopping, WORKER_GRACE).await;
    let _ = tokio::time::timeout(DATABASE_GRACE, app.store.close()).await;
    outcome
}

fn http_server(app: &App, listener: TcpListener, tls: Option<ServerConfig>) -> anyhow::Result<Server> {
    let catalog = Data::new(openapi::Catalog::new(app.options.prefix())?);
    let (data, running) = (Data::new(app.clone()), Data::new(idempotency::Running::default()));
    let server = HttpServer::new(move || {
        // A request passes the last `wrap` first.
        actix_web::App::new()
            .app_data(data.clone())
            .app_data(catalog.clone())
            .app_data(running.clone())
            .configure(routes::configure)
            .wrap(from_fn(access::audit_refusals))
            .wrap(from_fn(edge::secure_headers))
            .wrap(from_fn(logging::log_request))
            .wrap(from_fn(edge::strip_prefix))
    })
    .shutdown_signal(app.stopping.clone().cancelled_owned())
    .shutdown_timeout(REQUEST_GRACE.as_secs());
    Ok(match tls {
        Some(tls) => server.listen_rustls_0_23(listener, tls)?,
        None => server.listen(listener)?,
    }
    .run())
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
