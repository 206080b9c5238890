//! From a request to who makes it: by bearer token under `/api/v1`, and by session cookie elsewhere.

mod bearer;
mod browser;
mod client;
mod csrf;
mod refusals;

pub use bearer::{bearer_token, require_token};
pub use browser::{
    SESSION_COOKIE, Visitor, browser, cookie, cookie_value, identify_visitor, own_browser, refuse_forgery,
};
pub use client::client_address;
pub use refusals::{audit_refusals, explain_refusal, mark_audited};
