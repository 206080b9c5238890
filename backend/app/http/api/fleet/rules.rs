use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get, put};
use serde::Serialize;
use unstick_rules::{Settings, Severity};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, Editable, Page, Result};
use crate::fleet::rule_settings;
use crate::http::App;
use crate::http::api::etag;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_rules);
    config.service(get_rule_settings);
    config.service(set_rule_settings);
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: String,
    title: String,
    /// Whether the fleet's settings leave it on.
    enabled: bool,
    severity: Severity,
    grace_seconds: i64,
    has_fix: bool,
    /// In Markdown.
    manual: String,
    /// The pack or file that holds a user's rule. Null for a built-in one.
    pack: Option<String>,
}

/// List the rules, with their defaults and manuals
#[utoipa::path(tag = "rules", responses((status = 200, description = "Every rule", body = Page<Rule>)))]
#[get("/rules")]
async fn list_rules(app: Data<App>, actor: Actor) -> Result<Json<Page<Rule>>> {
    let settings = rule_settings::get(&app.fleet, &actor).await?;
    let registry = app.fleet.rules.registry();
    let rules = registry.rules().map(|rule| Rule {
        id: rule.id().to_owned(),
        title: rule.title().to_owned(),
        enabled: settings.is_enabled(rule.id()),
        severity: rule.severity(),
        grace_seconds: rule.grace().as_secs(),
        has_fix: rule.has_fix(),
        manual: rule.markdown(),
        pack: rule.pack().map(str::to_owned),
    });
    Ok(Json(Page::whole(rules.collect())))
}

/// Read the fleet's settings of the rules
#[utoipa::path(tag = "rules", responses((status = 200, description = "By rule id", body = Settings)))]
#[get("/settings/rules")]
async fn get_rule_settings(app: Data<App>, actor: Actor) -> Result<HttpResponse> {
    let settings = rule_settings::get(&app.fleet, &actor).await?;
    Ok(etag::tagged(settings.revision(), settings))
}

/// Replace the fleet's settings of the rules
#[utoipa::path(tag = "rules", responses((status = 200, description = "They apply from the next scan", body = Settings)))]
#[put("/settings/rules")]
async fn set_rule_settings(app: Data<App>, actor: Actor, body: Json<Settings>) -> Result<HttpResponse> {
    let settings = rule_settings::set(&app.fleet, &actor, body.0).await?;
    Ok(etag::tagged(settings.revision(), settings))
}
