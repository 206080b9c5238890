//! Every route of the dashboard.

use actix_web::web::ServiceConfig;

use super::clusters::{self, add, change, preflight, upload};
use super::findings::{self, finding};
use super::fixes::{self, batch, export, fix};
use super::router::{self, Route};
use super::settings::{self, deliveries, destinations, rule_packs, silences, tokens, users};
use super::{audit, campaigns, fleet, rules, sign_in, static_files, windows};
use crate::access::single_sign_on::CALLBACK_PATH;
use crate::domain::{Actor, Result, Role};
use crate::fleet::uploads;

// The features decide who may do what. These only refuse earlier: before a body is read, or an empty form is shown.

fn viewer(actor: &Actor) -> Result<()> {
    actor.require(Role::Viewer)
}

fn operator(actor: &Actor) -> Result<()> {
    actor.require(Role::Operator)
}

fn fleet_operator(actor: &Actor) -> Result<()> {
    actor.require_fleet_wide(Role::Operator)
}

fn approver(actor: &Actor) -> Result<()> {
    actor.require(Role::Approver)
}

fn admin(actor: &Actor) -> Result<()> {
    actor.require(Role::Admin)
}

fn fleet_admin(actor: &Actor) -> Result<()> {
    actor.require_fleet_wide(Role::Admin)
}

/// A form's row names its action, then the page that shows a refusal with what was typed.
#[rustfmt::skip]
fn table() -> Vec<Route> {
    vec![
        Route::public("GET", "/static/{file}", static_files::serve),
        Route::public("GET", "/sign-in", sign_in::show),
        Route::public("POST", "/sign-in", sign_in::with_password),
        Route::public("GET", "/sign-in/oidc", sign_in::start_oidc),
        Route::public("GET", CALLBACK_PATH, sign_in::finish_oidc),
        Route::public("POST", "/sign-out", sign_in::sign_out),

        Route::page("/", viewer, fleet::show),
        Route::page("/clusters/new", fleet_admin, add::show),
        Route::form("/clusters/new", fleet_admin, add::test, add::show),
        Route::form("/clusters", fleet_admin, add::register, add::show),
        Route::page("/snapshots", uploads::require_permission, upload::show),
        Route::form("/snapshots", uploads::require_permission, upload::upload, upload::show).with_upload(),
        Route::page("/clusters/{id}", viewer, clusters::show),
        Route::page("/clusters/{id}/scans", viewer, clusters::scans),
        Route::form("/clusters/{id}/scans", operator, clusters::scan_now, clusters::show),
        Route::page("/clusters/{id}/permissions", viewer, clusters::permissions),
        Route::page("/clusters/{id}/preflight", viewer, preflight::show),
        Route::form("/clusters/{id}/preflight", operator, preflight::run, preflight::show),
        Route::page("/clusters/{id}/settings", viewer, change::show),
        Route::form("/clusters/{id}/settings", admin, change::general, change::show),
        Route::form("/clusters/{id}/windows", admin, change::windows, change::show),
        Route::form("/clusters/{id}/labels", admin, change::labels, change::show),
        Route::form("/clusters/{id}/rules", admin, change::rules, change::show),
        Route::form("/clusters/{id}/credentials", admin, change::credentials, change::show),
        Route::form("/clusters/{id}/remove", admin, change::remove, change::show),

        Route::page("/findings", viewer, findings::list),
        Route::page("/findings.csv", viewer, findings::csv),
        Route::form("/findings/silences", operator, findings::silence_many, findings::list),
        Route::form("/findings/remediations", operator, findings::propose_many, findings::list),
        Route::page("/findings/{id}", viewer, finding::show),
        Route::form("/findings/{id}/remediations", operator, finding::propose, finding::show),
        Route::form("/findings/{id}/silences", operator, finding::silence, finding::show),
        Route::form("/findings/{id}/comments", operator, finding::comment, finding::show),
        Route::form("/findings/{id}/ticket", operator, finding::link_ticket, finding::show),

        Route::page("/campaigns", viewer, campaigns::list::show),
        Route::form("/campaigns", fleet_operator, campaigns::list::create, campaigns::list::show),
        Route::page("/campaigns/{id}", viewer, campaigns::board::show),
        Route::page("/campaigns/{id}/export", viewer, campaigns::board::export),
        Route::form("/campaigns/{id}/batches", operator, campaigns::board::fix_blocker, campaigns::board::show),
        Route::form("/campaigns/{id}/scans", fleet_operator, campaigns::board::scan, campaigns::board::show),
        Route::form("/campaigns/{id}/end", fleet_operator, campaigns::board::end, campaigns::board::show),

        Route::page("/approvals", viewer, fixes::approvals),
        Route::page("/remediations", viewer, fixes::history),
        Route::page("/remediations/{id}", viewer, fix::show),
        Route::form("/remediations/{id}/approve", approver, fix::approve, fix::show),
        Route::form("/remediations/{id}/reject", approver, fix::reject, fix::show),
        Route::form("/remediations/{id}/change-request", operator, fixes::change_request::open, fix::show),
        Route::form("/remediations/{id}/again", operator, fix::propose_again, fix::show),
        Route::form("/remediations/{id}/rollback", operator, fix::roll_back, fix::show),
        Route::form("/remediations/{id}/waivers", admin, fix::waive, fix::show),
        Route::form("/remediations/{id}/abandon", admin, fix::abandon, fix::show),
        Route::form("/remediations/{id}/backup", admin, export::backup, fix::show),
        Route::page("/remediations/{id}/export", viewer, export::show),
        Route::page("/remediations/{id}/export/download", viewer, export::download),
        Route::page("/batches", viewer, batch::list),
        Route::form("/batches", operator, batch::create, fixes::approvals),
        Route::page("/batches/{id}", viewer, batch::show),
        Route::form("/batches/{id}/approve", approver, batch::approve, batch::show),
        Route::form("/batches/{id}/drop", approver, batch::drop_member, batch::show),
        Route::form("/batches/{id}/reject", approver, batch::reject, batch::show),

        Route::page("/rules", viewer, rules::list),
        Route::page("/rules/{rule}", viewer, rules::show),
        Route::page("/audit", admin, audit::list),
        Route::page("/audit/export", admin, audit::export),

        Route::page("/settings/fixes", viewer, settings::fixes),
        Route::form("/settings/fixes", fleet_admin, settings::change_fixes, settings::fixes),
        Route::form("/settings/changes", fleet_admin, settings::change_control, settings::fixes),
        Route::form("/settings/freeze", fleet_admin, settings::freeze, settings::fixes),
        Route::page("/settings/rules", viewer, settings::rules),
        Route::form("/settings/rules", fleet_admin, settings::change_rules, settings::rules),
        Route::page("/settings/windows", viewer, windows::show),
        Route::form("/settings/windows", fleet_admin, windows::change, windows::show),
        Route::page("/settings/rule-packs", fleet_admin, rule_packs::list),
        Route::page("/settings/rule-packs/new", fleet_admin, rule_packs::show),
        Route::form("/settings/rule-packs/new", fleet_admin, rule_packs::create, rule_packs::show),
        Route::form("/settings/rule-packs/new/trial", fleet_admin, rule_packs::try_out, rule_packs::show),
        Route::page("/settings/rule-packs/{id}", fleet_admin, rule_packs::show),
        Route::form("/settings/rule-packs/{id}", fleet_admin, rule_packs::change, rule_packs::show),
        Route::form("/settings/rule-packs/{id}/trial", fleet_admin, rule_packs::try_out, rule_packs::show),
        Route::form("/settings/rule-packs/{id}/remove", fleet_admin, rule_packs::remove, rule_packs::show),
        Route::page("/settings/silences", viewer, silences::list),
        Route::form("/settings/silences", operator, silences::create, silences::list),
        Route::form("/settings/silences/{id}/end", operator, silences::end, silences::list),
        Route::page("/settings/account", viewer, users::account),
        Route::form("/settings/account", viewer, users::change_password, users::account),
        Route::page("/settings/users", admin, users::list),
        Route::form("/settings/users", admin, users::create, users::list),
        Route::page("/settings/users/{id}", admin, users::show),
        Route::form("/settings/users/{id}", admin, users::change, users::show),
        Route::form("/settings/users/{id}/remove", admin, users::remove, users::show),
        Route::page("/settings/tokens", viewer, tokens::list),
        Route::form("/settings/tokens", viewer, tokens::create, tokens::list),
        Route::form("/settings/tokens/{id}/revoke", viewer, tokens::revoke, tokens::list),
        Route::page("/settings/integrations", fleet_admin, destinations::list),
        Route::page("/settings/integrations/new", fleet_admin, destinations::blank),
        Route::form("/settings/integrations/new", fleet_admin, destinations::create, destinations::blank),
        Route::page("/settings/integrations/{id}", fleet_admin, destinations::show),
        Route::form("/settings/integrations/{id}", fleet_admin, destinations::change, destinations::show),
        Route::form("/settings/integrations/{id}/test", fleet_admin, destinations::test, destinations::show),
        Route::form("/settings/integrations/{id}/remove", fleet_admin, destinations::remove, destinations::show),
        Route::page("/settings/deliveries", fleet_admin, deliveries::list),
        Route::form("/settings/deliveries/{id}/redeliver", fleet_admin, deliveries::redeliver, deliveries::list),
    ]
}

/// The method and the path of each.
pub fn route_list() -> Vec<(&'static str, &'static str)> {
    table().iter().map(|route| (route.method, route.path)).collect()
}

pub fn routes(config: &mut ServiceConfig) {
    router::register(config, table());
}
