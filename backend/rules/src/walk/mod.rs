//! The walk: from whatever is not settled, along references, to the last object that has something of its own to say.
//!
//! It knows Cluster API's contract and no provider. It reads no clock, so the same walk says what to fetch next.
//!
//! | Module | Answers |
//! |---|---|
//! | `stall` | Where does a walk start? |
//! | `edges` | Where can it go from an object? |
//! | `sign`, `wording` | What does an object say, and how much does that explain? |
//! | `search` | Which way from one start explains the most? |
//! | `causes` | Which of the starts' results are one and the same? |
//! | `cause` | How is that told? |

mod cause;
mod causes;
mod controllers;
mod edges;
mod entries;
mod kinds;
mod lineage;
mod search;
mod sign;
mod signs;
mod stall;
mod wording;

pub(crate) use cause::{Cause, Step};
pub(crate) use causes::{causes, leads};
pub(crate) use edges::{Edges, Target};
pub(crate) use entries::{entry_gaps, entry_lists, fleet_entry_lists, parts_of_paused};
pub(crate) use kinds::GROUPS_ON_TRAILS;
pub(crate) use lineage::{Located, ancestry, parent};
pub(crate) use sign::{Nature, Weight};
pub(crate) use signs::own_signs;
