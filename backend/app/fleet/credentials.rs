//! Tries the kubeconfig that was given for a cluster, and stores it.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use unstick_cluster::{Connection, Kubeconfig, KubeconfigError};
use unstick_rules::Kind;

use super::{Fleet, identity};
use crate::domain::{Cluster, ClusterId, Error, Result, Source};
use crate::store::fleet::{clusters, removed};
use crate::store::{Db, vault};

/// Unless it must prove to work, a cluster that is slower is known only from its first scan on.
const IDENTITY_WAIT: Duration = Duration::from_secs(3);

/// What credentials must prove before they are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    Nothing,
    /// The server may be down, but if it answers it must accept them.
    NotRefused,
    Working,
}

pub fn parse_kubeconfig(text: &SecretString, context: Option<&str>) -> Result<Kubeconfig> {
    let context = context.filter(|context| !context.is_empty());
    Kubeconfig::parse(text.expose_secret().as_bytes(), context).map_err(|error| match error {
        KubeconfigError::ChooseContext(_) => Error::invalid("context", error),
        _ => Error::invalid("kubeconfig", error),
    })
}

/// A kubeconfig that passed the allow-list, and the cluster that it reached, if any.
pub struct Credentials {
    kubeconfig: Kubeconfig,
    pub identity: Option<String>,
}

impl Credentials {
    /// Credentials that are for one `namespace` need no right to read the cluster's identity.
    pub async fn check(fleet: &Fleet, kubeconfig: Kubeconfig, namespace: Option<&str>, proof: Proof) -> Result<Self> {
        let connection = Connection::open(&kubeconfig, &fleet.limits);
        let connection = connection.map_err(|error| Error::invalid("kubeconfig", error))?;
        let answer = match proof {
            Proof::Working => Some(connection.identity().await),
            _ => tokio::time::timeout(IDENTITY_WAIT, connection.identity()).await.ok(),
        };
        let failure = match (&answer, namespace) {
            _ if proof == Proof::Nothing => None,
            (Some(Err(error)), Some(namespace)) if error.is_forbidden() => failure_in(&connection, namespace).await,
            (Some(Err(error)), _) if proof == Proof::Working || !error.is_transient() => Some(error.to_string()),
            _ => None,
        };
        match failure {
            Some(cause) => {
                Err(Error::invalid("kubeconfig", format!("nothing was saved, since this kubeconfig fails: {cause}")))
            }
            None => Ok(Self { kubeconfig, identity: answer.and_then(Result::ok) }),
        }
    }

    /// The removed cluster that these are for. Without an identity to go by, it is known by its address.
    pub async fn former_cluster(&self, db: &mut Db, name: &str, namespace: Option<&str>) -> Result<Option<ClusterId>> {
        match (&self.identity, namespace) {
            (Some(identity), None) => removed::with_identity(db, identity).await,
            _ => removed::at_server(db, self.kubeconfig.server(), namespace, name).await,
        }
    }

    /// A namespace has no identity that its tenant can read. Its server's address keeps it from being known twice.
    pub async fn require_no_overlap(&self, db: &mut Db, namespace: Option<&str>) -> Result<()> {
        let overlaps = |known: &Cluster| match (known.only_namespace.as_deref(), namespace) {
            _ if !known.has_credentials || known.server.as_deref() != Some(self.kubeconfig.server()) => false,
            (Some(known), Some(new)) => known == new,
            (known, new) => known.or(new).is_some(),
        };
        match clusters::all(db).await?.into_iter().find(overlaps) {
            Some(known) => Err(Error::Conflict(format!(
                "`{}` already brings Clusters that this would bring; remove it first",
                known.name
            ))),
            None => Ok(()),
        }
    }

    pub async fn require_reach(&self, db: &mut Db, cluster: &Cluster) -> Result<()> {
        let holder = identity::holder(db, self.identity.as_deref()).await?;
        let is_other = cluster.identity.as_ref().zip(self.identity.as_ref()).is_some_and(|(known, new)| known != new);
        if is_other || holder.is_some_and(|holder| holder.id != cluster.id) {
            let message = format!("this kubeconfig reaches another cluster than `{}`", cluster.name);
            return Err(Error::Conflict(message));
        }
        Ok(())
    }

    pub async fn store(self, fleet: &Fleet, db: &mut Db, cluster: &mut Cluster) -> Result<()> {
        let sealed = fleet.vault.seal(vault::KUBECONFIG, self.kubeconfig.expose().expose_secret().as_bytes())?;
        (cluster.source, cluster.has_credentials) = (Source::Kubeconfig, true);
        cluster.server = Some(self.kubeconfig.server().to_owned());
        cluster.skips_tls_verification = self.kubeconfig.skips_tls_verification();
        cluster.identity = self.identity.filter(|_| cluster.only_namespace.is_none()).or(cluster.identity.take());
        clusters::set_kubeconfig(db, cluster.id, Some(sealed)).await
    }
}

/// Why a tenant's credentials could not list the Clusters of its namespace.
async fn failure_in(connection: &Connection, namespace: &str) -> Option<String> {
    let denied = match connection.missing_permissions_in(namespace, false).await {
        Ok(denied) => denied,
        Err(error) => return Some(error.to_string()),
    };
    let hides_clusters = denied.iter().any(|it| {
        it.group == Kind::Cluster.info().group
            && it.resource == "clusters"
            && it.verbs.iter().any(|verb| verb == "list")
    });
    hides_clusters.then(|| format!("it may not list the Clusters in the namespace `{namespace}`"))
}
