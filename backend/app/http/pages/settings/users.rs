//! Users, and one's own account.

use secrecy::SecretString;
use strum::IntoEnumIterator;

use super::limits::{self, chosen_clusters};
use crate::access::users::{self, Me, NewUser, PasswordChange, UserChange};
use crate::domain::{User, UserFilter, UserSource};
use crate::http::pages::prelude::*;

#[derive(Template)]
#[template(path = "settings/users.html")]
struct UsersPage<'a> {
    visit: &'a Visit,
    users: Page<User>,
}

pub async fn list(visit: &Visit) -> Reply {
    let users = users::list(&visit.app.access, &visit.actor, &UserFilter::default(), &visit.paging()?).await?;
    visit.show(&UsersPage { visit, users })
}

#[derive(Template)]
#[template(path = "settings/user.html")]
struct UserPage<'a> {
    visit: &'a Visit,
    user: User,
}

pub async fn show(visit: &Visit) -> Reply {
    let user = users::get(&visit.app.access, &visit.actor, visit.id()?).await?;
    visit.show(&UserPage { visit, user })
}

/// The roles that the viewer can hand out.
pub(super) fn role_choices(visit: &Visit) -> ui::Choices {
    ui::choices(Role::iter().filter(|role| *role <= visit.actor.role).map(|role| (role.into_str(), describe(&role))))
}

fn describe(role: &Role) -> &'static str {
    match role {
        Role::Viewer => "Viewer: reads",
        Role::Operator => "Operator: also scans, proposes and silences",
        Role::Approver => "Approver: also approves and rejects",
        Role::Admin => "Admin: also changes clusters and settings",
    }
}

/// A new password, which the form asks for twice since it does not show what is typed.
fn new_password(visit: &Visit, name: &str) -> Result<SecretString> {
    let form = &visit.form;
    if form.has("passwordAgain") && form.text("passwordAgain") != form.text(name) {
        return Err(Error::invalid("passwordAgain", "the two passwords differ: type both again"));
    }
    Ok(form.secret(name))
}

pub async fn create(visit: &Visit) -> Reply {
    let form = &visit.form;
    let (name, password) = (form.text("name").to_owned(), new_password(visit, "password")?);
    let (clusters, label_selector) = (chosen_clusters(visit)?, form.optional("labelSelector"));
    let new = NewUser { name, password, role: form.required("role")?, clusters, label_selector };
    users::create(&visit.app.access, &visit.actor, new).await?;
    visit.done("/settings/users", Notice::Added)
}

pub async fn change(visit: &Visit) -> Reply {
    let form = &visit.form;
    let password = Some(new_password(visit, "password")?).filter(|_| form.flag("password"));
    let clusters = Some(chosen_clusters(visit)?);
    let label_selector = form.has("labelSelector").then(|| form.optional("labelSelector"));
    let change = UserChange { role: form.parse("role")?, clusters, label_selector, password };
    users::update(&visit.app.access, &visit.actor, visit.id()?, change).await?;
    visit.done("/settings/users", Notice::Saved)
}

pub async fn remove(visit: &Visit) -> Reply {
    let user = users::get(&visit.app.access, &visit.actor, visit.id()?).await?;
    visit.require_typed(&user.name)?;
    users::remove(&visit.app.access, &visit.actor, user.id).await?;
    visit.done("/settings/users", Notice::Removed)
}

#[derive(Template)]
#[template(path = "settings/account.html")]
struct AccountPage<'a> {
    visit: &'a Visit,
    me: Me,
}

pub async fn account(visit: &Visit) -> Reply {
    let me = users::me(&visit.app.access, &visit.actor).await?;
    visit.show(&AccountPage { visit, me })
}

impl AccountPage<'_> {
    fn has_password(&self) -> bool {
        self.me.user.as_ref().is_some_and(|user| user.source == UserSource::Local)
    }
}

pub async fn change_password(visit: &Visit) -> Reply {
    let form = &visit.form;
    let change = PasswordChange {
        current_password: form.secret("currentPassword"),
        new_password: new_password(visit, "newPassword")?,
    };
    users::change_password(&visit.app.access, &visit.actor, change).await?;
    visit.done("/settings/account", Notice::PasswordChanged)
}
