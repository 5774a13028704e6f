"""Alarms without labels."""

from typing import TYPE_CHECKING, Any

from . import _convert
from ._analysis import Common, Until, analyse, model_of
from ._convert import Names, Path
from ._native import Model
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def detect(
    table: Any,
    baseline: Until | None = None,
    *,
    resume: Model | Result | Path | None = None,
    method: str | None = None,
    weather: Names | None = None,
    window: int | None = None,
    lambda_: float | None = None,
    variance: float | None = None,
    beta: float | None = None,
    rho: float | None = None,
    **common: "Unpack[Common]",
) -> Result:
    """Learns a healthy baseline, and scores each later row. The result has `novelty`, `alarms` and `model`.

    Args:
        table: One row for each time.
        baseline: A count of the earliest rows, or the last date that is healthy. Write a count that could be a year
            of the table as "2021rows".
        resume: In place of a baseline, an earlier result or its model, to go on from.
        method: "conditional" (the default), "nlrmc", "pca" or "mahalanobis".
        weather: Columns such as the temperature, to tell when it is outside the baseline's range.
        window: For nlrmc, the rows in the moving window.
        lambda_: For nlrmc, the weight of the outlier penalty; larger values treat fewer points as outliers.
        variance: For nlrmc and pca, the share of the variance that is put down to the weather.
        beta: For an EWMA chart, the weight of the newest row.
        rho: For an EWMA chart, the width of its limits in standard deviations.
        common: As for `classify`.
    """
    chart = {"window": window, "lambda": lambda_, "variance": variance, "beta": beta, "rho": rho}
    own = {"baseline": None if baseline is None else str(baseline), "method": method, "weather": _convert.names(weather), **chart}
    return analyse("detect", table, common, own, None if resume is None else model_of(resume))
