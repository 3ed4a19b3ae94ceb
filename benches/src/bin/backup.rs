//! Measures the `.bak` reader on backups that testkit writes. docs/performance.md has the method. Linux only.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use redferry_backup::{Backup, BackupOptions, NamedFile, ReadAt};
use redferry_benches::{Result, TABLES, cpu_time, database, exit_code};
use redferry_core::ShardSize;
use redferry_testkit::{BakOptions, Compression, Database, PagesOptions, Storage};

const MEASURE: &str = "--measure";
/// Only writes a backup of so many megabytes, for the benchmarks of the binary.
const WRITE: &str = "--write";
const LEAST_SPEED: f64 = 150.0;
const MOST_GROWTH: f64 = 1.2;
const ROUNDS: usize = 3;
const DISTINCT_ROWS: usize = 20_000;

fn main() -> ExitCode {
    exit_code(run())
}

fn run() -> Result<bool> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let megabytes: usize = match arguments.as_slice() {
        [flag, path] if flag == MEASURE => return measure(path).map(|()| true),
        [flag, path, megabytes] if flag == WRITE => {
            let written = write(&database(DISTINCT_ROWS), path.as_ref(), megabytes.parse()?, Compression::None, None);
            return written.map(|_| true);
        }
        [megabytes] => megabytes.parse()?,
        _ => 2200,
    };
    let (database, file) = (database(DISTINCT_ROWS), tempfile::NamedTempFile::new()?);
    println!("| Backup | MB of pages | MB of file | Into Arrow | Just reading | Ratio | Peak, MiB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let row = |name: &str, megabytes, pages, wrapper| -> Result<(f64, f64)> {
        let page_bytes = write(&database, file.path(), megabytes, pages, wrapper)?;
        // The process that wrote the file has held all of it, so another one reads it.
        let output = Command::new(std::env::current_exe()?).arg(MEASURE).arg(file.path()).output()?;
        let figures: Vec<f64> = str::from_utf8(&output.stdout)?.split_whitespace().flat_map(str::parse).collect();
        let &[decoding, reading, peak] = figures.as_slice() else {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        };
        let (pages, stored) = (page_bytes as f64 / 1e6, file.as_file().metadata()?.len() as f64 / 1e6);
        let (speed, ceiling, ratio) = (pages / decoding, pages / reading, decoding / reading);
        println!("| {name} | {pages:.0} | {stored:.0} | {speed:.0} | {ceiling:.0} | {ratio:.0} | {peak:.1} |");
        Ok((speed, peak))
    };
    let (speed, peak) = row("plain", megabytes, Compression::None, None)?;
    let (_, small_peak) = row("plain", megabytes / 10, Compression::None, None)?;
    row("WITH COMPRESSION", megabytes / 10, Compression::None, Some(2))?;
    row("ROW compression", megabytes / 10, Compression::Row, None)?;
    row("PAGE compression", megabytes / 10, Compression::Page, None)?;
    Ok(speed >= LEAST_SPEED && peak <= MOST_GROWTH * small_peak)
}

/// Repeats the rows to fill about `megabytes` of pages, and returns how many bytes of pages there are.
fn write(database: &Database, path: &Path, megabytes: usize, pages: Compression, wrapper: Option<u8>) -> Result<usize> {
    let laid_out = |extra_copies| {
        let storage = Storage { partitions: vec![pages], extra_copies, ..Storage::default() };
        let tables = TABLES.map(|table| (table.into(), storage.clone())).into();
        database.pages(&PagesOptions { tables, mixed_extents: false, ..PagesOptions::default() })
    };
    let size = |pages: redferry_testkit::Pages| pages.data_files()[0].len();
    let pages = laid_out(megabytes * 1_000_000 / (size(laid_out(1)) - size(laid_out(0))));
    fs::write(path, &pages.backup(&BakOptions { compression: wrapper, ..BakOptions::default() })[0])?;
    Ok(size(pages))
}

struct Disk(File, u64);

impl ReadAt for Disk {
    fn size(&self) -> u64 {
        self.1
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

/// Prints the CPU-seconds of decoding the backup and of just reading it, and the peak resident MiB.
fn measure(path: &str) -> Result<()> {
    let decoding = median_seconds(1, || {
        let file = Arc::new(Disk(File::open(path)?, fs::metadata(path)?.len()));
        let backup = Backup::open(vec![NamedFile { name: path.into(), file }], &BackupOptions::default())?;
        for table in &backup.catalog().tables {
            let (positions, mut rows) = (Vec::from_iter(0..table.columns.len()), 0);
            for shard in backup.plan_shards(&table.name, ShardSize::of_rows(1_000_000))? {
                backup.read(&table.name, &positions, &shard.bounds, None, &mut |decoded| {
                    rows += decoded.batch.num_rows() as u64;
                    Ok(())
                })?;
            }
            assert_eq!(rows, backup.stated_rows(&table.name)?);
        }
        Ok(())
    })?;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    let peak = peak.ok_or("the kernel tells no peak")?.parse::<f64>()? / 1024.0;
    // One pass over a small file is too short to be timed.
    let reading = median_seconds(4_000_000_000 / fs::metadata(path)?.len() + 1, || {
        let (mut file, mut buffer) = (File::open(path)?, vec![0; 2 << 20]);
        while file.read(&mut buffer)? > 0 {}
        Ok(())
    })?;
    println!("{decoding} {reading} {peak}");
    Ok(())
}

fn median_seconds(repeats: u64, work: impl Fn() -> Result<()>) -> Result<f64> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = cpu_time();
        (0..repeats).try_for_each(|_| work())?;
        rounds.push((cpu_time() - start).as_secs_f64() / repeats as f64);
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}
