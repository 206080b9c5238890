//! The HTTP client. It differs from kube's default in its TLS settings, and in neither retrying nor logging.

use std::error::Error;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::certificates::Facts;
use super::failure::{ProxyError, unusable};
use super::{network, tls};
use crate::error::Cause;

pub(super) fn client(config: &kube::Config) -> Result<(kube::Client, Facts), Cause> {
    let (tls, facts) = tls::settings(config)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = &config.proxy_url else { return Ok((over(tcp, tls, config)?, facts)) };

    let (address, login) = split_login(proxy)?;
    let client = match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let socks = SocksV5::new(address.clone(), tcp);
            let socks = login.into_iter().fold(socks, |socks, (user, password)| socks.with_auth(user, password));
            over(socks.map_err(blame(address)), tls, config)
        }
        _ => {
            let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls::for_proxy(config)?);
            let tunnel = Tunnel::new(address.clone(), to_proxy.https_or_http().enable_http1().wrap_connector(tcp));
            let header = login.and_then(|(user, password)| {
                HeaderValue::try_from(format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))).ok()
            });
            over(header.into_iter().fold(tunnel, Tunnel::with_auth).map_err(blame(address)), tls, config)
        }
    };
    Ok((client?, facts))
}

/// The proxy's address, and apart from it the user and password, which no message may show.
fn split_login(proxy: &Uri) -> Result<(Uri, Option<(String, String)>), Cause> {
    let invalid = || Cause::Unusable("the proxy's address is not a URL".to_owned());
    let scheme = proxy.scheme_str().unwrap_or("http");
    let authority = proxy.authority().ok_or_else(invalid)?.as_str();
    let (login, host) = authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
    let port = if scheme.starts_with("socks") && proxy.port().is_none() { ":1080" } else { "" };
    let login = login.map(|login| {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        (decode(user), decode(password))
    });
    Ok((format!("{scheme}://{host}{port}").parse().map_err(|_| invalid())?, login))
}

fn blame<E: Error + 'static>(proxy: Uri) -> impl Fn(E) -> ProxyError + Clone {
    let address = proxy.to_string().trim_end_matches('/').to_owned();
    move |error| ProxyError { address: address.clone(), reason: network::of_proxy(&error) }
}

fn over<C>(connector: C, tls: ClientConfig, config: &kube::Config) -> Result<kube::Client, Cause>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| Cause::Unusable("tls-server-name is not a host name".to_owned()))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http: legacy::Client<_, Body> = legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(https.enable_http1().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        // Asks for gzip, which an API server uses for replies of more than 128 KiB.
        .layer(DecompressionLayer::new())
        .option_layer(config.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, "default"))
}
