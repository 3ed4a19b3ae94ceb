"""Times ARCHIVE FILES and DuckDB on the same gzip text, and compares the memory of few and of many partitions.

usage: python benches/archive_files.py PATH_OF_REDFERRY [ROWS]
"""

import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb

ROUNDS = 3
CORES = len(os.sched_getaffinity(0))
COLUMNS = {"user_id": "BIGINT", "ok": "BOOLEAN", "amount": "DECIMAL(9,2)", "note": "VARCHAR(200)", "at": "TIMESTAMP"}
DAY = 'CAST("at" AS DATE)'


def generate(path: Path, rows: int) -> None:
    """Ninety days of events in no order, as UNLOAD writes them with its defaults and GZIP."""
    query = f"""
        SELECT hash(i) % 100000000, CASE WHEN i % 7 = 0 THEN 'f' ELSE 't' END,
               (hash(i, 1) % 100000 / 100)::DECIMAL(9,2),
               CASE WHEN i % 11 > 0 THEN '/shop/item/' || hash(i, 2) % 50000 || '?ref=' || left(md5(i::TEXT), 12) END,
               TIMESTAMP '2017-01-01' + to_seconds((hash(i, 3) % (90 * 86400))::BIGINT)
        FROM range({rows}) AS numbers (i)"""
    plain = path.with_suffix("")
    duckdb.execute(
        f"SET enable_progress_bar = false; COPY ({query}) TO '{plain}' (FORMAT csv, DELIMITER '|', HEADER false)"
    )
    with plain.open("rb") as text, gzip.open(path, "wb", compresslevel=6) as packed:
        packed.writelines(iter(lambda: text.read(1 << 20), b""))
    plain.unlink()


def begin(folder: Path) -> None:
    """Neither program should wait for the disk to take what the other has left unwritten."""
    folder.mkdir()
    os.sync()


def with_redferry(binary: Path, text: Path, folder: Path, partition: str) -> tuple[float, int]:
    """Seconds, and the peak of memory in megabytes."""
    columns = ", ".join(f'"{name}" {kind}' for name, kind in COLUMNS.items())
    arguments = ["--columns", columns, "--into", "cold.logs", "--partition-by", f"{partition} AS part"]
    begin(folder)
    started = time.monotonic()
    command = [str(binary), "archive", str(text), *arguments, "--location", "lake"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.monotonic() - started, usage.ru_maxrss // 1024


def with_duckdb(text: Path, folder: Path) -> float:
    begin(folder)
    started = time.monotonic()
    with duckdb.connect(config={"threads": CORES}) as connection:
        connection.execute("SET enable_progress_bar = false")
        rows = f"read_csv('{text}', delim = '|', header = false, auto_detect = false, columns = {COLUMNS})"
        options = "FORMAT parquet, COMPRESSION snappy, PARTITION_BY part"
        connection.execute(f"COPY (SELECT *, {DAY} AS part FROM {rows}) TO '{folder}/lake' ({options})")
    return time.monotonic() - started


def contents(folder: Path) -> object:
    files = f"read_parquet('{folder}/lake/*/*.parquet', hive_partitioning = true)"
    return duckdb.execute(f'SELECT count(*), sum(hash(user_id, ok, amount, note, "at", part)) FROM {files}').fetchall()


def main() -> int:
    binary, rows = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 10_000_000
    # A child's peak of memory starts at its parent's, so DuckDB works in another process.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, get_context("spawn")) as apart:
        root = Path(scratch)
        text = root / "rows.txt.gz"
        apart.submit(generate, text, rows).result()
        own, other = [], []
        # They take turns, so that a machine whose speed drifts favours neither.
        for number in range(ROUNDS):
            own.append(with_redferry(binary, text, root / f"redferry-{number}", DAY)[0])
            other.append(apart.submit(with_duckdb, text, root / f"duckdb-{number}").result())
        if len(set(map(str, apart.map(contents, [root / "redferry-0", root / "duckdb-0"])))) > 1:
            sys.exit("the two archives differ")
        memory = {n: with_redferry(binary, text, root / f"parts-{n}", f"user_id % {n}")[1] for n in (10, 3000)}
    seconds = statistics.median(own), statistics.median(other)
    print(f"{rows} rows on {CORES} cores: redferry {seconds[0]:.1f} s, DuckDB {duckdb.__version__} {seconds[1]:.1f} s")
    print(f"redferry takes {seconds[0] / seconds[1]:.2f} times as long; the bound is 1")
    print(f"peak memory: {memory[10]} MB for 10 partitions, {memory[3000]} MB for 3000")
    return int(seconds[0] > seconds[1])


if __name__ == "__main__":
    sys.exit(main())
