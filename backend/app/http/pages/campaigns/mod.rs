//! The pages of campaigns.

pub mod board;
mod chart;
pub mod list;
mod stages;
