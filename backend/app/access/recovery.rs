//! The ways in that need the data folder: the first admin, and a lost password.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::bail;
use secrecy::{ExposeSecret, SecretString};

use super::first_password::{FIRST_ADMIN, FIRST_PASSWORD_FILE, discard_first_password};
use super::users::{add, change_rights, local_name, set_password};
use super::{Access, passwords};
use crate::domain::{Actor, Role, User, UserSource};
use crate::store::Store;
use crate::store::access::users::{self, Proof};
use crate::store::folder::write_private;

/// Makes the first admin if there is no user. Says how to sign in for as long as their first password stands.
pub async fn welcome(access: &Access) -> anyhow::Result<Option<String>> {
    let file = std::path::absolute(access.data_dir.join(FIRST_PASSWORD_FILE))?;
    let mut on_screen = String::new();
    if !users::any(&mut access.store.read().await?).await? {
        let password = passwords::generate()?;
        // The file comes first: after a crash between the two, the next start does both again.
        write_private(&file, format!("{}\n", password.expose_secret()).as_bytes())?;
        set(&access.store, FIRST_ADMIN, &password, true).await?;
        // Anything but a terminal is somebody's log.
        if std::io::stdout().is_terminal() {
            on_screen = format!("\nThe password is {}", password.expose_secret());
        }
    }
    Ok(file.exists().then(|| {
        format!(
            "Sign in as `{FIRST_ADMIN}` with the password in {}, or get a new one with `unstick reset-password`. \
             Change it once you are in: that removes the file.{on_screen}",
            file.display()
        )
    }))
}

/// Gives a user a new random password, and ends their sessions. A running server sees it at once.
pub async fn reset_password(
    store: &Store,
    data_dir: &Path,
    name: &str,
    as_admin: bool,
) -> anyhow::Result<SecretString> {
    let password = passwords::generate()?;
    discard_first_password(data_dir, &set(store, name, &password, as_admin).await?);
    Ok(password)
}

async fn set(store: &Store, name: &str, password: &SecretString, as_admin: bool) -> anyhow::Result<User> {
    let (actor, hash) = (Actor::system(), passwords::hash("password", password).await?);
    let mut db = store.write().await?;
    let user = match users::named(&mut db, name).await? {
        Some(user) if user.source == UserSource::Oidc => bail!("{name} signs in through the identity provider"),
        Some(user) => {
            if as_admin {
                change_rights(&mut db, &actor, &user, &User { role: Role::Admin, limit: None, ..user.clone() }).await?;
            }
            set_password(&mut db, &actor, &user, &hash).await?;
            user
        }
        None if as_admin => {
            let user = User::new(local_name(name)?, UserSource::Local, Role::Admin, None, db.now());
            add(&mut db, &actor, &user, Proof::PasswordHash(&hash)).await?;
            user
        }
        None => bail!("there is no user named {name}. With --admin, this command makes them an admin"),
    };
    db.commit().await?;
    Ok(user)
}
