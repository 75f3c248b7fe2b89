//! Finds a cheap tree of joins: by dynamic programming over connected sets of relations, or greedily if they are many.
//!
//! Trees may be bushy. A tie goes to the candidate that is met first, and the graph's order is not the query's.

use std::cell::OnceCell;
use std::collections::HashMap;

use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;

use super::cost::{self, Priced};
use super::graph::Graph;
use super::region::Set;

/// Twelve relations that all meet can be split in 260,000 ways, which takes a few milliseconds.
const MAX_EXHAUSTIVE: usize = 12;

/// In the greedy search, what each row of a join's result is expected to cost later on.
const LATER_ROW: f64 = 4.0;

/// Tables may meet without a condition if they make no more combinations than this, even unfiltered.
const TINY_PRODUCT: f64 = 10_000.0;

/// The cheapest known way to join a set of relations.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) set: Set,
    /// The relations of the last join's build side; none for a single relation.
    pub(super) build: Set,
    pub(super) priced: Priced,
    neighbours: Set,
    keyed: Set,
    /// The relation at the end of the chain of probe sides, whose scan gets their runtime filters.
    streamed: usize,
    /// The product of its relations' unfiltered rows.
    combinations: f64,
}

impl Step {
    fn may_meet(&self, other: &Step) -> bool {
        self.neighbours & other.set != 0 || self.combinations * other.combinations <= TINY_PRODUCT
    }
}

/// The steps of one tree, by their sets.
pub(super) type Tree = HashMap<Set, Step>;

pub(super) fn cheapest(graph: &Graph) -> Result<Tree> {
    let leaf = |relation: usize| {
        let (node, estimate) = (&graph.nodes[relation], &graph.relations[relation].estimate);
        let priced = Priced { rows: estimate.rows, width: node.width, fixed: 0.0, streamed: estimate.work };
        let (neighbours, keyed) = (node.neighbours, node.keyed);
        Step {
            set: 1 << relation,
            build: 0,
            priced,
            neighbours,
            keyed,
            streamed: relation,
            combinations: estimate.unfiltered,
        }
    };
    let leaves: Vec<_> = (0..graph.nodes.len()).map(leaf).collect();
    let best = (leaves.len() <= MAX_EXHAUSTIVE).then(|| exhaustive(graph, &leaves)).flatten();
    best.or_else(|| greedy(graph, leaves)).ok_or_else(|| internal_datafusion_err!("joins have no valid order"))
}

fn exhaustive(graph: &Graph, leaves: &[Step]) -> Option<Tree> {
    let all = graph.all() as usize;
    let mut best: Vec<Option<Step>> = vec![None; all + 1];
    leaves.iter().for_each(|leaf| best[leaf.set as usize] = Some(*leaf));
    let sizes = vec![OnceCell::new(); all + 1];
    let rows = |set: Set| *sizes[set as usize].get_or_init(|| graph.rows(set));
    for set in (1..=all).filter(|set| !set.is_power_of_two()) {
        // Each split is met once, as the part without the set's first relation.
        let (rest, mut cheapest) = (set & (set - 1), None::<Step>);
        let mut part = rest;
        while part != 0 {
            if let (Some(a), Some(b)) = (&best[set ^ part], &best[part])
                && a.may_meet(b)
                && let Some(step) = join(graph, a, b, rows)
                && cheapest.is_none_or(|known| step.priced.total() < known.priced.total())
            {
                cheapest = Some(step);
            }
            part = (part - 1) & rest;
        }
        best[set] = cheapest;
    }
    let (mut tree, mut wanted) = (Tree::new(), vec![graph.all()]);
    while let Some(set) = wanted.pop() {
        let step = best[set as usize]?;
        wanted.extend([step.build, set ^ step.build].into_iter().filter(|_| step.build != 0));
        tree.insert(set, step);
    }
    Some(tree)
}

/// Joins the two trees whose join costs least, now and later, until one is left.
fn greedy(graph: &Graph, leaves: Vec<Step>) -> Option<Tree> {
    let candidate = |a: &Step, b: &Step| {
        let step = join(graph, a, b, |set| graph.rows(set))?;
        Some((step.priced.total() - a.priced.total() - b.priced.total() + step.priced.rows * LATER_ROW, step))
    };
    let (mut tree, mut roots, mut candidates) = (Tree::new(), Vec::<Step>::new(), Vec::new());
    let mut waiting = leaves;
    loop {
        for step in waiting.drain(..) {
            let neighbours = roots.iter().filter(|root| root.may_meet(&step));
            candidates.extend(neighbours.filter_map(|root| candidate(root, &step)));
            roots.push(step);
            tree.insert(step.set, step);
        }
        if roots.len() == 1 {
            return Some(tree);
        }
        if candidates.is_empty() {
            let pairs = roots.iter().enumerate().flat_map(|(nth, a)| roots[..nth].iter().map(move |b| (a, b)));
            candidates.extend(pairs.filter_map(|(a, b)| candidate(a, b)));
        }
        let (_, step) = *candidates.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        roots.retain(|root| root.set & step.set == 0);
        candidates.retain(|(_, other)| other.set & step.set == 0);
        waiting.push(step);
    }
}

/// The relation that `set` consists of, if it is one that must be attached.
pub(super) fn lone_attachment(graph: &Graph, set: Set) -> Option<usize> {
    let first = set.trailing_zeros() as usize;
    (set.is_power_of_two() && graph.nodes[first].attached.is_some()).then_some(first)
}

/// The join of two trees on its cheaper build side, unless they cannot be joined yet.
fn join(graph: &Graph, a: &Step, b: &Step, rows_of: impl Fn(Set) -> f64) -> Option<Step> {
    let rows = rows_of(a.set | b.set);
    let (a, b) = if lone_attachment(graph, a.set).is_some() { (b, a) } else { (a, b) };
    let (on_a, on_b) = match lone_attachment(graph, b.set) {
        None => {
            let price = |build: &Step, probe: &Step| {
                let scanned: Set = 1 << probe.streamed;
                let is_filtered = build.keyed & scanned != 0;
                let passing = if is_filtered { rows_of(build.set | scanned) / rows_of(scanned) } else { 1.0 };
                let passing = passing.max(rows / probe.priced.rows);
                cost::join(&build.priced, &probe.priced, a.keyed & b.set != 0, passing, rows)
            };
            (price(a, b), Some(price(b, a)))
        }
        Some(relation) => {
            let (needs, matching) = graph.nodes[relation].attached.as_ref()?;
            let join = graph.relations[relation].attachment.as_ref()?;
            if needs & !a.set != 0 || lone_attachment(graph, a.set).is_some() {
                return None;
            }
            let [on_a, on_b] =
                cost::both_ways(join.join_type, [&a.priced, &b.priced], !join.on.is_empty(), matching, rows);
            // NOT IN has no mirror image.
            (on_a, Some(on_b).filter(|_| !join.null_aware))
        }
    };
    let (build, probe, priced) = match on_b {
        Some(on_b) if on_b.total() < on_a.total() => (b, a, on_b),
        _ => (a, b, on_a),
    };
    let (neighbours, keyed) = (a.neighbours | b.neighbours, a.keyed | b.keyed);
    let (streamed, combinations) = (probe.streamed, a.combinations * b.combinations);
    Some(Step { set: a.set | b.set, build: build.set, priced, neighbours, keyed, streamed, combinations })
}
