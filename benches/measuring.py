"""Runs programs, takes their cost, and prints tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    peak_mib: float


@dataclass(frozen=True)
class Bench:
    """`programs` is the folder of the release build."""

    programs: Path
    scratch: Path
    rows: int
    rounds: int

    def redferry(self, *arguments: str | Path) -> Command:
        return [self.programs / "redferry", *arguments]

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def in_turns(self, work: dict[str, Callable[[Path], Cost]]) -> dict[str, Cost]:
        """The medians. Each round runs everything once, so that a machine whose speed drifts favours nothing."""
        costs: dict[str, list[Cost]] = {name: [] for name in work}
        for _ in range(self.rounds):
            for name, once in work.items():
                # No run should wait for the disk to take what the one before has left unwritten.
                os.sync()
                with self.folder() as folder:
                    costs[name].append(once(folder))
        return {
            name: Cost(*map(statistics.median, zip(*((it.seconds, it.cpu, it.peak_mib) for it in own), strict=True)))
            for name, own in costs.items()
        }


def run(command: Command, folder: Path) -> Cost:
    """Runs a command to its successful end."""
    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if status != 0:
            output.seek(0)
            sys.exit(f"{command[:3]} failed:\n{output.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run_until(command: Command, folder: Path, is_reached: Callable[[dict[str, Any]], bool]) -> Cost:
    """Runs redferry up to a line of its log, and kills it there."""
    started, logged = time.monotonic(), [*command, "--log-file", "-"]
    with subprocess.Popen(logged, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        if not any(is_reached(json.loads(line)) for line in process.stderr or []):
            sys.exit(f"{command[:3]} ended too early")
        seconds = time.monotonic() - started
        process.kill()
        _, _, usage = os.wait4(process.pid, 0)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@contextmanager
def serving(command: Command) -> Iterator[str]:
    """A test server, by the address that it prints."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip() if server.stdout else ""
        yield url or sys.exit("the test server did not start")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
