//! API tokens. One never outlives its user, or does more than they may do now.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{Access, reach};
use crate::domain::{
    Actor, ClusterId, Credential, Error, Limit, Limited, Page, Paging, Result, Role, Time, Token, TokenFilter, TokenId,
    TokenState, input, secret, token_label,
};
use crate::store::Db;
use crate::store::access::{audit, tokens, users};

const PREFIX: &str = "unstick_";
const HINT_LENGTH: usize = PREFIX.len() + 6;
const DEFAULT_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A write for every request would make reads wait for the disk.
const USE_NOTED_EVERY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    #[schema(min_length = 1, max_length = 100)]
    pub name: String,
    pub role: Role,
    /// Limits the role to these clusters and the workload clusters that they manage.
    #[schema(value_type = Option<Vec<ClusterId>>, min_items = 1)]
    pub clusters: Option<BTreeSet<ClusterId>>,
    /// In place of `clusters`: limits the role to the clusters whose labels match. Several, with `;` between them, add up.
    #[schema(example = "env=prod")]
    pub label_selector: Option<String>,
    /// In 90 days, by default.
    pub expires_at: Option<Time>,
}

pub struct IssuedToken {
    /// Shown only this once.
    pub token: String,
    pub details: Token,
}

/// A user who is signed in manages their own tokens. A token manages none unless it is an admin's,
/// or a stolen one could renew itself.
fn require_manager(actor: &Actor) -> Result<()> {
    actor.require(if actor.credential.signed_in_user().is_some() { Role::Viewer } else { Role::Admin })
}

/// Those of the signed-in user, and for an admin all that lie within their own limit.
fn require_manager_of(actor: &Actor, token: &Token) -> Result<()> {
    if token.user_id.is_some() && token.user_id == actor.credential.signed_in_user() {
        return Ok(());
    }
    actor.require_as_much_as(Role::Admin, token.limit())
}

/// Each with the role and the limit that it has now, which are less than it was made with if its user's are.
pub async fn list(access: &Access, actor: &Actor, filter: &TokenFilter, paging: &Paging) -> Result<Page<Token>> {
    require_manager(actor)?;
    let mut db = access.store.read().await?;
    let stored = tokens::list(&mut db, filter, paging.after()?).await?.into_iter();
    let mut tokens = Vec::new();
    for token in stored.filter(|token| require_manager_of(actor, token).is_ok()).take(paging.rows()? as usize) {
        tokens.push(as_in_force(&mut db, token).await?);
    }
    Ok(paging.page(tokens, |token| token.id))
}

async fn as_in_force(db: &mut Db, token: Token) -> Result<Token> {
    let Some(user) = token.user_id else { return Ok(token) };
    let user = users::get(db, user).await?;
    Ok(Token { role: token.role.min(user.role), limit: reach::in_force(db, token.limit, user.limit).await?, ..token })
}

pub async fn create(access: &Access, actor: &Actor, new: NewToken) -> Result<IssuedToken> {
    require_manager(actor)?;
    let limit = Limit::parse(new.clusters, new.label_selector.as_deref())?;
    actor.require_as_much_as(new.role, limit.as_ref())?;
    let (name, now) = (input::line("name", &new.name, 100)?, access.clock.now());
    let expires_at = new.expires_at.unwrap_or(now.plus(DEFAULT_LIFE));
    if expires_at <= now {
        return Err(Error::invalid("expiresAt", "the expiry must be in the future"));
    }
    let secret = format!("{PREFIX}{}", secret::generate()?);
    let token = Token {
        id: TokenId::generate(),
        hint: secret.chars().take(HINT_LENGTH).collect(),
        user_id: actor.credential.user(),
        // The admin token is nobody, so what it makes stands for itself: a ticketing system, say.
        person: if actor.credential == Credential::AdminToken { token_label(&name) } else { actor.person.clone() },
        name,
        role: new.role,
        limit,
        state: TokenState::Active,
        created_at: now,
        expires_at,
        last_used_at: None,
        revoked_at: None,
    };
    let mut db = access.store.write().await?;
    reach::require_known_clusters(&mut db, token.limit()).await?;
    tokens::insert(&mut db, &token, &secret::digest(&secret)).await?;
    let detail = json!({
        "id": token.id, "role": token.role, "clusters": token.clusters(), "labelSelector": token.label_selector(),
        "expiresAt": expires_at,
    });
    audit::record(&mut db, actor, "token.create", None, &token.actor_name(), detail).await?;
    let details = tokens::get(&mut db, token.id).await?;
    db.commit().await?;
    Ok(IssuedToken { token: secret, details })
}

pub async fn revoke(access: &Access, actor: &Actor, id: TokenId) -> Result<()> {
    require_manager(actor)?;
    let mut db = access.store.write().await?;
    let token = tokens::get(&mut db, id).await?;
    require_manager_of(actor, &token)?;
    if token.state != TokenState::Revoked {
        tokens::revoke(&mut db, id).await?;
        audit::record(&mut db, actor, "token.revoke", None, &token.actor_name(), json!({ "id": id })).await?;
    }
    db.commit().await
}

/// Who holds this bearer token.
pub async fn actor(access: &Access, token: &[u8]) -> Result<Actor> {
    let digest = &secret::digest(token);
    if access.admin_token_digest.as_ref().is_some_and(|known| secret::same(known, digest)) {
        let (name, person) = (Actor::ADMIN_TOKEN.to_owned(), Actor::ADMIN_TOKEN.to_owned());
        return Ok(Actor { name, person, credential: Credential::AdminToken, ..Actor::system() });
    }
    let refuse = |message: String| Err(Error::Unauthenticated(message));
    let mut db = access.store.read().await?;
    let Some(token) = tokens::find(&mut db, digest).await? else { return refuse("the token is not valid".to_owned()) };
    match token.state {
        TokenState::Active => {}
        TokenState::Expired => return refuse(format!("the token {}… expired at {}", token.hint, token.expires_at)),
        TokenState::Revoked => return refuse(format!("the token {}… was revoked", token.hint)),
    }
    let (name, person) = (token.actor_name(), token.person.clone());
    let credential = Credential::Token { id: token.id, user: token.user_id };
    let mut actor = Actor { name, person, role: token.role, credential, ..Actor::system() };
    reach::narrow(&mut db, &mut actor, token.limit()).await?;
    if let Some(user) = token.user_id {
        let user = users::get(&mut db, user).await?;
        actor.role = actor.role.min(user.role);
        reach::narrow(&mut db, &mut actor, user.limit()).await?;
    }
    drop(db);
    if token.last_used_at.is_none_or(|used| used.plus(USE_NOTED_EVERY) < access.clock.now())
        && let Err(error) = note_use(access, token.id).await
    {
        tracing::warn!(cause = error.cause(), "cannot note the use of a token");
    }
    Ok(actor)
}

async fn note_use(access: &Access, id: TokenId) -> Result<()> {
    let mut db = access.store.write().await?;
    tokens::note_use(&mut db, id).await?;
    db.commit().await
}
