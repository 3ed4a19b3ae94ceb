//! Prints a query's rows as they come.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::FormatOptions;
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use datafusion::arrow::{csv, json};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use redferry::{Error, Result};

use super::arguments::Format;
use super::output::{Reader, print_bytes};

/// A table's widths come from its rows, so a long result is printed as several, and memory stays flat.
const ROWS_PER_TABLE: usize = 10_000;

enum Printer {
    Table { page: Vec<RecordBatch>, has_printed: bool },
    Csv { has_printed: bool },
    Json(Box<json::ArrayWriter<Vec<u8>>>),
}

/// Returns how many there were.
pub(super) async fn print(
    schema: SchemaRef,
    mut batches: BoxStream<'_, Result<RecordBatch>>,
    format: Format,
) -> Result<u64> {
    let unprintable = |cause| Error::usage(format!("the result cannot be printed in this format: {cause}"));
    let mut printer = match format {
        Format::Table => Printer::Table { page: Vec::new(), has_printed: false },
        Format::Csv => Printer::Csv { has_printed: false },
        Format::Json => Printer::Json(Box::new(json::WriterBuilder::new().with_explicit_nulls(true).build(Vec::new()))),
    };
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        if print_bytes(&printer.push(batch).map_err(unprintable)?)? == Reader::Gone {
            return Ok(rows);
        }
    }
    print_bytes(&printer.finish(schema).map_err(unprintable)?).map(|_| rows)
}

impl Printer {
    fn push(&mut self, batch: RecordBatch) -> Result<Vec<u8>, ArrowError> {
        match self {
            Self::Table { page, has_printed } => {
                page.push(batch);
                if page.iter().map(RecordBatch::num_rows).sum::<usize>() < ROWS_PER_TABLE {
                    return Ok(Vec::new());
                }
                *has_printed = true;
                as_table(&std::mem::take(page))
            }
            Self::Csv { has_printed } => {
                let mut writer =
                    csv::WriterBuilder::new().with_header(!std::mem::replace(has_printed, true)).build(Vec::new());
                writer.write(&batch)?;
                Ok(writer.into_inner())
            }
            Self::Json(writer) => {
                writer.write(&batch)?;
                Ok(std::mem::take(writer.get_mut()))
            }
        }
    }

    /// A result without rows still shows its columns. A statement without columns shows nothing.
    fn finish(mut self, schema: SchemaRef) -> Result<Vec<u8>, ArrowError> {
        let no_rows = RecordBatch::new_empty(schema.clone());
        match &mut self {
            Self::Json(writer) => {
                writer.finish()?;
                Ok([writer.get_ref().as_slice(), b"\n"].concat())
            }
            _ if schema.fields().is_empty() => Ok(Vec::new()),
            Self::Table { page, .. } if !page.is_empty() => as_table(page),
            Self::Table { has_printed: false, .. } => as_table(&[no_rows]),
            Self::Csv { has_printed: false } => self.push(no_rows),
            Self::Table { .. } | Self::Csv { .. } => Ok(Vec::new()),
        }
    }
}

fn as_table(batches: &[RecordBatch]) -> Result<Vec<u8>, ArrowError> {
    let table = pretty_format_batches_with_options(batches, &FormatOptions::new().with_null("NULL"))?.to_string();
    // A value must not be able to steer the terminal.
    Ok((table.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}") + "\n").into())
}
