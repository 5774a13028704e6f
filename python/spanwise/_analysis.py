"""The commands on tables, as functions.

A table is a pandas, Polars or Arrow table, a NumPy array of (rows, columns), the path of a file or folder,
or the result of `track`.
"""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _native
from ._convert import Conventions, Names, Path
from ._native import Model
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

Until: TypeAlias = int | str | date


class Running(Conventions, total=False):
    """How a table is read, and where the work is done."""

    seed: int
    threads: int | None
    device: str


class Common(Running, total=False):
    """`columns` are names or globs. With an `output`, the result is saved in that folder too.

    With `keep_flagged`, windows that `extract` has flagged clipped or constant are learned from too.
    """

    columns: Names | None
    keep_flagged: bool
    output: Path | None
    overwrite: bool


def analyse(name: str, table: Any, common: Common, own: Mapping[str, Any], resume: Model | None = None) -> Result:
    output, overwrite = common.get("output"), common.get("overwrite", False)
    target = None if output is None else (output, overwrite)
    _convert.check_names(common, Common)
    shared = _convert.as_json({**common, "columns": _convert.names(common.get("columns"))})
    result = Result(_native.analyse(name, _convert.table(table), shared, _convert.as_json(own), resume, target))
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _params(params: Mapping[str, Any] | None) -> list[str]:
    return [f"{name}={int(value) if isinstance(value, bool) else value}" for name, value in (params or {}).items()]


def model_of(model: Model | Result | Path) -> Model:
    if not isinstance(model, Result):
        return model if isinstance(model, Model) else Model.load(model)
    if model.model is None:
        raise ValueError("this result has no model")
    return model.model


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def classify(
    table: Any,
    label: str | ArrayLike = "label",
    *,
    models: Names | None = None,
    protocol: str = "nested",
    folds: int | None = None,
    groups: str | ArrayLike | None = None,
    pca: float | None = None,
    params: Mapping[str, Any] | None = None,
    **common: "Unpack[Common]",
) -> Result:
    """Cross-validates classifiers, and fits the best. The result has `scores`, `predictions` and `model`.

    Args:
        table: One row for each example. A table from `extract` has its channels put side by side.
        label: The column of classes, or an array of them.
        models: Of "knn", "svm", "forest", "bagging", "bayes" and "lda"; by default all, but for "lda" under "paper".
        protocol: "nested", which keeps recordings whole and tunes inside the training rows, or "paper".
        folds: By default 5, or as many as the classes have recordings.
        groups: The column whose equal rows stay together, an array of such values, or "none"; by default `source`.
        pca: Project onto the components that hold this share of the variance.
        params: Settings to fix, such as {"k": 5}.
        common: columns, keep_flagged, output, overwrite, seed, threads, device, format, time_column, time_unit,
            time_zone, date_order and decimal.
    """
    table, study = _study(table, label, models, protocol, folds, groups, pca, params)
    return analyse("classify", table, common, study)


def select(
    table: Any,
    label: str | ArrayLike = "label",
    *,
    methods: Names | None = None,
    models: Names | None = None,
    protocol: str = "nested",
    folds: int | None = None,
    groups: str | ArrayLike | None = None,
    pca: float | None = None,
    params: Mapping[str, Any] | None = None,
    **common: "Unpack[Common]",
) -> Result:
    """Finds the smallest set of features that keeps the score.

    The result has `features`, `curves`, `importance`, `model` and, with several sensors, `sensors`.
    `methods` are of "anova", "rfe", "cluster", "permutation" and "pca"; by default all. The rest is as for `classify`.
    """
    table, study = _study(table, label, models, protocol, folds, groups, pca, params)
    return analyse("select", table, common, {**study, "methods": _convert.names(methods)})


def _study(
    table: Any,
    label: str | ArrayLike,
    models: Names | None,
    protocol: str,
    folds: int | None,
    groups: str | ArrayLike | None,
    pca: float | None,
    params: Mapping[str, Any] | None,
) -> tuple[Any, dict[str, Any]]:
    table, label = _convert.with_column(_convert.table(table), "label", label)
    if groups is not None:
        table, groups = _convert.with_column(table, "groups", groups)
    names = {"label": label, "groups": groups, "models": _convert.names(models)}
    return table, {**names, "protocol": protocol, "folds": folds, "pca": pca, "params": _params(params)}


def complete(table: Any, *, lambda_: float | None = None, centre: bool = True, **common: "Unpack[Common]") -> Result:
    """Fills gaps and takes out outliers. The result has `low_rank` and `sparse`, which add up to the table.

    `extrapolated` marks the cells before a column's first measurement and after its last.
    `lambda_` is the weight of the outlier penalty; larger values treat fewer points as outliers.
    With `centre`, each column's median is taken out first.
    """
    return analyse("complete", table, common, {"lambda": lambda_, "no_centre": not centre})


def regress(
    table: Any,
    target: Names | ArrayLike,
    inputs: Names | None = None,
    *,
    train_until: Until | None = None,
    params: Mapping[str, Any] | None = None,
    **common: "Unpack[Common]",
) -> Result:
    """Predicts responses from their loads. The result has `predictions`, `influence`, `dependence` and `model`.

    Args:
        table: One row for each time. The target may have far fewer values than the inputs.
        target: The columns to predict, as names or globs, or an array of values.
        inputs: The loads, with the water level first. With an array of values, by default all columns.
        train_until: The last date or year of training. By default all rows are used.
        params: Settings to fix, of trees, rate, depth, leaf, subsample, elapsed and ridge.
            {"ridge": 0} gives the trees alone.
        common: As for `classify`.
    """
    table = _convert.table(table)
    if (listed := np.asarray(target, object)).ndim == 1 and all(isinstance(name, str) for name in listed):
        targets = [str(name) for name in listed]
    else:
        inputs = "*" if inputs is None and not np.isscalar(target) else inputs
        table, name = _convert.with_column(table, "target", target)
        targets = [name]
    own = {"targets": targets, "inputs": _convert.names(inputs), "train_until": _text(train_until)}
    return analyse("regress", table, common, {**own, "params": _params(params)})
