//! The people who sign in.

use std::collections::BTreeSet;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::first_password::discard_first_password;
use super::{Access, passwords, reach};
use crate::domain::{
    Actor, ClusterId, Error, Limit, Limited, Page, Paging, Result, Role, User, UserFilter, UserId, UserSource, input,
};
use crate::store::Db;
use crate::store::access::users::{self, Proof};
use crate::store::access::{audit, sessions, tokens};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewUser {
    /// ASCII letters, digits and `._@+-`.
    #[schema(min_length = 1, max_length = 100)]
    pub name: String,
    #[schema(value_type = String, format = Password, min_length = 12, max_length = 1024)]
    pub password: SecretString,
    pub role: Role,
    /// Limits the role to these clusters and the workload clusters that they manage.
    #[schema(value_type = Option<Vec<ClusterId>>, min_items = 1)]
    pub clusters: Option<BTreeSet<ClusterId>>,
    /// In place of `clusters`: limits the role to the clusters whose labels match. Several, with `;` between them, add up.
    #[schema(example = "env=prod")]
    pub label_selector: Option<String>,
}

/// What is left out stays as it is.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserChange {
    pub role: Option<Role>,
    /// Null lifts a limit to named clusters.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<Vec<ClusterId>>, min_items = 1)]
    pub clusters: Option<Option<BTreeSet<ClusterId>>>,
    /// Null lifts a limit by labels.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<String>, example = "env=prod")]
    pub label_selector: Option<Option<String>>,
    /// Also ends the user's sessions.
    #[schema(value_type = Option<String>, format = Password, min_length = 12, max_length = 1024)]
    pub password: Option<SecretString>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PasswordChange {
    #[schema(value_type = String, format = Password)]
    pub current_password: SecretString,
    #[schema(value_type = String, format = Password, min_length = 12, max_length = 1024)]
    pub new_password: SecretString,
}

#[derive(Debug)]
pub struct Me {
    /// How the history and the audit log name the caller.
    pub name: String,
    /// The same for a user and for the tokens that they made.
    pub person: String,
    pub role: Role,
    /// Every cluster within reach, or null for the whole fleet.
    pub clusters: Option<BTreeSet<ClusterId>>,
    pub user: Option<User>,
}

pub async fn me(access: &Access, actor: &Actor) -> Result<Me> {
    let mut user = None;
    if let Some(id) = actor.credential.user() {
        user = Some(users::get(&mut access.store.read().await?, id).await?);
    }
    let Actor { name, person, role, clusters, .. } = actor.clone();
    Ok(Me { name, person, role, clusters, user })
}

pub async fn list(access: &Access, actor: &Actor, filter: &UserFilter, paging: &Paging) -> Result<Page<User>> {
    actor.require(Role::Admin)?;
    let mut users = users::list(&mut access.store.read().await?, filter, paging.after()?).await?;
    users.retain(|user| actor.covers(user.limit()));
    users.truncate(paging.rows()? as usize);
    Ok(paging.page(users, |user| user.name.clone()))
}

pub async fn get(access: &Access, actor: &Actor, id: UserId) -> Result<User> {
    managed_by(&mut access.store.read().await?, actor, id).await
}

pub async fn create(access: &Access, actor: &Actor, new: NewUser) -> Result<User> {
    actor.require(Role::Admin)?;
    let limit = Limit::parse(new.clusters, new.label_selector.as_deref())?;
    actor.require_as_much_as(Role::Admin, limit.as_ref())?;
    let user = User::new(local_name(&new.name)?, UserSource::Local, new.role, limit, access.clock.now());
    let hash = passwords::hash("password", &new.password).await?;
    let mut db = access.store.write().await?;
    reach::require_known_clusters(&mut db, user.limit()).await?;
    add(&mut db, actor, &user, Proof::PasswordHash(&hash)).await?;
    db.commit().await?;
    Ok(user)
}

pub async fn update(access: &Access, actor: &Actor, id: UserId, change: UserChange) -> Result<User> {
    actor.require(Role::Admin)?;
    let mut hash = None;
    if let Some(password) = &change.password {
        hash = Some(passwords::hash("password", password).await?);
    }
    let mut db = access.store.write().await?;
    let before = managed_by(&mut db, actor, id).await?;
    actor.require_unchanged(&before)?;
    let mut user = User { role: change.role.unwrap_or(before.role), ..before.clone() };
    refuse_oidc(&user)?;
    if change.clusters.is_some() || change.label_selector.is_some() {
        let clusters = change.clusters.unwrap_or_else(|| before.clusters().filter(|named| !named.is_empty()));
        let label_selector = change.label_selector.unwrap_or_else(|| before.label_selector());
        user.limit = Limit::parse(clusters, label_selector.as_deref())?;
        actor.require_as_much_as(Role::Admin, user.limit())?;
        reach::require_known_clusters(&mut db, user.limit()).await?;
    }
    change_rights(&mut db, actor, &before, &user).await?;
    keep_an_admin(&mut db, &before).await?;
    if let Some(hash) = &hash {
        if actor.credential.user() == Some(id) {
            return Err(Error::invalid("password", "to change your own password, give the current one with it"));
        }
        set_password(&mut db, actor, &user, hash).await?;
    }
    db.commit().await?;
    if hash.is_some() {
        discard_first_password(&access.data_dir, &user);
    }
    Ok(user)
}

/// Ends their sessions and revokes their tokens.
pub async fn remove(access: &Access, actor: &Actor, id: UserId) -> Result<()> {
    actor.require(Role::Admin)?;
    let mut db = access.store.write().await?;
    let user = managed_by(&mut db, actor, id).await?;
    actor.require_unchanged(&user)?;
    delete(&mut db, actor, &user).await?;
    keep_an_admin(&mut db, &user).await?;
    db.commit().await?;
    discard_first_password(&access.data_dir, &user);
    Ok(())
}

/// Ends the user's other sessions.
pub async fn change_password(access: &Access, actor: &Actor, change: PasswordChange) -> Result<()> {
    let no_user = || Error::Conflict("this token belongs to no user, so it has no password".to_owned());
    let user = me(access, actor).await?.user.ok_or_else(no_user)?;
    refuse_oidc(&user)?;
    let hash = passwords::hash("newPassword", &change.new_password).await?;
    let current = super::sessions::check_password(access, &user.name, &change.current_password, actor.address).await?;
    let mut db = access.store.write().await?;
    if current.is_none() || current != users::password_hash(&mut db, &user.name).await? {
        let error = Error::invalid("currentPassword", "this is not your current password");
        audit::record(&mut db, actor, "refusal.password", None, &user.name, json!({ "reason": error.to_string() }))
            .await?;
        return db.commit().await.and(Err(error));
    }
    set_password(&mut db, actor, &user, &hash).await?;
    db.commit().await?;
    discard_first_password(&access.data_dir, &user);
    Ok(())
}

async fn managed_by(db: &mut Db, actor: &Actor, id: UserId) -> Result<User> {
    actor.require(Role::Admin)?;
    let user = users::get(db, id).await?;
    actor.require_as_much_as(user.role, user.limit())?;
    Ok(user)
}

/// A narrow alphabet, so that nobody can pass for another user, a token or the server in the audit log.
pub(super) fn local_name(name: &str) -> Result<String> {
    let name = input::line("name", name, 100)?;
    if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._@+-".contains(letter)) {
        return Err(Error::invalid("name", "name may hold only ASCII letters, digits and . _ @ + -"));
    }
    if [Actor::SYSTEM, Actor::ADMIN_TOKEN, Actor::ANONYMOUS].iter().any(|kept| kept.eq_ignore_ascii_case(&name)) {
        return Err(Error::invalid("name", format!("the name {name} is kept for the audit log")));
    }
    Ok(name)
}

fn refuse_oidc(user: &User) -> Result<()> {
    match user.source {
        UserSource::Local => Ok(()),
        UserSource::Oidc => {
            Err(Error::Conflict(format!("the identity provider has the password and role of {}", user.name)))
        }
    }
}

/// Call it after changing a user, with what they were before.
async fn keep_an_admin(db: &mut Db, before: &User) -> Result<()> {
    if before.is_fleet_admin() && !users::any_fleet_admin(db).await? {
        return Err(Error::Conflict(format!(
            "{} is the last admin of the whole fleet: add another first",
            before.name
        )));
    }
    Ok(())
}

pub(super) async fn add(db: &mut Db, actor: &Actor, user: &User, proof: Proof<'_>) -> Result<()> {
    if users::named(db, &user.name).await?.is_some() {
        return Err(Error::Conflict(format!("there is already a user named {}", user.name)));
    }
    users::insert(db, user, proof).await?;
    let mut detail = user.rights();
    detail["source"] = json!(user.source);
    audit::record(db, actor, "user.create", None, &user.name, detail).await
}

pub(super) async fn change_rights(db: &mut Db, actor: &Actor, before: &User, user: &User) -> Result<()> {
    let [from, to] = [before, user].map(User::rights);
    if from == to {
        return Ok(());
    }
    users::set_rights(db, user).await?;
    audit::record(db, actor, "user.update", None, &user.name, json!({ "from": from, "to": to })).await
}

pub(super) async fn set_password(db: &mut Db, actor: &Actor, user: &User, hash: &str) -> Result<()> {
    users::set_password_hash(db, user.id, hash).await?;
    sessions::remove_all(db, user.id, actor.credential.session()).await?;
    audit::record(db, actor, "user.password", None, &user.name, json!({})).await
}

pub(super) async fn delete(db: &mut Db, actor: &Actor, user: &User) -> Result<()> {
    let revoked = tokens::revoke_all(db, user.id).await?;
    users::remove(db, user.id).await?;
    audit::record(db, actor, "user.remove", None, &user.name, json!({ "revokedTokens": revoked })).await
}
