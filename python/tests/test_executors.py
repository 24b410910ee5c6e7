"""Runs spread over other processes, against the command line."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import prefixsim
from prefixsim import _spread

TRACED = """
model = "mine.toml"
trials = 24
workload = { trace = "log.csv", copies = 20, key = "bucket" }
sweep = { retention = ["in_memory", "24h"], "workload.buckets" = [2, 30] }
"""


class DieOnSecondTask(WorkerPlugin):
    """Kills the first worker that starts a second task, with the answer to its first still on it."""

    def __init__(self, mark):
        self.mark, self.started = mark, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing" and "trace" not in key
        if self.started == 2:
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_dask_sweep_outlives_a_worker_and_needs_none_of_the_clients_files(
    as_json, log, tmp_path, monkeypatch
):
    Path("mine.toml").write_text("extends = 'gpt-5.2'\nprice.input = 9\n")
    Path("traced.toml").write_text(TRACED)
    expected = as_json("run", "traced.toml")

    def without_files(study, executor, run=_spread.run):
        for name in ["mine.toml", "traced.toml", log]:
            os.remove(name)
        return run(study, executor)

    monkeypatch.setattr(_spread, "run", without_files)
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
        client.register_plugin(DieOnSecondTask(tmp_path / "killed"))
        result = prefixsim.run("traced.toml", executor=client)
    assert (tmp_path / "killed").exists()
    assert result.to_dict() == expected


def test_every_experiment_is_the_same_in_other_processes():
    names = [file.stem for file in Path(__file__).parents[2].glob("experiments/*.toml")]
    assert names
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name in names:
            assert (
                prefixsim.run(name, trials=1, executor=pool).to_dict()
                == prefixsim.run(name, trials=1).to_dict()
            )


def test_the_trials_of_one_cell_are_spread_too(as_json, monkeypatch):
    Path("one.toml").write_text(
        "model = 'gpt-5.5'\ntrials = 45\nworkload = { rpm = 9, prefix_tokens = 2000 }"
    )
    tasks, work = [], _spread.work
    monkeypatch.setattr(_spread, "work", lambda *task: tasks.append(task) or work(*task))
    with ThreadPoolExecutor(2) as pool:
        assert prefixsim.run("one.toml", executor=pool).to_dict() == as_json("run", "one.toml")
    assert len(tasks) > 1


def test_a_worker_of_another_build_is_refused():
    with pytest.raises(prefixsim.PrefixsimError, match="same wheel"):
        _spread.work("0.1.0+00000000", "run", "[]", {})
