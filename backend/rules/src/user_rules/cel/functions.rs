//! The functions that an expression can call: CEL's own, its extensions, and those that Kubernetes adds.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use cel::common::traits::Comparer;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelString, DOUBLE_TYPE, DYN_TYPE, LIST_TYPE, Type};
use cel::common::value::{CowVal, FromVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, extensions};

use super::cost::{Meter, Pattern, Work, length};
use super::paths::{Path, Sieve};
use super::values::our_error;
use crate::version::Version;

// The calls that `instrument` puts into an expression. Their first argument is the meter.
/// `(meter, value)`: pays for a copy of the value, and gives it.
pub const COPY: &str = "@copy";
/// `(meter, value)`: pays for reading all of the value, and gives it.
pub const READ: &str = "@read";
/// `(meter, steps, sieve?, range)`: pays for a loop over the range, and gives what is left of it.
pub const LOOP: &str = "@loop";
/// `(meter, name, arguments…)`: pays for a function whose work is the product of its arguments, and calls it.
pub const PRODUCT: &str = "@product";
/// `(meter, name, text, pattern)`: pays for a search, and makes it.
pub const SEARCH: &str = "@search";
/// `(path, start)`: gives what lies at the end of the path. It has no meter, as only its result can be large.
pub const FOLLOW: &str = "@follow";

const MAX_RANGE: usize = 100_000;

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("no function is declared twice")));

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_library(extensions::Lists::default().with_max_range_size(MAX_RANGE))?;
    env.add_extension(extensions::bindings)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::network)?;
    env.add_extension(extensions::sets)?;
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::two_var_comprehensions)?;
    env.add_extension(metering)?;
    env.add_extension(kubernetes)?;
    Ok(env)
}

fn argument<'b, 'v, T: FromVal<'b, 'v>>(all: &'b [CowVal<'_, 'v>], index: usize) -> Result<&'b T, ExecutionError> {
    let found = all.get(index).and_then(|value| value.downcast_ref());
    found.ok_or_else(|| our_error("a function was given a value of the wrong type"))
}

fn any(arity: usize) -> Vec<Type> {
    (0..arity).map(|_| DYN_TYPE).collect()
}

fn metering(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(COPY, COPY, any(2), |arguments| pay(arguments, Work::Copy, 0))?;
    env.add_overload(READ, READ, any(2), |arguments| pay(arguments, Work::Read, 0))?;
    env.add_overload(LOOP, LOOP, any(3), |arguments| {
        let steps = argument::<CelInt>(&arguments, 1)?.inner().unsigned_abs();
        pay(arguments, Work::Copy, steps)
    })?;
    env.add_overload(LOOP, "@sifted_loop", any(4), |mut arguments| {
        let (sieve, steps) = (arguments.remove(2), argument::<CelInt>(&arguments, 1)?.inner().unsigned_abs());
        let range = pay(arguments, Work::Copy, steps)?;
        Ok(argument::<Sieve>(&[sieve], 0)?.sift(range))
    })?;
    env.add_overload(FOLLOW, FOLLOW, any(2), |mut arguments| {
        let start = arguments.remove(1);
        argument::<Path>(&arguments, 0)?.follow(start)
    })?;
    env.add_overload(SEARCH, SEARCH, any(4), search)?;
    (3..=6).try_for_each(|arity| env.add_overload(PRODUCT, &format!("{PRODUCT}{arity}"), any(arity), product))
}

fn pay<'b, 'v>(mut arguments: Arguments<'b, 'v>, work: Work, steps_per_item: u64) -> Outcome<'b, 'v> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let meter: &Meter = argument(&arguments, 0)?;
    meter.weigh(value.as_ref(), work)?;
    if steps_per_item > 0 {
        meter.spend(length(value.as_ref()).saturating_mul(steps_per_item))?;
    }
    Ok(value)
}

fn product<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let operands = arguments.split_off(2);
    let (meter, name): (&Meter, &CelString) = (argument(&arguments, 0)?, argument(&arguments, 1)?);
    let weights: Vec<u64> = operands.iter().map(|it| meter.weigh(it.as_ref(), Work::Read)).collect::<Result<_, _>>()?;
    // `distinct` has no other operand: it compares a list with itself.
    let others: u64 = weights.iter().skip(usize::from(name.inner() != "distinct")).sum();
    meter.spend(operands.first().map_or(0, |first| length(first.as_ref())).saturating_mul(others))?;
    let is_method = !name.contains('.');
    let function = ENVIRONMENT.function(name).and_then(|function| function.find_overload(is_method, &operands));
    let types = || operands.iter().map(|operand| operand.get_type().name().to_owned()).collect();
    let function = function.ok_or_else(|| ExecutionError::no_such_overload(name, types()))?;
    function(operands)
}

fn search<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (meter, name): (&Meter, &CelString) = (argument(&arguments, 0)?, argument(&arguments, 1)?);
    let (text, pattern): (&CelString, &Pattern) = (argument(&arguments, 2)?, argument(&arguments, 3)?);
    let price = meter.weigh(text, Work::Read)? * pattern.factor;
    meter.spend(price)?;
    Ok(match name.inner() {
        "findAll" => {
            let mut all: Vec<Box<dyn Val + 'v>> = Vec::new();
            for found in pattern.regex.find_iter(text) {
                // The search for the next match may read all the rest of the text.
                meter.spend(price)?;
                all.push(Box::new(CelString::from(found.as_str().to_owned())));
            }
            CowVal::owned(CelList::from(all))
        }
        "find" => CowVal::owned(CelString::from(pattern.regex.find(text).map_or("", |it| it.as_str()).to_owned())),
        _ => CowVal::owned(CelBool::from(pattern.regex.is_match(text))),
    })
}

fn kubernetes(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload("quantity", "quantity", vec![DYN_TYPE], |arguments| {
        let number = quantity(arguments[0].as_ref()).ok_or_else(|| our_error("`quantity` was given no quantity"))?;
        Ok(CowVal::owned(CelDouble::from(number)))
    })?;
    env.add_overload("isQuantity", "isQuantity", vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelBool::from(quantity(arguments[0].as_ref()).is_some())))
    })?;
    env.add_member_overload("asApproximateFloat", "asApproximateFloat", DOUBLE_TYPE, vec![], |mut arguments| {
        Ok(arguments.remove(0))
    })?;
    env.add_member_overload("asInteger", "asInteger", DOUBLE_TYPE, vec![], |arguments| {
        let whole = argument::<CelDouble>(&arguments, 0)?.inner().to_string().parse::<i64>();
        Ok(CowVal::owned(CelInt::from(whole.map_err(|_| our_error("`asInteger` was given no whole number"))?)))
    })?;
    env.add_member_overload("isInteger", "isInteger", DOUBLE_TYPE, vec![], |arguments| {
        Ok(CowVal::owned(CelBool::from(number(&arguments, 0)?.to_string().parse::<i64>().is_ok())))
    })?;
    env.add_member_overload("add", "quantity.add", DOUBLE_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelDouble::from(number(&arguments, 0)? + number(&arguments, 1)?)))
    })?;
    env.add_member_overload("sub", "quantity.sub", DOUBLE_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelDouble::from(number(&arguments, 0)? - number(&arguments, 1)?)))
    })?;

    // Kubernetes' second argument asks for the tolerance that these always have.
    for arity in [1, 2] {
        env.add_overload("semver", &format!("semver{arity}"), any(arity), |arguments| {
            let version = Version::parse(argument::<CelString>(&arguments, 0)?);
            Ok(CowVal::owned(Semver(version.ok_or_else(|| our_error("`semver` was given no version"))?)))
        })?;
        env.add_overload("isSemver", &format!("isSemver{arity}"), any(arity), |arguments| {
            Ok(CowVal::owned(CelBool::from(Version::parse(argument::<CelString>(&arguments, 0)?).is_some())))
        })?;
    }
    env.add_member_overload("major", "major", DYN_TYPE, vec![], |arguments| part(&arguments, |it| it.major))?;
    env.add_member_overload("minor", "minor", DYN_TYPE, vec![], |arguments| part(&arguments, |it| it.minor))?;
    env.add_member_overload("patch", "patch", DYN_TYPE, vec![], |arguments| part(&arguments, |it| it.patch))?;

    env.add_member_overload("compareTo", "compareTo", DYN_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelInt::from(compare(arguments[0].as_ref(), arguments[1].as_ref())? as i64)))
    })?;
    env.add_member_overload("isLessThan", "isLessThan", DYN_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelBool::from(compare(arguments[0].as_ref(), arguments[1].as_ref())?.is_lt())))
    })?;
    env.add_member_overload("isGreaterThan", "isGreaterThan", DYN_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelBool::from(compare(arguments[0].as_ref(), arguments[1].as_ref())?.is_gt())))
    })?;

    env.add_member_overload("min", "list.min", LIST_TYPE, vec![], |arguments| extreme(&arguments, Ordering::Less))?;
    env.add_member_overload("max", "list.max", LIST_TYPE, vec![], |arguments| extreme(&arguments, Ordering::Greater))?;
    env.add_member_overload("indexOf", "list.indexOf", LIST_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelInt::from(positions(&arguments)?.first().copied().unwrap_or(-1))))
    })?;
    env.add_member_overload("lastIndexOf", "list.lastIndexOf", LIST_TYPE, vec![DYN_TYPE], |arguments| {
        Ok(CowVal::owned(CelInt::from(positions(&arguments)?.pop().unwrap_or(-1))))
    })?;
    env.add_member_overload("isSorted", "list.isSorted", LIST_TYPE, vec![], is_sorted)?;
    env.add_member_overload("sum", "list.sum", LIST_TYPE, vec![], sum)
}

/// A Kubernetes quantity, such as `500m`, `2Gi` or `1e3`, as a number.
fn quantity(value: &dyn Val) -> Option<f64> {
    let Some(text) = value.downcast_ref::<CelString>().map(CelString::inner) else {
        let whole = value.downcast_ref::<CelInt>().map(|whole| *whole.inner() as f64);
        return whole.or_else(|| value.downcast_ref::<CelDouble>().map(|number| *number.inner()));
    };
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let suffix = &text[digits.len()..];
    let number = match ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(binary, _)| **binary == suffix) {
        Some((_, power)) => digits.parse::<f64>().ok()? * 1024_f64.powi(power),
        None if suffix.is_empty() => digits.parse().ok()?,
        None => {
            let mut decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().zip(-3_i32..);
            format!("{digits}e{}", 3 * decimal.find(|(decimal, _)| **decimal == suffix)?.1).parse().ok()?
        }
    };
    Some(number).filter(|number: &f64| number.is_finite())
}

fn number(arguments: &[CowVal<'_, '_>], index: usize) -> Result<f64, ExecutionError> {
    quantity(arguments[index].as_ref()).ok_or_else(|| our_error("a function of quantities was given something else"))
}

/// Where the list that is the first argument holds the second.
fn positions(arguments: &[CowVal<'_, '_>]) -> Result<Vec<i64>, ExecutionError> {
    let items = argument::<CelList>(arguments, 0)?.inner().iter().zip(0..);
    Ok(items.filter(|(item, _)| item.equals(arguments[1].as_ref())).map(|(_, position)| position).collect())
}

fn is_sorted<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    for pair in argument::<CelList>(&arguments, 0)?.inner().windows(2) {
        if compare(pair[0].as_ref(), pair[1].as_ref())?.is_gt() {
            return Ok(CowVal::owned(CelBool::from(false)));
        }
    }
    Ok(CowVal::owned(CelBool::from(true)))
}

fn compare(left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    left.as_comparer().ok_or_else(|| our_error(format!("a {} has no order", left.get_type().name())))?.compare(right)
}

fn extreme<'b, 'v>(arguments: &[CowVal<'_, 'v>], wanted: Ordering) -> Outcome<'b, 'v> {
    let mut items = argument::<CelList>(arguments, 0)?.inner().iter().map(Box::as_ref);
    let mut best = items.next().ok_or_else(|| our_error("an empty list has no least or greatest item"))?;
    for item in items {
        if compare(item, best)? == wanted {
            best = item;
        }
    }
    Ok(CowVal::Owned(best.clone_as_boxed()))
}

fn sum<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let mut items = argument::<CelList>(&arguments, 0)?.inner().iter();
    let mut total: Box<dyn Val + 'v> = items.next().cloned().unwrap_or_else(|| Box::new(CelInt::from(0)));
    for item in items {
        // Texts and lists can be added too, at a cost that nothing here has paid.
        let adder = total.as_adder().filter(|_| total.as_sizer().is_none());
        let next = adder.ok_or_else(|| our_error("`sum` adds numbers and durations"))?.add(item.as_ref())?.into_owned();
        total = next;
    }
    Ok(CowVal::Owned(total))
}

fn part<'b, 'v>(arguments: &[CowVal<'_, 'v>], of: fn(Version) -> u32) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelInt::from(i64::from(of(argument::<Semver>(arguments, 0)?.0)))))
}

#[derive(Clone, Copy, Debug)]
struct Semver(Version);

impl StaticVal for Semver {}

impl Val for Semver {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: LazyLock<Type> = LazyLock::new(|| Type::new_opaque_type("semver"));
        &TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.compare(other).is_ok_and(Ordering::is_eq)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Comparer for Semver {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        let other = other.downcast_ref::<Self>().ok_or_else(|| our_error("a semver compares only with a semver"))?;
        Ok(self.0.cmp(&other.0))
    }
}
