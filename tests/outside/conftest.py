"""Checks of the built binary against data and servers that share no code with it. See docs/testing.md."""

import os
import subprocess
from pathlib import Path

import pytest
from inputs import path_from

NO_AWS = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture
def start(tmp_path: Path):
    """Starts the binary in the test's own folder, and kills what is left of it afterwards."""
    binary, processes = path_from("REDFERRY_BINARY"), []
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "REDFERRY_"))} | NO_AWS

    def begin(*arguments: str | Path) -> subprocess.Popen[str]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen([binary, *arguments], cwd=tmp_path, env=env, encoding="utf-8", **pipes))
        return processes[-1]

    yield begin
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def redferry(start):
    """Runs the binary to its end."""

    def run(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
        process = start(*arguments)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    return run
