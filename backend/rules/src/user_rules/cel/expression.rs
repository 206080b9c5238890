//! One compiled expression, and its evaluation.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cel::common::ast::{Expr, LiteralValue};
use cel::objects::{Key, OptionalValue};
use cel::{ExecutionError, IdedExpr};
use jiff::Timestamp;
use serde_json::{Value, json};
use unstick_graph::quotable;

use super::cost::Meter;
use super::functions::ENVIRONMENT;
use super::instrument::{Names, instrument};
use super::scope::{Scope, Variables};
use super::values::OUR_ERROR;

const MAX_CHARACTERS: usize = 4096;
const MAX_NESTING: u16 = 32;

/// Why an expression has no value for an object. It quotes nothing of the object but a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

impl From<ExecutionError> for Failure {
    fn from(error: ExecutionError) -> Self {
        Self(match error {
            ExecutionError::NoSuchKey(key) => {
                format!("there is no field `{}`; test for it with has()", quotable(&key, 100))
            }
            ExecutionError::IterationBudgetExceeded { limit } => format!("it ran past its cost limit of {limit}"),
            ExecutionError::FunctionError { function, message } if function == OUR_ERROR => message,
            ExecutionError::FunctionError { function, .. } => format!("`{function}` cannot work with its argument"),
            ExecutionError::NoSuchOverload(_) | ExecutionError::UnexpectedType { .. } => error.to_string(),
            ExecutionError::UndeclaredReference(name) => format!("`{name}` cannot be called in this way"),
            ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
                format!(
                    "it cannot {operator} {} and {}; convert one, as with string()",
                    left.type_of(),
                    right.type_of()
                )
            }
            ExecutionError::ValuesNotComparable(left, right) => {
                format!("it cannot compare {} with {}", left.type_of(), right.type_of())
            }
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".to_owned(),
            ExecutionError::Overflow(..) => "a number overflows".to_owned(),
            ExecutionError::IndexOutOfBounds(_) => "an index lies outside its list".to_owned(),
            ExecutionError::DuplicateKey(_) => "a map gets the same key twice".to_owned(),
            _ => "a value has the wrong type".to_owned(),
        })
    }
}

impl Meter {
    /// Pays for looking through that many objects for the related ones.
    pub fn pay_for_search(&self, objects: usize) -> Result<(), Failure> {
        Ok(self.spend(objects as u64)?)
    }
}

pub struct Expression {
    /// The field of the rule that holds it.
    field: &'static str,
    tree: IdedExpr,
    names: Names,
    steps: u64,
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.field)
    }
}

impl Expression {
    /// `relations` are the names in `related`. An error has its line within `source`, counted from 0.
    pub fn compile(field: &'static str, source: &str, relations: &[&str]) -> Result<Self, (u64, String)> {
        if source.chars().count() > MAX_CHARACTERS {
            return Err((0, format!("it is longer than {MAX_CHARACTERS} characters")));
        }
        let parse = || ENVIRONMENT.parser().max_recursion_depth(MAX_NESTING).error_recovery_limit(1).parse(source);
        let parsed = catch_unwind(parse).map_err(|_| (0, "it is not valid CEL".to_owned()))?;
        let mut tree = parsed.map_err(|errors| match errors.errors.first() {
            _ if errors.errors.iter().any(|error| error.msg.contains("Recursion limit")) => {
                (0, format!("it is nested deeper than {MAX_NESTING} levels"))
            }
            Some(error) => {
                let line = u64::try_from(error.pos.0 - 1).unwrap_or_default();
                let last_line = source.trim_end().matches('\n').count() as u64;
                (line.min(last_line), format!("{}, at column {}", error.msg, error.pos.1))
            }
            None => (0, "it is not valid CEL".to_owned()),
        })?;
        let (names, steps) = instrument(&mut tree, relations).map_err(|reason| (0, reason))?;
        Ok(Self { field, tree, names, steps })
    }

    /// Whether it is a number, a text or the like, and so can never be true or false.
    pub fn is_never_boolean(&self) -> bool {
        matches!(&self.tree.expr, Expr::Literal(literal) if !matches!(literal, LiteralValue::Boolean(_)))
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.names.variables.contains(variable)
    }

    /// Whether it names a field or a key.
    pub fn mentions(&self, key: &str) -> bool {
        self.names.keys.contains(key)
    }

    /// A failure of this expression, for that reason.
    pub fn fails(&self, reason: impl fmt::Display) -> Failure {
        Failure(format!("in {}, {reason}", self.field))
    }

    pub fn is_true(&self, variables: &Variables, meter: &Meter) -> Result<bool, Failure> {
        self.value(variables, meter)?.as_bool().ok_or_else(|| self.fails("the result is neither true nor false"))
    }

    /// A text as it is, and any other value as JSON. `None` for null and for an empty optional.
    pub fn text(&self, variables: &Variables, meter: &Meter) -> Result<Option<String>, Failure> {
        Ok(match self.value(variables, meter)? {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        })
    }

    pub fn value(&self, variables: &Variables, meter: &Meter) -> Result<Value, Failure> {
        let evaluate = || {
            meter.spend(self.steps)?;
            Scope::new(&self.names, variables, meter)?.evaluate(&self.tree)
        };
        // A slip of the interpreter on one object must not end the scan of a fleet.
        match catch_unwind(AssertUnwindSafe(evaluate)) {
            Ok(Ok(value)) => to_json(&value).ok_or_else(|| self.fails("the result has no form in JSON")),
            Ok(Err(error)) => Err(self.fails(Failure::from(error))),
            Err(_) => Err(self.fails("the interpreter failed")),
        }
    }
}

fn to_json(value: &cel::Value) -> Option<Value> {
    use cel::Value as Cel;
    Some(match value {
        Cel::Null => Value::Null,
        Cel::Bool(value) => json!(value),
        Cel::Int(number) => json!(number),
        Cel::UInt(number) => json!(number),
        Cel::Float(number) => Value::Number(serde_json::Number::from_f64(*number)?),
        Cel::String(text) => json!(text.as_str()),
        Cel::Timestamp(time) => json!(time.to_rfc3339().parse::<Timestamp>().ok()?),
        Cel::Duration(duration) => json!(format!("{}s", duration.num_seconds())),
        Cel::List(items) => items.iter().map(to_json).collect::<Option<_>>()?,
        Cel::Map(map) => {
            let field = |(key, value): (&Key, &Cel)| Some((key.to_string(), to_json(value)?));
            let mut object = Value::Object(map.map.iter().map(field).collect::<Option<_>>()?);
            object.sort_all_objects();
            object
        }
        Cel::Opaque(opaque) => opaque.downcast_ref::<OptionalValue>()?.value().map_or(Some(Value::Null), to_json)?,
        _ => return None,
    })
}
