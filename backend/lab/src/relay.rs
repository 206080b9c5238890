//! A port that leads to an API server over a [`Link`]. It passes bytes on, so TLS and watches are the server's own.

use std::net::Ipv4Addr;

use tokio::net::TcpStream;

use crate::Server;
use crate::infra::https::{self, Listener};
use crate::infra::link::Link;
use crate::infra::pki;

/// Relays until it is dropped, which also closes its connections.
pub struct Relay {
    listener: Listener,
    behind: Server,
}

impl Relay {
    pub fn before(server: &Server, link: &Link) -> Self {
        let (port, link) = (server.port(), link.clone());
        let listener = https::accept(move |client| {
            let link = link.clone();
            async move {
                let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                server.set_nodelay(true)?;
                Ok(link.carry(client, server).await?)
            }
        });
        Self { listener, behind: server.clone() }
    }

    pub fn url(&self) -> String {
        pki::url(self.listener.port)
    }

    /// An admin's kubeconfig that leads over the link.
    pub fn kubeconfig(&self) -> String {
        self.reroute(&self.behind.kubeconfig())
    }

    /// Another kubeconfig of the same server, such as a ServiceAccount's, led over the link.
    pub fn reroute(&self, kubeconfig: &str) -> String {
        kubeconfig.replace(&self.behind.url(), &self.url())
    }
}
