//! What the values at one place in a table's rows have been: scalars, lists, objects, or a mixture.

use std::collections::HashMap;

use super::values::{Evidence, Judge, Kind};

/// A nested object with more keys than this is a map whose keys are data, and stays JSON text.
pub(super) const MAX_NESTED_KEYS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    pub(super) scalars: Evidence,
    pub(super) elements: Option<Box<Shape>>,
    pub(super) object: Option<Object>,
    /// Whether it has had objects with too many keys. Nothing more is then recorded of them.
    pub(super) is_map: bool,
}

/// Named shapes, in the order in which they were first seen.
#[derive(Clone, Debug, Default)]
pub(super) struct Object {
    pub(super) fields: Vec<(String, Shape)>,
    places: HashMap<String, usize>,
}

impl Object {
    /// The place of a field. It is mostly the `expected` one, since rows tend to keep their keys in order.
    pub(super) fn find(&self, name: &str, expected: usize) -> Option<usize> {
        match self.fields.get(expected) {
            Some((found, _)) if found == name => Some(expected),
            _ => self.places.get(name).copied(),
        }
    }

    pub(super) fn add(&mut self, name: &str, shape: Shape) -> usize {
        self.places.insert(name.to_owned(), self.fields.len());
        self.fields.push((name.to_owned(), shape));
        self.fields.len() - 1
    }

    pub(super) fn merge_field(&mut self, name: &str, expected: usize, shape: &Shape) -> usize {
        let place = self.find(name, expected).unwrap_or_else(|| self.add(name, Shape::default()));
        self.fields[place].1.merge(shape);
        place
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (place, (name, shape)) in other.fields.iter().enumerate() {
            self.merge_field(name, place, shape);
        }
    }

    /// The fields at every depth.
    pub(super) fn size(&self) -> usize {
        self.fields.iter().map(|(_, shape)| 1 + shape.size()).sum()
    }

    /// Visits the scalars at every depth.
    pub(super) fn visit(&self, visit: &mut impl FnMut(&Evidence)) {
        self.fields.iter().for_each(|(_, shape)| shape.visit(visit));
    }

    /// The kind of each field. Messages name a field with `prefix` before it.
    pub(super) fn settle(&self, prefix: &str, judge: &mut Judge) -> Vec<(String, Kind)> {
        self.fields
            .iter()
            .map(|(name, shape)| (name.clone(), shape.settle(&format!("{prefix}{name}"), judge)))
            .collect()
    }
}

impl Shape {
    fn merge(&mut self, other: &Self) {
        self.scalars.merge(&other.scalars);
        if let Some(elements) = &other.elements {
            self.elements.get_or_insert_default().merge(elements);
        }
        self.is_map |= other.is_map;
        if let Some(other) = other.object.as_ref().filter(|_| !self.is_map) {
            let object = self.object.get_or_insert_default();
            object.merge(other);
            self.is_map = object.fields.len() > MAX_NESTED_KEYS;
        }
        self.object.take_if(|_| self.is_map);
    }

    fn size(&self) -> usize {
        self.elements.as_ref().map_or(0, |elements| 1 + elements.size()) + self.object.as_ref().map_or(0, Object::size)
    }

    fn visit(&self, visit: &mut impl FnMut(&Evidence)) {
        visit(&self.scalars);
        self.elements.iter().for_each(|elements| elements.visit(visit));
        self.object.iter().for_each(|object| object.visit(visit));
    }

    fn settle(&self, name: &str, judge: &mut Judge) -> Kind {
        match (self.scalars.is_empty(), &self.elements, &self.object) {
            _ if self.is_map => Kind::Text,
            (_, None, None) => judge.scalars(name, &self.scalars),
            (true, Some(elements), None) => Kind::List(Box::new(elements.settle(name, judge))),
            (true, None, Some(object)) if !object.fields.is_empty() => {
                Kind::Struct(object.settle(&format!("{name}."), judge))
            }
            _ => Kind::Text,
        }
    }
}
