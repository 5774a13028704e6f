"""Times spanwise beside its peers, in one run and on the same samples.

    cargo build --release
    pip install -r scripts/requirements.txt
    python benches/peers.py                      TSFEL and kymora, each on one core
    python benches/peers.py --torch FILE         also compiled PyTorch on the GPU

FILE is a script that prints `n=<window>: <rate> M samples/s from the host` for each window length.
spanwise is timed as a whole process, from NPY to Parquet. The CPU peers get their samples in memory.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kymora
import numpy as np
import tsfel
from numpy.typing import NDArray

SPANWISE = Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise"
RATES = {30_000: 500, 8_000: 100, 1_024: 100}
# Ours, and kymora's name for the same thing.
COMMON = {
    "min": "min",
    "max": "max",
    "mean": "mean",
    "median": "median",
    "variance": "var",
    "standard_deviation": "std",
    "root_mean_square": "root_mean_square",
    "skewness": "skewness",
    "kurtosis": "kurtosis",
    "absolute_energy": "abs_energy",
    "mean_diff": "mean_change",
    "mean_absolute_diff": "mean_abs_change",
    "zero_crossing_rate": "zero_crossings",
    "slope": "trend_slope",
}


def in_turns(*works: Callable[[], object], runs: int = 9) -> list[float]:
    """The median seconds of each, after one run to warm up. They take turns, so that a slow spell slows them all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def seconds(work: Callable[[], object], runs: int = 5) -> float:
    return in_turns(work, runs=runs)[0]


def signal(samples: int, rate: float) -> NDArray[np.float32]:
    """Three modes over noise."""
    t = np.arange(samples) / rate
    modes = sum(size * np.sin(2 * np.pi * hertz * t) for size, hertz in ((1, 4.1), (0.6, 6.3), (0.4, 9.7)))
    return np.asarray(modes + 0.3 * np.random.default_rng(0).standard_normal(samples), np.float32)


def extract_seconds(path: Path, *options: str) -> float:
    output = path.with_name("features.parquet")
    command = [SPANWISE, "extract", path, "-o", output, "--overwrite", "--quiet", "--device", "cpu", *options]
    return seconds(partial(subprocess.run, command, check=True))


def show(work: str, window: int, ours: float, peer: str, theirs: float) -> None:
    print(
        f"| {work} | {window:,} | {ours / 1e6:,.1f} | {peer} | {theirs / 1e6:,.3g} | {ours / theirs:,.1f}x |",
        flush=True,
    )


def on_one_core(folder: Path, samples: int) -> None:
    for window, rate in RATES.items():
        windows = signal(samples // window * window, rate).reshape(-1, window)
        path = folder / "signal.npy"
        np.save(path, windows.ravel())
        os.sync()
        options = ("--threads", "1", "--rate", str(rate), "--window", str(window))

        few = list(windows[: 150_000 // window].astype(float)[:40])
        peer = partial(tsfel.time_series_features_extractor, tsfel.get_features_by_domain(), fs=rate, verbose=0)
        theirs = len(few) * window / seconds(partial(peer, few, n_jobs=None), runs=3)
        for name in ("tsfel", "shm"):
            show(f"`{name}`", window, windows.size / extract_seconds(path, *options, "--set", name), "TSFEL", theirs)

        ours = windows.size / extract_seconds(path, *options, "--features", ",".join(COMMON))
        peer = partial(kymora.extract_features, features=list(COMMON.values()), n_jobs=1)
        theirs = windows.size / min(seconds(partial(peer, copy)) for copy in (windows, windows.astype(float)))
        show(f"{len(COMMON)} statistics", window, ours, "kymora", theirs)


def on_the_gpu(script: str) -> None:
    printed = subprocess.run([sys.executable, script], check=True, capture_output=True, text=True).stdout
    theirs = {int(n): float(rate) * 1e6 for n, rate in re.findall(r"n=(\d+): (\d+) M samples/s from the host", printed)}
    command = [
        str(SPANWISE),
        "bench",
        "--only",
        "features",
        "--device",
        "gpu",
        "--json",
        "--windows",
        ",".join(map(str, theirs)),
    ]
    for run in json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["measurements"]:
        if run["device"] != "cpu":
            show(
                f"`{run['set']}` on {run['device']}",
                run["window"],
                run["from_memory"],
                "PyTorch",
                theirs[run["window"]],
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=48_000_000)
    parser.add_argument("--torch", metavar="FILE")
    arguments = parser.parse_args()
    print("| Work | Window | M samples/s | Peer | Its M samples/s | Ratio |\n|---|--:|--:|---|--:|--:|")
    if arguments.torch:
        on_the_gpu(arguments.torch)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        on_one_core(Path(folder), arguments.samples)


if __name__ == "__main__":
    main()
