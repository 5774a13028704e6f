"""Natural frequencies, damping and mode shapes, and their tracks over time."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, cast

import pyarrow as pa

from . import _convert, _extraction, _native
from ._analysis import Common, analyse, model_of
from ._convert import Path
from ._extraction import Cutting
from ._native import Model
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ModesOptions(Cutting, total=False):
    """The flags of `spanwise modes`, as `modes` describes them."""

    report: Path | None
    sensors: Path | None


class Saving(TypedDict, total=False):
    output: Path | None
    overwrite: bool
    threads: int | None


def job(options: Mapping[str, Any], **more: Any) -> str:
    _convert.check_names(options, ModesOptions)
    shared = {name: value for name, value in options.items() if name in Cutting.__annotations__}
    return _extraction.job(
        {**shared, "window": "10min" if options.get("window") is None else options["window"]}, **more
    )


def _settings(options: Mapping[str, Any]) -> str:
    own = {
        "band": _extraction.band_text(options.get("band")),
        "full_windows_only": options.get("window") is not None,
        "report": options.get("report"),
        "sensors": options.get("sensors"),
    }
    return _convert.as_json({"options": own, "threads": options.get("threads")})


def modes(data: Any, *, source: str = "memory", overwrite: bool = False, **options: "Unpack[ModesOptions]") -> pa.Table:
    """Finds the modes of each window, and returns a row for each window and mode, by rising frequency.

    A window with no mode has one row of nulls. For an archive there is `sweep_modes`.

    Args:
        data: A NumPy array, whose samples run along its longer axis; a pandas, Polars or Arrow table, with a
            channel for each numeric column; or files, folders and globs.
        source: For an array or a table, its name in the column `source`.
        overwrite: Replace an earlier `report`.
        options: `window` is by default 10 minutes, or the whole of a shorter recording. `band` is the lowest and the
            highest frequency in Hz. `report` is a page of HTML to write about the first window, and `sensors` a file
            with the columns channel and x, to draw its shapes along. `rate`, `hop`, `channels`, `fill_gaps`, the
            labels, `memory`, `threads` and the answers for ambiguous files are as for `extract`.
    """
    inputs = _convert.paths(data)
    signals = _convert.signals(data) if inputs is None else None
    work = job(options, overwrite=overwrite)
    table, report = _native.modes(signals, [source] if inputs is None else inputs, work, _settings(options))
    _extraction.warn(json.loads(report))
    return table


def run_sweep(inputs: list[Path], output: Path, options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(_native.sweep_modes(inputs, output, job(options, **more), _settings(options)))
    return summary


def sweep_modes(
    inputs: Path | Iterable[Path], output: Path, *, overwrite: bool = False, **options: "Unpack[ModesOptions]"
) -> dict[str, Any]:
    """Writes the modes of files to `output`, as the command `spanwise modes` does, and returns its summary.

    `output` is one file if it ends in .parquet or .csv. Any other is a folder, which a later call extends.
    The options are those of `modes`.
    """
    summary = run_sweep(_extraction.inputs_of(inputs), output, options, overwrite=overwrite)
    _extraction.warn(summary)
    return summary


def track(
    table: Any,
    *,
    resume: Model | Result | Path | None = None,
    sensors: Path | None = None,
    presence: float | None = None,
    **saving: "Unpack[Saving]",
) -> Result:
    """Links modes over time. The result has `frequencies`, `damping`, `tracks`, `shapes` and `model`.

    `detect` and the other analyses take the result as their table.

    Args:
        table: What `modes` returned, or the file or folder that `sweep_modes` wrote.
        resume: An earlier result or its model, whose names are kept.
        sensors: A file with the columns channel and x in metres, and optionally y, z and direction.
        presence: The fraction of the windows in which a mode must be seen to get a name; by default 0.2.
        saving: With an `output`, the result is saved in that folder too. Also `overwrite` and `threads`.
    """
    _convert.check_names(saving, Saving)
    own = {"sensors": sensors, "presence": presence}
    return analyse("track", table, cast(Common, saving), own, None if resume is None else model_of(resume))
