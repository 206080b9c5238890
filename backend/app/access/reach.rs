//! From a limit to the clusters that it covers now.

use std::collections::BTreeSet;

use crate::domain::{Actor, ClusterId, Error, Limit, Result};
use crate::store::Db;
use crate::store::access::reach;
use crate::store::fleet::labels;

/// Narrows an actor to a limit. A token passes through twice: for its own limit, and for its user's.
pub(super) async fn narrow(db: &mut Db, actor: &mut Actor, limit: Option<&Limit>) -> Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    let limit = with_workloads(db, limit).await?;
    let mut clusters = covered(db, &limit).await?;
    clusters.retain(|cluster| actor.sees(*cluster));
    actor.clusters = Some(clusters);
    actor.limit = Some(actor.limit.as_ref().map_or(limit.clone(), |earlier| earlier.shared_with(&limit)));
    Ok(())
}

/// The limit that a token is listed with: its own, unless its user's is now narrower.
pub(super) async fn in_force(db: &mut Db, tokens: Option<Limit>, users: Option<Limit>) -> Result<Option<Limit>> {
    let (Some(token), Some(user)) = (&tokens, &users) else { return Ok(tokens.or(users)) };
    let (token, user) = (with_workloads(db, token).await?, with_workloads(db, user).await?);
    Ok(if token.is_within(&user) {
        tokens
    } else if user.is_within(&token) {
        users
    } else {
        Some(Limit { clusters: &covered(db, &token).await? & &covered(db, &user).await?, selectors: Vec::new() })
    })
}

pub(super) async fn require_known_clusters(db: &mut Db, limit: Option<&Limit>) -> Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    match limit.clusters.difference(&reach::covered(db, &limit.clusters).await?).next() {
        Some(unknown) => Err(Error::invalid("clusters", format!("there is no cluster {unknown}"))),
        None => Ok(()),
    }
}

/// The same limit, naming also the workload clusters of each management cluster that it names.
async fn with_workloads(db: &mut Db, limit: &Limit) -> Result<Limit> {
    Ok(Limit { clusters: reach::covered(db, &limit.clusters).await?, selectors: limit.selectors.clone() })
}

/// A role on a management cluster reaches all that it manages. So a selector gives one only with all of those, or
/// `env!=prod` would give production through a management cluster that has no labels.
async fn covered(db: &mut Db, limit: &Limit) -> Result<BTreeSet<ClusterId>> {
    let mut covered = limit.clusters.clone();
    if limit.selectors.is_empty() {
        return Ok(covered);
    }
    let all = labels::of_all(db).await?.into_iter();
    let matching = all.filter(|(_, labels)| limit.selectors.iter().any(|selector| selector.matches(labels)));
    covered.extend(matching.map(|(cluster, _)| cluster));
    let links = reach::management_links(db).await?;
    while let Some((management, _)) =
        links.iter().find(|(management, workload)| covered.contains(management) && !covered.contains(workload))
    {
        covered.remove(management);
    }
    Ok(covered)
}
