"""The health of each sensor."""

from typing import TYPE_CHECKING, Any

from . import _convert, _extraction, _native
from ._convert import Path
from ._extraction import Cutting
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check(
    data: Any,
    *,
    source: str = "memory",
    output: Path | None = None,
    overwrite: bool = False,
    **options: "Unpack[Cutting]",
) -> Result:
    """Finds each sensor's faults: missing, dead, stuck, spikes, clipped, noisy and drift.

    The result has `faults`, with a row for each run of faulty windows, and a report that draws every sensor.

    Args:
        data: A NumPy array, whose samples run along its longer axis; a pandas, Polars or Arrow table, with a
            channel for each numeric column; or files, folders and globs.
        source: For an array or a table, its name in the column `source`.
        output: A folder to save the result in too.
        overwrite: Replace an earlier result there.
        options: `window` is by default 60 seconds, or the whole of a shorter recording. `band` is the lowest and the
            highest frequency in Hz that the spectra show. The rest is as for `extract`.
    """
    _convert.check_names(options, Cutting)
    inputs = _convert.paths(data)
    signals = _convert.signals(data) if inputs is None else None
    own = {"options": {"band": _extraction.band_text(options.get("band"))}, "threads": options.get("threads")}
    target = None if output is None else (output, overwrite)
    work = _extraction.job(options)
    result = Result(_native.check(signals, [source] if inputs is None else inputs, work, _convert.as_json(own), target))
    _extraction.warn(result.summary)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result
