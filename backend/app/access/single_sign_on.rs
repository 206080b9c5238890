//! Signing in through an OpenID Connect provider.

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::SignedDuration;
use openidconnect::RedirectUrl;
use serde::{Deserialize, Serialize};
use url::Url;

use super::oidc::{Challenge, Identity, Provider, groups};
use super::sessions::{self, Client};
use super::{Access, refusals, users};
use crate::domain::{Actor, Error, Result, Time, User, UserSource, secret};
use crate::store::Db;
use crate::store::access::users::{Proof, named, with_oidc_subject};
use crate::store::vault::Sealed;

pub const CALLBACK_PATH: &str = "/sign-in/oidc/callback";
/// The cookie that ties the answer to the browser that asked.
pub const COOKIE: &str = "unstick_oidc";
const IN_COOKIE: Sealed = Sealed { table: "cookie", column: COOKIE };
pub const MINUTES_TO_SIGN_IN: i64 = 15;
/// A browser drops a cookie over 4 KiB.
const LONGEST_NEXT: usize = 2000;

/// Kept sealed in the browser, so that a stranger who starts a sign-in costs no row.
#[derive(Serialize, Deserialize)]
struct Pending {
    challenge: Challenge,
    next: String,
    expires_at: Time,
}

/// What the browser brings back from the provider.
pub struct Callback<'a> {
    pub query: &'a str,
    /// The value of [`COOKIE`].
    pub cookie: Option<&'a str>,
}

pub fn is_configured(access: &Access) -> bool {
    access.oidc.is_some()
}

/// Gives where to send the browser, and the value of [`COOKIE`]. [`finish`] gives `next` back.
pub async fn start(access: &Access, next: &str) -> Result<(Url, String)> {
    let (provider, callback) = provider(access)?;
    let (url, challenge) = provider.challenge(callback).await.map_err(|error| {
        tracing::warn!(cause = format!("{error:#}"), "cannot reach the identity provider");
        Error::Unavailable("the identity provider cannot be reached; the server's log has the cause".to_owned())
    })?;
    let next = if next.len() > LONGEST_NEXT { "/" } else { next }.to_owned();
    let expires_at = access.clock.now().plus(SignedDuration::from_mins(MINUTES_TO_SIGN_IN));
    let pending = serde_json::to_vec(&Pending { challenge, next, expires_at }).context("cannot start a sign-in")?;
    Ok((url, URL_SAFE_NO_PAD.encode(access.vault.seal(IN_COOKIE, &pending)?)))
}

/// Handles the request to [`CALLBACK_PATH`]. Gives the secret of a new session, and where to go next.
pub async fn finish(access: &Access, client: Client, callback: &Callback<'_>) -> Result<(String, String)> {
    let (identity, next) = match identify(access, callback).await {
        Ok(identified) => identified,
        Err(error) => {
            refusals::sign_in(access, client.address, None, &error).await;
            return Err(error);
        }
    };
    let outcome = open_session(access, client, &identity).await;
    if let Err(error) = &outcome {
        refusals::sign_in(access, client.address, Some(&user_name(&identity)), error).await;
    }
    Ok((outcome?, next))
}

async fn open_session(access: &Access, client: Client, identity: &Identity) -> Result<String> {
    // Groups that are not known are no proof that a person has lost their role, so their user stays.
    let groups = identity.groups.as_ref().map_err(|why| Error::Forbidden(why.clone()))?;
    let mut db = access.store.write().await?;
    let Some(user) = admit(access, &mut db, identity, groups).await? else {
        db.commit().await?;
        return Err(Error::Forbidden("none of your groups has a role in Unstick: ask an admin".to_owned()));
    };
    sessions::open(access, db, client, user).await
}

fn provider(access: &Access) -> Result<(&Provider, RedirectUrl)> {
    let callback = access.site.link(CALLBACK_PATH).and_then(|url| RedirectUrl::new(url).ok());
    access.oidc.as_ref().zip(callback).ok_or(Error::NotFound("identity provider"))
}

async fn identify(access: &Access, answer: &Callback<'_>) -> Result<(Identity, String)> {
    let (provider, callback) = provider(access)?;
    let parameter = |wanted: &str| {
        let mut parameters = url::form_urlencoded::parse(answer.query.as_bytes());
        parameters.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
    };
    let state = parameter("state").unwrap_or_default();
    let Some(pending) = pending(access, answer.cookie).filter(|it| secret::same(it.challenge.state.secret(), &state))
    else {
        let message = "this sign-in has expired, or began in another browser: start again";
        return Err(Error::Unauthenticated(message.to_owned()));
    };
    let Some(code) = parameter("code") else {
        let reason = parameter("error").unwrap_or_else(|| "no reason given".to_owned());
        let detail = parameter("error_description").map(|detail| format!(": {detail:.400}")).unwrap_or_default();
        return Err(Error::Unauthenticated(format!("the identity provider refused: {reason:.100}{detail}")));
    };
    let identity = provider.identify(callback, code, pending.challenge).await.map_err(|error| {
        tracing::warn!(cause = format!("{error:#}"), "the identity provider did not confirm a sign-in");
        let message = "the identity provider did not confirm who you are; the server's log has the cause";
        Error::Unauthenticated(message.to_owned())
    })?;
    Ok((identity, pending.next))
}

fn pending(access: &Access, cookie: Option<&str>) -> Option<Pending> {
    let sealed = URL_SAFE_NO_PAD.decode(cookie?).ok()?;
    let pending: Pending = serde_json::from_slice(&access.vault.unseal(IN_COOKIE, &sealed).ok()?).ok()?;
    (pending.expires_at > access.clock.now()).then_some(pending)
}

/// Brings the user's record in line with their groups. One who has no role left is removed.
async fn admit(access: &Access, db: &mut Db, identity: &Identity, groups: &[String]) -> Result<Option<User>> {
    let system = Actor::system();
    let rights = groups::rights(&access.options.oidc.oidc_roles, groups);
    match (with_oidc_subject(db, &identity.subject).await?, rights) {
        (None, None) => Ok(None),
        (Some(user), None) => users::delete(db, &system, &user).await.map(|()| None),
        (Some(before), Some((role, limit))) => {
            let user = User { role, limit, ..before.clone() };
            users::change_rights(db, &system, &before, &user).await?;
            Ok(Some(user))
        }
        (None, Some((role, limit))) => {
            let mut name = user_name(identity);
            if named(db, &name).await?.is_some() {
                name = format!("{name}#{:.8}", secret::digest(&identity.subject));
            }
            let user = User::new(name, UserSource::Oidc, role, limit, access.clock.now());
            users::add(db, &system, &user, Proof::OidcSubject(&identity.subject)).await?;
            Ok(Some(user))
        }
    }
}

/// No local user's name has a colon.
fn user_name(identity: &Identity) -> String {
    format!("oidc:{:.100}", identity.name.replace(char::is_control, ""))
}
