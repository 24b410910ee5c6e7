"""Cutting a study into tasks for an executor. Placing and retrying them is the executor's job."""

from __future__ import annotations

import concurrent.futures
import os
import sys
import uuid
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from . import _native
from ._error import PrefixsimError

if TYPE_CHECKING:
    from distributed import Client

# A second or so of work, in requests: far more than it costs to schedule, and little to lose.
TASK_WORK = 5e6
# Enough that no thread waits long for the last task, and few enough for the client to hold the answers.
TASKS_PER_THREAD = 4
MOST_TASKS = 1000
# A task that carries its traces plays them this often, which makes sending them cheap beside the work.
PLAYS_PER_COPY = 50

# A cell, and one of its batches or None for them all.
Piece = tuple[int, int | None]

_cancelled: set[str] = set()


def run(study: _native.Study, executor: Client | concurrent.futures.Executor) -> _native.Outcome:
    if isinstance(executor, concurrent.futures.Executor):
        return study.finish(_on_executor(study, executor))
    dask = sys.modules.get("distributed")
    if dask and isinstance(executor, dask.Client) and not executor.asynchronous:
        return study.finish(_on_dask(study, executor))
    raise PrefixsimError(
        f"executor: cannot run on this {type(executor).__name__}\n"
        "  help: pass a concurrent.futures executor, or a Dask Client that is not asynchronous"
    )


def split(sizes: Sequence[tuple[int, float, int]], threads: int, carried: bool) -> Iterator[list[Piece]]:
    """Tasks of about equal work, in order. `carried` means that each takes a copy of its traces."""
    total = sum(work for _, work, _ in sizes)
    target = min(max(TASK_WORK, total / MOST_TASKS), total / (TASKS_PER_THREAD * threads))
    if carried:
        longest_trace = max(traced for _, _, traced in sizes)
        target = max(target, min(PLAYS_PER_COPY * longest_trace, total / threads))
    task: list[Piece] = []
    due = target
    for cell, (batches, work, _) in enumerate(sizes):
        parts = [None] if work <= target else range(batches)
        for batch in parts:
            task.append((cell, batch))
            due -= work / len(parts)
            if due < 1:
                yield task
                task, due = [], max(due, -target / 2) + target
    if task:
        yield task


def _on_executor(study: _native.Study, executor: concurrent.futures.Executor) -> list[str]:
    # An executor does not say how wide it is, but a large study makes many tasks anyway.
    threads = os.cpu_count() or 1
    run_id, trace = uuid.uuid4().hex, cache(study.trace)
    futures = []
    try:
        for pieces in split(study.sizes(), threads, carried=True):
            task, needed = study.task(pieces)
            traces = {number: trace(number) for number in needed}
            futures.append(executor.submit(work, _native.BUILD, run_id, task, traces))
        for future in concurrent.futures.as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        cancel(run_id)
        raise


def _on_dask(study: _native.Study, client: Client) -> list[str]:
    # A cluster that scales on demand may have no workers yet.
    threads = max(sum(client.nthreads().values()), 2)
    run_id = uuid.uuid4().hex

    @cache
    def trace(number: int) -> object:
        # Scattered data dies with its worker. The scheduler keeps a task's input, and can redo the task.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(bytes, study.trace(number), key=f"prefixsim-trace-{run_id}{number:08x}")

    futures = []
    try:
        for index, pieces in enumerate(split(study.sizes(), threads, carried=False)):
            task, needed = study.task(pieces)
            traces = {number: trace(number) for number in needed}
            key = f"prefixsim-{run_id}{index:08x}"
            futures.append(client.submit(work, _native.BUILD, run_id, task, traces, key=key))
        return list(client.gather(futures))
    except BaseException:
        if client.status == "running":
            client.cancel(futures)
            # Dask forgets a cancelled task, but cannot stop one that has started.
            client.run(cancel, run_id, on_error="ignore")
        raise
    finally:
        # A notebook keeps the last traceback, and the cluster would keep what that refers to.
        futures.clear()
        trace.cache_clear()


def work(build: str, run_id: str, task: str, traces: dict[int, bytes]) -> str:
    """Runs on a worker. Other versions call it by this name and signature, to be refused."""
    if build != _native.BUILD:
        raise PrefixsimError(
            f"executor: a worker has prefixsim {_native.BUILD}, "
            f"and the client has {build}\n  help: install the same wheel or git commit on both"
        )

    def carry_on() -> None:
        if run_id in _cancelled:
            raise concurrent.futures.CancelledError

    return _native.answer(task, traces, carry_on)


def cancel(run_id: str) -> None:
    """Stops the tasks of a run that have started in this process."""
    _cancelled.add(run_id)
