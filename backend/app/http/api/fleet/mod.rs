mod clusters;
mod findings;
mod rule_packs;
mod rules;
mod scans;
mod silences;
mod watches;
mod windows;

use utoipa_actix_web::service_config::ServiceConfig;

pub fn routes(config: &mut ServiceConfig) {
    config.configure(clusters::routes);
    config.configure(findings::routes);
    config.configure(rule_packs::routes);
    config.configure(rules::routes);
    config.configure(scans::routes);
    config.configure(silences::routes);
    config.configure(watches::routes);
    config.configure(windows::routes);
}
