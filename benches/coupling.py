"""`extract --set coupling` on one core, beside the same in SciPy.

    cargo build --release
    python benches/coupling.py

spanwise is timed as a whole process, from files to Parquet. SciPy starts from memory, and transforms all frames of a
window in one call in float32, which is many times quicker than `scipy.signal.csd` for each pair.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.fft
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from peers import SPANWISE, in_turns

SAMPLES = 48_000_000
# Channels, and the samples in a window.
SHAPES = ((8, 6000), (8, 30_000), (8, 1500), (3, 6000), (16, 6000))
TAPER = scipy.signal.get_window("hann", 512).astype(np.float32)


def in_scipy(channels: NDArray[np.float32], window: int) -> None:
    upper = np.triu_indices(len(channels), 1)
    for start in range(0, channels.shape[1] - window + 1, window):
        own = channels[:, start : start + window]
        frames = sliding_window_view(own - own.mean(axis=1, keepdims=True), 512, axis=1)[:, ::256]
        bins = scipy.fft.rfft(frames * TAPER)[..., 1:].view(np.float32).reshape(len(own), -1, 64, 8)
        by_band = bins.transpose(2, 0, 1, 3).reshape(64, len(own), -1)
        cross = by_band @ by_band.transpose(0, 2, 1)
        power = np.diagonal(cross, axis1=1, axis2=2)
        levels = 10 * np.log10(power)
        levels -= levels.mean(axis=1, keepdims=True)
        np.arctanh(
            (cross[:, upper[0], upper[1]] / np.sqrt(power[:, upper[0]] * power[:, upper[1]])).clip(-0.9999, 0.9999)
        )


def extract(source: Path, window: int) -> None:
    words = f"--set coupling --rate 100 --window {window} --threads 1 --device cpu --overwrite --quiet".split()
    subprocess.run([SPANWISE, "extract", source, *words, "-o", source.with_name("coupling.parquet")], check=True)


def write_station(folder: Path, channels: NDArray[np.float32], late: str) -> None:
    """An hour in each file. Each sensor starts `late` after the one before."""
    for sensor, samples in enumerate(channels):
        times = pd.date_range("2024", periods=len(samples), freq="10ms") + sensor * pd.Timedelta(late)
        (folder / f"s{sensor}").mkdir(parents=True, exist_ok=True)
        for hour, start in enumerate(range(0, len(samples), 360_000)):
            rows = slice(start, start + 360_000)
            table = pd.DataFrame({"time": times[rows], "acc": samples[rows]})
            table.to_parquet(folder / f"s{sensor}" / f"{hour}.parquet", use_dictionary=False, compression=None)


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    samples = np.random.default_rng(0).standard_normal(SAMPLES, np.float32)
    with tempfile.TemporaryDirectory() as name:
        for count, window in SHAPES:
            np.save(path := Path(name) / "signal.npy", channels := samples.reshape(count, -1))
            works = partial(extract, path, window), partial(in_scipy, channels, window)
            ours, theirs = (SAMPLES / taken / 1e6 for taken in in_turns(*works, runs=5))
            print(f"{count} channels, {window}: {ours:.0f} M samples/s, SciPy {theirs:.0f}, {ours / theirs:.1f}x")
        for late in ("2s", "2003ms"):
            write_station(folder := Path(name) / "station", samples.reshape(8, -1), late)
            [taken] = in_turns(partial(extract, folder, 6000), runs=3)
            print(f"8 sensors in files of their own, {late} apart, 6000: {SAMPLES / taken / 1e6:.0f} M samples/s")


if __name__ == "__main__":
    main()
