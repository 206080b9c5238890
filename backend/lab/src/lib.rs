//! Real API servers with a faulty fleet, for Unstick's tests, demo and benchmarks.
//!
//! ```ignore
//! let lab = Lab::start(Version::V1beta1).await;
//! let shop = lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
//! let kubeconfig = lab.kubeconfig();
//! ```
//!
//! This is a test harness: where it cannot do what it is asked, it panics with the cause.

mod cluster;
mod fleet;
mod infra;
mod kinds;
mod lab;
mod objects;
mod provider;
mod proxy;
mod relay;
mod scenario;
mod server;
mod standins;
pub mod tools;
mod version;

pub use cluster::{Cluster, Reach};
pub use fleet::{Fleet, Member, Recorded};
pub use infra::audit::Call;
pub use infra::link::Link;
pub use infra::pki::authority;
pub use infra::ports::{ClosedPort, SilentPort, free_port};
pub use infra::process::Process;
pub use infra::runtime::eventually;
pub use lab::Lab;
pub use proxy::{FaultyProxy, Pause, Seen, Trouble, When};
pub use relay::Relay;
pub use scenario::class::Class;
pub use scenario::spec::{ClusterSpec, Fault, Pool};
pub use server::{Refusal, Server};
pub use standins::StandIn;
pub use version::Version;
