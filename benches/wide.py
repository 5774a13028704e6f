"""Times every command on shapes that nothing was tuned to, through the command and through Python, with peak memory.

    cargo build --release
    pip install . -r scripts/requirements.txt
    python benches/wide.py [windows] [signals] [stages] [tables]

Extraction is given as its cost for each sample, against that of windows of 30,000.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from peers import SPANWISE, seconds, signal

import spanwise

SAMPLES = 24_000_000
WINDOWS = (100, 500, 503, 1021, 4097, 10_007, 30_011, 65_537, 360_000)
LONG_PRIMES = (1_000_003, 4_194_301, 16_777_213, 33_554_393, 59_999_999)
# Rows, columns and classes.
TABLES = ((200, 5, 2), (200, 2000, 2), (2000, 50, 50), (20_000, 50, 5), (200_000, 5, 2), (200_000, 5, 50))
# The shortest and longest of files that are each one window.
LENGTHS = ((2000, 9000), (20_000, 400_000))
# A child's peak memory includes that of the process that started it, so a small one does.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def command(*arguments: object) -> tuple[float, float]:
    """Its seconds and megabytes."""
    words = [
        sys.executable,
        "-S",
        "-c",
        MEASURE,
        str(SPANWISE),
        *map(str, arguments),
        "--overwrite",
        "--quiet",
        "--device=cpu",
    ]
    taken, kilobytes = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(taken), int(kilobytes) / 1e3


def extraction(folder: Path, name: str, samples: NDArray[Any], **options: Any) -> None:
    np.save(folder / "signal.npy", samples)
    os.sync()
    options = {"rate": 100, "window": 30_000, **options}
    windows = (len(samples) - options["window"]) // options.get("hop", options["window"]) + 1
    work = windows * options["window"] * (samples.size // len(samples))
    measure(name, folder / "signal.npy", samples, work, options)


def measure(name: str, path: Path, data: Any, samples: int, options: dict[str, Any]) -> None:
    """It takes turns with the usual case, which lies beside it."""
    extract = partial(command, "extract", "-o", path.with_name("out.parquet"))
    flags = [f"--{flag}={value}" for flag, value in options.items()]
    usual = [path.with_name("usual.npy"), "--rate=100", "--window=30000", f"--set={options.get('set', 'shm')}"]
    (ours, megabytes), (theirs, _) = np.median([[extract(path, *flags), extract(*usual)] for _ in range(3)], axis=0)
    python = seconds(partial(spanwise.extract, data, device="cpu", **options), runs=1)
    costs = f"{ours / samples * 1e9:.1f} | {python / samples * 1e9:.1f} | {ours / samples / (theirs / SAMPLES):.2f}x"
    print(f"| {name} | {costs} | {megabytes:.0f} |", flush=True)


def whole_files(folder: Path, lengths: tuple[int, int]) -> None:
    (archive := folder / str(lengths[0])).mkdir()
    ends = np.cumsum(np.random.default_rng(0).integers(*lengths, size=SAMPLES // lengths[0]))
    for index, part in enumerate(np.split(signal(SAMPLES, 100), ends[ends < SAMPLES - lengths[0]])):
        np.save(archive / f"{index}.npy", part)
    os.sync()
    for name in ("shm", "tsfel"):
        options = {"rate": 100, "window": "all", "set": name}
        measure(f"`{name}`, files of {lengths[0]:,} to {lengths[1]:,}", archive, archive, SAMPLES, options)


def extractions(parts: list[str]) -> Iterator[tuple[str, NDArray[Any], dict[str, Any]]]:
    plain, random = signal(SAMPLES, 100), np.random.default_rng(0)
    for window in WINDOWS + LONG_PRIMES if "windows" in parts else ():
        # Long windows get enough of them to keep the threads busy.
        samples = np.tile(plain, 5) if window in LONG_PRIMES else plain
        for name in ("shm", "tsfel"):
            few = {"features": "kurtosis,median,spectral_centroid,entropy"} if window < 256 else {}
            yield f"`{name}` at {window:,}", samples, {"window": window, "set": name, **few}
    if "signals" in parts:
        signals = {
            "quantised": np.round(plain * 8),
            "mostly constant": np.where(np.arange(SAMPLES) % 30_000 < 27_000, 0, plain),
            "impulsive": plain * (1e-3 + 1e3 * (random.random(SAMPLES) < 1e-4)).astype(np.float32),
            "drifting": np.cumsum(plain + random.standard_normal(SAMPLES)),
            "200 channels": plain.reshape(-1, 200),
            "a tenth as long": plain[: SAMPLES // 10],
            "ten times as long": np.tile(plain, 10),
        }
        yield from (
            (f"`{own}`, {name}", samples, {"set": own}) for name, samples in signals.items() for own in ("shm", "tsfel")
        )
        yield "`shm`, 90% overlap", plain[: SAMPLES // 10], {"hop": 3000}
    for name in ("shm", "tsfel") if "stages" in parts else ():
        listed = subprocess.run([SPANWISE, "features", "--json", "--set", name], check=True, capture_output=True).stdout
        yield from ((f"`{entry['name']}` alone", plain, {"features": entry["name"]}) for entry in json.loads(listed))


def tables(folder: Path) -> None:
    print("\n| Table | Command | Seconds | From Python | MB |\n|---|---|--:|--:|--:|")
    for rows, columns, classes in TABLES:
        random = np.random.default_rng(0)
        labels = random.integers(classes, size=rows)
        values = random.standard_normal((classes, 4))[labels] + random.standard_normal((rows, 4))
        values = np.exp(0.3 * (values @ random.standard_normal((4, columns)) + random.standard_normal((rows, columns))))
        table = (
            pd.DataFrame(values)
            .add_prefix("x")
            .assign(label=labels, time=pd.date_range("2000", periods=rows, freq="h"))
        )
        table.to_parquet(path := folder / "table.parquet")
        calls: dict[str, dict[str, Any]] = {
            "select": {"models": "knn,forest", "methods": "anova,rfe"},
            "detect": {"columns": "x*", "baseline": rows // 2},
            "complete": {"columns": "x*"},
            "regress": {"target": "x0", "inputs": "x1,x2,x3,x4"},
            "classify": {},
            "predict": {},
        }
        for name, options in calls.items():
            flags = [f"--{flag}={value}" for flag, value in options.items()]
            inputs = [folder / "result", path] if name == "predict" else [path]
            ours, megabytes = command(
                name, *inputs, *flags, "-o", folder / ("p.parquet" if name == "predict" else "result")
            )
            call = partial(getattr(spanwise, name), *inputs[:-1], table, device="cpu", **options)
            python = f"{seconds(call, runs=1):.3g}" if ours < 3 else ""
            print(
                f"| {rows:,} by {columns:,}, {classes} classes | `{name}` | {ours:.3g} | {python} | {megabytes:.0f} |",
                flush=True,
            )


def main() -> None:
    parts = sys.argv[1:] or ["windows", "signals", "stages", "tables"]
    print("| Extraction | ns a sample | From Python | Against 30,000 | MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "usual.npy", signal(SAMPLES, 100))
        for name, samples, options in extractions(parts):
            extraction(Path(folder), name, samples, **options)
        for lengths in LENGTHS if "windows" in parts else ():
            whole_files(Path(folder), lengths)
        if "tables" in parts:
            tables(Path(folder))


if __name__ == "__main__":
    main()
