//! A port before a shared API server.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::infra::https::{self, Listener, Reply};
use crate::infra::link::Link;
use crate::infra::pki;
use crate::infra::runtime::lock;
use crate::objects::Json;

/// A request, complete enough to be made again.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Recorded {
    /// For the management cluster, the API server's own address.
    pub server: String,
    pub is_management: bool,
    /// Path and query.
    pub uri: String,
    pub accept: String,
    pub accept_encoding: String,
}

#[derive(Default)]
pub struct Switches {
    pub recording: Mutex<Option<Vec<Recorded>>>,
    pub replies: Mutex<Option<BTreeMap<Recorded, Reply>>>,
    pub tenth_silent: Mutex<bool>,
    pub link: Link,
}

/// `member` is the workload cluster's number, or none for the management cluster.
pub fn open(behind: u16, member: Option<usize>, switches: Arc<Switches>) -> Listener {
    https::serve_over(switches.link.clone(), move |request| answer(request, behind, member, switches.clone()))
}

async fn answer(request: Request<Bytes>, behind: u16, member: Option<usize>, switches: Arc<Switches>) -> Result<Reply> {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (uri, accept) = (request.uri().to_string(), header(header::ACCEPT).to_owned());
    let accept_encoding = header(header::ACCEPT_ENCODING).to_owned();
    let asked = Recorded { server: pki::url(behind), is_management: member.is_none(), uri, accept, accept_encoding };
    if let Some(recording) = &mut *lock(&switches.recording) {
        let server = member.map_or(asked.server.clone(), |_| format!("https://{}", header(header::HOST)));
        recording.push(Recorded { server, ..asked.clone() });
    }
    if member.is_some_and(|member| member.is_multiple_of(10)) && *lock(&switches.tenth_silent) {
        std::future::pending::<()>().await;
    }
    let asks_identity = request.uri().path() == "/api/v1/namespaces/kube-system";
    let known = lock(&switches.replies).as_ref().and_then(|replies| replies.get(&asked).cloned());
    let mut reply = match known {
        Some(reply) => reply,
        None => https::forward(request, behind).await?,
    };
    if let Some(replies) = &mut *lock(&switches.replies) {
        replies.entry(asked).or_insert_with(|| reply.clone());
    }
    if let Some(member) = member.filter(|_| asks_identity) {
        let mut namespace: Value = serde_json::from_slice(reply.body())?;
        namespace.set("/metadata/uid", format!("{:.24}{member:012x}", namespace.text("/metadata/uid")));
        reply = https::json_reply(reply.status(), &namespace);
    }
    Ok(reply)
}
