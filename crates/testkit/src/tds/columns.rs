//! COLMETADATA and rows.

use super::login::{JSON_FEATURE, UTF8_FEATURE, VECTOR_FEATURE};
use super::token::{long_text, short_text};
use crate::error::Result;
use crate::eval::ResultColumn;
use crate::types::convert::Conversion;
use crate::types::{Collation, Kind, MAX, Type, Value, wire};
use crate::version::SQL_2025;

const COLUMN_METADATA: u8 = 0x81;
const ROW: u8 = 0xD1;
const NULL_BITMAP_ROW: u8 = 0xD2;
const UNLIMITED: [u8; 2] = [0xFF; 2];
const ROW_VERSION_USER_TYPE: u32 = 0x50;
/// Odd, so that chunks split UTF-16 units.
const CHUNK: usize = 4001;

/// How a value's length is sent.
#[derive(Clone, Copy)]
enum Framing {
    Fixed,
    /// In this many bytes, with the given length for NULL.
    Prefixed {
        width: usize,
        null: u32,
    },
    TextPointer,
    Chunked,
}

struct WireColumn {
    ty: Type,
    framing: Framing,
    /// For a type that the client did not say it knows.
    fallback: Option<Conversion>,
}

pub(super) struct ResultWriter {
    columns: Vec<WireColumn>,
    pub rows_sent: u64,
}

impl ResultWriter {
    pub fn start(columns: &[ResultColumn], features: &[u8], database: &str, out: &mut Vec<u8>) -> Self {
        out.push(COLUMN_METADATA);
        out.extend((columns.len() as u16).to_le_bytes());
        let describe = |column: &ResultColumn| {
            let fallback = fallback_type(&column.ty, features);
            let ty = fallback.unwrap_or(column.ty);
            out.extend(if ty.kind == Kind::RowVersion { ROW_VERSION_USER_TYPE } else { 0 }.to_le_bytes());
            out.extend(u16::from(column.nullable).to_le_bytes());
            let framing = write_type(&ty, column.nullable, database, out);
            out.extend(short_text(&column.name));
            let fallback = fallback.map(|to| Conversion { from: column.ty, to, style: None, major_version: SQL_2025 });
            WireColumn { ty, framing, fallback }
        };
        Self { columns: columns.iter().map(describe).collect(), rows_sent: 0 }
    }

    /// The type of the values that [`Self::write_row`] takes in a column.
    pub fn value_type(&self, position: usize) -> Option<Type> {
        self.columns.get(position).map(|column| column.fallback.map_or(column.ty, |conversion| conversion.from))
    }

    /// Rows take turns at each of the forms that a client must be able to read.
    pub fn write_row(&mut self, values: &[Value], out: &mut Vec<u8>) -> Result<()> {
        let (with_bitmap, known_length) = (self.rows_sent % 2 == 1, self.rows_sent % 4 < 2);
        out.push(if with_bitmap { NULL_BITMAP_ROW } else { ROW });
        if with_bitmap {
            let bits =
                |values: &[Value]| values.iter().rev().fold(0, |bits, value| bits << 1 | u8::from(value.is_null()));
            out.extend(values.chunks(8).map(bits));
        }
        for (column, value) in self.columns.iter().zip(values) {
            match (value, &column.fallback) {
                (Value::Null, _) if with_bitmap => {}
                (Value::Null, _) => write_null(column.framing, out),
                (_, Some(conversion)) => {
                    write_value(&wire::encode(&conversion.apply(value)?, &column.ty), column.framing, known_length, out)
                }
                (_, None) => write_value(&wire::encode(value, &column.ty), column.framing, known_length, out),
            }
        }
        self.rows_sent += 1;
        Ok(())
    }
}

fn fallback_type(ty: &Type, features: &[u8]) -> Option<Type> {
    let has = |feature| features.contains(&feature);
    let text = match ty.kind {
        Kind::Json if !has(JSON_FEATURE) => Type::text(Kind::VarChar, MAX, Collation::UTF8),
        Kind::Vector if !has(VECTOR_FEATURE) => Type::text(Kind::VarChar, MAX, Collation::UTF8),
        Kind::Char | Kind::VarChar if ty.collation.is_utf8() && !has(UTF8_FEATURE) => *ty,
        _ => return None,
    };
    let length = if text.length > Kind::NVarChar.longest() { MAX } else { text.length };
    Some(if has(UTF8_FEATURE) { text } else { Type::text(Kind::NVarChar, length, text.collation) })
}

fn write_type(ty: &Type, nullable: bool, database: &str, out: &mut Vec<u8>) -> Framing {
    const SHORT: Framing = Framing::Prefixed { width: 1, null: 0 };
    let (kind, size) = (ty.kind, ty.max_length());
    if let Some(id) = wire::nullable_type_id(kind).filter(|_| nullable || kind == Kind::Guid) {
        out.extend([id, size as u8]);
        return SHORT;
    }
    out.push(wire::type_id(kind));
    let collation = if kind.is_text() { ty.collation.wire().to_vec() } else { Vec::new() };
    let size_bytes = (size as u16).to_le_bytes().to_vec();
    let (details, framing) = match kind {
        Kind::Date => (vec![], SHORT),
        _ if kind.has_time_scale() => (vec![ty.scale], SHORT),
        _ if kind.is_decimal() => (vec![17, ty.precision, ty.scale], SHORT),
        _ if ty.is_max() => ([UNLIMITED.to_vec(), collation].concat(), Framing::Chunked),
        _ if kind.has_length() || kind == Kind::RowVersion => {
            ([size_bytes, collation].concat(), Framing::Prefixed { width: 2, null: 0xFFFF })
        }
        // The last byte says that the elements are float32.
        Kind::Vector => ([size_bytes, vec![0]].concat(), Framing::Prefixed { width: 2, null: 0xFFFF }),
        _ if kind.is_legacy_lob() => {
            let longest = i32::MAX - i32::from(kind.is_wide());
            ([longest.to_le_bytes().to_vec(), collation, vec![1], long_text("table")].concat(), Framing::TextPointer)
        }
        Kind::Variant => (8009_u32.to_le_bytes().to_vec(), Framing::Prefixed { width: 4, null: 0 }),
        // No schema collection.
        Kind::Xml => (vec![0], Framing::Chunked),
        Kind::Json => (vec![], Framing::Chunked),
        _ if kind.is_clr() => {
            let names = [database, "sys", kind.name()].map(short_text).concat();
            ([size_bytes, names, long_text(&assembly_qualified_name(kind))].concat(), Framing::Chunked)
        }
        _ => (vec![], Framing::Fixed),
    };
    out.extend(details);
    framing
}

fn assembly_qualified_name(kind: Kind) -> String {
    let class = match kind {
        Kind::HierarchyId => "SqlHierarchyId",
        Kind::Geometry => "SqlGeometry",
        _ => "SqlGeography",
    };
    let assembly = "Microsoft.SqlServer.Types";
    format!("{assembly}.{class}, {assembly}, Version=11.0.0.0, Culture=neutral, PublicKeyToken=89845dcd8080cc91")
}

fn write_null(framing: Framing, out: &mut Vec<u8>) {
    match framing {
        Framing::Fixed => unreachable!("a column that was bound as NOT NULL gave NULL"),
        Framing::Prefixed { width, null } => out.extend_from_slice(&null.to_le_bytes()[..width]),
        Framing::TextPointer => out.push(0),
        Framing::Chunked => out.extend_from_slice(&u64::MAX.to_le_bytes()),
    }
}

fn write_value(bytes: &[u8], framing: Framing, known_length: bool, out: &mut Vec<u8>) {
    let length = (bytes.len() as u64).to_le_bytes();
    match framing {
        Framing::Fixed => {}
        Framing::Prefixed { width, .. } => out.extend_from_slice(&length[..width]),
        // A pointer of 16 bytes and a timestamp of 8, neither of which a reader uses.
        Framing::TextPointer => out.extend_from_slice(&[&[16][..], &[0x64; 24], &length[..4]].concat()),
        Framing::Chunked => {
            out.extend_from_slice(&if known_length { length } else { (u64::MAX - 1).to_le_bytes() });
            for chunk in bytes.chunks(CHUNK).chain([&[][..]]) {
                write_value(chunk, Framing::Prefixed { width: 4, null: 0 }, true, out);
            }
            return;
        }
    }
    out.extend_from_slice(bytes);
}
