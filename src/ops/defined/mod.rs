//! The source as plans have defined it: tables renamed, designed, filtered or made by a query. Every verb reads through
//! this, so none of them needs to know of plans.

mod bind;
mod raw;
mod row_wise;
mod whole;
mod work;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
pub(super) use bind::{Binder, derived_table};
use futures::future::BoxFuture;
use redferry_core::schema::Schema;
use redferry_core::{
    Bounds, BucketSums, Buckets, Catalog, Column, Error, HashEncoding, LoadSample, Mark, Profile, Result, Shard,
    ShardSize, SourceSum, Table, TableName,
};

use self::row_wise::RowWiseTable;
use self::whole::WholeTable;
use super::Scope;
use super::reader::Reader;
use crate::source::{BatchSink, Check, Slice, Source, Stability};
use crate::state::{Defined, Definitions};

/// What a verb wants of a query's stored result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// `migrate` resumes with it.
    Keep,
    /// `sync` replaces it if what it was made from has changed.
    Refresh,
    /// Every other verb wants the present result, and stores nothing.
    Check,
}

struct DefinedSource {
    plain: Arc<dyn Source>,
    catalog: Catalog,
    derived: HashMap<TableName, Derived>,
}

enum Derived {
    RowWise(Box<RowWiseTable>),
    Whole(Arc<WholeTable>),
}

/// The source of `plain`, with the definitions of the scope or else the stored ones.
pub(super) fn open<'a>(scope: &'a Scope, plain: &'a Reader) -> BoxFuture<'a, Result<Arc<dyn Source>>> {
    Box::pin(define(scope, plain))
}

async fn define(scope: &Scope, plain: &Reader) -> Result<Arc<dyn Source>> {
    let definitions = match &scope.definitions {
        Some(definitions) => definitions.clone(),
        None => Arc::new(Definitions::read(&scope.settings.state)?),
    };
    let definitions = Box::pin(super::archive::with_cut_offs(scope, definitions, plain.source.catalog())).await?;
    if *definitions == Definitions::default() {
        return Ok(plain.source.clone());
    }
    let own = plain.source.catalog();
    let (mut catalog, mut derived, mut binder) = (own.clone(), HashMap::new(), Binder::new(plain.source.clone()));
    let (mut made, one_at_a_time) = (Vec::new(), Arc::default());
    for Defined { name, definition, .. } in definitions.completed(own)? {
        let position = own.position(&name);
        let Some(query) = &definition.query else {
            position.into_iter().for_each(|at| catalog.tables[at].definition = Some(definition.clone()));
            continue;
        };
        if query.base.as_ref().is_some_and(|base| own.table(base).is_none()) {
            continue;
        }
        let table = match binder.transform(scope, query).await {
            Ok(transform) => {
                let table = derived_table(name.clone(), definition.clone(), &transform);
                let work = work::Folder::new(scope, &definition)?;
                let kind = match transform.row_wise {
                    Some(_) => Derived::RowWise(Box::new(RowWiseTable::new(scope, plain, transform, work)?)),
                    None => {
                        let turn = Arc::clone(&one_at_a_time);
                        Derived::Whole(Arc::new(WholeTable::new(scope, plain, table.clone(), transform, work, turn)))
                    }
                };
                derived.insert(name, kind);
                table
            }
            // It fails when it is chosen, and stops no other table.
            Err(error) => {
                let refusal = Some(error.within("its query cannot run"));
                Table { name, refusal, definition: Some(definition), ..Table::default() }
            }
        };
        match position {
            Some(at) => catalog.tables[at] = table,
            None => made.push(table),
        }
    }
    catalog.tables.extend(made);
    catalog.tables.sort_by(|left, right| left.name.cmp(&right.name));
    refuse_taken_names(&mut catalog, &definitions);
    Ok(Arc::new(DefinedSource { plain: plain.source.clone(), catalog, derived }))
}

/// A plan refuses to give two tables one name, but the source may gain a table whose name is taken.
fn refuse_taken_names(catalog: &mut Catalog, definitions: &Definitions) {
    let names = catalog.target_names();
    let mut owners: HashMap<_, _> =
        definitions.tables().iter().map(|table| (table.definition.target.clone(), table.name.clone())).collect();
    for table in &mut catalog.tables {
        let Some(target) = names.get(&table.name) else { continue };
        let owner = owners.entry(target.clone()).or_insert_with(|| table.name.clone());
        if *owner != table.name {
            let taken = Error::usage(format!("its name in the target, {target}, belongs to {owner}"));
            table.refusal = Some(taken.with_hint("Give it another with MIGRATE … INTO"));
        }
    }
}

impl DefinedSource {
    /// `None` for a table whose rows are the source's own.
    fn derived(&self, table: &TableName) -> Result<Option<&Derived>> {
        match self.catalog.table(table).and_then(|table| table.refusal.clone()) {
            Some(refusal) => Err(refusal),
            None => Ok(self.derived.get(table)),
        }
    }

    /// The source, if it holds the table just as the catalog describes it.
    fn plain(&self, table: &TableName) -> Option<&dyn Source> {
        matches!(self.derived(table), Ok(None)).then_some(self.plain.as_ref())
    }

    /// The source table whose shards are this table's.
    fn sharded_as<'a>(&'a self, table: &'a TableName) -> Option<&'a TableName> {
        match self.derived(table).ok()? {
            None => Some(table),
            Some(Derived::RowWise(derived)) => Some(derived.base()),
            Some(Derived::Whole(_)) => None,
        }
    }
}

#[async_trait]
impl Source for DefinedSource {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn schema(&self) -> Result<Arc<Schema>> {
        self.plain.schema().await
    }

    fn fingerprint(&self) -> &str {
        self.plain.fingerprint()
    }

    fn stability(&self) -> Stability {
        self.plain.stability()
    }

    fn consistency(&self) -> &'static str {
        self.plain.consistency()
    }

    fn parallel_reads(&self, connections: usize) -> usize {
        self.plain.parallel_reads(connections)
    }

    fn stated_rows(&self) -> Option<u64> {
        self.plain.stated_rows().filter(|_| self.derived.is_empty())
    }

    async fn prepare(&self, table: &TableName) -> Result<String> {
        match self.derived(table)? {
            None => self.plain.prepare(table).await,
            Some(Derived::RowWise(derived)) => derived.fingerprint().await,
            Some(Derived::Whole(derived)) => derived.fingerprint().await,
        }
    }

    fn can_be_read_elsewhere(&self, table: &TableName) -> bool {
        self.plain(table).is_some_and(|plain| plain.can_be_read_elsewhere(table))
    }

    fn hang_up(&self) {
        self.plain.hang_up();
    }

    async fn sample_load(&self) -> Result<Option<LoadSample>> {
        self.plain.sample_load().await
    }

    async fn check_all_rows_visible(&self, table: &TableName) -> Result<()> {
        match self.derived(table)? {
            None => self.plain.check_all_rows_visible(table).await,
            Some(Derived::RowWise(derived)) => self.plain.check_all_rows_visible(derived.base()).await,
            Some(Derived::Whole(derived)) => derived.check_all_rows_visible().await,
        }
    }

    async fn plan_shards(&self, table: &TableName, size: ShardSize) -> Result<Vec<Shard>> {
        match self.derived(table)? {
            None => self.plain.plan_shards(table, size).await,
            Some(Derived::RowWise(derived)) => self.plain.plan_shards(derived.base(), size).await,
            Some(Derived::Whole(derived)) => Ok(derived.shards()),
        }
    }

    async fn split(&self, table: &TableName, parts: usize) -> Result<Vec<Bounds>> {
        match self.derived(table)? {
            None => self.plain.split(table, parts).await,
            Some(Derived::RowWise(derived)) => self.plain.split(derived.base(), parts).await,
            Some(Derived::Whole(derived)) => Ok(derived.shards().into_iter().map(|shard| shard.bounds).collect()),
        }
    }

    fn shard_key(&self, table: &TableName) -> Option<Vec<String>> {
        self.plain.shard_key(self.sharded_as(table)?)
    }

    /// A filtered shard's rows say nothing of how many lie within its bounds, but any cuts within them are sound.
    async fn split_shard(&self, table: &TableName, shard: &Shard, parts: u64) -> Result<Vec<Shard>> {
        match self.sharded_as(table) {
            Some(base) => self.plain.split_shard(base, shard, parts).await,
            None => Ok(vec![shard.clone()]),
        }
    }

    async fn mark(&self, table: &TableName, watermark: Option<&Column>) -> Result<Option<Mark>> {
        match self.plain(table) {
            Some(plain) => plain.mark(table, watermark).await,
            None => Ok(None),
        }
    }

    async fn is_touched(&self, table: &TableName, bounds: &Bounds, rows: u64, since: &Mark) -> Result<bool> {
        match self.plain(table) {
            Some(plain) => plain.is_touched(table, bounds, rows, since).await,
            None => Ok(true),
        }
    }

    async fn count(&self, table: &TableName) -> Result<Option<u64>> {
        match self.plain(table) {
            Some(plain) => plain.count(table).await,
            None => Ok(None),
        }
    }

    async fn hash_encoding(&self, columns: &[Column]) -> Result<HashEncoding> {
        self.plain.hash_encoding(columns).await
    }

    async fn read(&self, slice: &Slice, limit: Option<usize>, sink: &mut dyn BatchSink) -> Result<()> {
        match self.derived(&slice.table)? {
            None => self.plain.read(slice, limit, sink).await,
            Some(Derived::RowWise(derived)) => derived.read(slice, sink).await,
            Some(Derived::Whole(derived)) => derived.read(slice, sink).await,
        }
    }

    async fn checksum(&self, slice: &Slice, check: Check, sink: Option<&mut dyn BatchSink>) -> Result<SourceSum> {
        match self.derived(&slice.table)? {
            None => self.plain.checksum(slice, check, sink).await,
            Some(Derived::RowWise(derived)) => derived.checksum(slice, check.encoding, sink).await,
            Some(Derived::Whole(derived)) => derived.checksum(slice, check.encoding, sink).await,
        }
    }

    async fn bucket_sums(
        &self,
        slice: &Slice,
        encoding: HashEncoding,
        within: &Buckets,
        modulus: u64,
    ) -> Result<Option<BucketSums>> {
        match self.plain(&slice.table) {
            Some(plain) => plain.bucket_sums(slice, encoding, within, modulus).await,
            None => Ok(None),
        }
    }

    async fn read_buckets(
        &self,
        slice: &Slice,
        encoding: HashEncoding,
        within: &Buckets,
        sink: &mut dyn BatchSink,
    ) -> Result<bool> {
        match self.plain(&slice.table) {
            Some(plain) => plain.read_buckets(slice, encoding, within, sink).await,
            None => Ok(false),
        }
    }

    async fn profiles(&self, slice: &Slice) -> Result<Option<Vec<Profile>>> {
        match self.plain(&slice.table) {
            Some(plain) => plain.profiles(slice).await,
            None => Ok(None),
        }
    }

    fn explain(&self, slice: &Slice, encoding: HashEncoding) -> Result<Vec<String>> {
        match self.derived(&slice.table)? {
            None => self.plain.explain(slice, encoding),
            Some(Derived::RowWise(derived)) => self.plain.explain(&derived.input(&slice.bounds), encoding),
            Some(Derived::Whole(_)) => Ok(Vec::new()),
        }
    }
}
