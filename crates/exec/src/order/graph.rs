//! A region as a graph: which relations meet, and how many rows any set of them gives when joined.
//!
//! A set's size does not depend on the order in which it is joined. Factors are kept as logarithms, since the
//! product of a hundred tables' rows fits no float.

use std::collections::HashMap;

use datafusion::common::{Column, NullEquality};
use datafusion::logical_expr::Expr;

use super::cost;
use super::estimate::{Matching, Values, bounded, joint_domain, richest};
use super::region::{Key, Region, Relation, Set, condition, members};
use super::selectivity::share_of;

/// The words that a value of no fixed width is guessed to take.
const VARIABLE_WORDS: f64 = 3.0;

/// No filter is believed to leave less, so that its logarithm is finite.
const MIN_SHARE: f64 = 1e-15;

pub(super) struct Graph {
    pub(super) relations: Vec<Relation>,
    pub(super) nodes: Vec<Node>,
    /// Sets of expressions that the keys make equal and not NULL, each in order of growing domain.
    pub(super) classes: Vec<Vec<Member>>,
    pub(super) predicates: Vec<Predicate>,
    /// The relation behind each column, and what the column holds.
    pub(super) columns: HashMap<Column, (usize, Values)>,
}

/// What the search needs to know of a relation.
#[derive(Default)]
pub(super) struct Node {
    /// The relations that it may be joined to directly.
    pub(super) neighbours: Set,
    /// Those of them with which it shares a key.
    pub(super) keyed: Set,
    /// The words of its rows that the region returns.
    pub(super) width: f64,
    /// If it is attached: the relations that its condition reads, and how their rows meet its own.
    pub(super) attached: Option<(Set, Matching)>,
    /// The logarithm of what it multiplies a set's rows by.
    factor: f64,
    /// Earlier relations that share several keys with it, and how much those keys overstate each other. Largest first.
    joint_keys: Vec<(usize, f64)>,
}

/// An expression over one relation.
pub(super) struct Member {
    pub(super) relation: usize,
    pub(super) expr: Expr,
    values: Values,
    /// The logarithms of its domain, and of its share of rows that are not NULL.
    logs: [f64; 2],
}

/// A condition that applies as soon as all its relations are joined.
pub(super) struct Predicate {
    pub(super) relations: Set,
    pub(super) filter: Expr,
    /// The same as a key, with the relations of each side, if it is an equality that belongs to no class.
    pub(super) key: Option<(Key, [Set; 2])>,
    factor: f64,
}

impl Graph {
    pub(super) fn new(Region { relations, keys, filters, outputs, .. }: Region) -> Self {
        let mut columns = HashMap::new();
        for (index, relation) in relations.iter().enumerate() {
            let values = relation.estimate.columns.iter().copied().chain([Values::all_of(2.0)]);
            columns.extend(relation.columns().into_iter().zip(values.map(|values| (index, values))));
        }
        let nodes = relations.iter().map(|relation| Node { factor: relation.estimate.rows.ln(), ..Node::default() });
        let mut graph =
            Self { nodes: nodes.collect(), relations, classes: Vec::new(), predicates: Vec::new(), columns };
        for (column, &(relation, _)) in outputs.iter().filter_map(|column| Some((column, graph.columns.get(column)?))) {
            let field = graph.relations[relation].plan.schema().qualified_field_from_column(column).ok();
            let bytes = field.and_then(|(_, field)| field.data_type().primitive_width());
            graph.nodes[relation].width += bytes.map_or(VARIABLE_WORDS, |bytes| bytes as f64 / 8.0);
        }
        (0..graph.nodes.len()).for_each(|relation| graph.attach(relation));
        keys.into_iter().for_each(|key| graph.add_key(key));
        filters.into_iter().for_each(|filter| graph.add_predicate(filter, None));
        graph.link_classes();
        graph.link_cross_products();
        graph
    }

    pub(super) fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.nodes.len())
    }

    /// The rows that the relations of `set` give, under every condition among them.
    pub(super) fn rows(&self, set: Set) -> f64 {
        let has = |relation: usize| set >> relation & 1 == 1;
        let mut log = 0.0;
        for node in members(set).map(|relation| &self.nodes[relation]) {
            log += node.factor + node.joint_keys.iter().find(|(other, _)| has(*other)).map_or(0.0, |(_, log)| *log);
        }
        for class in &self.classes {
            let mut present = class.iter().filter(|member| has(member.relation));
            let Some(smallest) = present.next() else { continue };
            // The smallest domain is taken to lie within each of the others.
            let others = present.filter(|member| member.relation != smallest.relation);
            let others = others.map(|member| member.logs[1] - member.logs[0]).reduce(|a, b| a + b);
            log += others.map_or(0.0, |others| others + smallest.logs[1]);
        }
        let applied = self.predicates.iter().filter(|predicate| predicate.relations & !set == 0);
        bounded((log + applied.map(|predicate| predicate.factor).sum::<f64>()).exp())
    }

    fn column(&self, column: &Column) -> Option<Values> {
        self.columns.get(column).map(|(_, values)| *values)
    }

    fn values(&self, expr: &Expr) -> Values {
        richest(expr, &|column| self.column(column))
    }

    fn relations_of(&self, expr: &Expr) -> Set {
        let owners = expr.column_refs().into_iter().filter_map(|column| self.columns.get(column));
        owners.fold(0, |set, (relation, _)| set | 1 << relation)
    }

    fn unfiltered(&self, set: Set) -> f64 {
        members(set).map(|relation| self.relations[relation].estimate.unfiltered).fold(1.0, f64::max)
    }

    fn link(&mut self, set: Set, keyed: bool) {
        for relation in members(set) {
            self.nodes[relation].neighbours |= set & !(1 << relation);
            self.nodes[relation].keyed |= if keyed { set & !(1 << relation) } else { 0 };
        }
    }

    fn attach(&mut self, relation: usize) {
        let Relation { attachment: Some(join), estimate, .. } = &self.relations[relation] else { return };
        let needs = condition(join).fold(0, |set, expr| set | self.relations_of(expr)) & !(1 << relation);
        let keys: Vec<_> = join.on.iter().map(|(left, right)| (self.values(left), self.values(right))).collect();
        let residual = join.filter.as_ref().map_or(1.0, |filter| share_of(filter, &|column| self.column(column)));
        let matching = Matching::of(&keys, self.unfiltered(needs), estimate, residual);
        self.nodes[relation].factor = cost::growth(join.join_type, &matching).max(MIN_SHARE).ln();
        self.nodes[relation].attached = Some((needs, matching));
        self.link(needs | 1 << relation, false);
    }

    fn add_key(&mut self, key: Key) {
        let sides = [0, 1].map(|side| self.relations_of(&key.sides[side]));
        // An attached relation's columns may be NULL for want of a match, so they are compared only after its join.
        let is_plain = |set: Set| set.count_ones() == 1 && members(set).all(|only| self.nodes[only].attached.is_none());
        if key.nulls == NullEquality::NullEqualsNull || sides[0] == sides[1] || !sides.into_iter().all(is_plain) {
            return self.add_predicate(key.as_filter(), Some((key, sides)));
        }
        let mut class = Vec::new();
        for (expr, set) in key.sides.into_iter().zip(sides) {
            let is_same = |member: &Member| member.expr == expr;
            if let Some(known) = self.classes.iter().position(|class| class.iter().any(is_same)) {
                class.extend(self.classes.remove(known));
            } else if !class.iter().any(is_same) {
                let values = self.values(&expr);
                let logs = [values.domain.ln(), values.valid.max(MIN_SHARE).ln()];
                class.push(Member { relation: set.trailing_zeros() as usize, expr, values, logs });
            }
        }
        self.classes.push(class);
    }

    fn add_predicate(&mut self, filter: Expr, key: Option<(Key, [Set; 2])>) {
        let share = match &key {
            Some((key, _)) => 1.0 / key.sides.iter().map(|side| self.values(side).domain).fold(1.0, f64::max),
            None => share_of(&filter, &|column| self.column(column)),
        };
        let read = self.relations_of(&filter);
        self.link(read, key.is_some());
        let relations = if read == 0 { self.all() } else { read };
        self.predicates.push(Predicate { relations, filter, key, factor: share.max(MIN_SHARE).ln() });
    }

    fn link_classes(&mut self) {
        let name = |member: &Member| (member.relation, member.expr.to_string());
        for class in &mut self.classes {
            class.sort_by_cached_key(|member| (member.values.domain as u128, name(member)));
            narrow_to_used(class, &self.relations);
        }
        self.classes.sort_by_cached_key(|class| class.first().map(name));
        let set_of = |class: &Vec<Member>| class.iter().fold(0, |set: Set, member| set | 1 << member.relation);
        let sets: Vec<Set> = self.classes.iter().map(set_of).collect();
        sets.iter().for_each(|&set| self.link(set, true));
        for later in 0..self.nodes.len() {
            let mut joint_keys = Vec::new();
            for earlier in members(self.nodes[later].keyed & ((1 << later) - 1)) {
                let pair: Set = 1 << earlier | 1 << later;
                let shared = self.classes.iter().zip(&sets).filter(|(_, set)| *set & pair == pair);
                let domains = shared.filter_map(|(class, _)| class.iter().rfind(|it| pair >> it.relation & 1 == 1));
                let domains: Vec<_> = domains.map(|member| member.values.domain).collect();
                if domains.len() > 1 {
                    let joint = joint_domain(domains.iter().copied(), self.unfiltered(1 << earlier));
                    joint_keys.push((earlier, domains.iter().map(|domain| domain.ln()).sum::<f64>() - joint.ln()));
                }
            }
            joint_keys.sort_by(|a, b| b.1.total_cmp(&a.1));
            self.nodes[later].joint_keys = joint_keys;
        }
    }

    /// Lets relations meet without a condition if no chain of conditions connects them.
    fn link_cross_products(&mut self) {
        let reach = |relation: usize| {
            let (mut reached, mut new): (Set, Set) = (0, 1 << relation);
            while new != 0 {
                reached |= new;
                new = members(new).fold(0, |set, next| set | self.nodes[next].neighbours) & !reached;
            }
            reached
        };
        let reached: Vec<Set> = (0..self.nodes.len()).map(reach).collect();
        for (later, reached) in reached.into_iter().enumerate() {
            for earlier in members(!reached & ((1 << later) - 1)) {
                self.link(1 << earlier | 1 << later, false);
            }
        }
    }
}

/// Narrows each member's domain to the values that the first, which has the fewest, can meet.
fn narrow_to_used(class: &mut [Member], relations: &[Relation]) {
    let Some((facts, others)) = class.split_first_mut() else { return };
    let rows = |member: &Member| relations[member.relation].estimate.unfiltered;
    for member in others.iter_mut().filter(|member| rows(member) < rows(facts)) {
        member.logs[0] = member.values.domain_for(facts.values).ln();
    }
}
