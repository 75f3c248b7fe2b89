//! A writer's Avro schema, reduced to what decides how its values are laid out.
//!
//! A name can be used only once its definition is complete, so no schema is recursive.

use std::collections::HashMap;
use std::sync::Arc;

use nilas_scan::{Error, Result};
use serde_json::Value as Json;

/// Decoding recurses this deep at most. A manifest's schema has six levels.
const MAX_DEPTH: usize = 32;

/// The most types in a schema, counting a named type at each use. A manifest's has about eighty.
const MAX_NODES: usize = 4096;

/// The layout of one value.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    Null,
    Boolean,
    /// An int or an enum's index.
    Int,
    /// A long, with its ticks per second if it is marked as a time.
    Long(Option<i64>),
    Float,
    Double,
    /// Bytes or a string.
    Bytes,
    Fixed(usize),
    Array(Arc<Node>),
    /// An array of records of an int `key` and a value, which is how Iceberg stores column metrics.
    Pairs(Payload),
    Map(Arc<Node>),
    Union(Arc<[Node]>),
    Record(Arc<[Field]>),
}

/// The type of the values in [`Node::Pairs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Long,
    Bytes,
}

/// A field of a record.
#[derive(Debug)]
pub(crate) struct Field {
    /// The id that the writer gave it.
    pub(crate) id: Option<i32>,
    /// That id, or else the one that the reader knows its name by, or else -1.
    pub(crate) role: i32,
    pub(crate) node: Node,
}

impl Node {
    /// Compiles a schema. `names` gives the ids of fields that carry none.
    pub(crate) fn parse(text: &[u8], names: &[(&str, i32)]) -> Result<Node> {
        let json = serde_json::from_slice(text).map_err(|error| malformed(&error.to_string()))?;
        Ok(Compiler { names, defined: HashMap::new() }.compile(&json)?.node)
    }

    /// The fields of a record, or of the record in a union.
    pub(crate) fn fields(&self) -> Option<&Arc<[Field]>> {
        match self {
            Self::Record(fields) => Some(fields),
            Self::Union(branches) => branches.iter().find_map(Self::fields),
            _ => None,
        }
    }
}

#[derive(Clone)]
struct Compiled {
    node: Node,
    depth: usize,
    nodes: usize,
}

impl Compiled {
    fn new(node: Node, children: &[Compiled]) -> Result<Self> {
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let nodes = 1 + children.iter().map(|child| child.nodes).sum::<usize>();
        if depth > MAX_DEPTH || nodes > MAX_NODES {
            let limits = format!("{MAX_DEPTH} levels or {MAX_NODES} types");
            return Err(Error::unsupported(format!("its Avro schema is beyond the limit of {limits}")));
        }
        Ok(Self { node, depth, nodes })
    }
}

struct Compiler<'a> {
    names: &'a [(&'a str, i32)],
    defined: HashMap<&'a str, Compiled>,
}

impl<'a> Compiler<'a> {
    fn compile(&mut self, json: &'a Json) -> Result<Compiled> {
        match json {
            Json::String(name) => self.named(name),
            Json::Array(branches) => {
                let branches = branches.iter().map(|branch| self.compile(branch)).collect::<Result<Vec<_>>>()?;
                Compiled::new(Node::Union(branches.iter().map(|branch| branch.node.clone()).collect()), &branches)
            }
            Json::Object(_) => self.object(json),
            _ => Err(malformed("a type is missing")),
        }
    }

    fn named(&self, name: &str) -> Result<Compiled> {
        let node = match name {
            "null" => Node::Null,
            "boolean" => Node::Boolean,
            "int" => Node::Int,
            "long" => Node::Long(None),
            "float" => Node::Float,
            "double" => Node::Double,
            "bytes" | "string" => Node::Bytes,
            _ => {
                let found = self.defined.get(name).or_else(|| self.defined.get(unqualified(name)));
                return found.cloned().ok_or_else(|| malformed(&format!("type '{name}' is not defined")));
            }
        };
        Compiled::new(node, &[])
    }

    fn object(&mut self, json: &'a Json) -> Result<Compiled> {
        let compiled = match json["type"].as_str() {
            Some("record" | "error") => self.record(json)?,
            Some("enum") => Compiled::new(Node::Int, &[])?,
            Some("fixed") => {
                let size = json["size"].as_u64().and_then(|size| usize::try_from(size).ok());
                Compiled::new(Node::Fixed(size.ok_or_else(|| malformed("a fixed type has no size"))?), &[])?
            }
            Some("array") => {
                let item = self.compile(&json["items"])?;
                let pairs = payload(&item.node).filter(|_| json["items"]["fields"][0]["name"] == "key");
                return Compiled::new(
                    pairs.map_or_else(|| Node::Array(item.node.clone().into()), Node::Pairs),
                    &[item],
                );
            }
            Some("map") => {
                let value = self.compile(&json["values"])?;
                return Compiled::new(Node::Map(value.node.clone().into()), &[value]);
            }
            Some("long") => return Compiled::new(Node::Long(json["logicalType"].as_str().and_then(ticks)), &[]),
            _ => return self.compile(&json["type"]),
        };
        if let Some(name) = json["name"].as_str() {
            self.defined.insert(name, compiled.clone());
            self.defined.insert(unqualified(name), compiled.clone());
        }
        Ok(compiled)
    }

    fn record(&mut self, json: &'a Json) -> Result<Compiled> {
        let listed = json["fields"].as_array().ok_or_else(|| malformed("a record has no fields"))?;
        let types = listed.iter().map(|field| self.compile(&field["type"])).collect::<Result<Vec<_>>>()?;
        let fields = listed.iter().zip(&types).map(|(field, compiled)| {
            let id = field["field-id"].as_i64().and_then(|id| i32::try_from(id).ok());
            let by_name = || self.names.iter().find(|(name, _)| field["name"] == *name).map(|&(_, id)| id);
            Field { id, role: id.or_else(by_name).unwrap_or(-1), node: compiled.node.clone() }
        });
        Compiled::new(Node::Record(fields.collect()), &types)
    }
}

fn payload(item: &Node) -> Option<Payload> {
    let Node::Record(fields) = item else { return None };
    match &**fields {
        [Field { node: Node::Int, .. }, Field { node: Node::Long(_), .. }] => Some(Payload::Long),
        [Field { node: Node::Int, .. }, Field { node: Node::Bytes, .. }] => Some(Payload::Bytes),
        _ => None,
    }
}

fn ticks(logical_type: &str) -> Option<i64> {
    match logical_type.rsplit('-').next()? {
        "millis" => Some(1_000),
        "micros" => Some(1_000_000),
        "nanos" => Some(1_000_000_000),
        _ => None,
    }
}

fn unqualified(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn malformed(why: &str) -> Error {
    Error::damaged(format!("its Avro schema is malformed: {why}"))
}
