//! Builds a value only as far as one object may be large, and passes over the rest.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::gauge::Gauge;

/// An API server takes no request of more than 3 MiB.
const MAX_OBJECT_BYTES: usize = 4 << 20;
/// As a tree, a value takes up to a hundred times the memory of its text.
const MAX_OBJECT_VALUES: usize = 100_000;

/// Why an object is not read.
pub(crate) const TOO_LARGE: &str = "it is over the limit for one object, of 4 MiB or 100,000 values";

/// Whether an object, as JSON, is within the limit.
pub(crate) fn fits(json: &str) -> bool {
    // A value and its comma take two bytes at least.
    if json.len() < 2 * MAX_OBJECT_VALUES {
        return true;
    }
    let (gauge, mut room) = (Gauge::default(), Room::OF_AN_OBJECT);
    json.len() <= MAX_OBJECT_BYTES
        && gauge.note_input(json.as_bytes()).is_ok()
        && Tree::new(&gauge, &mut room).deserialize(&mut serde_json::Deserializer::from_str(json)).is_ok()
        && !room.is_spent()
}

/// How much more of an object may be built.
#[derive(Clone, Copy)]
pub(crate) struct Room(Option<Size>);

#[derive(Clone, Copy)]
struct Size {
    values: usize,
    bytes: usize,
}

impl Room {
    pub const OF_AN_OBJECT: Self = Self(Some(Size { values: MAX_OBJECT_VALUES, bytes: MAX_OBJECT_BYTES }));
    /// Enough for an object's kind or its metadata.
    pub const OF_A_NAME: Self = Self(Some(Size { values: 1000, bytes: 64 << 10 }));
    pub const NONE: Self = Self(None);

    pub fn is_spent(self) -> bool {
        self.0.is_none()
    }

    pub fn take(&mut self, values: usize, bytes: usize) {
        let less =
            |left: Size| Some(Size { values: left.values.checked_sub(values)?, bytes: left.bytes.checked_sub(bytes)? });
        self.0 = self.0.and_then(less);
    }
}

/// Reads any value. If the room is spent afterwards, the value is null.
pub(crate) struct Tree<'a> {
    gauge: &'a Gauge,
    room: &'a mut Room,
    /// A field of the value itself that is passed over.
    without: Option<&'static str>,
}

impl<'a> Tree<'a> {
    pub fn new(gauge: &'a Gauge, room: &'a mut Room) -> Self {
        Self { gauge, room, without: None }
    }

    pub fn without(self, field: Option<&'static str>) -> Self {
        Self { without: field, ..self }
    }

    fn build<E: Error>(self, bytes: usize, value: impl FnOnce() -> Value) -> Result<Value, E> {
        self.gauge.note_value(bytes)?;
        self.room.take(1, bytes);
        Ok(if self.room.is_spent() { Value::Null } else { value() })
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E: Error>(self, value: $type) -> Result<Value, E> {
            self.build(0, || value.into())
        })*
    };
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.build(text.len(), || text.into())
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        self.build(0, || Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(Tree::new(self.gauge, self.room))? {
            if !self.room.is_spent() {
                items.push(item);
            }
        }
        self.build(0, || Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let (mut fields, mapping) = (Map::new(), self.gauge.mapping());
        while let Some(key) = map.next_key::<String>()? {
            mapping.note_key::<A::Error>(&key)?;
            let mut none = Room::NONE;
            let room = if self.without == Some(key.as_str()) { &mut none } else { &mut *self.room };
            room.take(0, key.len());
            let value = map.next_value_seed(Tree::new(self.gauge, room))?;
            if !room.is_spent() {
                fields.insert(key, value);
            }
        }
        self.build(0, || Value::Object(fields))
    }
}
