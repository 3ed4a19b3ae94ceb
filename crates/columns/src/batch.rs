//! Gathers rows into record batches of bounded size.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use redferry_core::{Changes, Column, Error, Result};

use crate::column::ColumnBuilder;
use crate::{Form, Value, source_schema};

const MAX_ROWS: usize = 8192;
/// A batch ends at the first row that takes it past this size, so wide rows need no more memory than narrow ones.
const MAX_BYTES: usize = 2 << 20;

/// Rows as the source holds them, in the types of the stage.
#[derive(Debug, Clone)]
pub struct Decoded {
    pub batch: RecordBatch,
    /// The (row, column) of each value in which U+FFFD stands for something that was not Unicode.
    pub invalid_text: Vec<(usize, usize)>,
    /// What the target's types could not keep.
    pub losses: Changes,
}

impl Decoded {
    /// Only these columns, in this order.
    pub fn project(self, positions: &[usize]) -> Result<Self> {
        let batch = self.batch.project(positions).map_err(Error::internal)?;
        let kept = |(row, column)| Some((row, positions.iter().position(|&position| position == column)?));
        let mut losses = self.losses;
        losses.retain_columns(|name| batch.schema_ref().index_of(name).is_ok());
        Ok(Self { batch, invalid_text: self.invalid_text.into_iter().filter_map(kept).collect(), losses })
    }

    /// The rows, for a reader that has no policy for invalid text.
    pub fn into_exact(self) -> Result<RecordBatch> {
        match self.invalid_text.first() {
            None => Ok(self.batch),
            Some(&(_, column)) => {
                let name = self.batch.schema_ref().field(column).name();
                Err(Error::unfit(format!("column {name} holds text that is not valid Unicode"))
                    .with_hint("Leave the column out, or migrate its table with --on-unfit"))
            }
        }
    }
}

/// Takes one [`Value`] per column and then [`Self::end_row`], without allocating per row or value.
pub struct BatchBuilder {
    schema: SchemaRef,
    columns: Vec<ColumnBuilder>,
    rows: usize,
    max_rows: usize,
    variable_bytes: usize,
    /// Drivers give their callbacks no way to fail, so the first fault waits here for [`Self::finish`].
    fault: Option<Error>,
}

impl BatchBuilder {
    pub fn new(columns: &[Column]) -> Self {
        Self::with_forms(columns, &vec![Form::Stored; columns.len()])
    }

    pub fn with_forms(columns: &[Column], forms: &[Form]) -> Self {
        let schema = source_schema(columns);
        let widths = schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(4));
        let max_rows = (MAX_BYTES / widths.sum::<usize>().max(1)).clamp(1, MAX_ROWS);
        let columns = columns.iter().zip(forms).map(|(column, &form)| ColumnBuilder::new(column.sql_type, form));
        Self { schema, columns: columns.collect(), rows: 0, max_rows, variable_bytes: 0, fault: None }
    }

    /// A value that does not fit its column's type makes the batch full, and [`Self::finish`] fail.
    #[inline(always)]
    pub fn push(&mut self, column: usize, value: Value<'_>) {
        match self.columns[column].push(self.rows, value) {
            Ok(bytes) => self.variable_bytes += bytes,
            Err(reason) => self.refuse(column, reason),
        }
    }

    /// Records that the value of `column` cannot be read exactly.
    #[cold]
    pub fn refuse(&mut self, column: usize, reason: &str) {
        let name = self.schema.field(column).name();
        self.fault.get_or_insert_with(|| Error::source(format!("column {name}: {reason}")));
        self.max_rows = 0;
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows >= self.max_rows || self.variable_bytes >= MAX_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 && self.fault.is_none()
    }

    /// Takes the finished rows, and leaves the builder ready for more.
    pub fn finish(&mut self) -> Result<Decoded> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let (mut arrays, mut invalid_text, mut losses) = (Vec::new(), Vec::new(), Changes::default());
        for (position, (column, field)) in self.columns.iter_mut().zip(self.schema.fields()).enumerate() {
            arrays.push(column.finish(self.rows, field.data_type()).map_err(Error::source)?);
            invalid_text.extend(column.invalid_rows.drain(..).map(|row| (row, position)));
            column.take_losses(field.name(), &mut losses);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        (self.rows, self.variable_bytes) = (0, 0);
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(Error::source)?;
        Ok(Decoded { batch, invalid_text, losses })
    }
}
