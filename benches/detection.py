"""How often the default detector is wrong, on simulated bridges whose seeds played no part in its design.

    cargo build --release
    python benches/detection.py FOLDER               every case
    python benches/detection.py FOLDER frost crack   only these

FOLDER holds the scripts `simulate_frost.py` and `simulate_frequencies.py`, which make hourly frequencies.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

SPANWISE = os.environ.get("SPANWISE_BINARY", Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise")
FIRST_SEED = 12_000
# For each variant of a case: its name, whether each monitored row is in alarm, and how many of them are healthy.
Runs = Iterator[tuple[str, NDArray[np.bool_], int]]


def spanwise(*arguments: object) -> None:
    subprocess.run([SPANWISE, *map(str, arguments), "--overwrite", "--quiet"], check=True)


def alarms(table: str, baseline: int, *flags: str) -> NDArray[np.bool_]:
    spanwise("detect", table, "--baseline", f"{baseline}rows", *flags, "-o", "watch")
    return np.asarray(pd.read_parquet("watch/novelty.parquet").alarm)


def with_and_without_weather(name: str, values: Any, air: Any, times: Any, baseline: int, healthy: int) -> Runs:
    times = pd.date_range("2020", periods=len(air), freq="h") if times is None else times.astype("datetime64[s]")
    pd.DataFrame(values).add_prefix("f").assign(time=times, air=air).to_parquet("table.parquet")
    yield name, alarms("table.parquet", baseline, "--columns=f*"), healthy - baseline
    yield f"{name}, with the temperature", alarms("table.parquet", baseline, "--weather=air"), healthy - baseline


def frequencies(seed: int) -> Runs:
    maker = importlib.import_module("simulate_frequencies")
    for name, severity in [("A retrofit", 1), ("A quarter of its shift", 0.25)]:
        times, air, values = maker.simulate(seed, severity)
        yield from with_and_without_weather(name, values, air, times, 2863, maker.BEFORE)


def frost(seed: int) -> Runs:
    maker = importlib.import_module("simulate_frost")
    air, values = maker.simulate(seed)
    yield from with_and_without_weather("A hard winter", values, air, None, maker.BASELINE, maker.HEALTHY)


def slow_noise(seed: int) -> Runs:
    """Six healthy frequencies under the seasons, with noise that is AR(1) at 0.99."""
    random, rows = np.random.default_rng(seed), 2000
    air = 10 - 10 * np.cos(2 * np.pi * np.arange(rows) / 730) + 3 * random.standard_normal(rows)
    noise = lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], random.standard_normal((rows + 500, 6)), axis=0)[500:]
    values = (2.0 + np.arange(6)) * (1 - 0.001 * air[:, None] + 0.002 * noise)
    yield from with_and_without_weather("Slow noise", values, air, None, 730, rows)


def features(seed: int) -> Runs:
    """A crack of 2% after a year and a half, of which the first year is the baseline."""
    for state in ("midspan_crack", "quarter_crack"):
        flags = ["--loss=0.02", "--files=1010", "--interval=13h", "--duration=5min", "--format=npy", f"--seed={seed}"]
        spanwise("simulate", f"--states=healthy,{state}", *flags, "-o", "archive")
        spanwise("extract", "archive", "--rate=100", "--window=all", "-o", "features.parquet")
        yield f"Features, {state}", alarms("features.parquet", 675), 1010 - 675


def crack(seed: int) -> Runs:
    """Nine sensors and a crack of 0.5% after 480 recordings, from the recordings through `modes` and `track`."""
    state, metres = [("midspan_crack", 25), ("quarter_crack", 12.5)][seed % 2]
    flags = ["--loss=0.005", "--files=240", "--interval=25h", "--duration=3min", "--sensors=9", f"--seed={seed}"]
    spanwise("simulate", f"--states=healthy,healthy,{state}", *flags, "-o", "archive")
    spanwise("modes", "archive", "-o", "modes.parquet")
    spanwise("track", "modes.parquet", "-o", "tracks")
    places = pd.read_csv("archive/sensors.csv", index_col="channel").x
    for name, weather in [("", []), (", with the temperature", ["--weather-table=archive/weather.csv"])]:
        found = alarms("tracks", 356, "--sensors=archive/sensors.csv", *weather)
        located = pd.read_parquet("watch/locations.parquet").query("located and alarm == alarm.max()").channel
        print(f"Seed {seed}{name}: a crack at {metres} m is placed at {places[located].round(1).tolist()}", flush=True)
        yield f"A crack of 0.5%{name}", found, 480 - 356


CASES: dict[str, tuple[Callable[[int], Runs], int]] = {
    "frequencies": (frequencies, 20),
    "frost": (frost, 30),
    "slow": (slow_noise, 100),
    "features": (features, 3),
    "crack": (crack, 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    sys.path.append(str(arguments.folder.resolve()))
    for case, seeds in (CASES[name] for name in arguments.cases):
        rates: dict[str, list[list[float]]] = {}
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name, found, healthy in (run for seed in range(seeds) for run in case(FIRST_SEED + seed)):
                damaged = found[healthy:] if len(found) > healthy else np.array([True])
                rates.setdefault(name, []).append([found[:healthy].mean(), 1 - damaged.mean(), float(damaged.argmax())])
        for name, own in rates.items():
            (false_alarms, misses, delay), worst = np.mean(own, axis=0), np.max(own, axis=0)
            print(f"{name}, {seeds} seeds: {false_alarms:.2%} false alarms (at most {worst[0]:.1%}), ", end="")
            print(f"{misses:.2%} misses (at most {worst[1]:.1%}), {delay:.0f} rows of delay", flush=True)


if __name__ == "__main__":
    main()
