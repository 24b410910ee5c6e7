"""Turning what notebooks hold, such as numpy numbers, tuples and paths, into JSON for the library."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from datetime import date, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

from ._error import PrefixsimError

if TYPE_CHECKING:
    from ._native import NativeSource

PathLike = str | os.PathLike[str]
Source = PathLike | Mapping[str, Any]
# A list of dicts or of paths, or a data frame.
Rows = Iterable[Any]

MAX_DEPTH = 64
MAX_THREADS = 1024


def path(value: PathLike) -> str:
    return os.path.expanduser(value)


def scenario(value: Source) -> NativeSource:
    if isinstance(value, str | os.PathLike):
        return path(value)
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a path, a built-in name or a dict, not {type(value).__name__}")
    if "scenario" in value and "format" in value:
        # Of a whole result, only these are read.
        value = {"format": value["format"], "scenario": value["scenario"]}
    return {"scenario": to_json(value, "")}


def source(value: Source | Rows) -> NativeSource:
    """A name, paths, a scenario, or else rows as JSON Lines, so that a message's line is a row's number."""
    if isinstance(value, str | os.PathLike):
        return path(value)
    if isinstance(value, Mapping):
        return scenario(value) if {"workload", "scenario"} & set(value) else {"rows": _row(value)}
    if hasattr(value, "write_ndjson"):
        # A Polars frame.
        return {"rows": value.write_ndjson()}
    if hasattr(value, "to_json") and hasattr(value, "columns"):
        return {"rows": _frame(value)}
    items = list(value)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return {"paths": [path(item) for item in items]}
    return {"rows": "\n".join(map(_row, items))}


def _frame(frame: Any) -> str:
    """A pandas frame as JSON Lines, with its index as a column if that has a name or holds times."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if names:
        frame = frame.reset_index(names)
    elif frame.index.dtype.kind in "Mm" and frame.index.name is None and "time" not in frame.columns:
        frame = frame.rename_axis("time").reset_index()
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise PrefixsimError(f"log: two columns are called `{repeated[0]}`\n  help: drop or rename one")
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("timedelta"):
        frame[name] = frame[name].map(_seconds, na_action="ignore")
    precise = {"date_format": "iso", "date_unit": "us", "double_precision": 15}
    return str(frame.to_json(orient="records", lines=True, default_handler=str, **precise))


def _seconds(span: timedelta) -> str:
    return f"{span.total_seconds():f}".rstrip("0").rstrip(".") + "s"


def reading(keywords: Mapping[str, Any]) -> str:
    """The keywords that say how to read a log, as JSON."""
    plain = given(**keywords)
    if isinstance(plain.get("by"), str):
        plain["by"] = [plain["by"]]
    if isinstance(plain.get("time_zone"), tzinfo):
        plain["time_zone"] = str(plain["time_zone"])
    for name in {"since", "until"} & set(plain):
        bound = plain[name]
        plain[name] = _seconds(bound) if isinstance(bound, timedelta) else str(bound)
    return to_json(plain, "")


def _row(row: object) -> str:
    def plain(value: Any) -> object:
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, timedelta):
            return _seconds(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        if hasattr(value, "model_dump"):
            # An object of the OpenAI SDK.
            return value.model_dump(exclude_unset=True)
        raise TypeError(f"a row cannot hold a {type(value).__name__}")

    return json.dumps(row, default=plain)


def changes(fields: Mapping[str, Any] | None, **named: object) -> list[tuple[str, str]]:
    """The `set` argument, then those of `named` that were given."""
    if not isinstance(fields, Mapping | None):
        raise TypeError('set: expected a dict, such as {"workload.rpm": 60}')
    pairs = [*(fields or {}).items(), *given(**named).items()]
    return [(field, to_json(value, field)) for field, value in pairs]


def given(**named: object) -> dict[str, object]:
    return {name: value for name, value in named.items() if value is not None}


def threads(count: int | None) -> int | None:
    if count is not None and not 1 <= count <= MAX_THREADS:
        raise PrefixsimError(f"threads: {count} is out of range\n  help: use a value from 1 to {MAX_THREADS}")
    return count


def to_json(value: object, field: str) -> str:
    return json.dumps(_plain(value, field, 0))


def _plain(value: Any, field: str, depth: int) -> object:
    def refuse(cause: str, fix: str) -> PrefixsimError:
        return PrefixsimError(f"{field}: {cause}\n  help: {fix}")

    def inner(item: object, key: object) -> object:
        return _plain(item, f"{field}.{key}".lstrip("."), depth + 1)

    if depth > MAX_DEPTH:
        raise refuse(f"is nested more than {MAX_DEPTH} deep", "see whether it contains itself")
    if getattr(getattr(value, "dtype", None), "kind", None) == "m":
        # In nanoseconds, numpy would give a bare count.
        value = value.astype("timedelta64[us]")
    if hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case None:
            raise refuse("is None", 'leave it out for the default, or write "none" for no limit')
        case float() if not math.isfinite(value):
            raise refuse(
                f"{value} is not a number that can be simulated",
                'write a finite number; a limit can be "none" and a speed "instant"',
            )
        case str() | int() | float():
            return value
        case os.PathLike():
            return path(value)
        case timedelta():
            return _seconds(value)
        case Mapping():
            return {str(key): inner(item, key) for key, item in value.items()}
        case list() | tuple() | range():
            return [inner(item, index) for index, item in enumerate(value)]
    raise refuse(f"cannot be a {type(value).__name__}", "use a number, a string, a list or a dict")
