//! The steps of an export, each through the same public calls that a migration makes.

use std::fmt;
use std::hint::black_box;
use std::sync::Arc;

use arrow_array::RecordBatch;
use async_trait::async_trait;
use redferry_benches::Result;
use redferry_columns::{Conformer, Decoded, ParquetEncoder, checksum_of, stage_schema};
use redferry_core::{Bounds, Checksum, Column, Compression, HashEncoding, Mapping, Policy, TableName};
use redferry_mssql::{Address, BatchSink, Database, Pool};

#[derive(Clone, Copy)]
pub enum Driver {
    MssqlTds,
    Tiberius,
}

impl Driver {
    fn name(self) -> &'static str {
        match self {
            Self::MssqlTds => "mssql-tds",
            Self::Tiberius => "tiberius",
        }
    }

    async fn open(self, url: &str) -> Result<Database> {
        let address = Address::parse(&format!("{url}&driver={}", self.name())).ok_or("the server gave no URL")??;
        Ok(Database::open(Arc::new(Pool::new(address, 1))).await?)
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    Decode(Driver),
    Conform,
    Checksum(HashEncoding),
    Encode(Compression),
}

impl Step {
    /// The first is the one that the others are compared with.
    pub const ALL: [Self; 8] = [
        Self::Decode(Driver::MssqlTds),
        Self::Decode(Driver::Tiberius),
        Self::Conform,
        Self::Checksum(HashEncoding::Utf8),
        Self::Checksum(HashEncoding::Utf16),
        Self::Encode(Compression::Snappy),
        Self::Encode(Compression::Zstd),
        Self::Encode(Compression::Gzip),
    ];
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decode(driver) => write!(f, "decode, {}", driver.name()),
            Self::Conform => f.write_str("conform"),
            Self::Checksum(HashEncoding::Utf8) => f.write_str("checksum, UTF-8"),
            Self::Checksum(HashEncoding::Utf16) => f.write_str("checksum, UTF-16"),
            Self::Encode(codec) => write!(f, "encode, {codec}"),
        }
    }
}

struct Keep(Vec<Decoded>);

#[async_trait]
impl BatchSink for Keep {
    async fn push(&mut self, decoded: Decoded) -> redferry_core::Result<()> {
        self.0.push(decoded);
        Ok(())
    }
}

/// A migration frees each batch soon, so a timed read must not pay for fresh memory either.
struct Discard;

#[async_trait]
impl BatchSink for Discard {
    async fn push(&mut self, decoded: Decoded) -> redferry_core::Result<()> {
        black_box(decoded);
        Ok(())
    }
}

/// One table, with the input of every step made ready.
pub struct Workload {
    /// By [`Driver`], each logged in.
    databases: [Database; 2],
    mapping: Arc<Mapping>,
    columns: Vec<Column>,
    decoded: Vec<Decoded>,
    conformed: Vec<RecordBatch>,
}

impl Workload {
    /// Fails unless both drivers deliver the same `rows` rows: a wrong answer has no speed.
    pub async fn read(url: &str, table: &str, rows: usize) -> Result<Self> {
        let databases = [Driver::MssqlTds.open(url).await?, Driver::Tiberius.open(url).await?];
        let name = TableName::new("dbo", table);
        let table = databases[0].catalog().table(&name).ok_or("the server lacks a table")?;
        let (mapping, columns) = (Arc::new(Mapping::new(table, name, Policy::Fail)?), table.columns.clone());
        let mut workload = Self { databases, mapping, columns, decoded: Vec::new(), conformed: Vec::new() };
        let mut checksums = Vec::new();
        for driver in [Driver::Tiberius, Driver::MssqlTds] {
            let mut kept = Keep(Vec::new());
            workload.decode(driver, &mut kept).await?;
            workload.decoded = kept.0;
            checksums.push(workload.checksum(HashEncoding::Utf8)?);
        }
        if checksums[0] != checksums[1] || checksums[0].rows != rows as u64 {
            return Err(format!("the drivers do not read the same {rows} rows: {checksums:?}").into());
        }
        workload.conformed = workload.conform()?;
        Ok(workload)
    }

    /// Returns the size of the file, if the step makes one.
    pub async fn run(&self, step: Step) -> Result<Option<usize>> {
        match step {
            Step::Decode(driver) => self.decode(driver, &mut Discard).await?,
            Step::Conform => _ = black_box(self.conform()?),
            Step::Checksum(encoding) => _ = black_box(self.checksum(encoding)?),
            Step::Encode(codec) => return self.encode(codec).map(Some),
        }
        Ok(None)
    }

    async fn decode(&self, driver: Driver, sink: &mut dyn BatchSink) -> Result<()> {
        Ok(self.databases[driver as usize]
            .read(&self.mapping.source, &self.columns, &Bounds::Whole, None, sink)
            .await?)
    }

    fn conform(&self) -> Result<Vec<RecordBatch>> {
        let mut conformer = Conformer::new(self.mapping.clone(), Policy::Fail, HashEncoding::Utf8);
        self.decoded.iter().map(|decoded| Ok(conformer.conform(decoded.clone())?.batch)).collect()
    }

    fn checksum(&self, encoding: HashEncoding) -> Result<Checksum> {
        self.decoded.iter().map(|decoded| Ok(checksum_of(&decoded.batch, &self.columns, encoding)?)).sum()
    }

    fn encode(&self, codec: Compression) -> Result<usize> {
        let mut encoder = ParquetEncoder::new(stage_schema(&self.mapping), codec);
        let mut bytes = 0;
        for batch in &self.conformed {
            bytes += encoder.write(batch)?.iter().map(|piece| piece.len()).sum::<usize>();
        }
        Ok(bytes + encoder.finish()?.iter().map(|piece| piece.len()).sum::<usize>())
    }
}
