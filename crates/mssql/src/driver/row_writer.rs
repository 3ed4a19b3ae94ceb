//! Hands each value that mssql-tds decodes to the batch builder, with no row object in between.

use std::borrow::Cow;
use std::mem::{self, MaybeUninit};

use mssql_tds::datatypes::column_values::{
    SqlDate, SqlDateTime, SqlDateTime2, SqlDateTimeOffset, SqlMoney, SqlSmallDateTime, SqlSmallMoney, SqlTime, SqlXml,
};
use mssql_tds::datatypes::decoder::DecimalParts;
use mssql_tds::datatypes::row_writer::{RowWriter, ValueKind};
use mssql_tds::datatypes::sql_json::SqlJson;
use mssql_tds::datatypes::sql_string::{EncodingType, ResolvedEncoding};
use mssql_tds::datatypes::sql_vector::SqlVector;
use mssql_tds::token::tokens::SqlCollation;
use redferry_columns::{BatchBuilder, Value};
use tiberius::Uuid;

use crate::sql::Select;

pub(super) struct BatchWriter {
    pub(super) builder: BatchBuilder,
    /// Each column's last collation, and its code page if that is known.
    code_pages: Vec<Option<(SqlCollation, Option<ResolvedEncoding>)>>,
    /// The reused home of a `max` value, with its length and, for text, its encoding.
    large_value: Vec<u8>,
    large_value_shape: (usize, Option<EncodingType>),
}

impl BatchWriter {
    pub(super) fn new(select: &Select) -> Self {
        let code_pages = vec![None; select.columns.len()];
        Self { builder: select.builder(), code_pages, large_value: Vec::new(), large_value_shape: (0, None) }
    }

    fn write_code_page_text(&mut self, column: usize, bytes: &[u8], collation: SqlCollation) {
        let code_page = match self.code_pages[column] {
            Some((known, code_page)) if known == collation => code_page,
            _ => self.code_pages[column].insert((collation, code_page(collation))).1,
        };
        match code_page.map(|code_page| (code_page, code_page.as_encoding_rs())) {
            Some((_, Some(encoding))) => self.builder.push(column, Value::Encoded(bytes, encoding)),
            Some((oem, None)) => self.builder.push(column, Value::Text(&oem.decode_without_bom_handling(bytes).0)),
            None => self.builder.refuse(column, "the driver does not know its code page; CONVERT it to nvarchar"),
        }
    }
}

/// mssql-tds answers 1252 for a collation that it does not know, so that answer needs tiberius to agree.
fn code_page(collation: SqlCollation) -> Option<ResolvedEncoding> {
    let resolved = EncodingType::LcidBased(collation).resolved_encoding()?;
    let latin = Some(encoding_rs::WINDOWS_1252);
    let second_opinion = || tiberius::Collation::new(collation.info, collation.sort_id).encoding().ok();
    (resolved.as_encoding_rs() != latin || second_opinion() == latin).then_some(resolved)
}

impl RowWriter for BatchWriter {
    #[inline]
    fn write_null(&mut self, column: usize) {
        self.builder.push(column, Value::Null);
    }

    #[inline]
    fn write_bool(&mut self, column: usize, bit: bool) {
        self.builder.push(column, Value::Bit(bit));
    }

    #[inline]
    fn write_u8(&mut self, column: usize, number: u8) {
        self.write_i64(column, number.into());
    }

    #[inline]
    fn write_i16(&mut self, column: usize, number: i16) {
        self.write_i64(column, number.into());
    }

    #[inline]
    fn write_i32(&mut self, column: usize, number: i32) {
        self.write_i64(column, number.into());
    }

    #[inline]
    fn write_i64(&mut self, column: usize, number: i64) {
        self.builder.push(column, Value::Int(number));
    }

    fn write_f32(&mut self, column: usize, number: f32) {
        self.builder.push(column, Value::Real(number));
    }

    fn write_f64(&mut self, column: usize, number: f64) {
        self.builder.push(column, Value::Float(number));
    }

    #[inline]
    fn write_string(&mut self, column: usize, bytes: Cow<'_, [u8]>, encoding: EncodingType) {
        match encoding {
            EncodingType::Utf16 => self.builder.push(column, Value::Utf16(&bytes)),
            // SAFETY: ASCII is UTF-8.
            _ if bytes.is_ascii() => {
                self.builder.push(column, Value::Text(unsafe { str::from_utf8_unchecked(&bytes) }))
            }
            EncodingType::LcidBased(collation) => self.write_code_page_text(column, &bytes, collation),
            _ => self.builder.push(column, Value::Encoded(&bytes, encoding_rs::UTF_8)),
        }
    }

    fn write_bytes(&mut self, column: usize, bytes: Cow<'_, [u8]>) {
        self.builder.push(column, Value::Bytes(&bytes));
    }

    #[inline]
    fn write_decimal(&mut self, column: usize, parts: DecimalParts) {
        let magnitude = i128::try_from(parts.magnitude()).unwrap_or(i128::MAX);
        let unscaled = if parts.is_positive { magnitude } else { -magnitude };
        self.builder.push(column, Value::Decimal { unscaled, scale: parts.scale });
    }

    #[inline]
    fn write_numeric(&mut self, column: usize, parts: DecimalParts) {
        self.write_decimal(column, parts);
    }

    #[inline]
    fn write_date(&mut self, column: usize, date: SqlDate) {
        self.builder.push(column, Value::Date { days: date.get_days() });
    }

    // Despite its name, `time_nanoseconds` counts 100 ns at every scale.
    fn write_time(&mut self, column: usize, time: SqlTime) {
        self.builder.push(column, Value::Time { ticks: time.time_nanoseconds });
    }

    fn write_datetime(&mut self, column: usize, moment: SqlDateTime) {
        self.builder.push(column, Value::DateTime { days: moment.days, ticks: moment.time });
    }

    fn write_smalldatetime(&mut self, column: usize, moment: SqlSmallDateTime) {
        self.builder.push(column, Value::SmallDateTime { days: moment.days, minutes: moment.time });
    }

    fn write_datetime2(&mut self, column: usize, moment: SqlDateTime2) {
        self.builder.push(column, Value::DateTime2 { days: moment.days, ticks: moment.time.time_nanoseconds });
    }

    fn write_datetimeoffset(&mut self, column: usize, moment: SqlDateTimeOffset) {
        let (days, ticks) = (moment.datetime2.days, moment.datetime2.time.time_nanoseconds);
        self.builder.push(column, Value::DateTimeOffset { days, ticks, offset_minutes: moment.offset });
    }

    fn write_money(&mut self, column: usize, money: SqlMoney) {
        let units = i64::from(money.msb_part) << 32 | i64::from(money.lsb_part as u32);
        self.builder.push(column, Value::Decimal { unscaled: units.into(), scale: 4 });
    }

    fn write_smallmoney(&mut self, column: usize, money: SqlSmallMoney) {
        self.builder.push(column, Value::Decimal { unscaled: money.int_val.into(), scale: 4 });
    }

    fn write_uuid(&mut self, column: usize, guid: Uuid) {
        self.builder.push(column, Value::Guid(guid.to_bytes_le()));
    }

    fn write_xml(&mut self, column: usize, xml: SqlXml) {
        self.builder.push(column, Value::Utf16(&xml.bytes[if xml.has_bom() { 2 } else { 0 }..]));
    }

    fn write_json(&mut self, column: usize, json: SqlJson) {
        self.builder.push(column, Value::Encoded(&json.bytes, encoding_rs::UTF_8));
    }

    fn write_vector(&mut self, column: usize, _: SqlVector) {
        self.builder.refuse(column, "the server sent a vector in binary; CONVERT it to nvarchar(max)");
    }

    #[inline]
    fn end_row(&mut self) {
        self.builder.end_row();
    }

    fn value_destination(&mut self, _: usize, kind: ValueKind<'_>, length: usize) -> Option<&mut [MaybeUninit<u8>]> {
        self.large_value_shape = match kind {
            ValueKind::Bytes => (length, None),
            ValueKind::String(encoding) => (length, Some(*encoding)),
            _ => return None,
        };
        self.large_value.clear();
        self.large_value.reserve(length);
        Some(&mut self.large_value.spare_capacity_mut()[..length])
    }

    fn commit_value(&mut self, column: usize, complete: bool) {
        if !complete {
            return;
        }
        let (length, encoding) = mem::take(&mut self.large_value_shape);
        let mut bytes = mem::take(&mut self.large_value);
        // SAFETY: `value_destination` reserved `length` bytes, and `complete` is the driver's word that it wrote all.
        unsafe { bytes.set_len(length) };
        match encoding {
            Some(encoding) => self.write_string(column, Cow::Borrowed(&bytes), encoding),
            None => self.write_bytes(column, Cow::Borrowed(&bytes)),
        }
        self.large_value = bytes;
    }
}
