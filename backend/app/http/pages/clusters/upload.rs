//! Uploading a snapshot from a site that the server cannot reach.

use crate::fleet::uploads;
use crate::http::pages::prelude::*;

#[derive(Template)]
#[template(path = "clusters/upload.html")]
struct UploadPage<'a> {
    visit: &'a Visit,
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&UploadPage { visit })
}

pub async fn upload(visit: &Visit) -> Reply {
    let (app, actor, form) = (&visit.app, &visit.actor, &visit.form);
    let file = form.upload.clone().filter(|file| !file.is_empty());
    let file = file.ok_or_else(|| Error::invalid("file", "choose a file that is not empty"))?;
    let uploaded = uploads::upload(&app.fleet, actor, form.text("name"), file, form.flag("replace")).await?;
    let notice = if uploaded.replaced_newer.is_some() { Notice::UploadedOlder } else { Notice::Uploaded };
    visit.done(format!("/clusters/{}", uploaded.scan.cluster_id), notice)
}
