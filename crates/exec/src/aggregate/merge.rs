//! The second phase: threads take partitions, merge each one's states, and emit its groups.
//!
//! A partition that outgrows the memory limit is dealt out again under a new seed, to disk.

use std::sync::Arc;

use datafusion::error::Result;
use nilas_kernels::Seed;
use parking_lot::Mutex;

use super::budget::Budget;
use super::exchange::{Exchange, Piece};
use super::run::{Run, in_parallel};
use super::table::Table;
use super::worker::Worker;

/// Each level divides a partition by 64. What is too large after these is a single group.
const MAX_DEPTH: usize = 5;

/// States are merged this many at a time, so that the scratch arrays stay in cache.
const MERGED_ROWS: usize = 8192;

pub(super) async fn all(run: Arc<Run>, mut workers: Vec<Worker>) -> Result<()> {
    workers.retain(|worker| !worker.is_whole || !worker.shared.grouper().is_empty());
    if workers.len() == 1
        && let Some(only) = workers.pop_if(|only| only.is_whole)
    {
        return run.emit(only.shared.into_results(&run)?).await;
    }
    let flush = |mut worker: Worker| async { worker.flush().map(|()| worker) };
    let workers = in_parallel(workers.into_iter().map(flush)).await?;
    let is_dealt = workers.iter().any(|worker| worker.exchange.is_dealt());
    // Merging takes room too: a quarter of the states is ample for one partition in 64.
    let is_short = |worker: &Worker| {
        worker.exchange.has_spilled() || worker.budget.hold(worker.exchange.memory_size() / 4 * 5).is_err()
    };
    let spills = workers.iter().any(is_short);

    let (mut partitions, mut budgets) = (Vec::<Vec<Piece>>::new(), Vec::new());
    let settle = |Worker { mut exchange, mut budget, .. }| {
        let run = run.clone();
        async move {
            if spills {
                exchange.spill(&run)?;
            } else if is_dealt {
                exchange.deal(&run)?;
            }
            budget.waiting = exchange.memory_size();
            budget.release();
            Ok((exchange.finish()?, budget))
        }
    };
    for (own, budget) in in_parallel(workers.into_iter().map(settle)).await? {
        partitions.resize_with(own.len(), Vec::new);
        partitions.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
        budgets.push(budget);
    }
    let threads = run.threads().min(partitions.len());
    budgets.resize_with(threads.max(budgets.len()), || Budget::new(&run.task));
    let partitions = Arc::new(Mutex::new(partitions));
    in_parallel(budgets.into_iter().map(|budget| take_partitions(run.clone(), partitions.clone(), budget))).await?;
    Ok(())
}

async fn take_partitions(run: Arc<Run>, shared: Arc<Mutex<Vec<Vec<Piece>>>>, mut budget: Budget) -> Result<()> {
    let mut own = Vec::new();
    while let Some((pieces, depth)) = own.pop().or_else(|| Some((shared.lock().pop()?, 0))) {
        let (mut table, mut overflow) = (Table::new(&run.spec)?, None);
        for piece in pieces {
            tokio::task::consume_budget().await;
            let _timer = run.time.timer();
            let states = match piece {
                Piece::Held(states, bytes) => {
                    // The bytes may be another thread's, but each takes about an equal share.
                    budget.waiting = budget.waiting.saturating_sub(bytes);
                    states
                }
                Piece::Spilled(extent) => extent.read()?,
            };
            let rows = states.num_rows();
            run.report.note(|facts| facts.states_merged += rows);
            for start in (0..rows).step_by(MERGED_ROWS) {
                table.merge(&run.spec, &states.slice(start, MERGED_ROWS.min(rows - start)))?;
                match budget.hold(table.memory_needed()) {
                    Ok(()) if !table.is_full() => {}
                    Err(short) if depth == MAX_DEPTH => return Err(short),
                    _ => {
                        let overflow = overflow.get_or_insert_with(|| Exchange::new(Seed::random()));
                        spill(&run, std::mem::replace(&mut table, Table::new(&run.spec)?), overflow)?;
                    }
                }
            }
        }
        if let Some(mut overflow) = overflow {
            spill(&run, table, &mut overflow)?;
            own.extend(overflow.finish()?.into_iter().filter(|it| !it.is_empty()).map(|pieces| (pieces, depth + 1)));
        } else {
            let results = run.timed(|| table.into_results(&run))?;
            run.emit(results).await?;
        }
        budget.release();
    }
    Ok(())
}

fn spill(run: &Run, table: Table, exchange: &mut Exchange) -> Result<()> {
    exchange.add(run, table.into_states(run)?)?;
    exchange.spill(run)
}
