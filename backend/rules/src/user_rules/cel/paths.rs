//! Paths such as `object.?status.conditions`, which most of a rule consists of.
//!
//! The interpreter would build each map on the way whole. Followed here, a path parses only the fields that it names.

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators as op};
use cel::common::types::{CelList, CelOptional, CelString, Kind};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, IdedExpr};

use super::values::our_error;

/// Keys that are written out, from a variable on.
#[derive(Clone, Debug)]
pub struct Path {
    keys: Vec<Key>,
    /// What `orValue` gives for it.
    default: Option<Box<dyn Val>>,
}

#[derive(Clone, Debug)]
struct Key {
    name: String,
    /// Whether it, or one before it, is written with `?`.
    may_be_absent: bool,
}

impl Path {
    /// The variable and the path that a node consists of, if it is nothing else.
    pub fn of(node: &IdedExpr) -> Option<(&str, Self)> {
        let (parent, name, is_optional) = match &node.expr {
            Expr::Ident(variable) => return Some((variable, Self { keys: Vec::new(), default: None })),
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str(), false),
            Expr::Call(CallExpr { func_name, args, .. }) => match (func_name.as_str(), args.as_slice()) {
                (op::INDEX, [parent, key]) => (parent, written_text(key)?, false),
                (op::OPT_INDEX | op::OPT_SELECT, [parent, key]) => (parent, written_text(key)?, true),
                _ => return None,
            },
            _ => return None,
        };
        let (variable, mut path) = Self::of(parent)?;
        path.keys.push(Key { name: name.to_owned(), may_be_absent: is_optional || path.is_optional() });
        Some((variable, path))
    }

    /// The path with `orValue` after it. That spares a copy of what an optional would hold.
    pub fn or_value(self, default: Box<dyn Val>) -> Self {
        Self { default: Some(default), ..self }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|key| key.name.as_str())
    }

    pub fn is_optional(&self) -> bool {
        self.keys.last().is_some_and(|key| key.may_be_absent)
    }

    /// What lies at its end. `start` is a part of an object, and so holds no optionals.
    pub fn follow<'b, 'v>(&self, start: CowVal<'b, 'v>) -> Result<CowVal<'b, 'v>, ExecutionError> {
        Ok(match (descend(start, &self.keys)?, &self.default) {
            (Some(value), None) if self.is_optional() => CowVal::owned(CelOptional::of(value.into_owned())),
            (Some(value), _) => value,
            (None, Some(default)) => CowVal::Owned(default.clone_as_boxed()),
            (None, None) => CowVal::owned(CelOptional::none()),
        })
    }
}

/// `None` if a key is absent that may be.
fn descend<'b, 'v>(value: CowVal<'b, 'v>, keys: &[Key]) -> Result<Option<CowVal<'b, 'v>>, ExecutionError> {
    let Some((key, rest)) = keys.split_first() else { return Ok(Some(value)) };
    let value = match value {
        CowVal::Borrowed(value) => value,
        CowVal::Owned(value) => {
            let found = descend(CowVal::Borrowed(value.as_ref()), keys)?;
            return Ok(found.map(|found| CowVal::Owned(found.into_owned())));
        }
    };
    let map = value.as_indexer().filter(|_| value.get_type().kind() == Kind::Map);
    let no_map = || our_error(format!("a {} has no field `{}`", value.get_type().name(), key.name));
    match map.ok_or_else(no_map)?.get(&CelString::from(key.name.as_str())) {
        Err(ExecutionError::NoSuchKey(_)) if key.may_be_absent => Ok(None),
        field => descend(field?, rest),
    }
}

fn written_text(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// Whether it is a macro's own variable. CEL builds a list in place only where it finds that variable untouched.
pub fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name.starts_with('@'))
}

/// The test that picks a loop's items, as `it.type == 'Ready'` in `exists(it, it.type == 'Ready' && …)`.
///
/// An item that fails it cannot change the loop's result, so the interpreter need not see it.
#[derive(Clone, Debug)]
pub struct Sieve {
    path: Path,
    text: String,
}

impl Sieve {
    pub fn of(comprehension: &ComprehensionExpr) -> Option<Self> {
        let Expr::Call(step) = &comprehension.loop_step.expr else { return None };
        let predicate = match (step.func_name.as_str(), step.args.as_slice()) {
            _ if comprehension.iter_var2.is_some() => return None,
            // What `exists` expands to, and what `filter` and `exists_one` do.
            (op::LOGICAL_OR, [result, predicate]) | (op::CONDITIONAL, [predicate, _, result]) => {
                is_accumulator(result).then_some(predicate)?
            }
            _ => return None,
        };
        Self::required_by(predicate, &comprehension.iter_var)
    }

    fn required_by(predicate: &IdedExpr, item: &str) -> Option<Self> {
        let Expr::Call(call) = &predicate.expr else { return None };
        match (call.func_name.as_str(), call.args.as_slice()) {
            (op::LOGICAL_AND, operands) => operands.iter().find_map(|operand| Self::required_by(operand, item)),
            (op::EQUALS, [left, right]) => {
                let (_, path) = Path::of(left).filter(|(variable, path)| *variable == item && !path.is_optional())?;
                Some(Self { path, text: written_text(right)?.to_owned() })
            }
            _ => None,
        }
    }

    /// Drops the items that have another text. One that has no text there stays, for the interpreter to judge.
    pub fn sift<'b, 'v>(&self, range: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
        let Some(list) = range.downcast_ref::<CelList>() else { return range };
        let differs = |item: &dyn Val| {
            let field = self.path.follow(CowVal::Borrowed(item));
            field.is_ok_and(|field| field.downcast_ref::<CelString>().is_some_and(|text| text.inner() != self.text))
        };
        let kept = list.inner().iter().filter(|item| !differs(item.as_ref()));
        CowVal::owned(CelList::from(kept.cloned().collect::<Vec<_>>()))
    }
}
