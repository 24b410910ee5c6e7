"""Results, and how a notebook shows them."""

from __future__ import annotations

import html
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _input, _native
from ._error import PrefixsimError

if TYPE_CHECKING:
    import pandas


def _say(notes: list[str]) -> None:
    for note in notes:
        logging.getLogger("prefixsim").warning("note: %s", note)


class Result:
    """The result of `run`, `plan`, `replay` or `fit`. As text, it is what the command prints."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome
        _say(outcome.notes)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(json.loads(self._outcome.json))

    def to_pandas(self, part: str | None = None) -> pandas.DataFrame:
        """A row for each cell: its settings, then each figure under its dotted path, such as `ttft_s.p95`.

        With `part`, a row for each item of that list in `to_dict()`, such as `diagnosis` or `purchase`.
        """
        import pandas

        if part is None:
            return self._table()
        lists = {name: items for name, items in self.to_dict().items() if isinstance(items, list)}
        if part not in lists:
            raise PrefixsimError(f"the result has no list `{part}`\n  help: it has {', '.join(lists)}")
        return pandas.json_normalize(
            [item if isinstance(item, dict) else {part: item} for item in lists[part]]
        )

    def _table(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(json.loads(self._outcome.rows())).dropna(axis="columns", how="all")

    @property
    def charts(self) -> dict[str, Chart]:
        """The report's charts by name, most important first."""
        return {name: Chart(self._outcome, index) for index, name in enumerate(self._outcome.chart_names())}

    def write(self, folder: _input.PathLike | None = None) -> list[Path]:
        """Writes the command's report, by default in `output/NAME`. Returns its files, the page first."""
        return self._outcome.write(None if folder is None else _input.path(folder))

    def __repr__(self) -> str:
        return self._outcome.text()

    def _repr_html_(self) -> str:
        style, _, body = self._outcome.html().partition("<style>")[2].partition("</style></head><body>")
        # Nested under one class, the page's rules leave the rest of the notebook alone.
        style = re.sub(r"(?m)^\s*(:root|body)\b", "&", style)
        body = body.removesuffix("</body></html>")
        # The other two keep Jupyter from reading a pair of prices as a formula.
        classes = "prefixsim mathjax_ignore tex2jax_ignore"
        return f'<style>.prefixsim {{{style}}}</style><div class="{classes}">{body}</div>'


class FitResult(Result):
    """The result of `fit`. Its `to_pandas()` has a row for each fitted field, with its interval."""

    def _table(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(
            [{"field": name, **figure} for name, figure in self.to_dict()["fleet"].items()]
        )

    def save_fleet(self, path: _input.PathLike) -> Path:
        """Writes the fitted fleet to a new `.toml` file, which other functions take as `fleet`."""
        file, text = Path(_input.path(path)), self.to_dict()["fleet_file"].encode()
        if file.suffix != ".toml":
            raise PrefixsimError(f"{file}: a fleet is saved as TOML\n  help: end the name in .toml")
        if file.exists() and file.read_bytes() != text:
            raise PrefixsimError(f"{file}: it holds something else\n  help: remove it, or name another file")
        file.write_bytes(text)
        return file


@dataclass(frozen=True, repr=False)
class Chart:
    """One chart of a result."""

    _outcome: _native.Outcome
    _index: int

    def svg(self) -> str:
        return self._outcome.svg(self._index)

    def png(self) -> bytes:
        return self._outcome.png(self._index)

    def save(self, path: _input.PathLike) -> None:
        """Writes it as SVG or PNG, as the file's name says."""
        file = Path(_input.path(path))
        if file.suffix.lower() not in (".svg", ".png"):
            raise PrefixsimError(
                f"{file}: a chart is saved as SVG or PNG\n  help: end the name in .svg or .png"
            )
        file.write_bytes(self.png() if file.suffix.lower() == ".png" else self.svg().encode())

    def __repr__(self) -> str:
        return f"<Chart {self._outcome.chart_names()[self._index]}>"

    def _repr_svg_(self) -> str:
        return self.svg()


class CheckResult:
    """The findings of `check`. It is true if none is an error."""

    def __init__(self, as_json: str, text: str, markdown: str) -> None:
        self._json, self._text, self._markdown = as_json, text, markdown
        _say(self.to_dict()["notes"])

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(json.loads(self._json))

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each finding."""
        import pandas

        findings = self.findings
        return pandas.DataFrame(findings, columns=None if findings else ["code", "severity", "message"])

    def to_markdown(self) -> str:
        """What the command prints with `--markdown`, for a pull request."""
        return self._markdown

    @property
    def findings(self) -> list[dict[str, Any]]:
        """Errors first."""
        return list(self.to_dict()["findings"])

    @property
    def passed(self) -> bool:
        """Whether the command would exit 0."""
        return all(finding["severity"] != "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(self._text)}</pre>'
