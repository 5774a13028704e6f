"""What an analysis gives."""

import html
import json
from typing import Any

import pyarrow as pa

from . import _native
from ._convert import Path


class Result:
    """The results of an analysis. In a notebook it shows its report.

    Attributes:
        finding: The result in a sentence or two.
        summary: The figures that the command prints with --json.
        tables: Each under the name of its Parquet file. They are attributes too, as in `result.scores`.
        model: What was fitted, for `predict` or for `detect` to resume; None from `complete`.
        features: From `select`, the names to give to `extract`.
    """

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome
        self.summary: dict[str, Any] = json.loads(outcome.summary())
        self.finding: str = self.summary["finding"]
        self.tables: dict[str, pa.Table] = dict(outcome.tables())
        self.model: _native.Model | None = outcome.model()
        self.features: list[str] | None = outcome.features()

    def __getattr__(self, name: str) -> pa.Table:
        tables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"the result has no {name!r}; its tables are {', '.join(tables)}")
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @property
    def report(self) -> str:
        """The report, as one page of HTML."""
        return self._outcome.report()

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes the files that the command writes."""
        self._outcome.save(folder, overwrite)

    def __repr__(self) -> str:
        return "\n".join([self.finding, *(f"Note: {note}" for note in self.summary["notes"])])

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.report)}"></iframe>'
