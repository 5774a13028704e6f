"""What users have, as what the library takes: Arrow for data, and JSON for options."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, tzinfo):
        return str(value).removeprefix("UTC") or "UTC"
    raise TypeError(f"{value!r} is no setting")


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


def _unmasked(data: Any) -> Any:
    """NumPy drops the masks of the arrays in a list."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, data.data)
    holds_arrays = isinstance(data, (list, tuple)) and any(
        issubclass(kind, (np.ma.MaskedArray, list, tuple)) for kind in set(map(type, data))
    )
    return [_unmasked(item) for item in data] if holds_arrays else data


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
    array = np.asarray(_unmasked(data))
    if array.dtype.kind not in "fiub":
        raise TypeError(f"the values must be real numbers, not {array.dtype}")
    if array.dtype.kind == "b" or array.dtype.itemsize > 8:
        return array.astype(np.float64)
    return array if array.dtype.isnative and array.flags.aligned else array.astype(array.dtype.newbyteorder("="))


def _table(data: Any) -> pa.RecordBatch | None:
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
    table = None if isinstance(data, np.ndarray) else _table(data)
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
    """An array has the columns 0, 1 and so on."""
    if isinstance(data, (str, os.PathLike)):
        return data
    found = _table(data)
    if found is not None:
        return found
    array = numbers(data)
    if array.ndim != 2:
        raise ValueError(f"a table has two dimensions, not {array.ndim}")
    return _columns(array.T)
