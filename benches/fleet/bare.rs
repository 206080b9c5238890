//! The floor: a client that makes the recorded requests of a `check`, as many at once, and discards the replies.

use std::path::Path;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Certificate, Client, Identity, header};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use unstick_cluster::Limits;
use unstick_lab::{Fleet, Recorded};

use crate::measure::{self, Cost};

/// As many as a scan reads from a management cluster at once.
const LISTS_AT_ONCE: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    authority: String,
    identity: String,
    /// The pages of each list.
    lists: Vec<Vec<Recorded>>,
    /// The requests to each workload cluster.
    visits: Vec<Vec<Recorded>>,
}

impl Plan {
    pub fn new(requests: &[Recorded]) -> Self {
        let (authority, identity) = Fleet::credentials();
        let lists = group(requests.iter().filter(|request| request.is_management), path);
        let visits = group(requests.iter().filter(|request| !request.is_management), |request| &request.server);
        Self { authority, identity, lists, visits }
    }

    pub fn lists(&self) -> &[Vec<Recorded>] {
        &self.lists
    }

    pub fn requests(&self) -> usize {
        self.lists.iter().chain(&self.visits).map(Vec::len).sum()
    }

    /// The same requests, with those to the management cluster sent to another address.
    pub fn by_way_of(&self, management: &str) -> Self {
        let mut plan = self.clone();
        plan.lists.iter_mut().flatten().for_each(|request| management.clone_into(&mut request.server));
        plan
    }

    /// The same requests, for replies that are not compressed.
    pub fn plain(mut self) -> Self {
        let requests = self.lists.iter_mut().chain(&mut self.visits).flatten();
        requests.for_each(|request| request.accept_encoding.clear());
        self
    }

    /// Makes the requests, in a process of its own.
    pub async fn replay(&self) -> Result<Cost> {
        let file = NamedTempFile::new()?;
        std::fs::write(&file, serde_json::to_vec(self)?)?;
        let [program, plan] = [std::env::current_exe()?, file.path().to_owned()].map(|path| path.display().to_string());
        Ok(measure::run(&[&program, "--bench", "bare", &plan], 0).await?.0)
    }

    fn client(&self) -> Result<Client> {
        let builder = Client::builder().no_proxy().http1_only().identity(Identity::from_pem(self.identity.as_bytes())?);
        Ok(builder.tls_certs_only([Certificate::from_pem(self.authority.as_bytes())?]).build()?)
    }
}

pub fn path(request: &Recorded) -> &str {
    request.uri.split('?').next().unwrap_or_default()
}

/// In the order of each group's first request.
fn group<'a>(requests: impl Iterator<Item = &'a Recorded>, key: fn(&Recorded) -> &str) -> Vec<Vec<Recorded>> {
    let mut groups: Vec<Vec<Recorded>> = Vec::new();
    for request in requests {
        match groups.iter_mut().rev().find(|group| key(&group[0]) == key(request)) {
            Some(group) => group.push(request.clone()),
            None => groups.push(vec![request.clone()]),
        }
    }
    groups
}

pub async fn as_helper(plan: &Path) -> Result<()> {
    let plan: Plan = serde_json::from_slice(&std::fs::read(plan)?)?;
    let management = plan.client()?;
    let lists = stream::iter(&plan.lists).map(|pages| discard(&management, pages));
    lists.buffer_unordered(LISTS_AT_ONCE).try_collect::<()>().await?;
    let visits = stream::iter(&plan.visits).map(async |requests| discard(&plan.client()?, requests).await);
    visits.buffer_unordered(Limits::DEFAULT_CONCURRENCY).try_collect().await
}

async fn discard(client: &Client, requests: &[Recorded]) -> Result<()> {
    for Recorded { server, uri, accept, accept_encoding, .. } in requests {
        let mut request = client.get(format!("{server}{uri}")).header(header::ACCEPT, accept);
        if !accept_encoding.is_empty() {
            request = request.header(header::ACCEPT_ENCODING, accept_encoding);
        }
        let mut reply = request.send().await?.error_for_status()?;
        while reply.chunk().await?.is_some() {}
    }
    Ok(())
}
