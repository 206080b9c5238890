//! The JSON API. Handlers only translate: the work and the checks of access are in the functions they call.

mod access;
pub mod audit_export;
mod body;
pub mod campaign_export;
mod campaigns;
pub mod etag;
mod fleet;
mod notify;
mod remediations;
pub mod replies;

use utoipa_actix_web::service_config::ServiceConfig;

/// The routes under `/api/v1`.
pub fn routes(config: &mut ServiceConfig) {
    config.configure(access::routes);
    config.configure(campaigns::routes);
    config.configure(fleet::routes);
    config.configure(notify::routes);
    config.configure(remediations::routes);
}
