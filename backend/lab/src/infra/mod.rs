//! The real programs, and the plumbing between them.

pub mod apiserver;
pub mod audit;
pub mod crds;
pub mod etcd;
pub mod https;
pub mod lease;
pub mod link;
pub mod pki;
pub mod ports;
pub mod process;
pub mod runtime;
pub mod store;
