//! Checks the names in a parsed expression, and rewrites it to pay for each piece of work before doing it.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op};
use cel::common::types::CelString;
use cel::common::value::{CowVal, Val};
use cel::{Context, IdedExpr, Value};

use super::cost::{BYTES_PER_UNIT, Pattern, Work, length};
use super::functions::{COPY, ENVIRONMENT, FOLLOW, LOOP, PRODUCT, READ, SEARCH};
use super::paths::{Path, Sieve, is_accumulator};

pub const METER: &str = "@meter";
/// With its number, the variable that holds something prepared when the expression was compiled.
pub const CONSTANT: &str = "$constant";
/// With its number, the variable that stands for a [`GlobalPath`].
pub const GLOBAL_PATH: &str = "$path";
pub const VARIABLES: [&str; 4] = ["object", "cluster", "related", "now"];
/// Of the tree once its macros are expanded. Evaluation takes stack in proportion.
const MAX_DEPTH: usize = 96;

const LOGIC: &[&str] = &[op::LOGICAL_AND, op::LOGICAL_OR, op::LOGICAL_NOT, op::NOT_STRICTLY_FALSE, op::CONDITIONAL];
const COMPARISONS: &[&str] = &[op::EQUALS, op::NOT_EQUALS, op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS];
const ARITHMETIC: &[&str] = &[op::ADD, op::SUBSTRACT, op::MULTIPLY, op::DIVIDE, op::MODULO, op::NEGATE, op::IN];
const SELECTIONS: &[&str] = &[op::INDEX, op::OPT_INDEX, op::OPT_SELECT];
/// Like selections, they look into their first operand, and read none of it whole.
const LOOKUPS: &[&str] = &["size", "hasValue", "value", "or", "orValue"];
/// Like comparisons, they give a value of a fixed size, whatever their operands.
const OF_FIXED_SIZE: &[&str] = &[
    op::LOGICAL_AND,
    op::LOGICAL_OR,
    op::LOGICAL_NOT,
    op::IN,
    op::SUBSTRACT,
    op::MULTIPLY,
    op::DIVIDE,
    op::MODULO,
    "size",
    "startsWith",
    "endsWith",
];
/// They too give a value of a fixed size, from a text.
const PARSERS: &[&str] = &["timestamp", "duration", "quantity", "semver"];
/// Their work, or their result, grows with the product of their operands.
const PRODUCTS: &[&str] =
    &["replace", "join", "indexOf", "lastIndexOf", "distinct", "sets.contains", "sets.equivalent", "sets.intersects"];

/// What an expression names.
#[derive(Default)]
pub struct Names {
    /// Those of [`VARIABLES`] that it reads.
    pub variables: BTreeSet<&'static str>,
    /// Its fields and its texts, any of which may be a key of an object.
    pub keys: BTreeSet<String>,
    /// Its patterns, sieves and paths from a loop's variable, and the results of its calls on literals.
    pub constants: Vec<Box<dyn Val>>,
    pub global_paths: Vec<GlobalPath>,
}

/// A path from one of [`VARIABLES`]. It becomes a variable, which takes the interpreter far less time than a call.
pub struct GlobalPath {
    pub variable: String,
    pub path: Path,
    /// What is done to its value, and must be paid for.
    pub work: Option<Work>,
}

/// Gives what the expression names, and how many steps it has outside its loops.
pub fn instrument(root: &mut IdedExpr, relations: &[&str]) -> Result<(Names, u64), String> {
    let mut rewriter = Rewriter { relations, names: Names::default(), locals: Vec::new(), depth: 0 };
    let steps = rewriter.operand(root, Work::Read)?;
    Ok((rewriter.names, steps))
}

/// The number in the name of a [`CONSTANT`] or a [`GLOBAL_PATH`].
pub fn number_in(name: &str, prefix: &str) -> Option<usize> {
    name.strip_prefix(prefix)?.parse().ok()
}

struct Rewriter<'a> {
    relations: &'a [&'a str],
    names: Names,
    /// The variables of the loops around the node.
    locals: Vec<Local>,
    depth: usize,
}

struct Local {
    name: String,
    /// Whether it runs over a list or a map of an object.
    is_part_of_object: bool,
}

/// How many steps a node takes, or why it is refused.
type Steps = Result<u64, String>;

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn metered(function: &str, arguments: impl IntoIterator<Item = IdedExpr>) -> Expr {
    let args = std::iter::once(node(Expr::Ident(METER.to_owned()))).chain(arguments).collect();
    Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args })
}

fn text(value: &str) -> IdedExpr {
    node(Expr::Literal(LiteralValue::String(value.to_owned().into())))
}

fn is_literal(node: &IdedExpr) -> bool {
    matches!(node.expr, Expr::Literal(_))
}

/// Whether its step is all that its value can cost.
fn is_small(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Literal(_) => true,
        Expr::Select(select) => select.test,
        Expr::List(list) => list.elements.is_empty(),
        Expr::Call(call) => {
            [COMPARISONS, OF_FIXED_SIZE, PARSERS].iter().any(|names| names.contains(&call.func_name.as_str()))
        }
        // As `all` and `exists`.
        Expr::Comprehension(it) => is_literal(&it.accu_init) && is_accumulator(&it.result),
        _ => false,
    }
}

/// The value of a literal, an empty list or a call such as `duration('1h')`. A call that fails is left to fail on objects.
fn constant_value(node: &IdedExpr) -> Option<Box<dyn Val>> {
    let is_constant = match &node.expr {
        Expr::Literal(_) => true,
        Expr::List(list) => list.elements.is_empty(),
        Expr::Call(CallExpr { func_name, target: None, args }) => {
            PARSERS.contains(&func_name.as_str()) && args.iter().all(is_literal)
        }
        _ => false,
    };
    let evaluate = || Value::resolve_val(node, &Context::with_env(ENVIRONMENT.clone())).map(CowVal::into_owned).ok();
    is_constant.then(|| catch_unwind(AssertUnwindSafe(evaluate)).ok().flatten()).flatten()
}

impl Rewriter<'_> {
    /// Whether it is a path into an object. The interpreter copies what an optional holds, and borrows any other part.
    fn is_path(&self, node: &IdedExpr, may_be_optional: bool) -> bool {
        match &node.expr {
            Expr::Ident(name) => match self.local(name) {
                Some(local) => local.is_part_of_object,
                None => VARIABLES.contains(&name.as_str()),
            },
            Expr::Select(select) => !select.test && self.is_path(&select.operand, may_be_optional),
            Expr::Call(CallExpr { func_name: name, args, .. }) => {
                (name == op::INDEX || may_be_optional && SELECTIONS.contains(&name.as_str()))
                    && args.first().is_some_and(|first| self.is_path(first, may_be_optional))
            }
            _ => false,
        }
    }

    /// Whether a loop over it meets only parts of an object.
    fn ranges_over_object(&self, range: &IdedExpr) -> bool {
        match &range.expr {
            Expr::Call(CallExpr { func_name, target: Some(target), args }) if func_name == "orValue" => {
                self.is_path(target, true) && args.iter().all(is_small)
            }
            _ => self.is_path(range, false),
        }
    }

    fn constant(&mut self, value: Box<dyn Val>) -> IdedExpr {
        self.names.constants.push(value);
        node(Expr::Ident(format!("{CONSTANT}{}", self.names.constants.len() - 1)))
    }

    fn local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    /// A node whose value is worked on.
    fn operand(&mut self, node: &mut IdedExpr, work: Work) -> Steps {
        let is_free = is_small(node) || is_accumulator(node);
        let steps = self.visit(node)?;
        if !is_free {
            self.pay(node, work);
        }
        Ok(steps)
    }

    /// Makes a node that has been rewritten pay for the work on its value.
    fn pay(&mut self, node: &mut IdedExpr, work: Work) {
        let payment = if work == Work::Copy { COPY } else { READ };
        match &node.expr {
            Expr::Call(call) if call.func_name == payment => {}
            Expr::Ident(name) if let Some(number) = number_in(name, GLOBAL_PATH) => {
                let path = &mut self.names.global_paths[number];
                path.work = path.work.max(Some(work));
            }
            _ => node.expr = metered(payment, [std::mem::take(node)]),
        }
    }

    fn visit(&mut self, node: &mut IdedExpr) -> Steps {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        let is_copied = match &node.expr {
            Expr::Ident(name) => self.local(name).is_some() && !is_accumulator(node),
            Expr::Select(select) => !select.test,
            Expr::Call(call) => SELECTIONS.contains(&call.func_name.as_str()),
            _ => false,
        } && !self.is_path(node, false);
        let steps = if let Some((rewritten, steps)) = self.path(node)? {
            *node = rewritten;
            steps
        } else if let Some(value) = matches!(node.expr, Expr::Call(_)).then(|| constant_value(node)).flatten() {
            *node = self.constant(value);
            0
        } else {
            self.parts(node)?
        };
        if is_copied {
            self.pay(node, Work::Copy);
        }
        self.depth -= 1;
        Ok(steps + 1)
    }

    fn parts(&mut self, node: &mut IdedExpr) -> Steps {
        Ok(match &mut node.expr {
            Expr::Literal(LiteralValue::String(text)) => {
                self.names.keys.insert(text.inner().to_owned());
                text.inner().len() as u64 / BYTES_PER_UNIT
            }
            Expr::Literal(LiteralValue::Bytes(bytes)) => bytes.inner().len() as u64 / BYTES_PER_UNIT,
            Expr::Literal(_) => 0,
            Expr::Ident(name) if name.starts_with('@') || self.local(name).is_some() => 0,
            Expr::Ident(name) => self.global(name).map(|()| 0)?,
            Expr::Select(select) => {
                if let Expr::Ident(variable) = &select.operand.expr {
                    self.require_relation(variable, &select.field)?;
                }
                self.names.keys.insert(select.field.clone());
                self.visit(&mut select.operand)?
            }
            Expr::List(list) => list.elements.iter_mut().map(|item| self.operand(item, Work::Copy)).sum::<Steps>()?,
            Expr::Map(map) => map.entries.iter_mut().map(|entry| self.entry(&mut entry.expr)).sum::<Steps>()?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Call(call) => {
                let (expr, steps) = self.call(std::mem::take(call))?;
                node.expr = expr;
                steps
            }
            Expr::Struct(_) | Expr::Unspecified => return Err("there are no message types; write a map".to_owned()),
        })
    }

    /// What stands for a node that is a path into an object, with or without a default, and its steps.
    fn path(&mut self, original: &IdedExpr) -> Result<Option<(IdedExpr, u64)>, String> {
        let (selection, default) = match &original.expr {
            Expr::Call(CallExpr { func_name, target: Some(target), args })
                if let ("orValue", [default]) = (func_name.as_str(), args.as_slice())
                    && let Some(default) = constant_value(default) =>
            {
                (&**target, Some(default))
            }
            _ => (original, None),
        };
        let Some((variable, mut path)) = Path::of(selection).filter(|_| self.is_path(selection, true)) else {
            return Ok(None);
        };
        if path.keys().next().is_none() || default.is_some() && !path.is_optional() {
            return Ok(None);
        }
        path.keys().take(1).try_for_each(|key| self.require_relation(variable, key))?;
        self.names.keys.extend(path.keys().map(str::to_owned));
        let mut steps = path.keys().map(|key| 1 + key.len() as u64 / BYTES_PER_UNIT).sum();
        if let Some(default) = default {
            self.names.keys.extend(default.downcast_ref::<CelString>().map(|text| text.inner().to_owned()));
            steps += 1 + length(default.as_ref()) / BYTES_PER_UNIT;
            path = path.or_value(default);
        }
        let expr = if self.local(variable).is_some() {
            let args = vec![self.constant(Box::new(path)), node(Expr::Ident(variable.to_owned()))];
            Expr::Call(CallExpr { func_name: FOLLOW.to_owned(), target: None, args })
        } else {
            self.global(variable)?;
            self.names.global_paths.push(GlobalPath { variable: variable.to_owned(), path, work: None });
            Expr::Ident(format!("{GLOBAL_PATH}{}", self.names.global_paths.len() - 1))
        };
        Ok(Some((node(expr), steps)))
    }

    fn require_relation(&self, variable: &str, field: &str) -> Result<(), String> {
        match variable == "related" && !self.relations.contains(&field) {
            true => Err(format!("spec.related has no entry `{field}`")),
            false => Ok(()),
        }
    }

    fn global(&mut self, name: &str) -> Result<(), String> {
        match VARIABLES.iter().find(|variable| **variable == name) {
            Some(variable) => drop(self.names.variables.insert(variable)),
            None if ENVIRONMENT.types().find_type(name).is_some() => {}
            None => return Err(format!("there is no variable `{name}`; there are {}", VARIABLES.join(", "))),
        }
        Ok(())
    }

    fn entry(&mut self, entry: &mut EntryExpr) -> Steps {
        let EntryExpr::MapEntry(entry) = entry else { return Err("a map's entry needs a key".to_owned()) };
        Ok(self.operand(&mut entry.key, Work::Read)? + self.operand(&mut entry.value, Work::Copy)?)
    }

    fn comprehension(&mut self, it: &mut ComprehensionExpr) -> Steps {
        let is_part_of_object = self.ranges_over_object(&it.iter_range);
        let sieve = Sieve::of(it).filter(|_| is_part_of_object).map(|sieve| self.constant(Box::new(sieve)));
        let mut steps = self.visit(&mut it.iter_range)? + self.operand(&mut it.accu_init, Work::Copy)?;
        let outer = self.locals.len();
        self.locals.push(Local { name: it.accu_var.clone(), is_part_of_object: false });
        steps += self.operand(&mut it.result, Work::Copy)?;
        let names = [it.iter_var.clone()].into_iter().chain(it.iter_var2.clone());
        self.locals.extend(names.map(|name| Local { name, is_part_of_object }));
        let each_turn = self.visit(&mut it.loop_cond)? + self.visit(&mut it.loop_step)?;
        self.locals.truncate(outer);
        let each_turn = node(Expr::Literal(LiteralValue::Int(each_turn.cast_signed().into())));
        it.iter_range.expr =
            metered(LOOP, [Some(each_turn), sieve, Some(std::mem::take(&mut it.iter_range))].into_iter().flatten());
        Ok(steps)
    }

    fn call(&mut self, mut call: CallExpr) -> Result<(Expr, u64), String> {
        // The parser cannot tell `sets.contains(…)` from a method of a variable.
        if let Some(Expr::Ident(namespace)) = call.target.as_deref().map(|target| &target.expr)
            && let qualified = format!("{namespace}.{}", call.func_name)
            && ENVIRONMENT.function(&qualified).is_some()
        {
            (call.func_name, call.target) = (qualified, None);
        }
        let name = call.func_name.clone();
        let is_among = |names: &[&str]| names.contains(&name.as_str());
        let is_search = is_among(&["matches", "find", "findAll"]);
        let is_operator = [LOGIC, COMPARISONS, ARITHMETIC, SELECTIONS, LOOKUPS].into_iter().any(is_among);
        if !is_operator && !is_search && ENVIRONMENT.function(&name).is_none() {
            return Err(format!("there is no function `{name}`"));
        }
        if is_search || is_among(PRODUCTS) {
            let mut operands: Vec<IdedExpr> = call.target.map(|target| *target).into_iter().chain(call.args).collect();
            let steps = operands.iter_mut().map(|operand| self.visit(operand)).sum::<Steps>()?;
            if is_search {
                self.compile_pattern(&name, &mut operands)?;
            }
            let arguments = std::iter::once(text(&name)).chain(operands);
            return Ok((metered(if is_search { SEARCH } else { PRODUCT }, arguments), steps));
        }
        let appends = name == op::ADD && call.args.first().is_some_and(is_accumulator);
        let is_equality_with_literal = is_among(&[op::EQUALS, op::NOT_EQUALS]) && call.args.iter().any(is_literal);
        let mut steps = 0;
        for (position, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
            steps += match position {
                _ if is_among(LOGIC) || appends || is_equality_with_literal => self.visit(operand)?,
                0 if is_among(SELECTIONS) && self.is_path(operand, false) => self.visit(operand)?,
                0 if is_among(SELECTIONS) || is_among(LOOKUPS) => self.operand(operand, Work::Copy)?,
                _ => self.operand(operand, Work::Read)?,
            };
        }
        Ok((Expr::Call(call), steps))
    }

    /// Compiling a pattern costs more than all the rest of most rules, so it is done once.
    fn compile_pattern(&mut self, function: &str, operands: &mut [IdedExpr]) -> Result<(), String> {
        let refusal = || format!("`{function}` takes a text, and a pattern that is written out in quotes");
        let [_, last] = operands else { return Err(refusal()) };
        let Expr::Literal(LiteralValue::String(pattern)) = &last.expr else { return Err(refusal()) };
        let pattern =
            Pattern::new(pattern).map_err(|error| format!("the pattern of `{function}` is refused: {error}"))?;
        *last = self.constant(Box::new(pattern));
        Ok(())
    }
}
