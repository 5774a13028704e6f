"""Times the Python package beside the Rust library and TSFEL, and two Dask workers beside one.

cargo build --release
pip install . -r benches/requirements.txt
python benches/package.py
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tsfel
from distributed import Client
from learning import best_of, show
from peers import SPANWISE, in_turns, seconds, signal

import spanwise
import spanwise.dask

SAMPLES = 48_000_000


def rust_rate(window: int) -> float:
    command = [str(SPANWISE), "bench", "--only", "features", "--device", "cpu", "--set", "shm", "--json"]
    printed = subprocess.run([*command, f"--windows={window}", f"--samples={SAMPLES}"], check=True, capture_output=True)
    return float(json.loads(printed.stdout)["measurements"][0]["from_memory"])


def arrays() -> None:
    for window in (30_000, 1024):
        samples = signal(SAMPLES // window * window, 100)
        extract = partial(spanwise.extract, samples, rate=100, window=window, device="cpu")
        transform = partial(spanwise.FeatureExtractor(100, device="cpu").transform, samples.reshape(-1, window))
        rounds = [[len(samples) / rust_rate(window), *in_turns(extract, transform, runs=3)] for _ in range(5)]
        rust, *ours = np.median(rounds, axis=0)
        for name, taken in zip(("extract", "FeatureExtractor"), ours, strict=True):
            show(f"`{name}` at {window:,}", taken, "Rust", rust)

    one = signal(1024, 100)
    peer = partial(
        tsfel.time_series_features_extractor, tsfel.get_features_by_domain(), one, fs=100, verbose=0, n_jobs=None
    )
    theirs = seconds(peer, 20)
    show(
        "`extract`, one window",
        seconds(partial(spanwise.extract, one, rate=100, window=1024, set="tsfel"), 500),
        "TSFEL",
        theirs,
    )
    transform = partial(spanwise.FeatureExtractor(100, set="tsfel").transform, one[None])
    show("`FeatureExtractor`, one window", seconds(transform, 500), "TSFEL", theirs)


def cluster(folder: Path) -> None:
    (folder / "archive").mkdir()
    samples = signal(6_000_000, 100)
    for index in range(100):
        np.save(folder / "archive" / f"{index}.npy", samples)

    os.sync()

    def sweep(workers: int, attempt: int) -> float:
        with Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            client.run(lambda: spanwise.dask.__name__)
            run = partial(spanwise.dask.extract, folder / "archive", rate=100, device="cpu")
            return best_of(1, partial(run, folder / f"{workers} {attempt}"))

    two, one = np.median([[sweep(2, attempt), sweep(1, attempt)] for attempt in range(3)], axis=0)
    show("Two Dask workers, 2.4 GB", two, "one", one)


if __name__ == "__main__":
    print("| Work | Seconds | Peer | Its seconds | Ratio |\n|---|--:|---|--:|--:|")
    arrays()
    with tempfile.TemporaryDirectory() as name:
        cluster(Path(name))
