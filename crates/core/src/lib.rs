//! What redferry decides without touching a file or a socket: the catalog model, type mapping, target names and
//! DDL, shard bounds, checksum arithmetic and the retry rule.

mod catalog;
mod change;
mod checksum;
mod compare;
mod compression;
mod ddl;
mod definition;
mod encoding;
mod error;
mod generation;
mod history;
mod layout;
mod load;
mod mapping;
mod mark;
mod names;
pub mod pushdown;
pub mod remap;
mod retry;
mod round_time;
pub mod schema;
mod shard;
mod sql_type;
mod status;
mod target_type;

pub use catalog::{Catalog, Column, Computed, Table, TableName};
pub use change::{Change, ChangeCount, Changes, Policy};
pub use checksum::{
    Adjustment, BINARY_PIECE, COLUMNS_PER_GROUP, Checksum, HashEncoding, LONGEST_PLAIN_TEXT, Method, SourceSum,
};
pub use compare::{BucketSums, Buckets, Leeway, Profile};
pub use compression::Compression;
pub use definition::{ColumnDesign, ColumnRule, Definition, Derivation, Design, Distribution, Repartition, SortColumn};
pub use encoding::Encoding;
pub use error::{Error, ErrorKind, Result};
pub use generation::{FileSums, Generation, Receipt, StagedFile};
pub use history::{History, Publication};
pub use layout::{Collation, Counter, Key, Layout, Remark, Widths};
pub use load::{LoadSample, Usage};
pub use mapping::{MappedColumn, Mapping};
pub use mark::{Bookmark, Mark, Tracker};
pub use names::{TargetNames, path_segment, quote_literal, quote_redshift, quote_tsql, short_hash, target_columns};
pub use retry::Retries;
pub use round_time::{Capacity, RoundTime, TableCost, checksum_seconds};
pub use shard::{Bounds, Cut, FileSpan, KeyRange, Shard, ShardSize, Step, cuts_from_steps};
pub use sql_type::{Length, SqlType};
pub use status::{ShardStatus, TableStatus};
pub use target_type::TargetType;
