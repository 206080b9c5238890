//! What an evaluation costs. The count is of work and not of time, so a rule fares alike on any machine.
//!
//! The `cel` crate can count loops, but a few of them can double a text until memory ends. So values are weighed too.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cel::ExecutionError;
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString, Kind, Type, UNKNOWN_TYPE};
use cel::common::value::{StaticVal, Val};

use super::paths::{Path, Sieve};
use super::values::is_shared;

/// For all expressions of one rule on one object.
pub const MAX_COST_PER_OBJECT: u64 = 1_000_000;
/// For one rule on all objects of one cluster.
pub const MAX_COST_PER_CLUSTER: u64 = 3_000_000;
pub const BYTES_PER_UNIT: u64 = 8;

/// Counts what one rule spends on one object. A unit is about one step of an expression.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn spent(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// The error is one that no operator of CEL absorbs.
    pub fn spend(&self, units: u64) -> Result<(), ExecutionError> {
        let spent = self.spent().saturating_add(units);
        // Work that is refused is not done, so it does not count against the rule's other objects.
        self.0.store(spent.min(MAX_COST_PER_OBJECT + 1), Ordering::Relaxed);
        match spent > MAX_COST_PER_OBJECT {
            true => Err(ExecutionError::IterationBudgetExceeded { limit: MAX_COST_PER_OBJECT }),
            false => Ok(()),
        }
    }

    /// Pays for what is about to be done to a value, and gives the price.
    pub fn weigh(&self, value: &dyn Val, work: Work) -> Result<u64, ExecutionError> {
        let before = self.spent();
        self.spend(1)?;
        match value.get_type().kind() {
            Kind::String | Kind::Bytes => self.spend(length(value) / BYTES_PER_UNIT)?,
            Kind::List => {
                for item in value.downcast_ref::<CelList>().into_iter().flat_map(CelList::inner) {
                    self.weigh(item.as_ref(), work)?;
                }
            }
            Kind::Map if work == Work::Copy && is_shared(value) => {}
            Kind::Map => {
                for (key, field) in value.downcast_ref::<CelMap>().into_iter().flat_map(CelMap::inner) {
                    self.weigh(key.inner(), work)?;
                    self.weigh(field.as_ref(), work)?;
                }
            }
            _ => {
                if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::option) {
                    self.weigh(inner, work)?;
                }
            }
        }
        Ok(self.spent() - before)
    }
}

/// What may be done to a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// It is copied or looked into. The parts of an object are shared, and count as one.
    Copy,
    /// All of it is read, as by a comparison.
    Read,
}

/// The bytes of a text, or the items of a list or a map.
pub fn length(value: &dyn Val) -> u64 {
    let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
    let bytes = text.or_else(|| value.downcast_ref::<CelBytes>().map(|bytes| bytes.inner().len()));
    bytes.map_or_else(|| value.as_sizer().map_or(0, |sizer| sizer.size().inner().unsigned_abs()), |bytes| bytes as u64)
}

/// Makes a type of ours a value that can be handed to a function of ours, and that CEL itself can do nothing with.
macro_rules! hidden_value {
    ($type:ty) => {
        impl Val for $type {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }

            fn cel_type() -> &'static Type {
                static TYPE: Type = UNKNOWN_TYPE;
                &TYPE
            }

            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.clone())
            }

            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }
        }

        impl StaticVal for $type {}
    };
}

hidden_value!(Meter);
hidden_value!(Pattern);
hidden_value!(Path);
hidden_value!(Sieve);

/// A regular expression, compiled with its rule.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub regex: regex_lite::Regex,
    /// How many times its weight a text costs to search. A search is linear in the text and in the compiled pattern.
    pub factor: u64,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, regex_lite::Error> {
        let within = |kibibytes: u8| {
            let regex = regex_lite::RegexBuilder::new(pattern).size_limit(usize::from(kibibytes) << 10).build()?;
            Ok(Self { regex, factor: 4 * u64::from(kibibytes) })
        };
        within(1).or_else(|_: regex_lite::Error| within(8)).or_else(|_| within(64))
    }
}
