//! API tokens.

use std::sync::Arc;

use super::limits::{self, chosen_clusters};
use super::users::role_choices;
use crate::access::tokens::{self, IssuedToken, NewToken};
use crate::domain::{Token, TokenFilter, TokenState};
use crate::http::pages::prelude::*;
use crate::http::pages::web::Stash;

/// A new token waits here for the one page that shows it.
static ISSUED: Stash<IssuedToken> = Stash::new();

const LIFETIMES: [(&str, &str); 4] = [("7d", "1 week"), ("30d", "30 days"), ("90d", "90 days"), ("365d", "1 year")];

#[derive(Template)]
#[template(path = "settings/tokens.html")]
struct TokensPage<'a> {
    visit: &'a Visit,
    tokens: Page<Token>,
    issued: Option<Arc<IssuedToken>>,
}

pub async fn list(visit: &Visit) -> Reply {
    let tokens = tokens::list(&visit.app.access, &visit.actor, &TokenFilter::default(), &visit.paging()?).await?;
    visit.show(&TokensPage { visit, tokens, issued: ISSUED.take(visit, visit.query.text("issued")) })
}

pub async fn create(visit: &Visit) -> Reply {
    let form = &visit.form;
    let new = NewToken {
        name: form.text("name").to_owned(),
        role: form.required("role")?,
        clusters: chosen_clusters(visit)?,
        label_selector: form.optional("labelSelector"),
        expires_at: Some(form.expiry("lifetime", visit.now)?),
    };
    let issued = tokens::create(&visit.app.access, &visit.actor, new).await?;
    visit.go(format!("/settings/tokens?issued={}", ISSUED.put(visit, issued)))
}

pub async fn revoke(visit: &Visit) -> Reply {
    tokens::revoke(&visit.app.access, &visit.actor, visit.id()?).await?;
    visit.done("/settings/tokens", Notice::Revoked)
}
