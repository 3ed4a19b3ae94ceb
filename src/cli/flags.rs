//! The flags that every verb takes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use redferry::{Collation, Compression, Error, Policy, Result, Settings, Statement, Widths};

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Flags {
    /// mssql://user:password@host:1433/db, an ADO.NET or JDBC string, or a .bak, .mdf or .bacpac (a path or s3://).
    /// The password may be in REDFERRY_SOURCE_PASSWORD instead
    #[arg(long, global = true)]
    source: Option<String>,
    /// redshift-data://cluster/db, redshift-data://workgroup/db?serverless=true, redshift://user@host:5439/db
    /// with its password in REDFERRY_TARGET_PASSWORD, or a folder [default: ./warehouse]
    #[arg(long, global = true)]
    target: Option<String>,
    /// s3://bucket/prefix or a folder [default: .redferry/stage]
    #[arg(long, global = true)]
    stage: Option<String>,
    /// The folder that remembers source, target, stage and progress [default: .redferry]
    #[arg(long, global = true, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// The encoding of .sql files without a byte order mark, such as gbk; it is remembered [default: utf-8]
    #[arg(long, global = true, value_name = "NAME")]
    encoding: Option<String>,
    /// The value of $(NAME) in .sql files; may be repeated
    #[arg(long = "var", global = true, value_name = "NAME=VALUE")]
    variables: Vec<String>,
    /// Only these tables: globs over source names in any letter case, such as 'sales.*'
    #[arg(long, global = true, value_name = "GLOBS", value_delimiter = ',')]
    pub(super) tables: Vec<String>,
    /// Not these tables
    #[arg(long, global = true, value_name = "GLOBS", value_delimiter = ',')]
    pub(super) exclude: Vec<String>,
    /// Rows in a shard, the unit of work and resume [default: 1000000]
    #[arg(long, global = true, value_name = "N", value_parser = count)]
    shard_rows: Option<u64>,
    /// The most connections that read the source; sampling its load takes one more [default: 16]
    #[arg(long, global = true, value_name = "N")]
    connections: Option<usize>,
    /// Have the executors of this scheduler do the reading
    #[arg(long, global = true, value_name = "HOST:PORT")]
    cluster: Option<String>,
    /// snappy, zstd or gzip [default: snappy]
    #[arg(long, global = true, value_name = "CODEC")]
    compression: Option<Compression>,
    /// What to do with a value that Redshift cannot hold: fail, truncate, null or quarantine [default: fail]
    #[arg(long, global = true, value_name = "POLICY")]
    on_unfit: Option<Policy>,
    /// source: text ignores letter case where it does at the source; target: no column has a collation of its own.
    /// It is remembered [default: source]
    #[arg(long, global = true, value_name = "WHOSE")]
    collation: Option<Collation>,
    /// safe: a VARCHAR holds any value of the source's type; measured: read the text once more, and fit each to it.
    /// It is remembered [default: safe]
    #[arg(long, global = true, value_name = "RULE")]
    widths: Option<Widths>,
    /// How often to try a piece of work again after a passing fault [default: 8]
    #[arg(long, global = true, value_name = "N")]
    retries: Option<u32>,
    /// Print the plan and the SQL, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// How many earlier copies of each table the target keeps [default: 1]
    #[arg(long, global = true, value_name = "N")]
    keep_generations: Option<usize>,
    /// Create no views in the target; later syncs remember it
    #[arg(long, global = true)]
    no_views: bool,
    /// Run a query's filters, limits and aggregates here, and not in SQL Server or Redshift
    #[arg(long, global = true)]
    no_pushdown: bool,
    #[command(flatten)]
    throttle: ThrottleFlags,
    #[command(flatten)]
    aws: AwsFlags,
    #[command(flatten)]
    pub(super) watching: WatchFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub(super) struct WatchFlags {
    /// Serve the live page on loopback while the command runs
    #[arg(long, global = true)]
    pub(super) ui: bool,
    /// The page's port [default: any free one]
    #[arg(long, global = true, value_name = "PORT")]
    pub(super) ui_port: Option<u16>,
    /// Serve /metrics for Prometheus at this address, such as 127.0.0.1:9464
    #[arg(long, global = true, value_name = "IP:PORT")]
    pub(super) metrics: Option<SocketAddr>,
    /// Append a log of JSON lines to this file; with -, it takes the place of progress on standard error
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) log_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Sparing the source")]
struct ThrottleFlags {
    /// The fewest reads that run, whatever the load [default: 1]
    #[arg(long, global = true, value_name = "N")]
    min_connections: Option<usize>,
    /// How busy the source's CPU may be; 100 turns sampling off [default: 70]
    #[arg(long, global = true, value_name = "PERCENT")]
    max_source_load: Option<u8>,
    /// The most megabytes to read in a second; 0 is no cap
    #[arg(long, global = true, value_name = "MB")]
    max_rate: Option<f64>,
    /// Run fewer reads while redferry has more memory than this [default: 75% of the machine's]
    #[arg(long, global = true, value_name = "MB")]
    max_memory: Option<u64>,
    /// Start reads only in this window of local time, such as 22:00-06:00; may be repeated
    #[arg(long, global = true, value_name = "WINDOW")]
    hours: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Redshift and S3")]
struct AwsFlags {
    /// Encrypt the stage with this KMS key
    #[arg(long, global = true, value_name = "KEY")]
    kms_key: Option<String>,
    /// The most uploads to S3 at once [default: 16]
    #[arg(long, global = true, value_name = "N")]
    uploads: Option<usize>,
    /// The most COPYs at once [default: 4]
    #[arg(long, global = true, value_name = "N")]
    copies: Option<usize>,
    /// A query that reads more rows from a table gets them through UNLOAD [default: 100000]
    #[arg(long, global = true, value_name = "N", value_parser = count)]
    unload_rows: Option<u64>,
    /// Publish without VACUUM SORT ONLY and ANALYZE
    #[arg(long, global = true)]
    no_vacuum: bool,
    /// How long publishing waits for a reader's lock before it tries again [default: 10]
    #[arg(long, global = true, value_name = "SECONDS")]
    lock_wait: Option<u64>,
    /// How long publishing waits for others' transactions that are older than the new rows [default: 3600]
    #[arg(long, global = true, value_name = "SECONDS")]
    transaction_wait: Option<u64>,
}

/// A number as people write large ones: 1000000, 1,000,000 or 1_000_000.
pub(super) fn count(text: &str) -> Result<u64, String> {
    let mut groups = text.split([',', '_']).skip(1);
    let digits = groups.all(|group| group.len() == 3).then(|| text.replace([',', '_'], ""));
    digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| "give a whole number, such as 500000".into())
}

impl Flags {
    pub(super) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.source.clone_from(&self.source);
        settings.target.clone_from(&self.target);
        settings.stage.clone_from(&self.stage);
        settings.state = self.state.clone().unwrap_or(settings.state);
        settings.encoding.clone_from(&self.encoding);
        settings.variables.clone_from(&self.variables);
        settings.tables.clone_from(&self.tables);
        settings.exclude.clone_from(&self.exclude);
        settings.shard_rows = self.shard_rows.unwrap_or(settings.shard_rows);
        settings.connections = self.connections.unwrap_or(settings.connections);
        settings.cluster.clone_from(&self.cluster);
        settings.compression = self.compression;
        settings.on_unfit = self.on_unfit;
        (settings.collation, settings.widths) = (self.collation, self.widths);
        settings.retries = self.retries.unwrap_or(settings.retries);
        settings.dry_run = self.dry_run;
        settings.keep_generations = self.keep_generations;
        let Flags { throttle, aws, .. } = self;
        settings.min_connections = throttle.min_connections.unwrap_or(settings.min_connections);
        settings.max_source_load = throttle.max_source_load.unwrap_or(settings.max_source_load);
        (settings.max_rate, settings.max_memory) = (throttle.max_rate, throttle.max_memory);
        settings.hours.clone_from(&throttle.hours);
        settings.kms_key.clone_from(&aws.kms_key);
        settings.uploads = aws.uploads.unwrap_or(settings.uploads);
        settings.copies = aws.copies.unwrap_or(settings.copies);
        settings.pushdown = !self.no_pushdown;
        settings.views = self.no_views.then_some(false);
        settings.unload_rows = aws.unload_rows.unwrap_or(settings.unload_rows);
        settings.vacuum = !aws.no_vacuum;
        settings.transaction_wait = aws.transaction_wait.map_or(settings.transaction_wait, Duration::from_secs);
        settings.lock_wait = aws.lock_wait.map_or(settings.lock_wait, Duration::from_secs);
        settings
    }

    pub(super) fn limit(&self) -> Result<Statement> {
        let ThrottleFlags { min_connections, max_source_load, max_rate, max_memory, ref hours } = self.throttle;
        let connections = self.connections;
        let moves_nothing = connections.is_none() && max_source_load.is_none() && max_rate.is_none();
        if moves_nothing || min_connections.is_some() || max_memory.is_some() || !hours.is_empty() {
            return Err(Error::usage("limit changes --connections, --max-source-load or --max-rate, and nothing else")
                .with_hint("For another setting, stop the run with Ctrl-C and resume it with that setting"));
        }
        Ok(Statement::Limit { connections, max_source_load, max_rate })
    }
}
