//! Sessions that began while the database took no writes, so that people can sign in and see why.
//!
//! They live in memory, and move to the database and its audit log once that is possible.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;

use crate::domain::{Actor, Result, SessionId, Time, User, UserId};
use crate::store::access::{audit, sessions, users};
use crate::store::{Db, Store};

/// Only the right password adds one, so this bounds a script that signs in over and over.
const MOST: usize = 10_000;

#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub user: User,
    /// At the sign-in. A new password ends the session.
    pub password_hash: Option<String>,
    pub address: Option<IpAddr>,
    pub started_at: Time,
    pub expires_at: Time,
}

impl Session {
    async fn is_live(&self, db: &mut Db) -> Result<bool> {
        let is_same_user = users::named(db, &self.user.name).await?.is_some_and(|user| user.id == self.user.id);
        let has_same_password = users::password_hash(db, &self.user.name).await? == self.password_hash;
        Ok(is_same_user && has_same_password && self.expires_at > db.now())
    }
}

/// By the digest of their secret.
#[derive(Default)]
pub struct UnrecordedSessions(Mutex<BTreeMap<String, Session>>);

impl UnrecordedSessions {
    /// Says whether there was room for it.
    pub fn add(&self, digest: String, session: Session) -> bool {
        let mut sessions = self.lock();
        let has_room = sessions.len() < MOST;
        if has_room {
            sessions.insert(digest, session);
        }
        has_room
    }

    /// The ids of a live session and of its user.
    pub async fn find(&self, db: &mut Db, digest: &str) -> Result<Option<(SessionId, UserId)>> {
        let Some(session) = self.lock().get(digest).cloned() else { return Ok(None) };
        Ok(session.is_live(db).await?.then_some((session.id, session.user.id)))
    }

    /// Ends a session if it is one of these. It stays here until its start is in the audit log.
    pub fn end(&self, id: SessionId, now: Time) {
        self.lock().values_mut().filter(|session| session.id == id).for_each(|session| session.expires_at = now);
    }

    pub async fn record(&self, store: &Store) -> Result<()> {
        if self.lock().is_empty() {
            return Ok(());
        }
        let mut db = store.write().await?;
        let waiting = self.lock().clone();
        for (digest, session) in &waiting {
            let Session { id, user, address, started_at, expires_at, .. } = session;
            if session.is_live(&mut db).await? {
                sessions::insert(&mut db, *id, digest, user.id, *expires_at).await?;
                users::note_sign_in(&mut db, user.id).await?;
            }
            let detail = json!({ "source": user.source, "startedAt": started_at });
            audit::record(&mut db, &Actor::powerless(&user.name, *address), "session.start", None, &user.name, detail)
                .await?;
        }
        db.commit().await?;
        self.lock().retain(|digest, _| !waiting.contains_key(digest));
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
