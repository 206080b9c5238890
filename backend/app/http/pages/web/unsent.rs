//! Forms that were posted after the session had ended. Each waits here while its sender signs in again.
//!
//! None is ever carried out from here, since its CSRF token ended with the session. It is shown, to be sent again.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use actix_web::HttpRequest;
use actix_web::web::{Bytes, Payload};
use uuid::Uuid;

use super::Fields;
use crate::http::auth;

/// The query parameter that holds a handle.
pub const PARAMETER: &str = "unsent";

// Anyone can post a form, so these bound what strangers can make the server hold.
const LARGEST: usize = 128 << 10;
const MOST: usize = 100;
const LIFE: Duration = Duration::from_secs(60 * 60);

static WAITING: Mutex<VecDeque<Unsent>> = Mutex::new(VecDeque::new());

struct Unsent {
    handle: String,
    browser: String,
    posted: Instant,
    body: Bytes,
}

/// Gives a handle, which is of no use to another browser. It finds nothing if the form could not be kept.
pub async fn keep(request: &HttpRequest, body: Payload) -> String {
    let handle = Uuid::new_v4().simple().to_string();
    if let Some(browser) = auth::own_browser(request).filter(|_| !Fields::is_upload(request))
        && let Ok(Ok(body)) = body.to_bytes_limited(LARGEST).await
    {
        let mut waiting = waiting();
        if waiting.len() == MOST {
            waiting.pop_front();
        }
        waiting.push_back(Unsent { handle: handle.clone(), browser, posted: Instant::now(), body });
    }
    handle
}

pub fn is_named_in(query: &str) -> bool {
    Fields::decode(query.as_bytes()).flag(PARAMETER)
}

pub fn find(request: &HttpRequest, handle: &str) -> Option<Fields> {
    let browser = auth::browser(request)?;
    let waiting = waiting();
    let unsent = waiting.iter().find(|unsent| unsent.handle == handle && unsent.browser == browser)?;
    Some(Fields::decode(&unsent.body))
}

fn waiting() -> MutexGuard<'static, VecDeque<Unsent>> {
    let mut waiting = WAITING.lock().unwrap_or_else(PoisonError::into_inner);
    waiting.retain(|unsent| unsent.posted.elapsed() < LIFE);
    waiting
}
