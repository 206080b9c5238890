//! Tests a connection and its permissions, and changes nothing.

use futures::StreamExt;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use unstick_cluster::{ClusterError, Connection, Kubeconfig, Scan};
use unstick_rules::{ClusterRef, Kind, Permission, Settings, Side};
use utoipa::ToSchema;

use super::clusters::{parse_namespace, permitted};
use super::credentials::parse_kubeconfig;
use super::{Fleet, identity, observation};
use crate::domain::{Actor, ClusterId, Error, Result, Role};
use crate::store::fleet::clusters;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeRequest {
    #[schema(value_type = String, write_only)]
    pub kubeconfig: SecretString,
    pub context: Option<String>,
    /// Tries only this namespace of a management cluster.
    pub namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// Every context of the file.
    pub contexts: Vec<String>,
    /// The one that was tried.
    pub context: String,
    pub server: String,
    pub skips_tls_verification: bool,
    /// Why it could not be reached, or null.
    pub error: Option<String>,
    /// Whether the error is one that may pass by itself, as when the server is down. A refusal does not.
    pub is_down: bool,
    pub is_management: bool,
    /// The cluster that it is already known as.
    pub known_as: Option<ClusterId>,
    pub permissions: Vec<MissingPermissions>,
}

/// What the credentials for one API server lack.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MissingPermissions {
    pub side: Side,
    pub for_scans: Vec<Permission>,
    pub for_fixes: Vec<Permission>,
    /// Why they could not be checked, or null.
    pub error: Option<String>,
}

/// Tries a kubeconfig before it is registered.
pub async fn kubeconfig(fleet: &Fleet, actor: &Actor, request: &ProbeRequest) -> Result<Probe> {
    actor.require_fleet_wide(Role::Admin)?;
    let kubeconfig = parse_kubeconfig(&request.kubeconfig, request.context.as_deref())?;
    let connection = Connection::open(&kubeconfig, &fleet.limits);
    let connection = connection.map_err(|error| Error::invalid("kubeconfig", error))?;
    let namespace = parse_namespace(request.namespace.clone())?;
    let identity = connection.identity().await;
    let mut probe = Probe {
        contexts: Kubeconfig::contexts(request.kubeconfig.expose_secret().as_bytes()).unwrap_or_default(),
        context: kubeconfig.context().to_owned(),
        server: kubeconfig.server().to_owned(),
        skips_tls_verification: kubeconfig.skips_tls_verification(),
        error: identity.as_ref().err().map(ToString::to_string),
        is_down: identity.as_ref().is_err_and(ClusterError::is_transient),
        is_management: false,
        known_as: None,
        permissions: Vec::new(),
    };
    let is_forbidden = identity.as_ref().is_err_and(ClusterError::is_forbidden);
    if let Some(namespace) = namespace.filter(|_| identity.is_ok() || is_forbidden) {
        (probe.error, probe.is_management) = (None, true);
        probe.permissions.push(missing(fleet, Side::Management, Ok(connection), Some(&namespace)).await);
    } else if is_forbidden {
        probe.error = probe.error.map(|error| format!("{error}. If these credentials are for one namespace, name it"));
    } else if let Ok(identity) = identity {
        let holder = identity::holder(&mut fleet.store.read().await?, Some(&identity)).await?;
        probe.known_as = holder.map(|holder| holder.id);
        let missing = missing_of_own(fleet, Ok(connection.clone()), serves_cluster_api(fleet, &connection).await).await;
        probe.is_management = missing.side == Side::Management;
        probe.permissions.push(missing);
    }
    Ok(probe)
}

/// Asks the API servers that hold a cluster's objects what its credentials may not do.
pub async fn permissions(fleet: &Fleet, actor: &Actor, cluster: ClusterId) -> Result<Vec<MissingPermissions>> {
    let cluster = permitted(&mut fleet.store.read().await?, actor, Role::Viewer, cluster).await?;
    observation::require_reachable(&cluster)?;
    let connect = async |side| observation::connect(fleet, cluster.id, side).await.map_err(|error| error.to_string());
    let entry = clusters::get(&mut fleet.store.read().await?, cluster.management_id.unwrap_or(cluster.id)).await?;
    let namespace = |side| entry.only_namespace.as_deref().filter(|_| side == Side::Management);
    if cluster.only_namespace.is_some() {
        return Ok(vec![
            missing(fleet, Side::Management, connect(Side::Management).await, namespace(Side::Management)).await,
        ]);
    }
    if cluster.other_management().is_none() {
        return Ok(vec![missing_of_own(fleet, connect(Side::Management).await, cluster.is_management).await]);
    }
    let checks = [Side::Management, Side::Workload]
        .map(async |side| missing(fleet, side, connect(side).await, namespace(side)).await);
    Ok(futures::future::join_all(checks).await)
}

/// A cluster that does not let its Clusters be listed may still be a management cluster.
async fn missing_of_own(
    fleet: &Fleet,
    connection: Result<Connection, String>,
    is_management: bool,
) -> MissingPermissions {
    let as_management = missing(fleet, Side::Management, connection.clone(), None).await;
    let hides_clusters = as_management.for_scans.iter().any(|denied| denied.group == Kind::Cluster.info().group);
    if is_management || hides_clusters || as_management.error.is_some() {
        return as_management;
    }
    missing(fleet, Side::Workload, connection, None).await
}

async fn missing(
    fleet: &Fleet,
    side: Side,
    connection: Result<Connection, String>,
    namespace: Option<&str>,
) -> MissingPermissions {
    let asked = async {
        let connection = connection?;
        let ask = async |with_fixes| match namespace {
            Some(namespace) => connection.missing_permissions_in(namespace, with_fixes).await,
            None => connection.missing_among(fleet.rules.registry().permissions(side, with_fixes)).await,
        };
        let both = futures::try_join!(ask(false), ask(true));
        both.map_err(|error| error.to_string())
    };
    match asked.await {
        Ok((for_scans, mut for_fixes)) => {
            for_fixes.retain(|permission| !for_scans.contains(permission));
            MissingPermissions { side, for_scans, for_fixes, error: None }
        }
        Err(error) => MissingPermissions { side, for_scans: Vec::new(), for_fixes: Vec::new(), error: Some(error) },
    }
}

async fn serves_cluster_api(fleet: &Fleet, connection: &Connection) -> bool {
    let own = ClusterRef { namespace: None, name: "probe".to_owned() };
    let scan = Scan {
        name: own.name.clone(),
        connection: connection.clone(),
        only: Some(own),
        credentials: Default::default(),
        settings: Settings::default(),
        limits: fleet.limits.clone(),
    };
    scan.run().next().await.is_some_and(|own| own.snapshot.management.serves_cluster_api())
}
