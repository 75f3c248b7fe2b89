//! Deals a listed scan out to workers, evenly by size.

use std::cmp::Reverse;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;

use super::listing::{FILES_A_SHARE, Listing, Unit};
use super::share::SharedFile;
use super::{Aggregate, Expression, Plan, Portable};
use crate::ranges::Apart;
use crate::scan::{ScanExec, ShareExec};

/// A scan, and the part of it that each worker runs. Together these return each of its rows once.
pub struct Shares {
    /// The whole scan.
    pub scan: Plan,
    /// A node for each worker, to be sent in the scan's place.
    pub parts: Vec<Plan>,
}

impl Shares {
    /// `None` unless `node` is a scan whose files are listed.
    pub fn even(node: &Plan, workers: usize, portable: &Portable) -> Result<Option<Self>> {
        let Some((scan, Listing { units, .. })) = listed(node) else { return Ok(None) };
        let (all, mut sets) = (Vec::from_iter(0..units.len()), Vec::new());
        let most = bytes(&all, units) / workers as u64 / FILES_A_SHARE;
        for file in all.chunk_by(|&this, &next| units[this].file == units[next].file) {
            sets.extend(file.chunks(if bytes(file, units) > most { 1 } else { file.len() }).map(<[_]>::to_vec));
        }
        let shares = deal(sets, units, workers).into_iter().map(|share| (share, Vec::new()));
        Self::new(scan, shares.collect(), None, portable)
    }

    /// Shares of the scan below the aggregate `node` such that no group has rows in two, if that can be proven.
    pub fn apart(node: &Plan, workers: usize, portable: &Portable) -> Result<Option<Self>> {
        let proof = || {
            Aggregate::of(node)?.traced_keys()?;
            let (scan, listing) = listed(std::iter::successors(Some(node), |node| node.children().pop()).last()?)?;
            let (columns, _) = scan.predicates();
            let apart = listing.keys.as_ref()?.apart(&listing.units, workers, columns)?;
            let mut filters = apart.shares.iter().flat_map(|(_, filters)| filters);
            filters.all(|filter| portable.expression(filter, columns)).then_some((scan, apart))
        };
        proof().map_or(Ok(None), |(scan, Apart { shares, reason })| Self::new(scan, shares, Some(reason), portable))
    }

    fn new(
        scan: &ScanExec,
        shares: Vec<(Vec<usize>, Vec<Expression>)>,
        apart: Option<String>,
        portable: &Portable,
    ) -> Result<Option<Self>> {
        let Some(Listing { whole, units, .. }) = scan.listing() else { return Ok(None) };
        let schema = scan.plain(|_| false)?.schema();
        let travels = |filter: &Expression| filter.children().into_iter().all(|it| portable.expression(it, &schema));
        let (plain, total) = (Arc::new(scan.plain(travels)?), bytes(&Vec::from_iter(0..units.len()), units).max(1));
        let file = |own: &[usize]| SharedFile {
            row_groups: own.iter().filter_map(|&unit| units[unit].row_group).map(|group| group as u64).collect(),
            ..whole.files[units[own[0]].file].clone()
        };
        let part = |(own, filters): (Vec<usize>, Vec<Expression>)| {
            let files = own.chunk_by(|&this, &next| units[this].file == units[next].file).map(file).collect();
            let (share, part) = (whole.with_files(files), bytes(&own, units) as f64 / total as f64);
            Arc::new(ShareExec { scan: plain.clone(), share, filters, apart: apart.clone(), part }) as Plan
        };
        Ok(Some(Self { parts: shares.into_iter().map(part).collect(), scan: plain }))
    }
}

fn listed(node: &Plan) -> Option<(&ScanExec, &Listing)> {
    node.downcast_ref::<ScanExec>().and_then(|scan| Some((scan, scan.listing()?)))
}

fn bytes(set: &[usize], units: &[Unit]) -> u64 {
    set.iter().fold(0, |sum, &unit| sum.saturating_add(units[unit].bytes))
}

/// Gives each set of units, the largest first, to the worker that has least. Each worker's units are in order.
pub(crate) fn deal(mut sets: Vec<Vec<usize>>, units: &[Unit], workers: usize) -> Vec<Vec<usize>> {
    sets.sort_by_cached_key(|set| Reverse(bytes(set, units)));
    let mut shares = vec![(0u64, Vec::new()); workers];
    for set in sets {
        if let Some((load, share)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
            *load = load.saturating_add(bytes(&set, units));
            share.extend(set);
        }
    }
    shares.iter_mut().for_each(|(_, share)| share.sort_unstable());
    shares.into_iter().map(|(_, share)| share).collect()
}
