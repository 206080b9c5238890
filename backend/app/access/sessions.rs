//! Sessions: signing in with a password, and signing out.

use std::net::IpAddr;

use jiff::SignedDuration;
use secrecy::SecretString;
use serde_json::json;

use super::{Access, passwords, reach, refusals, unrecorded};
use crate::domain::{Actor, Credential, Error, Result, SessionId, User, secret};
use crate::store::Write;
use crate::store::access::{audit, sessions, users};

/// The browser that signs in.
#[derive(Clone, Copy)]
pub struct Client {
    pub address: Option<IpAddr>,
    /// The session that it already has.
    pub session: Option<SessionId>,
}

/// Gives the secret of a new session. A refusal goes into the audit log.
pub async fn sign_in(access: &Access, client: Client, name: &str, password: &str) -> Result<String> {
    let outcome = try_sign_in(access, client, name.trim(), password).await;
    if let Err(error) = &outcome {
        // What was typed as an unknown name may be a password.
        let user = users::named(&mut access.store.read().await?, name.trim()).await?;
        refusals::sign_in(access, client.address, user.as_ref().map(|user| user.name.as_str()), error).await;
    }
    outcome
}

async fn try_sign_in(access: &Access, client: Client, name: &str, password: &str) -> Result<String> {
    let wrong = || Error::Unauthenticated("the name or the password is wrong".to_owned());
    let hash = check_password(access, name, &password.into(), client.address).await?.ok_or_else(wrong)?;
    let mut db = access.store.write().await?;
    let is_unchanged = users::password_hash(&mut db, name).await? == Some(hash);
    let user = users::named(&mut db, name).await?.filter(|_| is_unchanged).ok_or_else(wrong)?;
    open(access, db, client, user).await
}

pub async fn sign_out(access: &Access, actor: &Actor) -> Result<()> {
    let Some(session) = actor.credential.session() else { return Ok(()) };
    let mut db = access.store.write().await?;
    access.unrecorded_sessions.end(session, db.now());
    sessions::remove(&mut db, session).await?;
    audit::record(&mut db, actor, "session.end", None, &actor.name, json!({})).await?;
    db.commit().await
}

/// Gives the hash that the password matched. Each wrong one counts against the limit.
pub(super) async fn check_password(
    access: &Access,
    name: &str,
    password: &SecretString,
    address: Option<IpAddr>,
) -> Result<Option<String>> {
    let hash = users::password_hash(&mut access.store.read().await?, name).await?;
    // With the hash in it, a new password starts a new count.
    let account = secret::digest(json!([name.to_ascii_lowercase(), hash]).to_string());
    let attempt = access.attempts.begin(&account, address).await?;
    if !passwords::verify(password, hash.clone()).await? {
        attempt.failed();
        return Ok(None);
    }
    attempt.succeeded();
    Ok(hash)
}

/// Starts a session in place of any that the browser has, and commits. Gives its secret.
pub(super) async fn open(access: &Access, mut db: Write, client: Client, user: User) -> Result<String> {
    let (id, secret, started_at) = (SessionId::generate(), secret::generate()?, db.now());
    let expires_at = started_at.plus(SignedDuration::from_hours(access.options.session_hours.into()));
    if let Some(earlier) = client.session {
        access.unrecorded_sessions.end(earlier, started_at);
        sessions::remove(&mut db, earlier).await?;
    }
    sessions::insert(&mut db, id, &secret::digest(&secret), user.id, expires_at).await?;
    users::note_sign_in(&mut db, user.id).await?;
    let actor = Actor::powerless(&user.name, client.address);
    audit::record(&mut db, &actor, "session.start", None, &user.name, json!({ "source": user.source })).await?;
    let password_hash = users::password_hash(&mut db, &user.name).await?;
    let Err(error) = db.commit().await else { return Ok(secret) };

    // Single sign-on may have lowered their rights in the transaction that was lost.
    let stored = users::named(&mut access.store.read().await?, &user.name).await?;
    if access.store.outage().is_none() || stored.is_none_or(|stored| stored.rights() != user.rights()) {
        return Err(error);
    }
    tracing::warn!(user = user.name, "a session starts that cannot be recorded yet");
    let session = unrecorded::Session { id, user, password_hash, address: client.address, started_at, expires_at };
    if access.unrecorded_sessions.add(secret::digest(&secret), session) { Ok(secret) } else { Err(error) }
}

/// Whose session has this secret, if it is still good.
pub async fn actor(access: &Access, secret: &str, address: Option<IpAddr>) -> Result<Option<Actor>> {
    let (mut db, digest) = (access.store.read().await?, secret::digest(secret));
    // Memory first, since a session moves from there to the database.
    let mut session = access.unrecorded_sessions.find(&mut db, &digest).await?;
    if session.is_none() {
        session = sessions::find(&mut db, &digest).await?;
    }
    let Some((id, user)) = session else { return Ok(None) };
    let User { name, role, limit, .. } = users::get(&mut db, user).await?;
    let credential = Credential::Session { id, user };
    let mut actor = Actor { person: name.clone(), name, role, credential, address, ..Actor::system() };
    reach::narrow(&mut db, &mut actor, limit.as_ref()).await?;
    Ok(Some(actor))
}
