//! Unstick's access to Kubernetes API servers and dumps.

mod connection;
pub mod decode;
mod dump;
mod error;
mod kubeconfig;
mod limits;
mod log_tail;
mod manifests;
mod permissions;
mod rule_files;
mod scan;
mod steps;
pub mod watch;

pub use connection::Connection;
pub use dump::{Dump, DumpError, Problem, SnapshotWriter, cluster_class};
pub use error::ClusterError;
pub use kubeconfig::{Kubeconfig, KubeconfigError};
pub use limits::Limits;
pub use manifests::{ManifestError, Manifests, UnreadFile};
pub use permissions::secret_permission;
pub use rule_files::{RuleFileError, read_rule_files};
pub use scan::{Observation, Scan, ScopedScan};
pub use steps::{Performed, Standing};

/// Makes ring the process's TLS provider. Calling it again does nothing.
pub fn install_crypto() {
    let _already_installed = crypto().install_default();
}

#[allow(deprecated, reason = "ring builds with a C compiler alone")]
fn crypto() -> rustls::crypto::CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};

    // rustls would offer P-384 first, whose arithmetic costs more than all the rest of a small cluster's handshake.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    rustls::crypto::CryptoProvider { kx_groups, ..default_provider() }
}
