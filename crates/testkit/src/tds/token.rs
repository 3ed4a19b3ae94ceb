//! The tokens of a reply, other than columns and rows.

use crate::error::SqlError;
use crate::eval::Instance;
use crate::types::{utf16, utf16_bytes};
use crate::version;

pub(super) const DONE: u8 = 0xFD;
pub(super) const DONE_PROCEDURE: u8 = 0xFE;
pub(super) const DONE_IN_PROCEDURE: u8 = 0xFF;

pub(super) const MORE: u16 = 0x01;
pub(super) const FAILED: u16 = 0x02;
const COUNTED: u16 = 0x10;
pub(super) const CANCELLED: u16 = 0x20;

/// The kinds of ENVCHANGE.
#[derive(Clone, Copy)]
pub(super) enum Environment {
    Database = 1,
    PacketSize = 4,
    Collation = 7,
    Begin = 8,
    Commit = 9,
    Rollback = 10,
    Reset = 18,
}

/// Text preceded by its number of characters in one byte.
pub(super) fn short_text(text: &str) -> Vec<u8> {
    let units = utf16(text);
    [vec![units.len() as u8], utf16_bytes(&units)].concat()
}

/// Text preceded by its number of characters in two bytes.
pub(super) fn long_text(text: &str) -> Vec<u8> {
    let units = utf16(text);
    [&(units.len() as u16).to_le_bytes()[..], &utf16_bytes(&units)].concat()
}

pub(super) fn short_bytes(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn sized(token: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&[token][..], &(body.len() as u16).to_le_bytes(), &body].concat()
}

pub(super) fn environment_change(kind: Environment, new: &[u8], old: &[u8]) -> Vec<u8> {
    sized(0xE3, &[&[kind as u8], new, old])
}

pub(super) fn login_acknowledgement(major_version: u8) -> Vec<u8> {
    const TRANSACT_SQL: u8 = 1;
    const TDS_7_4: [u8; 4] = [0x74, 0, 0, 4];
    let name = short_text("Microsoft SQL Server");
    sized(0xAD, &[&[TRANSACT_SQL], &TDS_7_4, &name, &[major_version, 0], &version::BUILD.to_be_bytes()])
}

/// Accepts version 1 of each feature.
pub(super) fn feature_acknowledgement(features: &[u8]) -> Vec<u8> {
    [0xAE].into_iter().chain(features.iter().flat_map(|feature| [*feature, 1, 0, 0, 0, 1])).chain([0xFF]).collect()
}

pub(super) fn error(error: &SqlError) -> Vec<u8> {
    let severity = match error.number {
        4060 => 11,
        1205 => 13,
        229 | 230 | 18456 => 14,
        102..=199 => 15,
        _ => 16,
    };
    let (state, line) = (1, 1_i32);
    let message = long_text(&format!("{:.2000}", error.message));
    let (server, procedure) = (short_text(Instance::NAME), short_text(""));
    sized(0xAA, &[&error.number.to_le_bytes(), &[state, severity], &message, &server, &procedure, &line.to_le_bytes()])
}

pub(super) fn return_status(status: i32) -> Vec<u8> {
    [&[0x79][..], &status.to_le_bytes()].concat()
}

#[derive(Clone, Copy, Default)]
pub(super) struct Done {
    pub status: u16,
    pub is_select: bool,
    pub row_count: Option<u64>,
}

impl Done {
    pub fn with_status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn encode(self, token: u8) -> Vec<u8> {
        let status = self.status | if self.row_count.is_some() { COUNTED } else { 0 };
        let command: u16 = if self.is_select { 0xC1 } else { 0 };
        [&[token][..], &status.to_le_bytes(), &command.to_le_bytes(), &self.row_count.unwrap_or(0).to_le_bytes()]
            .concat()
    }
}
