//! What each task did, as its worker tells it and `EXPLAIN ANALYZE` shows it.
//!
//! A task's report is one metric, labelled with its plan as the worker would show it, and a few exact figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion_distributed::{NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec, TaskKey, TaskMetrics};
use nilas_exec::shipping::{Plan, scanned};
use parking_lot::Mutex;

const PLAN: &str = "nilas_plan";

/// First the bytes that came over the network in each way, and then the work of the scans.
const FIGURES: [&str; 5] = ["bytes_shuffled", "bytes_broadcast", "bytes_gathered", "scanned_rows", "scanned_bytes"];
const NETWORK: usize = 3;

type Figures = [usize; FIGURES.len()];

/// The reports of one attempt, by stage and task. A task that no one read from gives none.
#[derive(Default)]
pub(crate) struct Reports(Mutex<BTreeMap<(usize, usize), Report>>);

struct Report {
    worker: Arc<str>,
    plan: String,
    figures: Figures,
}

/// The report on a task that has run `plan`.
pub(crate) fn of(plan: &Plan) -> MetricsSet {
    let metrics = ExecutionPlanMetricsSet::new();
    MetricBuilder::new(&metrics).with_new_label(PLAN, text(plan)).global_counter(PLAN);
    for (name, figure) in FIGURES.into_iter().zip(figures(plan)) {
        MetricBuilder::new(&metrics).global_counter(name).add(figure);
    }
    metrics.clone_inner()
}

fn text(plan: &Plan) -> String {
    let shown = DisplayableExecutionPlan::with_metrics(&**plan);
    // A node writes its further lines as if it were the root.
    let (mut text, mut margin) = (String::new(), 0);
    for line in shown.indent(false).to_string().lines() {
        let is_detail = line.starts_with("    | ");
        margin = if is_detail { margin } else { line.len() - line.trim_start().len() };
        text += &format!("{:1$}{line}\n", "", if is_detail { margin } else { 0 });
    }
    text
}

fn figures(plan: &Plan) -> Figures {
    let (rows, bytes) = scanned(plan).unwrap_or_default();
    let mut figures = [0, 0, 0, rows as usize, bytes as usize];
    // The walk cannot fail.
    let _ = plan.apply(|node| {
        let ways =
            [node.is::<NetworkShuffleExec>(), node.is::<NetworkBroadcastExec>(), node.is::<NetworkCoalesceExec>()];
        if let Some(way) = ways.into_iter().position(|is| is) {
            figures[way] += sum(&node.metrics().unwrap_or_default(), "bytes_transferred");
        }
        Ok(TreeNodeRecursion::Continue)
    });
    figures
}

fn sum(metrics: &MetricsSet, name: &str) -> usize {
    metrics.iter().filter(|metric| metric.value().name() == name).map(|metric| metric.value().as_usize()).sum()
}

impl Reports {
    pub(crate) fn add(&self, key: TaskKey, worker: &Arc<str>, metrics: &TaskMetrics) {
        let found = metrics.pre_order_plan_metrics.iter().find_map(|node| {
            let plan = node.iter().flat_map(|metric| metric.labels()).find(|label| label.name() == PLAN)?;
            let figures = FIGURES.map(|name| sum(node, name));
            Some(Report { worker: worker.clone(), plan: plan.value().to_owned(), figures })
        });
        self.0.lock().extend(found.map(|report| ((key.stage_id, key.task_number), report)));
    }

    /// The coordinator's own part of the plan and every task's, then the sums. `losses` ended earlier attempts.
    pub(crate) fn show(&self, head: Option<Plan>, losses: &[String]) -> String {
        let (mut lines, mut workers) = (Vec::new(), BTreeMap::<_, (usize, Figures)>::new());
        let mut section = |title: String, plan: &str| {
            lines.push(title);
            lines.extend(plan.lines().map(|line| format!("  {line}")));
        };
        let mut all = head.as_ref().map(figures).unwrap_or_default();
        section("coordinator:".to_owned(), &head.as_ref().map(text).unwrap_or_default());
        for (&(stage, task), Report { worker, plan, figures }) in self.0.lock().iter().rev() {
            section(format!("stage {stage}, task {task}, on {worker}:"), plan);
            let (tasks, own) = workers.entry(worker.clone()).or_default();
            *tasks += 1;
            for (index, figure) in figures.iter().enumerate() {
                (own[index], all[index]) = (own[index] + figure, all[index] + figure);
            }
        }
        let list = |figures: &Figures, range: std::ops::Range<usize>| {
            range.map(|index| format!("{}={}", FIGURES[index], figures[index])).collect::<Vec<_>>().join(" ")
        };
        for (worker, (tasks, own)) in &workers {
            lines.push(format!("worker {worker}: tasks={tasks} {}", list(own, NETWORK..FIGURES.len())));
        }
        lines.extend(losses.iter().map(|why| format!("lost: {why}")));
        lines.push(format!("network: {} attempts={}", list(&all, 0..NETWORK), losses.len() + 1));
        lines.join("\n")
    }
}
