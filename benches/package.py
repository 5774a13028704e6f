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
from peers import SPANWISE, seconds, signal

import spanwise
import spanwise.dask

SAMPLES = 48_000_000


def arrays() -> None:
    for window in (30_000, 1024):
        command = [str(SPANWISE), "bench", "--only", "features", "--device", "cpu", "--set", "shm", "--json"]
        printed = subprocess.run(
            [*command, f"--windows={window}", f"--samples={SAMPLES}"], check=True, capture_output=True
        )
        samples = signal(SAMPLES // window * window, 100)
        rust = len(samples) / json.loads(printed.stdout)["measurements"][0]["from_memory"]
        extract = partial(spanwise.extract, rate=100, window=window, device="cpu")
        show(f"`extract` at {window:,}", seconds(partial(extract, samples)), "Rust", rust)
        transform = spanwise.FeatureExtractor(100, device="cpu").transform
        show(
            f"`FeatureExtractor` at {window:,}", seconds(partial(transform, samples.reshape(-1, window))), "Rust", rust
        )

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
    transform = spanwise.FeatureExtractor(100, set="tsfel").transform
    show("`FeatureExtractor`, one window", seconds(partial(transform, one[None]), 500), "TSFEL", theirs)


def cluster(folder: Path) -> None:
    (folder / "archive").mkdir()
    samples = signal(6_000_000, 100)
    for index in range(100):
        np.save(folder / "archive" / f"{index}.npy", samples)

    os.sync()

    def sweep(workers: int) -> float:
        with Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            client.run(lambda: spanwise.dask.__name__)
            run = partial(spanwise.dask.extract, folder / "archive", rate=100, device="cpu")
            return min(best_of(1, partial(run, folder / f"{workers} {attempt}")) for attempt in range(2))

    show("Two Dask workers, 2.4 GB", sweep(2), "one", sweep(1))


if __name__ == "__main__":
    print("| Work | Seconds | Peer | Its seconds | Ratio |\n|---|--:|---|--:|--:|")
    arrays()
    with tempfile.TemporaryDirectory() as name:
        cluster(Path(name))
