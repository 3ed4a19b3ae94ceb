//! The requests of a client that has logged in.

use std::io;

use super::reader::{Reader, malformed};
use super::transport::{ATTENTION, Message, RPC, SQL_BATCH, TRANSACTION_MANAGER};
use crate::eval::{Parameter, TransactionEvent};
use crate::types::{Collation, Kind, MAX, Type, Value, utf16_units, wire};

pub(super) const EXECUTE_SQL: &str = "sp_executesql";

pub(super) enum Request {
    Batch(Vec<u16>),
    Call {
        procedure: String,
        arguments: Vec<Parameter>,
    },
    /// A commit or rollback may ask for a new transaction too. The isolation level is 0 to leave it as it is.
    Transaction {
        events: Vec<TransactionEvent>,
        isolation_level: u8,
    },
    Attention,
}

impl Request {
    /// Text without a collation of its own is taken to be in `collation`.
    pub fn parse(message: &Message, collation: Collation) -> io::Result<Self> {
        if message.kind == ATTENTION {
            return Ok(Self::Attention);
        }
        let headers = Reader(&message.body).number(4)?;
        let mut reader = Reader::at(&message.body, headers)?;
        match message.kind {
            SQL_BATCH => Ok(Self::Batch(utf16_units(reader.0))),
            RPC => call(&mut reader, collation),
            TRANSACTION_MANAGER => transaction(&mut reader),
            other => Err(malformed(format!("a message of type {other}"))),
        }
    }
}

fn transaction(reader: &mut Reader) -> io::Result<Request> {
    let ending = match reader.number(2)? {
        5 => {
            return Ok(Request::Transaction { events: vec![TransactionEvent::Begin], isolation_level: reader.byte()? });
        }
        7 => TransactionEvent::Commit,
        8 => TransactionEvent::Rollback,
        other => return Err(malformed(format!("transaction request {other}"))),
    };
    let _name = reader.text(1)?;
    Ok(match reader.byte()? & 1 {
        0 => Request::Transaction { events: vec![ending], isolation_level: 0 },
        _ => Request::Transaction { events: vec![ending, TransactionEvent::Begin], isolation_level: reader.byte()? },
    })
}

fn call(reader: &mut Reader, collation: Collation) -> io::Result<Request> {
    let procedure = match reader.0.strip_prefix(&[0xFF, 0xFF]) {
        None => reader.text(2)?,
        Some(rest) => {
            reader.0 = rest;
            match reader.number(2)? {
                10 => EXECUTE_SQL.to_owned(),
                id => format!("number {id}"),
            }
        }
    };
    let _options = reader.number(2)?;
    let mut arguments = Vec::new();
    while !reader.0.is_empty() {
        let (name, _status) = (reader.text(1)?, reader.byte()?);
        let (ty, bytes) = typed_value(reader, collation)?;
        let value = match bytes {
            Some(bytes) => {
                wire::decode(&bytes, &ty).ok_or_else(|| malformed(format!("a {ty} of {} bytes", bytes.len())))?
            }
            None => Value::Null,
        };
        arguments.push(Parameter { name, ty, value });
    }
    Ok(Request::Call { procedure, arguments })
}

fn typed_value(reader: &mut Reader, collation: Collation) -> io::Result<(Type, Option<Vec<u8>>)> {
    const NULL_TYPE: u8 = 0x1F;
    let id = reader.byte()?;
    let unknown = || malformed(format!("a parameter of type {id:#04X}, which this server cannot read"));
    let ty = match Kind::all().find(|kind| wire::type_id(*kind) == id) {
        _ if id == NULL_TYPE => return Ok((Kind::Int.into(), None)),
        Some(kind) if kind.has_length() || kind.is_legacy_lob() => return sized_value(reader, kind, collation),
        Some(Kind::Date) => Kind::Date.into(),
        Some(kind) if kind.has_time_scale() => Type::timed(kind, reader.byte()?.min(7)),
        Some(kind) if kind.is_decimal() => match *reader.take(3)? {
            [_, precision @ 1..=38, scale] if scale <= precision => Type::decimal(kind, precision, scale),
            _ => return Err(unknown()),
        },
        _ => {
            let size = i64::from(reader.byte()?);
            let fits = |ty: &Type| wire::nullable_type_id(ty.kind) == Some(id) && ty.max_length() == size;
            Kind::all().map(Type::from).find(fits).ok_or_else(unknown)?
        }
    };
    let length = reader.number(1)?;
    Ok((ty, Some(reader.take(length)?.to_vec()).filter(|_| length > 0)))
}

fn sized_value(reader: &mut Reader, kind: Kind, default_collation: Collation) -> io::Result<(Type, Option<Vec<u8>>)> {
    let width = if kind.is_legacy_lob() { 4 } else { 2 };
    let all_ones = (1 << (8 * width)) - 1;
    let chunked = reader.number(width)? == all_ones && width == 2;
    let collation = if kind.is_text() { Collation::from_wire(reader.take(5)?) } else { None };
    let ty = Type::text(kind, MAX, collation.unwrap_or(default_collation)).varying();
    if !chunked {
        let length = reader.number(width)?;
        return Ok((ty, (length != all_ones).then(|| reader.take(length)).transpose()?.map(<[u8]>::to_vec)));
    }
    if reader.take(8)? == [0xFF; 8] {
        return Ok((ty, None));
    }
    let mut bytes = Vec::new();
    while let length @ 1.. = reader.number(4)? {
        bytes.extend_from_slice(reader.take(length)?);
    }
    Ok((ty, Some(bytes)))
}
