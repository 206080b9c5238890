//! Adding a cluster: give a kubeconfig, see it tested, then register it. The file is never sent back in a page.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use unstick_cluster::{Kubeconfig, decode};
use unstick_rules::Side;

use super::ClusterStatus;
use crate::fleet::clusters::{self, Registration};
use crate::fleet::probe::{self, Probe, ProbeRequest};
use crate::http::pages::prelude::*;
use crate::http::pages::web::Stash;

static DRAFTS: Stash<Draft> = Stash::new();

struct Draft {
    kubeconfig: SecretString,
    contexts: Vec<String>,
    /// What was typed before the test was repeated.
    name: Option<String>,
    namespace: Option<String>,
    schedule: Option<String>,
    labels: Option<String>,
    is_read_only: bool,
    /// Or why no context could be tried.
    probe: Result<Probe, String>,
}

#[derive(Template)]
#[template(path = "clusters/add.html")]
struct AddPage<'a> {
    visit: &'a Visit,
    draft: Option<Arc<Draft>>,
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&AddPage { visit, draft: DRAFTS.get(visit, visit.query.text("draft")) })
}

/// The uploaded file, or else the pasted text.
pub(super) fn given_kubeconfig(visit: &Visit) -> Result<SecretString> {
    let file = &visit.form.file;
    match str::from_utf8(file) {
        Ok("") if visit.form.flag("kubeconfig") => Ok(visit.form.secret("kubeconfig")),
        Ok("") => Err(Error::invalid("kubeconfig", "paste a kubeconfig, or choose its file")),
        Ok(text) => Ok(text.into()),
        // Such as the UTF-16 that PowerShell writes.
        Err(_) => {
            let documents = decode::documents(file).map_err(|error| Error::invalid("file", error))?;
            Ok(documents.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n---\n").into())
        }
    }
}

fn held(visit: &Visit) -> Result<Arc<Draft>> {
    let forgotten = || Error::invalid("kubeconfig", "the server no longer holds the kubeconfig: give it again");
    DRAFTS.get(visit, visit.query.text("draft")).ok_or_else(forgotten)
}

pub async fn test(visit: &Visit) -> Reply {
    let kubeconfig = if visit.query.flag("draft") { held(visit)?.kubeconfig.clone() } else { given_kubeconfig(visit)? };
    let contexts = Kubeconfig::contexts(kubeconfig.expose_secret().as_bytes()).unwrap_or_default();
    let request = ProbeRequest {
        kubeconfig,
        context: visit.form.optional("context"),
        namespace: visit.form.optional("namespace"),
    };
    let probe = match probe::kubeconfig(&visit.app.fleet, &visit.actor, &request).await {
        Ok(probe) => Ok(probe),
        // Another context may be sound.
        Err(error @ Error::Invalid { .. }) if contexts.len() > 1 => Err(error.sentence()),
        Err(error) => return Err(error),
    };
    let form = &visit.form;
    let (schedule, is_read_only) = (form.optional("schedule"), form.flag("readOnly"));
    let name = DRAFTS.take(visit, visit.query.text("draft")).and_then(|draft| draft.typed_name(visit));
    let draft = Draft {
        kubeconfig: request.kubeconfig,
        contexts,
        name,
        namespace: request.namespace,
        schedule,
        labels: form.optional("labels"),
        is_read_only,
        probe,
    };
    visit.go(format!("/clusters/new?draft={}", DRAFTS.put(visit, draft)))
}

pub async fn register(visit: &Visit) -> Reply {
    let (draft, form) = (held(visit)?, &visit.form);
    let registration = Registration {
        name: draft.typed_name(visit).or(form.optional("context")).unwrap_or_default(),
        kubeconfig: draft.kubeconfig.clone(),
        context: form.optional("context"),
        namespace: form.optional("namespace"),
        schedule: form.optional("schedule"),
        read_only: Some(form.flag("readOnly")),
        labels: form.labels("labels")?,
        verify: Some(!form.flag("insist")),
    };
    let cluster = clusters::register(&visit.app.fleet, &visit.actor, registration).await?;
    DRAFTS.take(visit, visit.query.text("draft"));
    visit.go(format!("/clusters/{}", cluster.id))
}

fn lacks_permissions(probe: &Probe) -> bool {
    probe.permissions.iter().any(|missing| !super::lacking(missing).is_empty())
}

impl Draft {
    fn context(&self) -> Option<&str> {
        self.probe.as_ref().ok().map(|probe| &*probe.context)
    }

    /// The posted name, unless it is still the one that was filled in from the context, and so follows that.
    fn typed_name(&self, visit: &Visit) -> Option<String> {
        visit.form.optional("name").filter(|name| self.name.is_some() || Some(&**name) != self.context())
    }

    fn is_refused(&self) -> bool {
        self.probe.as_ref().is_ok_and(|probe| probe.error.is_some() && !probe.is_down)
    }

    fn context_choices(&self) -> ui::Choices {
        ui::choices(self.contexts.iter().map(|context| (context, context)))
    }
}
