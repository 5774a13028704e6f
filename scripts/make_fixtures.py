"""Writes tests/fixtures: seeded signals, and their features as TSFEL and the `shm` definition give them.

pip install -r scripts/requirements.txt
python scripts/make_fixtures.py ../shared/baselines/shm_features.py
"""

import argparse
import json
import re
import runpy
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pywt
import tsfel
from numpy.typing import NDArray
from scipy.signal import lfilter

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
STORED = 30_011
LENGTHS = {256: 100.0, 1024: 100.0, 3375: 200.0, 4099: 128.0, 8000: 100.0, 30_000: 500.0}
Floats = NDArray[np.float64]


@dataclass
class Case:
    """A window of `signal * gain + offset`, rounded to f32 if `single`."""

    signal: str
    samples: int
    rate: float
    gain: float = 1.0
    offset: float = 0.0
    single: bool = True
    band: tuple[float, float] | None = None


def make_signals() -> dict[str, NDArray[Any]]:
    rng = np.random.default_rng(2027)

    def ringing(force: Floats) -> Floats:
        """Four modes with 1% damping, at 4 to 13 Hz if the rate is 100 Hz."""
        poles = np.exp(2 * np.pi * np.array([0.041, 0.063, 0.097, 0.129]) * (-0.01 + 1j))
        response: Floats = np.sum([lfilter([1], np.poly([p, p.conjugate()]).real, force) for p in poles], 0)
        return response[-STORED:] / float(response[-STORED:].std())

    def noise() -> Floats:
        return rng.standard_normal(STORED)

    modes = ringing(rng.standard_normal(2 * STORED))
    blows = np.zeros(STORED)
    blows[[90, 700, 2900, 7100, 21_000]] = [1, -0.6, 2, 0.4, -1.3]
    floats = {
        "modes": modes + 0.1 * noise(),
        "clean": modes + 1e-4 * noise(),
        "impulses": ringing(blows) + 30 * blows + 0.01 * noise(),
        "drift": np.cumsum(noise()) + 0.3 * noise(),
    }
    steps = np.round(5 * floats["modes"]).astype(np.int16)
    # Equal ends and a sum of zero set off both of TSFEL's misfires at 1,024 samples.
    steps[1023] = steps[0]
    steps[1 : 1 + abs(steps[:1024].sum())] -= np.sign(steps[:1024].sum())
    return {name: values.astype(np.float32) for name, values in floats.items()} | {"steps": steps}


def cases() -> Iterator[Case]:
    for n, rate in LENGTHS.items():
        yield from (Case(signal, n, rate) for signal in ("steps", "impulses", "drift"))
        yield from (Case("modes", n, rate, gain) for gain in (1e-5, 1e-12, 1e9))
        yield from (Case("modes", n, rate, 1e-5, 1.0, single) for single in (True, False))
        yield Case("clean", n, rate, 1e-5)
        if n != 1024:  # There the mean is one of the levels, and f64 rounding decides its crossings.
            yield Case("steps", n, rate, 0.1, -0.3, single=False)
        yield Case("steps", n, rate, 1.0, -8_000_000.0)
    yield from (Case("modes", n, 100.0) for n in (120, 127, 2018, STORED))
    yield Case("modes", 1024, 4.0)
    yield Case("modes", 1024, 25_600.0)
    yield Case("modes", 30_000, 500.0, band=(0.0, 30.0))
    yield Case("impulses", 8000, 100.0, band=(2.5, 14.0))
    yield Case("modes", 30_000, 100.0, band=(3.9, 4.4))
    yield Case("drift", 100_003, 100.0)
    yield Case("steps", 360_000, 100.0)
    yield Case("modes", 1 << 22, 100.0)


def window(case: Case, signals: dict[str, NDArray[Any]]) -> Floats:
    """The same as `Case::window` in tests/common/fixtures.rs."""
    stored, i = signals[case.signal].astype(np.float64), np.arange(case.samples)
    x = stored[i] if case.samples <= STORED else stored[i % STORED] + stored[i % 17_389]
    x = x * case.gain + case.offset
    return x.astype(np.float32).astype(np.float64) if case.single else x


def tsfel_columns(x: Floats, rate: float) -> dict[str, float]:
    table = tsfel.time_series_features_extractor(tsfel.get_features_by_domain(), x, fs=rate, verbose=0)
    groups: dict[str, list[tuple[float, float]]] = {}
    for column in table.columns:
        _, feature, *suffix = column.split("_")
        place = float(suffix[0].removesuffix("Hz")) if suffix else 0.0
        name = re.sub("[^a-z]+", "_", feature.lower())
        value = table[column].iloc[0]
        groups.setdefault(name, []).append((-place if "wavelet" in name else place, np.nan if value is None else value))
    columns = {}
    for name, values in groups.items():
        for index, (_, value) in enumerate(sorted(values)):
            columns[f"{name}_{index}" if len(values) > 1 else name] = value
    assert len(columns) == 156
    return columns


def mend_misfires(columns: dict[str, float], x: Floats) -> None:
    """Where TSFEL mistakes a window for a constant or an empty one, its own general formula applies."""
    if np.diff(x).sum() == 0:
        for index, count in enumerate((len(x) // 5, 4 * len(x) // 5)):
            columns[f"ecdf_percentile_count_{index}"] = count
            columns[f"ecdf_percentile_{index}"] = np.sort(x)[count - 1]
    if x.sum() == 0:
        sizes = np.abs(pywt.cwt(x, np.arange(1, 10), "mexh")[0]).sum(1)
        columns["wavelet_entropy"] = -np.sum(sizes / sizes.sum() * np.log(sizes / sizes.sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("definition", help="the Python file that defines the shm set")
    shm_columns = runpy.run_path(parser.parse_args().definition)["features"]
    assert version("PyWavelets").startswith("1.9")
    warnings.simplefilter("ignore")
    signals = make_signals()
    for name, values in signals.items():
        np.save(FIXTURES / "signals" / f"{name}.npy", values)
    names: list[str] = []
    rows = []
    for case in cases():
        x = window(case, signals)
        columns = tsfel_columns(x, case.rate)
        mend_misfires(columns, x)
        columns |= shm_columns(x, case.rate, case.band)
        names = sorted(columns)
        expected = [float(f"{columns[name]:.14g}") if np.isfinite(columns[name]) else None for name in names]
        rows.append(json.dumps(asdict(case) | {"expected": expected}, separators=(",", ":")))
    lines = ",\n".join(rows)
    (FIXTURES / "features.json").write_text(f'{{"columns":{json.dumps(names)},\n"cases":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
