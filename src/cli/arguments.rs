//! The verbs, with their help.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use super::flags::{Flags, count};
use super::restore::RestoreFlags;

/// Moves a SQL Server warehouse into Amazon Redshift through Parquet, and proves that every row arrived.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done and equal, 1 differences found, 2 anything else.\nStart with: redferry demo"
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) verb: Verb,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Generate a pharmaceutical warehouse, then migrate and verify it
    #[command(after_help = "Example:\n  redferry demo --rows 100000 --ui")]
    Demo {
        /// How many prescriptions to generate [default: 2000000]
        #[arg(long, value_name = "N", value_parser = count)]
        rows: Option<u64>,
    },
    /// Export, load, verify and publish; the same command resumes
    #[command(
        after_help = "Examples:\n  redferry migrate sales.bacpac\n  redferry migrate 'mssql://user:password@host/db' ./warehouse --tables 'sales.*'\n  \
                      redferry migrate sales.bacpac redshift-data://cluster/db --stage s3://bucket/prefix"
    )]
    Migrate {
        /// The same as --source
        #[arg(value_name = "SOURCE")]
        from: Option<String>,
        /// The same as --target
        #[arg(value_name = "TARGET")]
        into: Option<String>,
        /// Abandon an unfinished run, and export the chosen tables afresh
        #[arg(long)]
        restart: bool,
        /// Publish each shard as it was read, even if a live source has changed since
        #[arg(long)]
        allow_source_changes: bool,
        /// Publish the chosen tables together once all are verified, under this name
        #[arg(long, value_name = "NAME")]
        wave: Option<String>,
        /// Take a snapshot of Redshift before the round changes it
        #[arg(long)]
        snapshot: bool,
        /// Set aside a Redshift table that redferry did not create, and publish in its place
        #[arg(long)]
        replace: bool,
    },
    /// Bring the migrated tables to the source's present state; only the shards that changed are exported
    #[command(after_help = "Examples:\n  redferry sync\n  redferry sync --source tuesday.bacpac\n  \
                            redferry sync --wave facts --watermark dbo.orders.modified_at")]
    Sync {
        /// Take only this wave's tables or, with --tables, publish those together under this name
        #[arg(long, value_name = "NAME")]
        wave: Option<String>,
        /// A column that every insert and update raises, to find changes by; it is remembered, and `none` forgets all
        #[arg(long, value_name = "[TABLE.]COLUMN", value_delimiter = ',')]
        watermark: Vec<String>,
        /// Sum every shard, whatever rowversion, Change Tracking or a watermark says, and every unchanged target table
        #[arg(long)]
        full_check: bool,
        /// Publish each shard as it was read, even if a live source has changed since
        #[arg(long)]
        allow_source_changes: bool,
        /// Take a snapshot of Redshift before the round changes it
        #[arg(long)]
        snapshot: bool,
        /// Abandon an unfinished run, and export the chosen tables afresh
        #[arg(long)]
        restart: bool,
    },
    /// Report sizes, what converts, what will fail, and how long a round will take; it changes nothing
    #[command(after_help = "Examples:\n  redferry assess sales.bacpac\n  \
                            redferry assess 'mssql://user:password@host/db' --tables 'sales.*' --full-check")]
    Assess {
        /// The same as --source
        #[arg(value_name = "SOURCE")]
        from: Option<String>,
        /// How many rows of a larger table to scan [default: 100000]
        #[arg(long, value_name = "N", value_parser = count)]
        sample_rows: Option<u64>,
        /// Scan every row for values that Redshift would refuse
        #[arg(long, conflicts_with = "sample_rows")]
        full_check: bool,
    },
    /// Write Redshift's SQL for every table, view and routine, with a deploy script and report.json
    #[command(after_help = "Examples:\n  redferry convert sales.bacpac --out redshift\n  \
                            redferry convert ./scripts --out redshift --tables 'sales.*'")]
    Convert {
        /// The same as --source
        #[arg(value_name = "SOURCE")]
        from: Option<String>,
        /// The folder to write to; files that you wrote or edited there are kept
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Restore backups to a temporary RDS instance, which becomes the source; the same command resumes
    #[command(
        after_help = "The master password is taken from REDFERRY_SOURCE_PASSWORD. The instance costs money until \
                            it is deleted.\n\nExample:\n  \
                            redferry restore full.bak --log 1.trn 2.trn --role ARN --stage s3://bucket/prefix\n  \
                            redferry migrate\n  redferry restore --delete"
    )]
    Restore(Box<RestoreFlags>),
    /// Write a first plan for a source
    #[command(after_help = "Example:\n  redferry init sales.bacpac --out plan.sql")]
    Init {
        /// The same as --source
        #[arg(value_name = "SOURCE")]
        from: Option<String>,
        /// A file that does not exist yet
        #[arg(long, value_name = "FILE", default_value = "plan.sql")]
        out: PathBuf,
    },
    /// Check a plan whole, then run it; the same command resumes
    #[command(after_help = "Example:\n  redferry run plan.sql --set TARGET=./warehouse")]
    Run {
        #[arg(value_name = "PLAN.sql")]
        plan: PathBuf,
        /// The value of ${NAME}; may be repeated
        #[arg(long = "set", value_name = "NAME=VALUE")]
        parameters: Vec<String>,
        /// How to print the rows of queries
        #[arg(long, value_enum, default_value_t = Format::Table)]
        format: Format,
        /// Abandon an unfinished run, and export the plan's tables afresh
        #[arg(long)]
        restart: bool,
        /// Publish each shard as it was read, even if a live source has changed since
        #[arg(long)]
        allow_source_changes: bool,
    },
    /// One round of the dual run: sync each wave, compare business queries, verify, and count towards the gate
    #[command(after_help = "Examples:\n  redferry cutover plan.sql\n  redferry cutover plan.sql --final")]
    Cutover {
        /// Its settings, tables and COMPARE statements are used [default: those of the last round]
        #[arg(value_name = "PLAN.sql")]
        plan: Option<PathBuf>,
        /// The value of ${NAME}; may be repeated
        #[arg(long = "set", value_name = "NAME=VALUE", requires = "plan")]
        parameters: Vec<String>,
        /// How many clean rounds in a row open the gate; it is remembered [default: 3]
        #[arg(long, value_name = "N")]
        rounds: Option<u32>,
        /// The writes have stopped: run the last round, and prove that the source does not move during it
        #[arg(long = "final")]
        is_final: bool,
        /// Before the final round, publish each shard as it was read, even if the source has changed since
        #[arg(long)]
        allow_source_changes: bool,
    },
    /// Read source, stage and target again, and compare them
    #[command(after_help = "Examples:\n  redferry verify\n  redferry verify --rows --tables 'sales.*'")]
    Verify {
        /// Compare the results of the views, on a live source and in the target; --tables and --exclude choose among them
        #[arg(long, conflicts_with_all = ["rows", "wave"])]
        views: bool,
        /// Print each row that differs, whole
        #[arg(long)]
        rows: bool,
        /// Take only this wave's tables
        #[arg(long, value_name = "NAME")]
        wave: Option<String>,
    },
    /// Run SQL over the catalogs source, stage and target
    #[command(after_help = "Examples:\n  redferry sql 'SELECT count(*) FROM target.dbo.orders'\n  \
                            redferry sql \"COPY (SELECT * FROM source_query('select * from dbo.orders')) TO 'orders.parquet'\"")]
    Sql {
        /// Without it, statements are read from standard input
        #[arg(allow_hyphen_values = true)]
        query: Option<String>,
        /// How to print rows; json is an array of row objects
        #[arg(long, value_enum, default_value_t = Format::Table)]
        format: Format,
    },
    /// Fill a new column from an old id, by a mapping table or as a copy; the same command resumes
    #[command(after_help = "Examples:\n  redferry remap dw.contract --set new_id --from old_id \\\n    \
                            --when \"product_id LIKE 'CTP%'\" --lookup 'target.dw.id_mapping (member_id => ali_id)' --else-copy\n  \
                            redferry remap dw.contract --swap")]
    Remap(Box<super::remap::RemapFlags>),
    /// Show where each table stands, also during a run
    #[command(after_help = "Example:\n  redferry status --tables 'sales.*'")]
    Status,
    /// Put the previous generation of the chosen tables back, and verify it
    #[command(after_help = "Examples:\n  redferry rollback --tables dbo.orders\n  redferry rollback --wave facts")]
    Rollback {
        /// Undo the newest round of this wave
        #[arg(long, value_name = "NAME")]
        wave: Option<String>,
        /// Go back to the end of this round
        #[arg(long, value_name = "N", group = "depth")]
        to_round: Option<u32>,
        /// Keep the generation, and load it again from the stage
        #[arg(long, group = "depth")]
        reload: bool,
        /// Remove all that redferry put into the target
        #[arg(long, group = "depth")]
        everything: bool,
        /// Restore the tables from the snapshot that `migrate --snapshot` took
        #[arg(long)]
        from_snapshot: bool,
    },
    /// Move cold rows, or UNLOAD's text files, to partitioned Parquet behind a Spectrum table; the same command resumes
    #[command(
        after_help = "Example:\n  redferry archive target.dw.logs --where \"created_at < current_date - INTERVAL '4 months'\" \\\n    \
        --into spectrum.logs --partition-by 'CAST(created_at AS DATE) AS _dt' --location s3://bucket/logs --delete"
    )]
    Archive(super::archive::ArchiveFlags),
    /// Bring partitions of an archive back into its hot table
    #[command(after_help = "Example:\n  redferry unarchive spectrum.logs --where \"_dt >= '2017-01-01'\"")]
    Unarchive(super::archive::UnarchiveFlags),
    /// Remove old generations and abandoned uploads
    #[command(after_help = "Example:\n  redferry clean --dry-run")]
    Clean,
    /// Let a live run finish its running reads, and start no more
    #[command(after_help = "Example:\n  redferry pause")]
    Pause,
    /// Let a paused run go on
    #[command(after_help = "Example:\n  redferry resume")]
    Resume,
    /// Give a live run another --connections, --max-source-load or --max-rate
    #[command(after_help = "Example:\n  redferry limit --connections 8 --max-rate 100")]
    Limit,
    /// Serve a page that shows the run in the state folder, live or ended
    #[command(after_help = "Example:\n  redferry ui --port 7878")]
    Ui {
        /// On loopback [default: any free one]
        #[arg(long, conflicts_with = "ui_port")]
        port: Option<u16>,
    },
    /// Write the sign-off report: each table's counts and checksums, every altered value, and what ran when
    #[command(after_help = "Examples:\n  redferry report --out sign-off.html\n  redferry report --out tables.csv")]
    Report {
        /// Its ending chooses the format: .html, .md, .json or .csv
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Include values of rows: those that `verify --rows` last listed, and the keys in errors
        #[arg(long)]
        rows: bool,
    },
    /// Hand out the work of a cluster to its executors
    #[command(after_help = "Example:\n  redferry scheduler --port 50050")]
    Scheduler {
        /// This machine's address. Whoever can reach it can use the cluster
        #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
        host: IpAddr,
        /// With 0, any free one
        #[arg(long, default_value_t = 50050)]
        port: u16,
    },
    /// Read and write shards for a cluster, with the passwords of this process's environment
    #[command(
        after_help = "With --source, it serves no other source.\n\nExample:\n  redferry executor --scheduler 127.0.0.1:50050"
    )]
    Executor {
        #[arg(long, value_name = "HOST:PORT")]
        scheduler: String,
        /// This machine's address
        #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
        host: IpAddr,
        /// It listens on this port and the next [default: any free ones]
        #[arg(long)]
        port: Option<u16>,
        /// How many shards it works on at once [default: 4 for each core]
        #[arg(long, value_name = "N")]
        slots: Option<usize>,
    },
    /// Print the script that completes redferry's verbs and flags in a shell
    #[command(after_help = "Example:\n  source <(redferry completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    Json,
}
