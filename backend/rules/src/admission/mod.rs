//! ValidatingAdmissionPolicies, with which an API server warns of a faulty manifest or refuses it.

mod expressions;
mod faults;
mod manifests;
mod options;

use serde_json::Value;

use crate::rules::kubelet_args_escaped::{FAULTY, MENDED};
use crate::version::Version;

pub use self::options::AdmissionOptions;

/// The TKG version of [`AdmissionOptions`] is not a version.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version of TKG, such as v2.5.1")]
pub struct NotATkgVersion(String);

/// Each policy, followed by its binding.
pub fn admission_policies(options: &AdmissionOptions) -> Result<Vec<Value>, NotATkgVersion> {
    let parse = |text: &str| Version::parse(text).ok_or_else(|| NotATkgVersion(text.to_owned()));
    let tkg = options.tkg_version.as_deref().map(parse).transpose()?;
    let mut policies = vec![
        faults::worker_count_under_a_stock_class(),
        faults::worker_count_under_another_class(),
        faults::corrupted_args_in_a_template(),
        faults::corrupted_args_in_a_control_plane(),
        faults::pool_labels(),
        faults::removed_flags_in_variables(),
        faults::removed_flags_in_a_control_plane(),
    ];
    if tkg.is_none_or(|tkg| (FAULTY..MENDED).contains(&tkg)) {
        policies.push(faults::args_that_will_be_corrupted());
    }
    Ok(policies.iter().flat_map(|policy| [policy.manifest(options), policy.binding(options)]).collect())
}
