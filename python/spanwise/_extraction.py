"""Features of arrays, tables and files."""

import json
import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from datetime import timedelta, tzinfo
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from . import _convert, _native
from ._convert import Conventions, Names, Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

Length: TypeAlias = int | str | timedelta
Band: TypeAlias = tuple[float, float] | str
Passband: TypeAlias = tuple[float | None, float | None] | str

_ENGINE = ("set", "features", "reference", "band", "device", "threads")
_KEPT_EXTRACTORS = 4
_local = threading.local()


class Cutting(Conventions, total=False):
    """The flags of every command that cuts recordings into windows."""

    rate: float | None
    window: Length
    hop: Length | None
    band: Band | None
    channels: Names | None
    fill_gaps: Length | None
    filter: Passband | None
    resample: float | None
    detrend: bool
    labels: Path | None
    label_from: str | None
    memory: int | None
    threads: int | None


class Options(Cutting, total=False):
    """The flags of `spanwise extract`, as `extract` describes them."""

    set: str
    features: Names | None
    reference: Names | None
    wide: bool
    device: str


def band_text(band: Passband | None) -> str | None:
    if band is None or isinstance(band, str):
        return band
    return ":".join("" if edge is None else str(edge) for edge in band)


def _engine(options: Mapping[str, Any]) -> str:
    settings = {name: options.get(name) for name in _ENGINE}
    settings["features"] = _convert.names(settings["features"])
    settings["reference"] = _convert.names(settings["reference"])
    if settings["features"] == []:
        raise ValueError("no features are named")
    settings["band"] = band_text(settings["band"])
    return _convert.as_json(settings)


def _kept(engine: str) -> _native.Extractor:
    """Each thread keeps its latest few, with their devices and plans."""
    # A list in a file may have changed.
    if '"@' in engine:
        return _native.Extractor(engine)
    # A forked process has none of its parent's threads.
    kept: dict[str, _native.Extractor] = _local.__dict__.setdefault(f"of {os.getpid()}", {})
    kept[engine] = kept.pop(engine) if engine in kept else _native.Extractor(engine)
    if len(kept) > _KEPT_EXTRACTORS:
        del kept[next(iter(kept))]
    return kept[engine]


def extractor(options: Mapping[str, Any]) -> _native.Extractor:
    return _kept(_engine(options))


def length_text(length: Length | float | None) -> str | None:
    if isinstance(length, timedelta):
        return f"{length.total_seconds()}s"
    if isinstance(length, float) and length.is_integer():
        return str(int(length))
    return None if length is None else str(length)


def job(options: Mapping[str, Any], **more: Any) -> str:
    _convert.check_names(options, Options)
    given = {"window": "60s", **options, **dict.fromkeys(_ENGINE), **more}
    lengths = {name: length_text(given.get(name)) for name in ("window", "hop", "fill_gaps")}
    texts = {**lengths, "filter": band_text(given.get("filter")), "channels": _convert.names(given.get("channels"))}
    return _convert.as_json({**given, **texts})


@lru_cache(maxsize=16)
def _as_texts(options: tuple[tuple[str, Any], ...]) -> tuple[str, str]:
    """For one short window, this would take as long as the features."""
    return _engine(dict(options)), job(dict(options))


def warn(report: Mapping[str, Any]) -> None:
    skipped = [f"skipped {file['path']}: {file['cause']}" for file in report["skipped"]]
    more = [f"skipped {len(skipped) - 20} more files"] if len(skipped) > 20 else []
    for message in [*report.get("notices", []), *skipped[:20], *more]:
        warnings.warn(message, stacklevel=3)


def extract(
    data: Any,
    *,
    rate: float | None = None,
    window: Length = "60s",
    hop: Length | None = None,
    set: str = "shm",
    features: Names | None = None,
    reference: Names | None = None,
    band: Band | None = None,
    channels: Names | None = None,
    fill_gaps: Length | None = None,
    filter: Passband | None = None,
    resample: float | None = None,
    detrend: bool = False,
    source: str = "memory",
    labels: Path | None = None,
    label_from: str | None = None,
    wide: bool = False,
    memory: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
    time_zone: str | tzinfo | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> pa.Table:
    """Cuts recordings into windows, and returns a row of features for each window and channel.

    A file that cannot be read is skipped with a warning. For a table too large for memory there is `sweep`.

    Args:
        data: A NumPy array, whose samples run along its longer axis; a pandas, Polars or Arrow table, with a
            channel for each numeric column; or files, folders and globs.
        rate: In Hz. Needed where the data has no times, and checked where it has.
        window: A count of samples, a duration such as "60s", or "all".
        hop: From one window's start to the next. The default is the window.
        set: "shm", made for structures; "tsfel"; or "coupling", which has a row for each pair of channels.
        features: Only these features or columns; "@FILE" reads one name a line.
        reference: For coupling, pair each channel with only these, which are names or globs.
        band: The lowest and highest frequency in Hz that the sets shm and coupling look at.
        channels: Names or globs. The default is every numeric channel.
        fill_gaps: The longest gap to bridge with a straight line.
        filter: The lowest and the highest frequency in Hz to keep, with no delay. Either may be None.
        resample: A lower rate in Hz. A window's or a hop's count of samples is then at that rate.
        detrend: Remove the linear trend from each window.
        source: For an array or a table, its name in the column `source`. Tables that you join need different ones.
        labels: A file with the columns start, end and label, or source and label.
        label_from: "folder", "file" or a pattern, to take the label from the path.
        wide: One row for each window, with the columns CHANNEL__FEATURE.
        memory: The bytes that buffers are sized to stay under.
        device: "auto", "cpu" or "gpu".
        threads: The default is one for each core.
        format: Of files whose extension does not tell it, such as "text", "tdms" or "miniseed".
        time_column: Its name, or "none". By default it is found by its name or content.
        time_unit: What its numbers count, such as "ms", "s since 2024-03-01", "excel", "matlab" or "labview".
        time_zone: Of stamps that have no offset, such as "Europe/Berlin". They become UTC.
        date_order: "dmy", "mdy" or "ymd", for dates that are ambiguous.
        decimal: "point" or "comma", for numbers that are ambiguous.
    """
    options = dict(locals(), filter=band_text(filter))
    del options["data"], options["source"]
    inputs = _convert.paths(data)
    lists = {
        name: tuple(_convert.names(options[name]) or ())
        for name in ("features", "reference", "channels", "band")
        if not isinstance(options[name], str | None)
    }
    engine, work = _as_texts(tuple({**options, **lists}.items()))
    signals = _convert.signals(data) if inputs is None else None
    table, report = _kept(engine).table(signals, [source] if inputs is None else inputs, work)
    if report:
        warn(json.loads(report))
    return table


def inputs_of(inputs: Path | Iterable[Path]) -> list[Path]:
    return [inputs] if isinstance(inputs, (str, os.PathLike)) else list(inputs)


def run_sweep(inputs: list[Path], output: Path, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(extractor(options).sweep(inputs, output, job(options, **more)))
    return report


def sweep(
    inputs: Path | Iterable[Path], output: Path, *, overwrite: bool = False, **options: "Unpack[Options]"
) -> dict[str, Any]:
    """Writes the features of files to `output`, as the command `spanwise extract` does, and returns its summary.

    `output` is one file if it ends in .parquet or .csv. Any other is a folder, which a later call extends.
    The options are those of `extract`.
    """
    report = run_sweep(inputs_of(inputs), output, options, overwrite=overwrite)
    warn(report)
    return report
