//! Kubernetes objects as CEL values. A field is parsed when an expression first reaches it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use cel::ExecutionError;
use cel::common::traits::{self, Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, MAP_TYPE, Type};
use cel::common::value::{Builtin, BuiltinRef, CowVal, Val};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use unstick_graph::Whole;
use unstick_plan::redact::REDACTED;

const MAX_DEPTH: usize = 64;
/// Most maps of an object have no more.
const USUAL_FIELDS: usize = 12;
/// Marks an error whose message is ours, and so quotes no value.
pub const OUR_ERROR: &str = "@unstick";

/// An error of evaluation that may be shown as it is.
pub fn our_error(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error(OUR_ERROR, message.to_string())
}

/// A JSON object as a CEL map. Clones share what has been parsed, so all rules pay for it once.
#[derive(Clone)]
pub struct JsonMap<'a>(Arc<Level<'a>>);

struct Level<'a> {
    source: Source<'a>,
    place: Place,
    /// In [`search_order`].
    fields: OnceLock<Vec<Field<'a>>>,
    /// For what CEL does with a map as a whole, such as comparing it.
    map: OnceLock<CelMap<'a>>,
    sorted_keys: OnceLock<CelList<'a>>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Json(&'a str),
    Object(&'a Whole),
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// Whether a masked text is a value like any other. In a judgement it would give a wrong answer.
    reads_masks: bool,
}

struct Field<'a> {
    key: Cow<'a, str>,
    json: &'a str,
    /// An error is the reason why reading it fails.
    value: OnceLock<Result<Box<dyn Val + 'a>, &'static str>>,
}

impl<'a> Field<'a> {
    /// Kubernetes takes a null for an absent field.
    fn new(key: Cow<'a, str>, json: &'a str) -> Option<Self> {
        (json != "null").then(|| Self { key, json, value: OnceLock::new() })
    }
}

/// Most keys differ in their length, which is quicker to compare than their text.
fn search_order(key: &str) -> (usize, &str) {
    (key.len(), key)
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> JsonMap<'a> {
    /// An object to judge. Reading a value that a snapshot has masked is an error.
    pub fn new(json: &'a str) -> Self {
        Self::at(Source::Json(json), Place { depth: 0, reads_masks: false })
    }

    /// The same, for an object of the graph.
    pub fn of(object: &'a Whole) -> Self {
        Self::at(Source::Object(object), Place { depth: 0, reads_masks: false })
    }

    /// An object whose credentials were masked so that a finding may quote it.
    pub fn masked(json: &'a str) -> Self {
        Self::at(Source::Json(json), Place { depth: 0, reads_masks: true })
    }

    fn at(source: Source<'a>, place: Place) -> Self {
        Self(Arc::new(Level {
            source,
            place,
            fields: OnceLock::new(),
            map: OnceLock::new(),
            sorted_keys: OnceLock::new(),
        }))
    }

    /// The length of its fields' JSON.
    pub fn bytes(&self) -> usize {
        self.fields().iter().map(|field| field.key.len() + field.json.len()).sum()
    }

    /// `None` if it is nested too deeply.
    pub fn to_value(&self) -> Option<Value> {
        match self.0.source {
            Source::Json(json) => serde_json::from_str(json).ok(),
            Source::Object(object) => object.to_value().ok(),
        }
    }

    fn fields(&self) -> &[Field<'a>] {
        self.0.fields.get_or_init(|| {
            let mut fields = match self.0.source {
                Source::Json(json) => {
                    serde_json::Deserializer::from_str(json).deserialize_map(FieldReader).unwrap_or_default()
                }
                Source::Object(object) => {
                    object.fields().filter_map(|(key, json)| Field::new(key.into(), json)).collect()
                }
            };
            fields.sort_by(|left, right| search_order(&left.key).cmp(&search_order(&right.key)));
            fields
        })
    }

    fn read<'b>(&self, field: &'b Field<'a>) -> Result<&'b (dyn Val + 'a), &'static str> {
        field.value.get_or_init(|| value(field.json, self.0.place)).as_deref().map_err(|why| *why)
    }

    fn map(&self) -> &CelMap<'a> {
        let entry = |field: &Field<'a>| {
            let value =
                self.read(field).map_or_else(|_| CelString::from(REDACTED).clone_as_boxed(), Val::clone_as_boxed);
            (CelMapKey::String(field.key.clone().into()), value)
        };
        self.0.map.get_or_init(|| self.fields().iter().map(entry).collect::<HashMap<_, _>>().into())
    }
}

struct FieldReader;

impl<'a> Visitor<'a> for FieldReader {
    type Value = Vec<Field<'a>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        while let Some((Text(key), json)) = entries.next_entry::<Text, &RawValue>()? {
            fields.extend(Field::new(key, json.get()));
        }
        Ok(fields)
    }
}

fn value<'a>(json: &'a str, parent: Place) -> Result<Box<dyn Val + 'a>, &'static str> {
    const MALFORMED: &str = "is malformed";
    let place = Place { depth: parent.depth + 1, ..parent };
    Ok(match json.as_bytes().first() {
        _ if place.depth > MAX_DEPTH => return Err("lies too deep in its object"),
        Some(b'{') => Box::new(JsonMap::at(Source::Json(json), place)),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| MALFORMED)?;
            let items: Result<Vec<_>, _> = items.into_iter().map(|item| value(item.get(), place)).collect();
            Box::new(CelList::from(items?))
        }
        Some(b'"') => match serde_json::from_str(json).map_err(|_| MALFORMED)? {
            Text(text) if text.starts_with(REDACTED) && !place.reads_masks => return Err("is masked in this snapshot"),
            Text(text) => Box::new(CelString::from(text)),
        },
        Some(b't' | b'f') => Box::new(CelBool::from(json == "true")),
        Some(b'n') => Box::new(CelNull),
        _ => match json.parse::<i64>() {
            Ok(number) => Box::new(CelInt::from(number)),
            Err(_) => Box::new(CelDouble::from(json.parse::<f64>().map_err(|_| MALFORMED)?)),
        },
    })
}

/// Shows nothing, since an object can hold credentials.
impl fmt::Debug for JsonMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JsonMap")
    }
}

/// The type of any map, at an address of its own: a value that borrows cannot be downcast.
static JSON_MAP_TYPE: Type = MAP_TYPE;

/// Whether a value is a [`JsonMap`], and so costs nothing to copy.
pub fn is_shared(value: &dyn Val) -> bool {
    std::ptr::eq(value.get_type(), &JSON_MAP_TYPE)
}

impl Val for JsonMap<'_> {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &JSON_MAP_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self.map())
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self.map())
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        Some(self.map())
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.map().equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    // CEL's own maps compare only with what answers these two. Without them `{'a': 1} == object.spec` would be false.
    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        BuiltinRef::Map(self.map())
    }

    fn into_builtin<'v>(self: Box<Self>) -> Option<Builtin<'v>>
    where
        Self: 'v,
    {
        Some(Builtin::Map(self.map().clone()))
    }
}

impl Indexer for JsonMap<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let Some(name) = key.downcast_ref::<CelString>().map(CelString::inner) else {
            return Indexer::get(self.map(), key);
        };
        let fields = self.fields();
        let position = fields.binary_search_by_key(&search_order(name), |field| search_order(&field.key));
        let field = &fields[position.map_err(|_| ExecutionError::no_such_key(name))?];
        let value = self.read(field).map_err(|why| our_error(format!("the field `{name}` {why}")))?;
        Ok(CowVal::Borrowed(value))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&*self, key).map(CowVal::into_owned)
    }
}

impl<'a> Iterable for JsonMap<'a> {
    /// By name, so that an unchanged object gives an unchanged finding.
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Iterable::iter(self.0.sorted_keys.get_or_init(|| {
            let mut keys: Vec<Cow<'a, str>> = self.fields().iter().map(|field| field.key.clone()).collect();
            keys.sort_unstable();
            keys.into_iter().map(|key| Box::new(CelString::from(key)) as Box<dyn Val + 'a>).collect::<Vec<_>>().into()
        }))
    }
}
