use actix_web::web::{Data, Json, Path};
use actix_web::{HttpResponse, delete, get, patch, post};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, Editable, Page, Result, RulePack, RulePackId, Time};
use crate::fleet::rule_packs::{self, DescribedPack, NewRulePack, RulePackChange};
use crate::fleet::rule_trial::{self, RuleTrial, RuleTrialRequest};
use crate::http::App;
use crate::http::api::etag;
use crate::remediation;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_rule_packs);
    config.service(create_rule_pack);
    config.service(get_rule_pack);
    config.service(change_rule_pack);
    config.service(remove_rule_pack);
    config.service(try_rules);
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = RulePack)]
struct RulePackReply {
    id: RulePackId,
    name: String,
    /// Its YAML, as it was written.
    text: String,
    enabled: bool,
    /// The ids of its rules.
    rules: Vec<String>,
    updated_by: String,
    updated_at: Time,
}

impl From<DescribedPack> for RulePackReply {
    fn from(DescribedPack { pack, rules }: DescribedPack) -> Self {
        let RulePack { id, name, text, enabled, updated_by, updated_at } = pack;
        Self { id, name, text, enabled, rules, updated_by, updated_at }
    }
}

fn tagged(described: DescribedPack) -> HttpResponse {
    etag::tagged(described.pack.revision(), RulePackReply::from(described))
}

/// List the packs of users' rules, by name
#[utoipa::path(tag = "rules", responses((status = 200, description = "Every pack", body = Page<RulePackReply>)))]
#[get("/rule-packs")]
async fn list_rule_packs(app: Data<App>, actor: Actor) -> Result<Json<Page<RulePackReply>>> {
    Ok(Json(Page::whole(rule_packs::list(&app.fleet, &actor).await?).map(Into::into)))
}

/// Add a pack of rules
#[utoipa::path(tag = "rules", responses((status = 201, description = "The new pack", body = RulePackReply)))]
#[post("/rule-packs")]
async fn create_rule_pack(app: Data<App>, actor: Actor, body: Json<NewRulePack>) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(RulePackReply::from(rule_packs::create(&app.fleet, &actor, body.0).await?)))
}

/// Get a pack of rules
#[utoipa::path(tag = "rules", params(("id" = RulePackId, Path)), responses((status = 200, description = "The pack", body = RulePackReply)))]
#[get("/rule-packs/{id}")]
async fn get_rule_pack(app: Data<App>, actor: Actor, id: Path<RulePackId>) -> Result<HttpResponse> {
    Ok(tagged(rule_packs::get(&app.fleet, &actor, *id).await?))
}

/// Change a pack, or switch it on or off. The open proposals of each rule that changes go stale
#[utoipa::path(tag = "rules", params(("id" = RulePackId, Path)), responses((status = 200, description = "It applies from the next scan", body = RulePackReply)))]
#[patch("/rule-packs/{id}")]
async fn change_rule_pack(
    app: Data<App>,
    actor: Actor,
    id: Path<RulePackId>,
    body: Json<RulePackChange>,
) -> Result<HttpResponse> {
    let changed = rule_packs::change(&app.fleet, &actor, *id, body.0).await?;
    remediation::end_lapsed(&app.remediator).await?;
    Ok(tagged(changed))
}

/// Remove a pack. The findings and fixes of its rules stay in the history
#[utoipa::path(tag = "rules", params(("id" = RulePackId, Path)), responses((status = 204, description = "Removed")))]
#[delete("/rule-packs/{id}")]
async fn remove_rule_pack(app: Data<App>, actor: Actor, id: Path<RulePackId>) -> Result<HttpResponse> {
    rule_packs::remove(&app.fleet, &actor, *id).await?;
    remediation::end_lapsed(&app.remediator).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Try rules on the fleet as it is now, without storing them or their findings
#[utoipa::path(tag = "rules", responses((status = 200, description = "What they would report", body = RuleTrial)))]
#[post("/rule-trials")]
async fn try_rules(app: Data<App>, actor: Actor, body: Json<RuleTrialRequest>) -> Result<Json<RuleTrial>> {
    Ok(Json(rule_trial::run(&app.fleet, &actor, &body).await?))
}
