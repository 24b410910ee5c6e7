"""Simulates hosted LLM prompt-cache routing: hit ratio, TTFT tail and cost.

Each function is the command of that name, with its flags as keywords. `set` maps dotted paths to values,
as `--set` does, and `threads` is all cores if left out.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypedDict

from . import _input, _native
from ._error import PrefixsimError
from ._input import PathLike, Rows, Source
from ._result import Chart, CheckResult, Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client
    from typing_extensions import Unpack

__all__ = ["Chart", "CheckResult", "PrefixsimError", "Result", "check", "plan", "replay", "run"]
__version__ = _native.BUILD.partition("+")[0]


class _Targets(TypedDict, total=False):
    p50: str | float | timedelta
    p95: str | float | timedelta
    p99: str | float | timedelta
    hit_ratio: float
    throttled: float
    allow_overflow: bool


class _PlanFlags(_Targets, total=False):
    model: PathLike
    rpm: float
    prefix_tokens: int
    prefixes: int
    suffix_tokens: int
    output_tokens: int
    turns: int
    think_time: str | timedelta
    copies: int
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
    columns: Mapping[str, str] | None = None,
    block_tokens: int | None = None,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **flags: Unpack[_PlanFlags],
) -> Result:
    """Recommends keys, retention and capacity for a scenario, a log, or `model`, `rpm` and `prefix_tokens`.

    Where nothing meets the targets, `to_dict()["recommendation"]` is None.
    """
    traffic = _input.given(**flags)
    targets = {name: traffic.pop(name) for name in _Targets.__annotations__ if name in traffic}
    return Result(
        _native.plan(
            None if source is None else _input.source(source),
            _input.to_json(traffic, ""),
            _input.to_json(targets, ""),
            (dict(columns or {}), block_tokens),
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
    deny: Sequence[str] = (),
    allow: Sequence[str] = (),
    show_text: bool = False,
) -> CheckResult:
    """Finds what defeats the cache or breaks policy in a scenario, in request bodies, or in one `key`.

    `model` is the model behind every request, or a dict from deployment names to models.
    """
    if (source is None) == (key is None):
        raise TypeError("check() takes either a source or a key")
    options = _input.given(
        **{"models" if isinstance(model, Mapping) else "model": model},
        provider=provider,
        deployment=deployment,
        cache_residency=cache_residency,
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
    columns: Mapping[str, str] | None = None,
    prefix_tokens: int | None = None,
    block_tokens: int | None = None,
    retention: str | None = None,
    provider: str | None = None,
    fleet: PathLike | None = None,
    copies: int | None = None,
    observed_only: bool = False,
    show_keys: bool = False,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Result:
    """Shows what a log holds, and what other keys and retention would have done to it.

    The log is a path, a data frame, a list of rows, or a dict that holds one, as an export does.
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
            (dict(columns or {}), block_tokens),
            _input.changes(None, **named) + _input.changes(set, trials=trials, seed=seed),
            _input.threads(threads),
        )
    )
