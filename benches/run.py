"""Prints the tables of docs/performance.md. It needs Linux, and `pip install -r benches/requirements.txt`."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import scaling
from against_peers import checksums, peers
from measuring import Bench

HERE = Path(__file__).resolve().parent
BUILD = ["cargo", "build", "--release", "--locked", "--bins", "-p", "redferry", "-p", "redferry-benches"]


def program(name: str) -> Callable[[Bench], object]:
    return lambda bench: subprocess.run([bench.programs / name], check=False)


def archive(bench: Bench) -> None:
    subprocess.run([sys.executable, HERE / "archive_files.py", bench.programs / "redferry"], check=False)


SECTIONS: dict[str, Callable[[Bench], object]] = {
    "peers": peers,
    "checksums": checksums,
    "steps": program("redferry-benches"),
    "cores": scaling.cores,
    "rows": scaling.rows,
    "tables": scaling.tables,
    "resume": scaling.resume,
    "backup": program("backup"),
    "archive": archive,
    "simulation": program("simulate"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--programs", type=Path, help="a folder with the built programs (default: build them)")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of each table in peers (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="(default: %(default)s)")
    options = parser.parse_args()
    if not set(options.sections) <= set(SECTIONS) or min(options.rows, options.rounds) < 1:
        parser.error(f"the sections are {', '.join(SECTIONS)}, and --rows and --rounds are at least 1")
    if not options.programs:
        subprocess.run(BUILD, cwd=HERE.parent, check=True)
        options.programs = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target"), "release")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.programs.resolve(), Path(scratch), options.rows, options.rounds)
        for name in options.sections or SECTIONS:
            print(f"\n## {name}", flush=True)
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
