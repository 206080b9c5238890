//! Following and checking a destination's routes.

use unstick_rules::Severity;

use crate::domain::{Cluster, Error, OUT_OF_SIGHT, Result, Route};
use crate::store::{self, Db};

const MOST_ROUTES: usize = 100;

/// With no routes, a destination gets everything.
pub(super) fn leads(routes: &[Route], cluster: &Cluster, rule: &str, severity: Severity) -> bool {
    routes.is_empty() || routes.iter().any(|route| route.matches(cluster, rule, severity))
}

/// Refuses a route that could never match, since its silence would pass for good news.
pub(super) async fn check(db: &mut Db, routes: &[Route]) -> Result<()> {
    if routes.len() > MOST_ROUTES {
        return Err(Error::invalid("routes", format!("a destination has at most {MOST_ROUTES} routes")));
    }
    for rule in routes.iter().flat_map(|route| &route.rules) {
        if rule != OUT_OF_SIGHT && !store::fleet::rule_packs::is_known_rule(db, rule).await? {
            return Err(Error::invalid("routes", format!("there is no rule {rule}")));
        }
    }
    for &cluster in routes.iter().flat_map(|route| &route.clusters) {
        match store::fleet::clusters::get(db, cluster).await {
            Err(Error::NotFound(_)) => return Err(Error::invalid("routes", format!("there is no cluster {cluster}"))),
            other => other?,
        };
    }
    Ok(())
}
