"""Alarms without labels."""

import pathlib
import tempfile
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _convert
from ._analysis import Common, Until, analyse, model_of
from ._convert import Names, Path
from ._native import Model
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _as_file(table: Any, path: pathlib.Path) -> Path | None:
    """A table in memory is written to `path`."""
    if table is None or not isinstance(table := _convert.table(table), pa.RecordBatch):
        return table
    from pyarrow import parquet  # It is slow to import.

    parquet.write_table(pa.table(table), path)
    return path


def detect(
    table: Any,
    baseline: Until | None = None,
    *,
    resume: Model | Result | Path | None = None,
    method: str | None = None,
    weather: Names | None = None,
    weather_table: Any = None,
    sensors: Any = None,
    title: str | None = None,
    window: int | None = None,
    lambda_: float | None = None,
    variance: float | None = None,
    beta: float | None = None,
    rho: float | None = None,
    **common: "Unpack[Common]",
) -> Result:
    """Learns a healthy baseline, and scores each later row. The result has `novelty`, `alarms` and `model`.

    Its `summary["status"]` is "ok", "alarm" or "no_data". With `sensors` it has `locations` too.

    Args:
        table: One row for each time, or the result of `track`.
        baseline: A count of the earliest rows, or the last date that is healthy. Write a count that could be a year
            of the table as "2021rows".
        resume: In place of a baseline, an earlier result or its model, to go on from.
        method: "conditional" (the default), "nlrmc", "pca" or "mahalanobis".
        weather: Columns such as the temperature, which explain the others and raise no alarm themselves.
        weather_table: A table of weather to join by time: the columns that `weather` names, or else all its numbers.
        sensors: A table of channel and x in metres, and optionally y, z and direction, to place an alarm by the
            mode shapes of `track`.
        title: Of the report, such as the structure's name.
        window: For nlrmc, the rows in the moving window.
        lambda_: For nlrmc, the weight of the outlier penalty; larger values treat fewer points as outliers.
        variance: For nlrmc and pca, the fraction of the variance that is attributed to the weather.
        beta: For an EWMA chart, the weight of the newest row.
        rho: For an EWMA chart, the width of its limits in standard deviations.
        common: As for `classify`.
    """
    chart = {"window": window, "lambda": lambda_, "variance": variance, "beta": beta, "rho": rho}
    own = {
        "baseline": None if baseline is None else str(baseline),
        "method": method,
        "weather": _convert.names(weather),
        **chart,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        if isinstance(table, Result) and "shapes" in table.tables:
            table.save(folder / "tracks")
            table = folder / "tracks"
        beside = {"weather_table": weather_table, "sensors": sensors}
        files = {name: _as_file(own, folder / f"{name}.parquet") for name, own in beside.items()}
        model = None if resume is None else model_of(resume)
        return analyse("detect", table, common, {**own, **files, "title": title}, model)
