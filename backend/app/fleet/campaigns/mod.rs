//! Campaigns follow a fleet's upgrade. Scans write where each cluster stands, and a board only reads that.

mod board;
mod lifecycle;

pub use board::{Board, Cause, Member, MemberStatus, get, list, running};
pub use lifecycle::{NewCampaign, create, end, scan};
