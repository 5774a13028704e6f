"""What users have, as what the library takes: Arrow for data, and JSON for options."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]


class Conventions(TypedDict, total=False):
    """Answers for what a file leaves ambiguous."""

    format: str | None
    time_column: str | None
    time_unit: str | None
    time_zone: str | tzinfo | None
    date_order: str | None
    decimal: str | None


def check_names(options: Mapping[str, Any], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"there is no option {', '.join(sorted(unknown))}")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, tzinfo):
        return str(value).removeprefix("UTC") or "UTC"
    raise TypeError(f"{value!r} cannot be used as a setting")


_ENCODER = json.JSONEncoder(default=_plain, allow_nan=False)


def as_json(options: Mapping[str, Any]) -> str:
    """None leaves an option at its default."""
    return _ENCODER.encode({name: value for name, value in options.items() if value is not None})


def names(given: Names | None) -> list[str] | None:
    """A list, or one text with commas as on the command line."""
    if given is None:
        return None
    if isinstance(given, (int, np.integer)):
        return [str(given)]
    return given.split(",") if isinstance(given, str) else [str(name) for name in given]


def paths(data: Any) -> list[Path] | None:
    """None if `data` is not a path or several."""
    if isinstance(data, (str, os.PathLike)):
        return [data]
    several = isinstance(data, (list, tuple)) and all(isinstance(item, (str, os.PathLike)) for item in data)
    return list(data) if several else None


def unmasked(data: Any) -> Any:
    """NumPy drops the masks of the arrays in a list."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, data.data)
    holds_arrays = isinstance(data, (list, tuple)) and any(
        issubclass(kind, (np.ma.MaskedArray, list, tuple)) for kind in set(map(type, data))
    )
    return [unmasked(item) for item in data] if holds_arrays else data


def _column(values: Any) -> Any:
    """Numbers with words such as OVER among them become text, which the library reads as it does a file's."""
    if not isinstance(values, (list, tuple)) and getattr(values, "dtype", None) != np.dtype(object):
        return values
    kinds = set(map(type, values))
    if str not in kinds or len(kinds) == 1:
        return values
    return [
        str(value) if isinstance(value, (str, int, float, np.number)) and value == value else None for value in values
    ]


def numbers(data: Any) -> NDArray[Any]:
    """Real numbers in this machine's byte order, with NaN for what is masked."""
    array = np.asarray(unmasked(data))
    if array.dtype.kind not in "fiub":
        raise TypeError(f"the values must be real numbers, not {array.dtype}")
    if array.dtype.kind == "b" or array.dtype.itemsize > 8:
        return array.astype(np.float64)
    return array if array.dtype.isnative and array.flags.aligned else array.astype(array.dtype.newbyteorder("="))


def as_batch(data: Any) -> pa.RecordBatch | None:
    """None for anything but a table."""
    pandas = sys.modules.get("pandas")
    if hasattr(data, "to_frame") and not hasattr(data, "columns"):
        data = data.to_frame()
    if pandas and isinstance(data, pandas.DataFrame):
        is_meant = data.index.dtype.kind in "mM" or any(name is not None for name in data.index.names)
        if is_meant and not any(name in data.columns for name in data.index.names):
            data = data.reset_index(names="time" if data.index.names == [None] and "time" not in data else None)
        data = data.rename(columns=str)
        for place in np.flatnonzero(data.dtypes == np.dtype(object)):
            data.isetitem(place, _column(data.iloc[:, place]))
        table = pa.Table.from_pandas(data, preserve_index=False)
    elif isinstance(data, Mapping):
        table = pa.table({name: _column(values) for name, values in data.items()})
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        table = pa.table(data)
    else:
        return None
    whole = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(whole, schema=table.schema)


def _columns(columns: Iterable[NDArray[Any]]) -> pa.RecordBatch:
    arrays = [pa.array(column) for column in columns]
    return pa.RecordBatch.from_arrays(arrays, names=[str(index) for index in range(len(arrays))])


def signals(data: Any) -> pa.RecordBatch:
    """In an array the samples run along the longer axis. Contiguous memory is shared, not copied."""
    table = None if isinstance(data, np.ndarray) else as_batch(data)
    if table is not None:
        return table
    array = numbers(data)
    if array.ndim not in (1, 2):
        raise ValueError(f"a recording has one or two dimensions, not {array.ndim}")
    if array.ndim == 1:
        return _columns([array])
    by_sample = array if array.shape[0] >= array.shape[1] else array.T
    if by_sample.flags.c_contiguous and by_sample.shape[1] > 1:
        rows = pa.FixedSizeListArray.from_arrays(pa.array(by_sample.reshape(-1)), by_sample.shape[1])
        return pa.RecordBatch.from_arrays([rows], names=["rows"])
    return _columns(by_sample.T)


def table(data: Any) -> Path | pa.RecordBatch:
    """An array has the columns 0, 1 and so on. The result of `track` stands for its frequencies."""
    if type(data).__module__.startswith("spanwise.") and hasattr(data, "frequencies"):
        data = data.frequencies
    if isinstance(data, (str, os.PathLike, pa.RecordBatch)):
        return data
    found = as_batch(data)
    if found is not None:
        return found
    array = numbers(data)
    if array.ndim != 2:
        raise ValueError(f"a table has two dimensions, not {array.ndim}")
    return _columns(array.T)


def with_column(table: Path | pa.RecordBatch, name: str, values: Any) -> tuple[Path | pa.RecordBatch, str]:
    """`values` are the name of a column, or else become the column `name`. Returns the table and that name."""
    if np.isscalar(values):
        return table, str(values)
    if not isinstance(table, pa.RecordBatch):
        raise TypeError(f"with a table in a file, give the name of its column, not the values of `{name}`")
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) != 1 or len(values) != table.num_rows:
        raise ValueError(f"the table has {table.num_rows} rows, and `{name}` has the shape {np.shape(values)}")
    column = pa.array(_column(values), from_pandas=True)
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    # A column that was taken from the table would give the answer away.
    original = str(getattr(values, "name", name))
    copies = [other for other in table.column_names if other == name or (other == original and table[other] == column)]
    return table.drop_columns(copies).append_column(name, column), name
