#![allow(clippy::unwrap_used)]

mod connection;
mod decode;
mod dump;
mod dump_limits;
mod kubeconfig;
mod layouts;
mod mutation;
mod peers;
mod poor_links;
mod scan;
mod steps;
mod support;
mod watch;
