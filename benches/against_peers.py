"""redferry beside other exporters on the test server, and its checksum beside DuckDB's."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import Bench, Command, Cost, print_table, run, run_until, serving
from peers import EXPORTERS

TABLES = ["sales", "prescriptions"]
PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]
COPY, STAGED = "redferry COPY", "redferry migrate, up to the verified stage"
# A checksum reads so many copies of the file, so that the start of a process matters little.
COPIES = 8


def ask(bench: Bench, query: str) -> list[dict[str, object]]:
    answer = subprocess.check_output(bench.redferry("sql", query, "--format", "json"), cwd=bench.scratch)
    return list(json.loads(answer))


def copy(bench: Bench, url: str, table: str, file: Path) -> Command:
    return bench.redferry(
        "sql", "--source", url, f"COPY (SELECT * FROM source_query('SELECT * FROM {table}')) TO '{file}'"
    )


def exports(bench: Bench, url: str, table: str) -> None:
    files = {name: bench.scratch / f"{table}-{number}.parquet" for number, name in enumerate([*EXPORTERS, COPY])}
    work: dict[str, Callable[[Path], Cost]] = {
        name: partial(run, [*PEERS, "export", name, url, table, files[name]]) for name in EXPORTERS
    }
    work[COPY] = partial(run, copy(bench, url, table, files[COPY]))
    # As one shard, of which nothing is loaded before all of it is staged and equal to the source's checksum.
    migrate = bench.redferry("migrate", url, "--tables", table, "--shard-rows", str(2 * bench.rows))
    work[STAGED] = partial(
        run_until, migrate, is_reached=lambda line: line.get("rows") == bench.rows and line["matches_source"]
    )
    costs = bench.in_turns(work)
    for name, file in files.items():
        if ask(bench, f"ATTACH '{file}' AS f; SELECT count(*) AS n FROM f") != [{"n": bench.rows}]:
            sys.exit(f"{name} did not write {bench.rows} rows")
    fastest = min(costs[name].cpu for name in EXPORTERS)
    sizes = {name: f"{file.stat().st_size / bench.rows:.1f}" for name, file in files.items()}
    rows = [
        (name, f"{bench.rows / it.cpu:,.0f}", f"{fastest / it.cpu:.2f}", sizes.get(name, ""))
        for name, it in costs.items()
    ]
    print_table([f"`{table}`", "Rows per CPU-second", "Times the fastest peer", "Bytes a row"], rows)


def checksum(bench: Bench, url: str, table: str) -> list[str]:
    folder = bench.scratch / table
    folder.mkdir()
    run(copy(bench, url, table, folder / "0.parquet"), folder)
    for number in range(1, COPIES):
        (folder / f"{number}.parquet").hardlink_to(folder / "0.parquet")
    attach = f"ATTACH '{folder}' AS f; "
    columns = ", ".join(f'"{name}"' for name in ask(bench, attach + "SELECT * FROM f LIMIT 1")[0])
    query = f"{attach}SELECT count(*), sum(CAST(row_hash({columns}) AS DECIMAL(20))) FROM f"
    own, other = bench.redferry("sql", query), [*PEERS, "checksum", f"{folder}/*.parquet"]
    costs = bench.in_turns({"own": partial(run, own), "other": partial(run, other)})
    speeds = [COPIES * bench.rows / cost.cpu for cost in costs.values()]
    return [f"`{table}`", *(f"{speed:,.0f}" for speed in speeds), f"{speeds[0] / speeds[1]:.2f}"]


def server(bench: Bench) -> Command:
    return [bench.programs / "redferry-benches", "--serve", str(bench.rows)]


def peers(bench: Bench) -> None:
    with serving(server(bench)) as url:
        for table in TABLES:
            exports(bench, url, table)


def checksums(bench: Bench) -> None:
    with serving(server(bench)) as url:
        rows = [checksum(bench, url, table) for table in TABLES]
    print_table(["Checksum of", "redferry, rows per CPU-second", "DuckDB", "Ratio"], rows)
