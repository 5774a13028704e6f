"""Power spectra, spectrograms, scalograms and cepstral frames."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _convert, _extraction, _native
from ._convert import Path
from ._extraction import Cutting

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OWN = ("kind", "segment", "scales", "frames", "mels", "coefficients")
# Loggers' clocks differ by this much.
_CLOCK_ERROR = 0.0025


class SpectraOptions(Cutting, total=False):
    """The flags of `spanwise spectra`, as `spectra` describes them."""

    kind: str
    segment: int | None
    scales: int | None
    frames: int | None
    mels: int | None
    coefficients: int | None
    device: str


@dataclass(frozen=True, eq=False)
class Spectra:
    """Spectra as one array, with its axes. `torch.from_numpy(spectra.values)` shares its memory.

    Attributes:
        kind: "psd", "stft", "cwt" or "mfcc".
        values: Float32, by row of `keys`, then by time (except for "psd"), then by frequency or coefficient.
            A window with a missing sample is all NaN.
        keys: A row for each window and channel: its source, channel, start, rate, label and flags.
        frequencies: In Hz; None for "mfcc".
        times: The middle of each segment or frame, in seconds from the window's first sample. None for "psd",
            and for the scalograms of whole recordings that differ in length.
    """

    kind: str
    values: NDArray[np.float32] = field(repr=False)
    keys: pa.Table = field(repr=False)
    frequencies: NDArray[np.float64] | None = field(repr=False)
    times: NDArray[np.float64] | None = field(repr=False)

    def __repr__(self) -> str:
        return f"Spectra(kind={self.kind!r}, values of shape {self.values.shape})"

    @property
    def channels(self) -> list[str]:
        """In the order in which they first occur."""
        return list(self.keys["channel"].unique().to_pylist())

    def by_window(self) -> NDArray[np.float32]:
        """The same values by window and then by channel, as a convolutional network takes them."""
        count, names = len(self.channels), np.asarray(self.keys["channel"])
        windows = len(names) // max(count, 1)
        if not np.array_equal(names, np.tile(names[:count], windows)):
            raise ValueError("the windows do not all have the same channels; use `values` and `keys`")
        return self.values.reshape(windows, count, *self.values.shape[1:])

    @classmethod
    def read(cls, table: Path | pa.Table) -> "Spectra":
        """From the file or folder that `sweep_spectra` wrote, or from some of its rows as a pyarrow table."""
        if isinstance(table, (str, os.PathLike)):
            import pyarrow.dataset

            dataset = pyarrow.dataset.dataset(table)
            schemas, table = [part.physical_schema for part in dataset.get_fragments()], dataset.to_table()
        else:
            schemas = [table.schema]
        parts = [json.loads((schema.metadata or {}).get(b"spanwise", "{}")) for schema in schemas]
        shapes = [shape for part in parts for shape in part.get("shapes", []) if "axes" in shape]
        if not shapes or "values" not in table.column_names or not len(table):
            raise ValueError("the table has no spectra, or has lost the metadata that holds their axes")

        rates, samples = np.asarray(table["rate"]), np.asarray(table["samples"])
        shape = min(shapes, key=lambda shape: abs(shape["rate"] - rates[0]))
        if np.abs(rates / shape["rate"] - 1).max() > _CLOCK_ERROR:
            known = sorted({*rates, shape["rate"]})
            cause = f"one array cannot hold spectra at {known[0]:g} and at {known[-1]:g} Hz"
            raise ValueError(f"{cause}; choose `channels`, or give `resample`")
        axes = {axis["name"]: dict(axis) for axis in shape["axes"]}
        values = _stacked(table["values"], [axis["length"] for axis in axes.values()])
        if time := axes.get("time"):
            time["length"] = values.shape[1]
            if time["step"] is None and samples.min() == samples.max():
                time["step"] = samples[0] / time["length"] / rates[0]
                time["first"] = (time["step"] - 1 / rates[0]) / 2
        frequencies, times = (_points(axes.get(name)) for name in ("frequency", "time"))
        return cls(parts[0]["settings"]["kind"], values, table.drop_columns("values"), frequencies, times)


def _points(axis: Mapping[str, Any] | None) -> NDArray[np.float64] | None:
    if axis and axis["values"]:
        return np.array(axis["values"], np.float64)
    if axis and axis["step"]:
        return np.array(axis["first"] + axis["step"] * np.arange(axis["length"]), np.float64)
    return None


def _stacked(lists: pa.ChunkedArray, lengths: list[Any]) -> NDArray[np.float32]:
    """The first of the `lengths` may be None."""
    chunks = [(chunk, np.diff(chunk.offsets)) for chunk in lists.chunks if len(chunk)]
    sizes = np.unique(np.concatenate([own[own > 0] for _, own in chunks]))
    shape = [sizes.max(initial=0) // lengths[-1] if length is None else length for length in lengths]
    if (sizes != np.prod(shape)).any():
        raise ValueError("one array cannot hold spectra of different sizes; give `window` as a count of samples")
    values, first = np.empty((len(lists), *shape), np.float32), 0
    for chunk, own in chunks:
        rows, first = values[first : first + len(chunk)], first + len(chunk)
        items = np.asarray(chunk.values[chunk.offsets[0].as_py() : chunk.offsets[-1].as_py()])
        if own.all():
            rows[:] = items.reshape(rows.shape)
        else:
            rows[own > 0], rows[own == 0] = items.reshape(np.count_nonzero(own), *shape), np.nan
    return values


def job(options: Mapping[str, Any], **more: Any) -> str:
    _convert.check_names(options, SpectraOptions)
    return _extraction.job({name: value for name, value in options.items() if name not in _OWN}, **more)


def _settings(options: Mapping[str, Any]) -> str:
    own = {name: options[name] for name in _OWN if options.get(name) is not None}
    own["band"] = _extraction.band_text(options.get("band"))
    return _convert.as_json({"options": own, "device": options.get("device"), "threads": options.get("threads")})


def spectra(data: Any, *, source: str = "memory", **options: "Unpack[SpectraOptions]") -> Spectra:
    """Cuts recordings into windows, and returns the spectrum of each window and channel, with its axes.

    For more than fits in memory there is `sweep_spectra`.

    Args:
        data: A NumPy array, whose samples run along its longer axis; a pandas, Polars or Arrow table, with a
            channel for each numeric column; or files, folders and globs.
        source: For an array or a table, its name in the column `source`.
        options: `kind` is "psd" (the default), "stft", "cwt" or "mfcc". `segment` is the samples in a segment: by
            default 1,024 for "psd", and otherwise 256. `band` is the lowest and the highest frequency in Hz.
            "cwt" has `scales` frequencies (64), and is averaged down to `frames` times (128). "mfcc" has `mels`
            filters (40) and `coefficients` (13). `rate`, `window`, `hop`, `channels`, the filters, the labels,
            `device` and all others are as for `extract`.
    """
    inputs = _convert.paths(data)
    signals = _convert.signals(data) if inputs is None else None
    table, report = _native.spectra(signals, [source] if inputs is None else inputs, job(options), _settings(options))
    _extraction.warn(json.loads(report))
    return Spectra.read(table)


def run_sweep(inputs: list[Path], output: Path, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(_native.sweep_spectra(inputs, output, job(options, **more), _settings(options)))
    return report


def sweep_spectra(
    inputs: Path | Iterable[Path], output: Path, *, overwrite: bool = False, **options: "Unpack[SpectraOptions]"
) -> dict[str, Any]:
    """Writes the spectra of files to `output`, as the command `spanwise spectra` does, and returns its summary.

    `output` is one file if it ends in .parquet or .csv. Any other is a folder, which a later call extends.
    The options are those of `spectra`, and `Spectra.read` reads the result.
    """
    report = run_sweep(_extraction.inputs_of(inputs), output, options, overwrite=overwrite)
    _extraction.warn(report)
    return report
