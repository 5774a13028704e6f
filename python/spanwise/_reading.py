"""Recordings as arrays, and what files hold."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _convert, _native
from ._convert import Conventions, Names, Path
from ._extraction import inputs_of, warn

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False, repr=False)
class Signals:
    """Channels that share a clock.

    Attributes:
        samples: float64, with a row for each sample and a column for each channel. NaN is missing.
        channels: Their names.
        units: One for each channel, or None where the file states none.
        rate: In Hz, if the file states it or it was given.
        times: Of each sample: datetime64 if the file has dates, and otherwise seconds. None if there is no rate.
        utc: Whether the dates are in UTC, as opposed to a local time.
        breaks: Each gap, repeat and backward step, as the first `sample` after it and the `seconds` since the one
            before. Nothing is filled in.
    """

    samples: NDArray[np.float64]
    channels: list[str]
    units: list[str | None]
    rate: float | None
    times: NDArray[Any] | None
    utc: bool
    breaks: list[dict[str, Any]]

    def __getitem__(self, channel: str) -> NDArray[np.float64]:
        """The samples of one channel, not copied."""
        if channel not in self.channels:
            raise KeyError(f"there is no channel {channel!r}; there are {', '.join(self.channels)}")
        return self.samples[:, self.channels.index(channel)]

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each channel, and the times as its index."""
        import pandas as pd

        index = None if self.times is None else pd.Index(self.times, name="time")
        frame = pd.DataFrame(self.samples, index, self.channels)
        return frame.tz_localize("UTC") if self.utc and isinstance(index, pd.DatetimeIndex) else frame

    def __repr__(self) -> str:
        rate = "no rate" if self.rate is None else f"{self.rate:g} Hz"
        return (
            f"Signals({len(self.samples):,} samples of {', '.join(self.channels)}; {rate}; {len(self.breaks)} breaks)"
        )


def _read(
    path: Path, channels: Names | None, rate: float | None, conventions: Mapping[str, Any], every: bool
) -> list[Signals]:
    _convert.check_names(conventions, Conventions)
    options, found = _convert.as_json({**conventions, "channels": _convert.names(channels), "rate": rate}), []
    for samples, nanoseconds, text in _native.read(path, options, every):
        facts, times = json.loads(text), None
        if nanoseconds is not None:
            times = nanoseconds.view("datetime64[ns]") if facts["dated"] else nanoseconds / 1e9
        for note in facts["notes"]:
            warnings.warn(f"{path}: {note}", stacklevel=3)
        names, units = ([channel[key] for channel in facts["channels"]] for key in ("name", "unit"))
        found.append(Signals(samples, names, units, facts["rate"], times, facts["utc"], facts["breaks"]))
    return found


def read(
    path: Path, *, channels: Names | None = None, rate: float | None = None, **conventions: "Unpack[Conventions]"
) -> Signals:
    """Reads a recording of any format into memory. Its channels must be sampled at the same times.

    Args:
        path: A file, or a member of an archive, as in "day.zip/deck.csv".
        channels: The channels to read, as names or patterns such as 'acc*'; by default every numeric channel. They
            come in the file's order.
        rate: In Hz, for a file that states none.
        conventions: format, time_column, time_unit, time_zone, date_order and decimal, as for `extract`.
    """
    return _read(path, channels, rate, conventions, every=False)[0]


def read_all(
    path: Path, *, channels: Names | None = None, rate: float | None = None, **conventions: "Unpack[Conventions]"
) -> list[Signals]:
    """As `read`, with one result for each group of channels that are sampled at the same times."""
    return _read(path, channels, rate, conventions, every=True)


def info(
    inputs: Path | Iterable[Path], *, threads: int | None = None, **conventions: "Unpack[Conventions]"
) -> dict[str, Any]:
    """The channels, units, rate, span and gaps of files, folders and globs, as `spanwise info --json` prints them.

    "files" has each file, "groups" those that are alike, and "totals" them all.
    A file that cannot be read is listed under "skipped", with a warning.
    """
    _convert.check_names(conventions, Conventions)
    found: dict[str, Any] = json.loads(_native.info(inputs_of(inputs), _convert.as_json(conventions), threads))
    warn(found)
    return found
