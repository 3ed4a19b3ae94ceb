"""How a migration's time and memory grow with cores, rows, tables and shards."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import mkdtemp

from measuring import Bench, Command, Cost, print_table, run, run_until, serving

BACKUP_MEGABYTES = 100
SHARD_ROWS = "100000"


def backup(bench: Bench, megabytes: int) -> Path:
    path = bench.scratch / f"{megabytes}.bak"
    if not path.exists():
        run([bench.programs / "backup", "--write", path, str(megabytes)], bench.scratch)
    return path


def server(bench: Bench, servers: ExitStack, script: str) -> str:
    with bench.folder() as folder:
        (folder / "tables.sql").write_text(script, encoding="utf-8")
        return servers.enter_context(
            serving([bench.programs / "redferry-benches", "--serve-script", folder / "tables.sql"])
        )


def compare(bench: Bench, title: str, work: dict[str, Callable[[Path], Cost]]) -> None:
    costs = bench.in_turns(work)
    first, second = costs.values()
    rows = [[name, f"{it.seconds:.2f}", f"{it.cpu:.2f}", f"{it.peak_mib:.0f}"] for name, it in costs.items()]
    ratios = (second.seconds / first.seconds, second.cpu / first.cpu, second.peak_mib / first.peak_mib)
    print_table([title, "Seconds", "CPU seconds", "Peak, MiB"], [*rows, ["ratio", *(f"{it:.2f}" for it in ratios)]])


def migration(bench: Bench, source: str | Path, connections: int = 4) -> Command:
    return bench.redferry("migrate", source, "--shard-rows", SHARD_ROWS, "--connections", str(connections))


def cores(bench: Bench) -> None:
    """The last row shares nothing but the machine, and so shows what its second core is worth."""
    command, own = migration(bench, backup(bench, 10 * BACKUP_MEGABYTES)), sorted(os.sched_getaffinity(0))

    def on(*numbers: int) -> Command:
        return ["taskset", "-c", ",".join(map(str, numbers)), *command]

    costs = bench.in_turns(
        {
            "one": partial(run, on(own[0])),
            "two": partial(run, on(*own[:2])),
            "two, with a migration on each": partial(side_by_side, [on(number) for number in own[:2]]),
        }
    )
    rows = [
        [name, f"{it.seconds:.2f}", f"{it.cpu:.2f}", f"{it.peak_mib:.0f}", f"{costs['one'].seconds / it.seconds:.2f}"]
        for name, it in costs.items()
    ]
    print_table(["Cores", "Seconds a migration", "CPU seconds", "Peak, MiB", "Speed"], rows)


def side_by_side(commands: list[Command], folder: Path) -> Cost:
    """The cost of one, with its share of the time."""
    folders = [Path(mkdtemp(dir=folder)) for _ in commands]
    with ThreadPoolExecutor(len(commands)) as threads:
        costs = list(threads.map(run, commands, folders))
    seconds, cpu = fmean(it.seconds for it in costs), fmean(it.cpu for it in costs)
    return Cost(seconds / len(costs), cpu, max(it.peak_mib for it in costs))


def rows(bench: Bench) -> None:
    files = {size: backup(bench, size) for size in (BACKUP_MEGABYTES, 10 * BACKUP_MEGABYTES)}
    compare(bench, "Backup, MB", {f"{size:,}": partial(run, migration(bench, file)) for size, file in files.items()})


def tables(bench: Bench) -> None:
    table = "CREATE TABLE t{0} (id int PRIMARY KEY, note nvarchar(20)); INSERT t{0} VALUES (1, N'一'), (2, N'二')\n"
    with ExitStack() as servers:
        urls = {count: server(bench, servers, "".join(map(table.format, range(count)))) for count in (400, 4000)}
        compare(bench, "Tables", {f"{count:,}": partial(run, migration(bench, url)) for count, url in urls.items()})


def resume(bench: Bench) -> None:
    """One table with a row to each shard, killed when four in five are staged."""
    table = (
        "CREATE TABLE t (id int PRIMARY KEY); INSERT t SELECT value FROM GENERATE_SERIES(1, {}); UPDATE STATISTICS t"
    )
    work: dict[str, Callable[[Path], Cost]] = {}
    with ExitStack() as servers:
        for count in (10_000, 100_000):
            command = bench.redferry("migrate", server(bench, servers, table.format(count)), "--shard-rows", "1")
            folder = servers.enter_context(bench.folder())
            run_until(command, folder, partial(has_exported, shard=count * 4 // 5))
            work[f"{count:,}"] = partial(resume_in, command, folder)
        compare(bench, "Shards in the state", work)


def has_exported(line: dict[str, object], shard: int = 0) -> bool:
    spans = line.get("spans")
    return "matches_source" in line and isinstance(spans, list) and int(spans[-1]["shard"]) >= shard


def resume_in(command: Command, folder: Path, _: Path) -> Cost:
    return run_until(command, folder, has_exported)
