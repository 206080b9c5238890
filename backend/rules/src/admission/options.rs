//! The choices behind a set of policies.

/// What the policies are made for.
#[derive(Clone, Debug)]
pub struct AdmissionOptions {
    /// Refuse a write, where otherwise it passes with a warning.
    pub deny: bool,
    /// The management cluster's TKG. Where it is unknown, it is taken to be one that corrupts kubelet args.
    pub tkg_version: Option<String>,
    /// The version of Cluster API in which the API server reads ClusterClasses, such as `v1beta1`.
    pub class_version: String,
    /// The user names of service accounts that apply people's manifests. Every other one counts as a controller.
    pub checked_accounts: Vec<String>,
}
