"""Times and scores `spanwise modes` beside koma and pyOMA2, and `spanwise track`, each on one core.

    cargo build --release
    pip install -r benches/requirements.txt
    python benches/modes.py FILE                     every case
    python benches/modes.py FILE hard tracking       only these

FILE is a script that makes records with known modes. Its `window(case, seed)` returns samples by channels, and a dict
with `rate`, `frequency`, `damping` and `shape`. Its `series(case, seed, count)` yields such pairs, with `present` too.
spanwise is timed as a whole process, from NPY files to Parquet. The peers get their samples in memory.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TQDM_DISABLE="1", MPLBACKEND="Agg")

import argparse
import contextlib
import io
import logging
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from koma import clustering, oma
from numpy.typing import NDArray
from pyoma2.algorithms.data.run_params import Clustering, SSIRunParams
from pyoma2.algorithms.ssi import SSI
from pyoma2.setup.single import SingleSetup
from scipy.optimize import linear_sum_assignment

SPANWISE = Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise"
# Seeds under 1,000 were used to choose the method's constants.
FIRST_SEED = 1000
# The windows of each case for spanwise, for koma and for pyOMA2.
CASES = {
    "hard": (30, 30, 4),
    "few": (30, 8, 4),
    "many": (30, 4, 2),
    "plain": (30, 30, 8),
    "long": (30, 30, 8),
    "noise": (30, 4, 2),
}
BLOCK_ROWS, TOP_ORDER = 30, 80
Array = NDArray[Any]
Truth = dict[str, Any]


@dataclass
class Modes:
    frequency: Array
    damping: Array
    shape: Array
    # Of frequency and of damping.
    errors: Array | None = None


def by_koma(samples: Array, rate: float) -> Modes:
    """With the settings of koma's notebook on automatic identification."""
    poles = oma.covssi(samples, rate, BLOCK_ROWS, np.arange(2, TOP_ORDER + 1, 2), showinfo=False)
    limits = {"freq": 0.05, "damping": 0.2, "mac": 0.2}
    values, shapes, orders, *_ = oma.find_stable_poles(*poles, 3, stabcrit=limits, indicator="freq")
    clusterer = clustering.PoleClusterer(
        values,
        shapes,
        orders,
        min_cluster_size=15,
        min_samples=15,
        scaling={"mac": 0.4, "omega_n": 0.8},
        boolean_stops="avoid_same_order",
    )
    damping, omega, shapes, *_ = clustering.group_clusters(*clusterer.postprocess(prob_threshold=1.0))
    means = [np.array([np.mean(cluster) for cluster in quantity]) for quantity in (omega, damping)]
    return Modes(means[0] / (2 * np.pi), means[1], np.array([own[:, own.shape[1] // 2] for own in shapes]))


def by_pyoma2(samples: Array, rate: float) -> Modes:
    """SSI-cov with its clustering recipe after Kvåle."""
    setup = SingleSetup(samples, fs=rate)
    ssi = SSI(name="ssi", run_params=SSIRunParams(br=BLOCK_ROWS, ordmax=TOP_ORDER, step=2))
    setup.add_algorithms(ssi)
    setup.run_by_name("ssi")
    ssi.add_clustering(Clustering(name="modes", quick="Kvaale"))
    ssi.run_clustering("modes")
    result: Any = ssi.result
    found = result.clustering_results["modes"]
    return Modes(np.ravel(found.Fn), np.ravel(found.Xi), found.Phi.T.reshape(np.size(found.Fn), -1))


def timed_peer(peer: Callable[[Array, float], Modes], samples: Array, rate: float) -> tuple[Modes, float]:
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            modes = peer(samples, rate)
        except (ValueError, IndexError, TypeError, AttributeError, KeyError):
            # Both fail where they have no stable pole to cluster.
            modes = Modes(np.zeros(0), np.zeros(0), np.zeros((0, samples.shape[1])))
    return modes, time.perf_counter() - started


def spanwise(*arguments: object) -> float:
    """The seconds that it took."""
    started = time.perf_counter()
    subprocess.run([SPANWISE, *map(str, arguments), "--threads=1", "--overwrite", "--quiet"], check=True)
    return time.perf_counter() - started


def modes_of(rows: pd.DataFrame) -> Modes:
    rows = rows[rows.harmonic.eq(False)]
    shapes = np.array(
        [real + 1j * imaginary for real, imaginary in zip(rows.shape_real, rows.shape_imaginary, strict=True)]
    )
    errors = rows[["frequency_error", "damping_error"]].to_numpy()
    return Modes(rows.frequency.to_numpy(), rows.damping.to_numpy(), shapes, errors)


def matches(modes: Modes, truth: Truth) -> tuple[Array, Array]:
    """Found and true modes, one to one, within 2% in frequency and with a MAC over 0.8 at the live channels."""
    if not len(modes.frequency) or not len(truth["frequency"]):
        return np.zeros(0, int), np.zeros(0, int)
    live = np.isfinite(modes.shape[0])
    found, true = (
        own[:, live] / np.linalg.norm(own[:, live], axis=1)[:, None] for own in (modes.shape, truth["shape"])
    )
    mac, distance = abs(found @ true.T) ** 2, abs(modes.frequency[:, None] / truth["frequency"] - 1)
    fits = (mac > 0.8) & (distance < 0.02)
    rows, columns = linear_sum_assignment(np.where(fits, 50 * distance - mac, 1000))
    return rows[fits[rows, columns]], columns[fits[rows, columns]]


def scores(results: list[Modes], truths: list[Truth]) -> str:
    shares, in_errors, spurious = [], [], 0
    for modes, truth in zip(results, truths, strict=True):
        found, true = matches(modes, truth)
        spurious += np.sum(np.delete(modes.frequency, found) < 0.4 * truth["rate"])
        values = np.c_[truth["frequency"], truth["damping"]][true]
        errors = abs(np.c_[modes.frequency, modes.damping][found] - values)
        shares += list(errors / values)
        in_errors += [] if modes.errors is None else list(errors / modes.errors[found])
    text = f"{spurious / len(truths):.2f} spurious"
    if shares:
        frequency, damping = np.median(shares, axis=0)
        found_share = len(shares) / sum(len(truth["frequency"]) for truth in truths)
        text += f", {found_share:.1%} found, median errors {frequency:.3%} and {damping:.1%}"
    if in_errors:
        text += ", within two standard errors {:.1%} and {:.1%}".format(*np.mean(np.array(in_errors) < 2, axis=0))
    return text


def identified(records: Any, folder: Path) -> tuple[list[Truth], list[Path], float]:
    """Saves the records, and writes their modes to `modes.parquet`. The time is the least of three runs."""
    truths, paths = [], []
    (folder / "records").mkdir()
    for number, (samples, truth) in enumerate(records):
        paths.append(folder / "records" / f"{number:04}.npy")
        np.save(paths[-1], np.ascontiguousarray(samples, np.float32))
        truths.append(truth)
    command = ["modes", folder / "records", "--rate", truths[0]["rate"], "--window=all", "-o", folder / "modes.parquet"]
    return truths, paths, min(spanwise(*command) for _ in range(3))


def identification(maker: dict[str, Any], case: str, folder: Path) -> None:
    counts = CASES[case]
    truths, paths, seconds = identified((maker["window"](case, FIRST_SEED + seed) for seed in range(counts[0])), folder)
    ours = [modes_of(rows) for _, rows in pd.read_parquet(folder / "modes.parquet").groupby("source")]
    print(f"{case}, spanwise, {len(ours)} windows: {1e3 * seconds / len(ours):.1f} ms, {scores(ours, truths)}")
    for name, peer, count in [("koma", by_koma, counts[1]), ("pyOMA2", by_pyoma2, counts[2])]:
        runs = [timed_peer(peer, np.load(path).astype(float), truths[0]["rate"]) for path in paths[:count]]
        median = np.median([run[1] for run in runs])
        timing = f"{1e3 * median:.0f} ms, {median * len(ours) / seconds:.0f} times as long"
        print(f"{case}, {name}, {count} windows: {timing}, {scores([run[0] for run in runs], truths[:count])}")


def tracking(maker: dict[str, Any], folder: Path) -> None:
    """A value is in place if it is a true mode's, and stands in the column that holds most of that mode's values."""
    for seed in range(FIRST_SEED, FIRST_SEED + 4):
        (own := folder / str(seed)).mkdir()
        truths = identified(maker["series"]("hard", seed, 80), own)[0]
        spanwise("track", own / "modes.parquet", "-o", own / "tracks")
        table = pd.read_parquet(own / "tracks" / "frequencies.parquet").filter(like="mode_").to_numpy()
        counts = np.zeros((len(truths[0]["frequency"]), table.shape[1]), int)
        for row, (_, rows), truth in zip(
            table, pd.read_parquet(own / "modes.parquet").groupby("source"), truths, strict=True
        ):
            modes, present = modes_of(rows), np.flatnonzero(truth["present"])
            for found, true in zip(
                *matches(modes, {name: truth[name][present] for name in ("frequency", "shape")}), strict=True
            ):
                counts[present[true]] += row == modes.frequency[found]
        placed, values = counts[linear_sum_assignment(-counts)].sum(), sum(truth["present"].sum() for truth in truths)
        swapped = counts.sum() - placed
        print(f"tracking, seed {seed}: {table.shape[1]} tracks of {len(counts)} modes, ", end="")
        print(f"{placed / values:.1%} of {values} values in place, {swapped} swapped")


def month_of_modes(month: int, shapes: Array, random: np.random.Generator) -> pa.Table:
    """Ten modes that follow the seasons, each in 95% of the windows, and a spurious one in every second window."""
    windows = np.arange(4383 * month, 4383 * (month + 1))
    window, mode = np.nonzero(random.random((len(windows), 11)) < [0.95] * 10 + [0.5])
    window, rows = windows[window], len(window)
    cold = 0.04 * np.sin(2 * np.pi * window / 52_596) + 0.01 * np.sin(2 * np.pi * window / 144)
    regular = np.geomspace(1.5, 30, 11)[mode] * (
        1 + cold * np.linspace(0.6, 1, 11)[mode] + random.normal(0, 0.002, rows)
    )
    frequency = np.where(mode < 10, regular, np.exp(random.uniform(0, 3.5, rows)))
    noise = random.normal(size=(2, rows, 12)) * np.where(mode < 10, 0.05, 1)[:, None]
    offsets = np.arange(0, 12 * rows + 1, 12)
    columns = {
        "source": [f"{hour}.parquet" for hour in window // 6],
        "start_sample": window % 6 * 60_000,
        "start_time": np.datetime64("2020", "us") + window * np.timedelta64(10, "m"),
        "frequency": frequency,
        "frequency_error": 0.002 * frequency,
        "damping": random.uniform(0.008, 0.012, rows),
        "harmonic": np.zeros(rows, bool),
        "channels": pa.ListArray.from_arrays(offsets, pa.array([f"acc_{at}" for at in range(12)] * rows)),
        "shape_real": pa.ListArray.from_arrays(offsets, (shapes[mode] + noise[0]).ravel()),
        "shape_imaginary": pa.ListArray.from_arrays(offsets, noise[1].ravel()),
    }
    return pa.table(columns)


def five_years(folder: Path) -> None:
    random = np.random.default_rng(FIRST_SEED)
    shapes = np.sin(np.pi * np.outer([*range(1, 11), 0], np.arange(1, 13)) / 13)
    (folder / "modes").mkdir()
    for part, month in enumerate(random.permutation(60)):
        pq.write_table(month_of_modes(month, shapes, random), folder / "modes" / f"part-{part}.parquet")
    # A child's peak memory starts from its parent's, so a small parent has to measure it.
    peak = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    command = [SPANWISE, "track", folder / "modes", "-o", folder / "tracks", "--threads=1", "--quiet"]
    started = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", peak, *map(str, command)]))
    seconds, table = time.perf_counter() - started, pd.read_parquet(folder / "tracks" / "frequencies.parquet")
    modes = table.filter(like="mode_")
    print(f"five years, {len(table):,} windows: {seconds:.1f} s, {kilobytes * 1024 / 1e6:.0f} MB, ", end="")
    print(f"{modes.shape[1]} tracks with values in {modes.notna().to_numpy().mean():.1%} of the windows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maker", metavar="FILE")
    parser.add_argument("cases", nargs="*", default=[*CASES, "tracking", "years"])
    arguments = parser.parse_args()
    maker = runpy.run_path(arguments.maker)
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            if case == "tracking":
                tracking(maker, Path(folder))
            elif case == "years":
                five_years(Path(folder))
            else:
                identification(maker, case, Path(folder))


if __name__ == "__main__":
    main()
