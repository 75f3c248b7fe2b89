//! Reads a column chunk's page index: the rows of each page, and their bounds.

use std::ops::Range;

use nilas_scan::Summary;

use super::{Column, Extent, Footer, Layout};
use crate::input::Input;
use crate::thrift::Thrift;

/// The rows and the summary of each page, if the index is there and agrees with itself.
pub(crate) fn summaries(
    input: &Input,
    footer: &Footer,
    group: usize,
    column: &Column,
) -> Option<Vec<(Range<usize>, Summary)>> {
    let chunk = footer.chunk(group, column.leaves.start);
    if column.layout != Layout::Flat || chunk.column_index.1 <= 0 || chunk.offset_index.1 <= 0 {
        return None;
    }
    let _held = input.fetch([chunk.column_index, chunk.offset_index]);
    let read = |(offset, len): Extent| input.read(input.source.range(offset, len).ok()?).ok();
    let mut starts = first_rows(&read(chunk.offset_index)?)?;
    let pages = starts.len();
    starts.push(footer.rows[group]);
    if starts[0] != 0 || !starts.is_sorted_by(|a, b| a < b) {
        return None;
    }

    let index = read(chunk.column_index)?;
    let (mut all_null, mut lows, mut highs, mut nulls) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let parsed = Thrift::new(&index).fields(|thrift, id| {
        match id {
            1 => all_null = thrift.list(Thrift::bool)?,
            2 => lows = thrift.list(Thrift::binary)?,
            3 => highs = thrift.list(Thrift::binary)?,
            5 => nulls = thrift.list(Thrift::int)?,
            _ => {}
        }
        Ok(())
    });
    if parsed.is_err() || [all_null.len(), lows.len(), highs.len()] != [pages; 3] || ![0, pages].contains(&nulls.len())
    {
        return None;
    }
    let summary = |page: usize| {
        let rows = starts[page]..starts[page + 1];
        // Some writers mark a page without statistics as all NULL, so only the count is believed.
        let bounds = if all_null[page] { [None; 2] } else { [Some(lows[page]), Some(highs[page])] };
        let nulls = nulls.get(page).copied().filter(|&nulls| all_null[page] == (nulls == rows.len() as i64));
        (rows.clone(), footer.summarise(column, bounds, false, nulls, rows.len() as i64))
    };
    Some((0..pages).map(summary).collect())
}

/// The first row of each page, from an `OffsetIndex`.
fn first_rows(index: &[u8]) -> Option<Vec<usize>> {
    let mut starts = Vec::new();
    let mut location = |thrift: &mut Thrift| {
        thrift.fields(|thrift, id| if id == 3 { thrift.int().map(|row| starts.push(row as usize)) } else { Ok(()) })
    };
    Thrift::new(index).fields(|thrift, id| if id == 1 { thrift.each(&mut location) } else { Ok(()) }).ok()?;
    Some(starts)
}
