//! From the provider's groups to a role.

use std::str::FromStr;

use strum::IntoEnumIterator;

use crate::domain::{Limit, Role};

const FORMS: &str = "write GROUP=ROLE, GROUP=ROLE:CLUSTER_ID,CLUSTER_ID or GROUP=ROLE:{LABEL_SELECTOR}";

/// One entry of `--oidc-roles`.
#[derive(Clone, Debug)]
pub struct GroupRole {
    group: String,
    role: Role,
    limit: Option<Limit>,
}

impl FromStr for GroupRole {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // From the right: a group may be an LDAP name such as `cn=ops,dc=example`.
        let with_selector = text.trim().strip_suffix('}').and_then(|text| text.rsplit_once(":{"));
        let (text, selector) = with_selector.map_or((text.trim(), None), |(text, selector)| (text, Some(selector)));
        let (group, rights) = text.rsplit_once('=').filter(|(group, _)| !group.is_empty()).ok_or(FORMS)?;
        let (role, clusters) = rights.split_once(':').map_or((rights, None), |(role, ids)| (role, Some(ids)));
        let role = Role::iter().find(|known| known.into_str() == role);
        let role = role.ok_or_else(|| format!("the role must be viewer, operator, approver or admin: {FORMS}"))?;
        let id = |id: &str| id.trim().parse().map_err(|_| format!("`{id}` is not the id of a cluster"));
        let clusters = clusters.map(|ids| ids.split(',').map(id).collect()).transpose()?;
        let limit = Limit::parse(clusters, selector).map_err(|error| error.to_string())?;
        Ok(Self { group: group.to_owned(), role, limit })
    }
}

/// The highest role of any of the groups, on the clusters where they have that role.
pub fn rights(mapping: &[GroupRole], groups: &[String]) -> Option<(Role, Option<Limit>)> {
    let held = mapping.iter().filter(|entry| groups.contains(&entry.group));
    let role = held.clone().map(|entry| entry.role).max()?;
    let limits: Option<Vec<_>> = held.filter(|entry| entry.role == role).map(|entry| entry.limit.clone()).collect();
    Some((role, limits.map(|limits| limits.into_iter().fold(Limit::default(), Limit::plus))))
}
