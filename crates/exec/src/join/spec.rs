//! What a join computes, and how its output is put together from rows of its two sides.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use nilas_kernels::{Isa, RowMask, RowsNeeded, set_places};
use nilas_scan::Switches;

use super::KeySlot;

pub(super) type Keys = Vec<Arc<dyn PhysicalExpr>>;

#[derive(Clone, Debug)]
pub(super) struct JoinSpec {
    pub(super) join_type: JoinType,
    pub(super) nulls_match: bool,
    /// Whether it is the anti join of `NOT IN`, which one NULL on either side can change.
    pub(super) not_in: bool,
    pub(super) build_keys: Keys,
    pub(super) probe_keys: Keys,
    /// What a pair of rows with equal keys must also pass.
    pub(super) residual: Option<JoinFilter>,
    /// Where each output column comes from.
    pub(super) columns: Vec<ColumnIndex>,
    pub(super) schema: SchemaRef,
    pub(super) build_schema: SchemaRef,
    /// The probe side's columns as values, though its scan may give the key as codes.
    pub(super) probe_schema: SchemaRef,
    /// The key columns that scans listen to, by index.
    pub(super) slots: Vec<(usize, Arc<KeySlot>)>,
    pub(super) switches: Switches,
}

/// The rows of one side that are returned on their own, once all their matches are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alone {
    None,
    Matched,
    Unmatched,
    /// All of them, each marked with whether it has a match.
    Marked,
}

/// Some rows of one side.
#[derive(Clone, Copy)]
pub(super) enum Rows<'a> {
    /// The side has no row here, so its columns are NULL.
    Absent,
    All(&'a RecordBatch),
    Some(&'a RecordBatch, &'a UInt32Array),
}

impl JoinSpec {
    /// Whether matching pairs of rows are returned.
    pub(super) fn returns_pairs(&self) -> bool {
        matches!(self.join_type, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full)
    }

    pub(super) fn build_alone(&self) -> Alone {
        match self.join_type {
            JoinType::LeftSemi => Alone::Matched,
            JoinType::Left | JoinType::Full | JoinType::LeftAnti => Alone::Unmatched,
            JoinType::LeftMark => Alone::Marked,
            _ => Alone::None,
        }
    }

    pub(super) fn probe_alone(&self) -> Alone {
        match self.join_type {
            JoinType::RightSemi => Alone::Matched,
            JoinType::Right | JoinType::Full | JoinType::RightAnti => Alone::Unmatched,
            JoinType::RightMark => Alone::Marked,
            _ => Alone::None,
        }
    }

    /// Whether a probe row without a match has no effect on the result.
    pub(super) fn ignores_unmatched_probe_rows(&self) -> bool {
        matches!(self.probe_alone(), Alone::None | Alone::Matched) && !self.not_in
    }

    pub(super) fn rows_needed(&self) -> RowsNeeded {
        let reads_build = self.columns.iter().any(|column| column.side == JoinSide::Left);
        match self.returns_pairs() {
            _ if reads_build || self.residual.is_some() || self.build_alone() != Alone::None => RowsNeeded::Always,
            true => RowsNeeded::IfKeysRepeat,
            false => RowsNeeded::Never,
        }
    }

    /// The output for `rows` rows of the two sides.
    pub(super) fn output(&self, build: Rows, probe: Rows, rows: usize) -> Result<RecordBatch> {
        assemble(&self.columns, &self.schema, [build, probe], None, rows)
    }

    /// The rows of one side's `batch` that are returned alone, given those that have a match.
    pub(super) fn output_alone(
        &self,
        side: JoinSide,
        batch: &RecordBatch,
        mut matched: RowMask,
    ) -> Result<RecordBatch> {
        let place = |rows| if side == JoinSide::Left { [rows, Rows::Absent] } else { [Rows::Absent, rows] };
        match if side == JoinSide::Left { self.build_alone() } else { self.probe_alone() } {
            Alone::None => return Ok(RecordBatch::new_empty(self.schema.clone())),
            Alone::Marked => {
                return assemble(&self.columns, &self.schema, place(Rows::All(batch)), Some(&matched), matched.len());
            }
            Alone::Unmatched => matched.invert(),
            Alone::Matched => {}
        }
        let chosen = (matched.count() != matched.len()).then(|| set_rows(&matched));
        let rows = chosen.as_ref().map_or(Rows::All(batch), |chosen| Rows::Some(batch, chosen));
        assemble(&self.columns, &self.schema, place(rows), None, matched.count())
    }
}

/// A batch of `columns` from the build side's rows, the probe side's and the `marks`.
pub(super) fn assemble(
    columns: &[ColumnIndex],
    schema: &SchemaRef,
    [build, probe]: [Rows; 2],
    marks: Option<&RowMask>,
    rows: usize,
) -> Result<RecordBatch> {
    let column = |(column, data_type): (&ColumnIndex, &DataType)| -> Result<ArrayRef> {
        let values = match (column.side, if column.side == JoinSide::Left { build } else { probe }, marks) {
            (JoinSide::None, _, Some(marks)) => Arc::new(BooleanArray::new(marks.clone().into_buffer(), None)),
            (JoinSide::None, ..) | (_, Rows::Absent, _) => new_null_array(data_type, rows),
            (_, Rows::All(batch), _) => batch.column(column.index).clone(),
            (_, Rows::Some(batch, chosen), _) => take(batch.column(column.index), chosen, None)?,
        };
        if matches!(data_type, DataType::Dictionary(..)) { Ok(values) } else { decoded(values) }
    };
    let columns = columns.iter().zip(schema.fields().iter().map(|field| field.data_type())).map(column);
    let options = RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?)
}

/// The values of the key expressions. Dictionaries stay as they are.
pub(super) fn evaluate(keys: &Keys, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    keys.iter().map(|key| key.evaluate(batch)?.into_array(batch.num_rows())).collect()
}

/// The values of a dictionary array, or any other array itself.
pub(super) fn decoded(array: ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(_, values) => Ok(cast(&array, values)?),
        _ => Ok(array),
    }
}

/// The numbers of the set rows.
pub(super) fn set_rows(mask: &RowMask) -> UInt32Array {
    set_places(Isa::best(), mask.bits()).into()
}
