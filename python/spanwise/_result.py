"""What an analysis gives."""

import html
import json
from typing import Any

import pyarrow as pa

from . import _native
from ._convert import Path, as_batch


class Result:
    """The results of an analysis. In a notebook it shows its report. It pickles whole.

    Attributes:
        finding: The result in a sentence or two.
        summary: The figures that the command prints with --json.
        tables: Each under the name of its Parquet file. They are attributes too, as in `result.scores`.
        model: What was fitted, for `predict` or for `detect` or `track` to resume; None from `complete`.
        features: From `select`, the names to give to `extract`.
        report: One page of HTML.
    """

    def __init__(self, parts: dict[str, Any]) -> None:
        self.summary: dict[str, Any] = json.loads(parts["summary"])
        self.finding: str = self.summary["finding"]
        self.tables: dict[str, pa.Table] = dict(parts["tables"])
        self.model: _native.Model | None = parts["model"]
        self.features: list[str] | None = parts["features"]
        self.report: str = parts["report"]
        self._inputs: list[Path] = parts["inputs"]

    def __getattr__(self, name: str) -> pa.Table:
        tables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"the result has no {name!r}; its tables are {', '.join(tables)}")
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes the files that the command writes."""
        _native.save(self, [(name, as_batch(table)) for name, table in self.tables.items()], folder, overwrite)

    def __repr__(self) -> str:
        return "\n".join([self.finding, *(f"Note: {note}" for note in self.summary["notes"])])

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.report)}"></iframe>'
