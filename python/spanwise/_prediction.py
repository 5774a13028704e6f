"""Applies a saved model to a table, an array or recordings."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from . import _convert, _native
from ._analysis import Running, model_of
from ._convert import Names, Path
from ._extraction import Length, length_text, warn
from ._native import Model
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Predicting(Running, total=False):
    """Where the true labels are, and how recordings are read."""

    label: str | ArrayLike | None
    labels: Path | None
    label_from: str | None
    rate: float | None
    hop: Length | None
    channels: Names | None


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """What a model makes of new data.

    Attributes:
        finding: The result in a sentence or two.
        summary: The figures that the command prints with --json, with the `scores` where labels are known,
            and a regression's `warnings`.
        predictions: A row for each row or window, as `predict` gives.
        verdicts: A classifier's row for each recording.
    """

    finding: str
    summary: dict[str, Any]
    predictions: pa.Table
    verdicts: pa.Table

    @property
    def predicted(self) -> NDArray[Any]:
        """The class of each row as text, or a regression's value."""
        return np.asarray(self.predictions["predicted"])

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """A row for each row, and a column for each of `summary["classes"]`."""
        columns = [self.predictions[f"probability_{name}"].to_numpy() for name in self.summary["classes"]]
        return np.array(columns, np.float64).reshape(len(columns), len(self.predictions)).T

    def __repr__(self) -> str:
        return self.finding


def _assess(model: Model, data: Any, options: Predicting) -> Assessment:
    _convert.check_names(options, Predicting)
    source: Any = _convert.paths(data)
    if source is None:
        # An array has no names, so it cannot hold the features of `extract`.
        is_samples = isinstance(data, (np.ndarray, list, tuple)) and model.takes_recordings
        source = _convert.signals(data) if is_samples else _convert.table(data)
    elif len(source) == 1:
        source = source[0]
    own = {**options, "hop": length_text(options.get("hop")), "channels": _convert.names(options.get("channels"))}
    if own.get("label") is not None:
        source, own["label"] = _convert.with_column(source, "label", own["label"])
    predictions, verdicts, summary = _native.predict(model, source, _convert.as_json(own))
    found = json.loads(summary)
    return Assessment(found["finding"], found, predictions, verdicts)


def predict(model: Model | Result | Path, table: Any, **options: "Unpack[Predicting]") -> pa.Table:
    """Applies a classifier or a regression, and returns a row for each row or window.

    Args:
        model: A result, its `model`, or the path of a saved one.
        table: A table or an array. For a model that has learned from `extract`, also recordings as that takes them.
            They are extracted with the model's own settings.
        options: `label` is a table's column of true classes, or an array of them; `labels` and `label_from` give those
            of recordings. `rate`, `hop` and `channels` take the place of the model's. Also seed, threads, device,
            format, time_column, time_unit, time_zone, date_order and decimal.
    """
    found = _assess(model_of(model), table, options)
    warn({**found.summary, "notices": found.summary["notes"]})
    return found.predictions


def assess(model: Model | Result | Path, table: Any, **options: "Unpack[Predicting]") -> Assessment:
    """As `predict`, with a verdict for each recording, a score where labels are known, and a regression's warnings."""
    found = _assess(model_of(model), table, options)
    warn({**found.summary, "notices": found.summary["notes"]})
    return found
