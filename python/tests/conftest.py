import json
import os
import subprocess

import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the binary that PREFIXSIM names."""
    return lambda *args: subprocess.run([os.environ["PREFIXSIM"], *args], capture_output=True, text=True)


@pytest.fixture
def as_json(command):
    return lambda *args: json.loads(command(*args, "--json", "--no-files").stdout)


@pytest.fixture
def log(command, tmp_path):
    """Half an hour of simulated requests."""
    changes = ["--set", "duration=35m", "--set", "warmup=5m", "--trials", "1"]
    command("run", "uuid-key", *changes, "--no-files", "--requests", "log.csv").check_returncode()
    return tmp_path / "log.csv"
