//! Finds the objects in a file's documents, however lists wrap them, and hands each on as soon as it is whole.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::budget::Budget;
use super::object::{Object, Type};
use crate::decode::{Documents, Gauge, Room, Tree};

pub(super) const NEEDS_YAML: &str =
    "it is kubectl's table or `describe` output, and Unstick needs `kubectl get -o yaml` or `-o json`";
const PLAIN_TEXT: &str = "it is plain text, and Unstick needs `kubectl get -o yaml` or `-o json`";
const NAMING_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// What it costs to remember a list or an object, besides its text.
const ENTRY_BYTES: usize = 200;

/// How many objects a value holds, or why it cannot be a dump.
type Found = Result<usize, &'static str>;

pub(super) struct Finder<'a> {
    budget: &'a Budget,
    take: &'a mut dyn FnMut(Object),
    /// Objects that do not say what they are. Their list may, though kubectl prints its kind after its items.
    untyped: Vec<Untyped>,
    /// The type of the items of each list that has none. kubectl's own list does not say the kind.
    pub empty_lists: BTreeSet<Type>,
    /// Why the first document that cannot be a dump cannot.
    pub flaw: Option<&'static str>,
}

/// It waits as text: as a tree it would take ten times the memory.
struct Untyped {
    json: String,
    is_too_large: bool,
    /// Whether it has a kind or an API version, and so ought to have both.
    is_half_typed: bool,
}

impl<'a> Finder<'a> {
    pub fn new(budget: &'a Budget, take: &'a mut dyn FnMut(Object)) -> Self {
        Self { budget, take, untyped: Vec::new(), empty_lists: BTreeSet::new(), flaw: None }
    }

    pub fn has_half_typed(&self) -> bool {
        self.untyped.iter().any(|object| object.is_half_typed)
    }

    /// Gives a type to the objects that have none yet. Tells whether any are still without.
    pub fn finish(&mut self, of_file: &Type) -> bool {
        self.give_type(0, of_file);
        !self.untyped.is_empty()
    }

    fn add(&mut self, mut object: Object, of_list: &Type) {
        object.inherit(of_list);
        if object.is_typed() {
            return (self.take)(object);
        }
        let json = object.fields.to_string();
        self.budget.spend(ENTRY_BYTES + json.len());
        let is_half_typed = Type::of(&object.fields) != Type::default();
        self.untyped.push(Untyped { json, is_too_large: object.is_too_large, is_half_typed });
    }

    fn give_type(&mut self, first: usize, of_list: &Type) {
        if of_list.kind.is_empty() {
            return;
        }
        for Untyped { json, is_too_large, .. } in self.untyped.split_off(first) {
            self.budget.refund(ENTRY_BYTES + json.len());
            if let (false, Ok(fields)) = (self.budget.is_exceeded(), serde_json::from_str(&json)) {
                self.add(Object { fields, is_too_large }, of_list);
            }
        }
    }

    /// Takes a mapping that has ended. Its items, if it had any, left the untyped objects from `first` on.
    fn close(&mut self, object: Object, items: Option<Found>, first: usize, of_list: &Type) -> Found {
        let own = Type::of(&object.fields);
        match (items, own.of_items()) {
            (Some(_), _) if object.is_too_large => {
                return Err("a list is over the limit for one object, besides its items");
            }
            (Some(items), Some(of_items)) => {
                self.give_type(first, &of_items);
                if items == Ok(0) && !self.empty_lists.contains(&of_items) {
                    self.budget.spend(ENTRY_BYTES + of_items.api_version.len() + of_items.kind.len());
                    self.empty_lists.insert(of_items);
                }
                return items;
            }
            (Some(_), None) if own.kind.is_empty() && !own.api_version.is_empty() => {
                return Err("the list has no kind: the file may have been cut off");
            }
            (Some(Ok(count)), None) if own.kind.is_empty() => return Ok(count),
            _ => self.untyped.truncate(first),
        }
        if own.kind == "Table" && object.fields.get("rows").is_some() {
            Err(NEEDS_YAML)
        } else if object.fields["metadata"]["name"].is_string() || object.is_too_large && object.is_typed() {
            self.add(object, of_list);
            Ok(1)
        } else if unstick_rules::Kind::of(&own.api_version, &own.kind).is_some() {
            Err("an object has no name: the file may have been cut off")
        } else {
            Ok(0)
        }
    }
}

impl Documents for Finder<'_> {
    fn read<'de, D: Deserializer<'de>>(&mut self, document: D, gauge: &Gauge) -> Result<(), D::Error> {
        let node = Node { finder: self, gauge, room: Room::OF_AN_OBJECT, of_list: &Type::default() };
        let found = node.deserialize(document)?;
        self.flaw = self.flaw.or(found.err());
        Ok(())
    }
}

/// A value where an object or a list may stand.
struct Node<'a, 'f> {
    finder: &'a mut Finder<'f>,
    gauge: &'a Gauge,
    /// What the lists around it have left.
    room: Room,
    /// What the list around it has said of its items so far.
    of_list: &'a Type,
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_> {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Found, D::Error> {
        if self.finder.budget.is_exceeded() {
            return Err(Error::custom("the budget is exceeded"));
        }
        self.gauge.note_value::<D::Error>(0)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Found, E> {
            Ok(Err(PLAIN_TEXT))
        })*
    };
}

impl<'de> Visitor<'de> for Node<'_, '_> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<Found, E> {
        self.gauge.note_value(text.len()).map(|()| Err(PLAIN_TEXT))
    }

    fn visit_unit<E>(self) -> Result<Found, E> {
        Ok(Ok(0))
    }

    fn visit_none<E>(self) -> Result<Found, E> {
        Ok(Ok(0))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Found, A::Error> {
        let Self { finder, gauge, room, of_list } = self;
        let mut all = Ok(0);
        while let Some(item) = items.next_element_seed(Node { finder: &mut *finder, gauge, room, of_list })? {
            if item != Err(PLAIN_TEXT) {
                all = all.and_then(|count| Ok(count + item?));
            }
        }
        Ok(all)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found, A::Error> {
        let Self { finder, gauge, mut room, of_list } = self;
        let mut object = Object { fields: Value::Object(Map::new()), is_too_large: false };
        let (mut items, first, mapping) = (None, finder.untyped.len(), gauge.mapping());
        while let Some(key) = map.next_key::<String>()? {
            mapping.note_key::<A::Error>(&key)?;
            if key == "items" {
                let own = Type::of(&object.fields);
                let may_be_list = own.kind.is_empty() || own.of_items().is_some();
                items = Some(match may_be_list && !object.is_too_large {
                    true => {
                        let of_list = &own.of_items().unwrap_or_default();
                        map.next_value_seed(Node { finder: &mut *finder, gauge, room, of_list })?
                    }
                    false => map.next_value_seed(Tree::new(gauge, &mut { Room::NONE })).map(|_| Ok(0))?,
                });
                continue;
            }
            // Of an object that is too large, only what names it is still built.
            if object.is_too_large {
                room = if NAMING_FIELDS.contains(&key.as_str()) { Room::OF_A_NAME } else { Room::NONE };
            }
            room.take(0, key.len());
            let unread = (key == "metadata").then_some("managedFields");
            let value = map.next_value_seed(Tree::new(gauge, &mut room).without(unread))?;
            match room.is_spent() {
                true => object.is_too_large = true,
                false => object.fields[key] = value,
            }
        }
        Ok(finder.close(object, items, first, of_list))
    }
}
