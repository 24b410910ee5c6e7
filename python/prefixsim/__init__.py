"""Simulates hosted LLM prompt-cache routing: hit ratio, TTFT tail and cost.

Each function is the command of that name, with its flags as keywords. `set` maps dotted paths to values,
as `--set` does, and `threads` is all cores if left out.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, TypedDict

from . import _input, _native
from ._error import PrefixsimError
from ._input import PathLike, Rows, Source
from ._result import Chart, CheckResult, FitResult, Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client
    from typing_extensions import Unpack

__all__ = [
    "Chart",
    "CheckResult",
    "FitResult",
    "PrefixsimError",
    "Result",
    "check",
    "fit",
    "plan",
    "replay",
    "run",
]
__version__ = _native.BUILD.partition("+")[0]


class _Targets(TypedDict, total=False):
    p50: str | float | timedelta
    p95: str | float | timedelta
    p99: str | float | timedelta
    hit_ratio: float
    throttled: float
    allow_overflow: bool


class _Purchase(TypedDict, total=False):
    growth: float
    allow_deployment: Sequence[str]
    commitment: str
    compare: Sequence[str]


class _Reading(TypedDict, total=False):
    columns: Mapping[str, str] | None
    block_tokens: int | None
    since: str | date | timedelta | None
    until: str | date | timedelta | None
    time_zone: str | tzinfo | None
    skip_broken_rows: bool


class _PlanFlags(_Targets, _Purchase, _Reading, total=False):
    model: PathLike
    rpm: float
    peak_rpm: float
    prefix_tokens: int
    prefixes: int
    suffix_tokens: int
    output_tokens: int
    turns: int
    think_time: str | timedelta
    copies: float
    provider: str
    deployment: str
    cache_residency: str
    fleet: PathLike
    key: str
    buckets: int
    retention: str
    ptu: int


def run(
    scenario: Source = "bucket-sweep",
    *,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    executor: Client | Executor | None = None,
) -> Result:
    """Simulates a scenario: a path, a built-in name, or a dict shaped like the TOML.

    With a Dask `Client` or a `concurrent.futures` executor, the trials run there, to the same result.
    """
    changes = _input.changes(set, trials=trials, seed=seed)
    study = _native.Study(_input.scenario(scenario), changes, _input.threads(threads))
    if executor is None:
        return Result(study.run())
    from . import _spread

    return Result(_spread.run(study, executor))


def plan(
    source: Source | Rows | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **flags: Unpack[_PlanFlags],
) -> Result:
    """Recommends keys, retention and capacity for a scenario, a log, or a file of request bodies.

    With no source, `model`, `rpm` and `prefix_tokens` describe the traffic.
    Where nothing meets the targets, `to_dict()["recommendation"]` is None.
    """
    traffic = _input.given(**flags)

    def take(group: type) -> dict[str, object]:
        return {name: traffic.pop(name) for name in group.__annotations__ if name in traffic}

    keywords = {
        "targets": _input.to_json(take(_Targets), ""),
        "options": _input.to_json(take(_Purchase), ""),
        "reading": _input.reading(take(_Reading)),
        "flags": _input.to_json(traffic, ""),
    }
    return Result(
        _native.plan(
            None if source is None else _input.source(source),
            keywords,
            _input.changes(set, trials=trials, seed=seed),
            _input.threads(threads),
        )
    )


def check(
    source: Source | Rows | None = None,
    *,
    key: str | None = None,
    model: PathLike | Mapping[str, PathLike] | None = None,
    provider: str | None = None,
    deployment: str | None = None,
    cache_residency: str | None = None,
    baseline: PathLike | None = None,
    max_cost_increase: float | None = None,
    rpm: float | None = None,
    scenario: PathLike | None = None,
    deny: Sequence[str] = (),
    allow: Sequence[str] = (),
    show_text: bool = False,
) -> CheckResult:
    """Finds what defeats the cache or breaks policy in a scenario, in request bodies, or in one `key`.

    `model` is the model behind every request, or a dict from deployment names to models.
    `max_cost_increase` is a share of the `baseline` file's cost: 0.05 for 5%.
    """
    if (source is None) == (key is None):
        raise TypeError("check() takes either a source or a key")
    options = _input.given(
        **{"models" if isinstance(model, Mapping) else "model": model},
        provider=provider,
        deployment=deployment,
        cache_residency=cache_residency,
        baseline=baseline,
        max_cost_increase=max_cost_increase,
        rpm=rpm,
        scenario=scenario,
        deny=deny,
        allow=allow,
        show_text=show_text,
    )
    subject = None if source is None else _input.source(source)
    return CheckResult(*_native.check(subject, key or "", _input.to_json(options, "")))


def replay(
    log: Source | Rows,
    *,
    model: PathLike | None = None,
    by: str | Sequence[str] | None = None,
    prefix_tokens: int | None = None,
    retention: str | None = None,
    provider: str | None = None,
    fleet: PathLike | None = None,
    copies: float | None = None,
    observed_only: bool = False,
    show_keys: bool = False,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **reading: Unpack[_Reading],
) -> Result:
    """Shows where a log's money goes, and what other keys and retention would have done to it.

    The log is a file or a folder, a list of those, a data frame, a list of rows, or a dict that holds
    one, as an export does.
    """
    named = {
        "retention": retention,
        "provider": provider,
        "fleet.profile": fleet,
        "workload.prefix_tokens": prefix_tokens,
        "workload.copies": copies,
    }
    return Result(
        _native.replay(
            _input.source(log),
            (None if model is None else _input.path(model), observed_only, show_keys),
            _input.reading({**reading, "by": by}),
            _input.changes(None, **named) + _input.changes(set, trials=trials, seed=seed),
            _input.threads(threads),
        )
    )


def fit(
    log: Source | Rows,
    *,
    model: PathLike | None = None,
    prefix_tokens: int | None = None,
    retention: str | None = None,
    provider: str | None = None,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **reading: Unpack[_Reading],
) -> FitResult:
    """Estimates the fleet behind a log, and tests it on the part that the fit did not see.

    The log is anything that `replay` takes.
    """
    named = {"retention": retention, "provider": provider, "workload.prefix_tokens": prefix_tokens}
    return FitResult(
        _native.fit(
            _input.source(log),
            None if model is None else _input.path(model),
            _input.reading(reading),
            _input.changes(None, **named) + _input.changes(set, trials=trials, seed=seed),
            _input.threads(threads),
        )
    )
