//! All campaigns, and the form that starts one.

use unstick_rules::Stage;

use super::stages;
use crate::fleet::campaigns::{self, Board, NewCampaign};
use crate::http::pages::prelude::*;

#[derive(Template)]
#[template(path = "campaigns/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    boards: Page<Board>,
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&ListPage { visit, boards: campaigns::list(&visit.app.fleet, &visit.actor, &visit.paging()?).await? })
}

pub async fn create(visit: &Visit) -> Reply {
    let new = NewCampaign {
        name: visit.form.text("name").to_owned(),
        version: visit.form.text("version").to_owned(),
        label_selector: visit.form.parse("labelSelector")?,
    };
    visit.go(format!("/campaigns/{}", campaigns::create(&visit.app.fleet, &visit.actor, new).await?.campaign.id))
}
