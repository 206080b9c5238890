//! A time in which the database takes no writes.

use std::fmt;

use super::Time;

#[derive(Clone, Copy, Debug)]
pub struct Outage {
    /// When the first write failed.
    pub since: Time,
    pub cause: &'static str,
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "nothing is being recorded since {}, because {}", self.since, self.cause)
    }
}
