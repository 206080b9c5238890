//! What the variables of an expression stand for while it runs.

use std::collections::HashMap;
use std::time::SystemTime;

use cel::common::types::{CelList, CelMap, CelMapKey, CelTimestamp};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, ExecutionError, IdedExpr};
use jiff::Timestamp;

use super::cost::Meter;
use super::functions::ENVIRONMENT;
use super::instrument::{CONSTANT, GLOBAL_PATH, GlobalPath, METER, Names, number_in};
use super::values::JsonMap;

/// What `object`, `cluster`, `related` and `now` stand for.
pub struct Variables<'a> {
    pub object: JsonMap<'a>,
    pub cluster: JsonMap<'a>,
    pub related: Vec<(&'a str, Vec<JsonMap<'a>>)>,
    pub now: Timestamp,
}

pub struct Scope<'s, 'a> {
    names: &'s Names,
    variables: &'s Variables<'a>,
    related: Option<CelMap<'a>>,
    meter: &'s Meter,
}

impl<'s, 'a> Scope<'s, 'a> {
    pub fn new(names: &'s Names, variables: &'s Variables<'a>, meter: &'s Meter) -> Result<Self, ExecutionError> {
        let related = names.variables.contains("related").then(|| related(variables, meter)).transpose()?;
        Ok(Self { names, variables, related, meter })
    }

    /// A variable cannot fail with a cause: to the interpreter, a path that fails is a name that it does not know.
    pub fn evaluate(&self, tree: &IdedExpr) -> Result<cel::Value, ExecutionError> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.set_variable_resolver(self);
        let outcome = context.resolve(tree);
        // `||` may have passed over a path that could not pay.
        self.meter.spend(0)?;
        match &outcome {
            Err(ExecutionError::UndeclaredReference(name)) if let Some(path) = self.global_path(name) => {
                self.follow(path).and(outcome)
            }
            _ => outcome,
        }
    }

    fn global_path(&self, name: &str) -> Option<&'s GlobalPath> {
        self.names.global_paths.get(number_in(name, GLOBAL_PATH)?)
    }

    fn follow<'b>(&'b self, global: &GlobalPath) -> Result<CowVal<'b, 'b>, ExecutionError> {
        // An optional is copied before it is weighed, which must end once nothing is left to pay with.
        self.meter.spend(0)?;
        let start =
            self.resolve(&global.variable).ok_or_else(|| ExecutionError::undeclared_reference(&global.variable))?;
        let value = global.path.follow(start)?;
        global.work.map(|work| self.meter.weigh(value.as_ref(), work)).transpose()?;
        Ok(value)
    }
}

fn related<'a>(variables: &Variables<'a>, meter: &Meter) -> Result<CelMap<'a>, ExecutionError> {
    let mut lists: HashMap<CelMapKey<'a>, Box<dyn Val + 'a>> = HashMap::new();
    for (name, objects) in &variables.related {
        meter.spend(objects.len() as u64)?;
        let objects: Vec<Box<dyn Val + 'a>> = objects.iter().map(Val::clone_as_boxed).collect();
        lists.insert((*name).into(), Box::new(CelList::from(objects)));
    }
    Ok(lists.into())
}

impl VariableResolver for Scope<'_, '_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        Some(match name {
            METER => CowVal::Borrowed(self.meter),
            "object" => CowVal::Borrowed(&self.variables.object),
            "cluster" => CowVal::Borrowed(&self.variables.cluster),
            "related" => CowVal::Borrowed(self.related.as_ref()?),
            "now" => {
                let now = chrono::DateTime::<chrono::Utc>::from(SystemTime::from(self.variables.now));
                CowVal::owned(CelTimestamp::from(now.fixed_offset()))
            }
            _ if let Some(path) = self.global_path(name) => self.follow(path).ok()?,
            _ => CowVal::Borrowed(self.names.constants.get(number_in(name, CONSTANT)?)?.as_ref()),
        })
    }
}
