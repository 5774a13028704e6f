"""`check`: its speed beside `extract --set shm`, its false alarms, the faults that it finds, and its page at full size.

    cargo build --release
    python benches/check.py speed              one core, whole processes from NPY, the best of five
    python benches/check.py faults [FILE]      on the simulated bridge, and on a CSV such as the Munich load test
    python benches/check.py decade             the page and the memory for ten years of 40 sensors

Each fault is put into one sensor for a fifth of the time. It counts as found if a row names that sensor and that fault
within the time, and as clean if no row lies on another sensor or at another time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SPANWISE = Path(os.environ.get("SPANWISE", Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise"))
Floats = NDArray[np.float64]
random = np.random.default_rng(0)


def run(*arguments: object) -> Any:
    command = [str(SPANWISE), *map(str, arguments), "--overwrite", "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def speed(folder: Path) -> None:
    run(
        "simulate",
        "--states",
        "healthy",
        "--files",
        16,
        "--sensors",
        8,
        "--duration",
        "2h",
        "--format",
        "npy",
        "-o",
        folder / "a",
    )
    for window in (1024, 6000, 30_000):
        shared = [folder / "a", "--rate", 100, "--window", window, "--threads", 1, "--device", "cpu", "-o"]
        seconds: dict[str, list[float]] = {"check": [], "extract": []}
        for _ in range(5):
            for name, output in (("check", "health"), ("extract", "features.parquet")):
                started = time.perf_counter()
                pinned = ["taskset", "-c", "0", SPANWISE, name, *shared, folder / output, "--overwrite", "--quiet"]
                subprocess.run(list(map(str, pinned)), check=True)
                seconds[name].append(time.perf_counter() - started)
        ours, theirs = (16 * 8 * 720_000 / min(seconds[name]) / 1e6 for name in seconds)
        print(f"windows of {window}: check {ours:.0f}, extract {theirs:.0f} M samples/s, {ours / theirs:.1f}x")


def spread(part: Floats) -> float:
    """Of the vibration, without slow movements."""
    return float(np.diff(part).std())


def count(part: Floats) -> float:
    """Of a converter that resolves the calm signal to about twenty counts."""
    return float(np.median(np.abs(np.diff(part)))) / 20


FAULTS: dict[str, Callable[[Floats], Floats]] = {
    "missing": lambda x: np.full_like(x, np.nan),
    "dead": lambda x: x.mean() + count(x) * random.integers(-2, 3, len(x)),
    "stuck": lambda x: x[np.arange(len(x)) - np.arange(len(x)) % 3000 * (np.arange(len(x)) % 3000 < 400)],
    "clipped": lambda x: np.clip(x, *np.quantile(x, [0.02, 0.98])),
    "noisy": lambda x: x + 5 * spread(x) * random.normal(size=len(x)),
    "drift": lambda x: x + np.linspace(0, 10 * x.std() + 50 * spread(x), len(x)),
    "spikes": lambda x: x + 20 * spread(x) * random.normal(size=len(x)) * (random.random(len(x)) < 0.001),
}


def planted(folder: Path, table: pd.DataFrame, tally: Counter[tuple[str, str]]) -> None:
    """Each fault in each channel of a recording at 100 Hz."""
    for channel in table:
        for fault, spoil in FAULTS.items():
            first = int(random.integers(0, len(table) * 4 // 5))
            last, values = first + len(table) // 5, table[channel].to_numpy(float, copy=True)
            values[first:last] = spoil(values[first:last])
            table.assign(**{channel: values}).to_parquet(folder / "spoilt.parquet")
            run("check", folder / "spoilt.parquet", "--rate", 100, "-o", folder / "health")
            rows = pd.read_parquet(folder / "health" / "faults.parquet")
            start, end = rows.start_sample, rows.start_sample + 100 * rows.seconds
            inside = (rows.channel == channel) & (start > first - 6000) & (end < last + 6000)
            found = bool((rows.fault[inside] == fault).any())
            tally.update({(fault, "tried"): 1, (fault, "found"): found, (fault, "clean"): bool(inside.all())})
            if "-v" in sys.argv and not (found and inside.all()):
                print(channel, fault, first, rows[["channel", "start_sample", "seconds", "fault"]].to_numpy().tolist())


def report(name: str, tally: Counter[tuple[str, str]]) -> None:
    for fault in FAULTS:
        print(
            f"{name}, {fault}: found {tally[fault, 'found']}, clean {tally[fault, 'clean']} of {tally[fault, 'tried']}"
        )


def faults(folder: Path, *files: str) -> None:
    for sensors in (1, 2, 4, 9):
        run(
            "simulate",
            "--files",
            100,
            "--sensors",
            sensors,
            "--interval",
            "7h",
            "--seed",
            100,
            "-o",
            folder / f"{sensors}",
        )
        for window in ("10s", "60s", "10min"):
            found = run("check", folder / f"{sensors}", "--window", window, "-o", folder / "health")
            print(f"simulated, {sensors} sensors, {window}: {found['faulty_windows']} of {found['windows']} flagged")
    tally: Counter[tuple[str, str]] = Counter()
    for seed in range(100, 105):
        run(
            "simulate",
            "--states",
            "healthy",
            "--files",
            1,
            "--duration",
            "20min",
            "--seed",
            seed,
            "-o",
            folder / f"s{seed}",
        )
        table = pd.read_parquet(next((folder / f"s{seed}" / "healthy").iterdir()))
        planted(folder, table.select_dtypes("float"), tally)
    report("simulated", tally)
    for file in files:
        for window in ("5s", "10s", "30s", "60s"):
            found = run("check", file, "--window", window, "-o", folder / "health")
            print(f"{file}, {window}: {found['faulty_windows']} of {found['windows']} healthy windows flagged")
        tally = Counter()
        for _ in range(3):
            planted(folder, pd.read_csv(file).select_dtypes("float"), tally)
        report(file, tally)


def decade(folder: Path) -> None:
    """A minute of each day. A tenth as many files shows how the memory grows."""
    for files in (365, 3650):
        archive = folder / str(files)
        run(
            "simulate",
            "--states",
            "healthy",
            "--files",
            files,
            "--sensors",
            40,
            "--duration",
            "60s",
            "--interval",
            "24h",
            "-o",
            archive,
        )
        process = subprocess.Popen([SPANWISE, "check", archive, "-o", folder / "health", "--overwrite", "--quiet"])
        memory = os.wait4(process.pid, 0)[2].ru_maxrss / 1e3
        page = (folder / "health" / "report.html").stat().st_size / 1e6
        print(f"{files} days: a page of {page:.2f} MB, {memory:.0f} MB of memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *(file for file in sys.argv[2:] if file != "-v"))
