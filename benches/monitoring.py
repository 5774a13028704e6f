"""Times NLRMC, boosting and the default detector beside their peers, in one run and on the same data.

    cargo build --release --bins --examples
    pip install -r benches/requirements.txt
    python benches/monitoring.py DAM.xlsx

DAM.xlsx is the arch dam of datasets/README.md. All but the detector run on one core.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from learning import best_of, one_core, show
from numpy.typing import NDArray
from peers import SPANWISE
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor

Floats = NDArray[np.float64]


def run(folder: Path, *arguments: object) -> dict[str, Any]:
    command = [str(SPANWISE), *map(str, arguments), "-o", str(folder / "result"), "--overwrite", "--json"]
    summary: dict[str, Any] = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return summary


def saved(folder: Path, rows: Floats) -> Path:
    pd.DataFrame(rows).add_prefix("c").to_parquet(folder / "table.parquet")
    return folder / "table.parquet"


def modes(rows: int, columns: int) -> Floats:
    """Channels that follow one season, with noise, outliers and gaps."""
    random = np.random.default_rng(0)
    values = np.outer(np.sin(np.arange(rows) / 500), random.uniform(1, 2, columns)) + random.standard_normal(
        (rows, columns)
    )
    values += 10 * (random.random(values.shape) < 0.015)
    return np.where(random.random(values.shape) < random.uniform(0, 0.3, columns), np.nan, values)


class NumpyWindow:
    """The same solver as spanwise's, with the same warm start."""

    def __init__(self, rows: Floats) -> None:
        self.x, self.oldest = rows.T.copy(), 0
        self.fitted, self.dual = np.zeros_like(self.x), np.zeros_like(self.x)
        spreads = 1.4826 * np.nanmedian(np.abs(rows), axis=0)
        self.tau = np.sqrt(len(rows)) * np.exp(np.log(spreads).mean())
        self.bounds = np.where(np.isnan(self.x), 0, 2 / np.sqrt(len(rows)) * self.tau)
        self.x, self.bound = np.nan_to_num(self.x), self.bounds.max()
        self.solve()

    def solve(self) -> None:
        for _ in range(500):
            lifted = self.fitted + self.dual
            values, axes = np.linalg.eigh(lifted @ lifted.T)
            low_rank = (axes * np.maximum(0, 1 - self.tau / np.sqrt(np.maximum(values, 1e-300)))) @ axes.T @ lifted
            free = 1.6 * low_rank - 0.6 * self.fitted - self.dual
            self.dual = np.clip(self.x - free, -self.bounds, self.bounds)
            before, self.fitted = self.fitted, free + self.dual
            if max(np.linalg.norm(low_rank - self.fitted), np.linalg.norm(self.fitted - before)) < 1e-4 * self.tau:
                return

    def follow(self, rows: Floats) -> None:
        for row in rows:
            self.x[:, self.oldest], self.bounds[:, self.oldest] = np.nan_to_num(row), self.bound * ~np.isnan(row)
            self.fitted[:, self.oldest] = self.dual[:, self.oldest] = 0
            self.oldest += 1
            self.solve()


def nlrmc(folder: Path) -> None:
    """Ours is the command with these rows to monitor, less the command with none."""
    for columns, window, rows in ((6, 2863, 2000), (14, 8000, 400), (200, 20_000, 8)):
        values = modes(window + rows, columns)
        values -= np.nanmedian(values[:window], axis=0)
        command = partial(run, folder, "detect", folder / "table.parquet", "--method", "nlrmc", "--baseline", window)
        saved(folder, values[:window])
        alone = best_of(2, command)
        saved(folder, values)
        ours, theirs = (
            best_of(2, command) - alone,
            best_of(1, partial(NumpyWindow(values[:window]).follow, values[window:])),
        )
        show(f"NLRMC window, {columns} by {window:,}", ours / rows, "NumPy", theirs / rows)


def boosting(folder: Path, dam: Path) -> None:
    table = pd.read_excel(dam).set_index("Date")
    loads = table[["Water_Level", "Tb"]].interpolate()
    means = [loads.rolling(days, min_periods=1).mean() for days in (1, 7, 14, 30, 60, 90, 180)]
    X = np.c_[np.hstack(means), table.index.day_of_year, np.arange(len(table))]
    rows = table.CB2_236_196.notna().to_numpy()
    small = GradientBoostingRegressor(n_estimators=1000, learning_rate=0.02, min_samples_leaf=5, subsample=0.5)
    large = lightgbm.LGBMRegressor(n_estimators=200, learning_rate=0.1, n_jobs=1, verbose=-1)
    for name, (inputs, target), peer, params in (
        ("the dam", (X[rows], table.CB2_236_196[rows].to_numpy()), small, "trees=1000,rate=0.02,depth=3"),
        ("500,000 by 20", make_friedman1(625_000, 20, noise=1, random_state=0), large, "trees=200,rate=0.1,depth=5"),
    ):
        pd.DataFrame(inputs).add_prefix("c").assign(target=target).to_parquet(path := folder / "table.parquet")
        command = [str(SPANWISE.parent / "examples" / "fits"), str(path), *params.split(",")]
        runs = [json.loads(subprocess.run(command, check=True, capture_output=True).stdout) for _ in range(3)]
        cut = len(target) * 4 // 5
        theirs = best_of(3, partial(peer.fit, inputs[:cut], target[:cut]))
        error = np.sqrt(np.mean((peer.predict(inputs[cut:]) - target[cut:]) ** 2))
        work, own = f"Boosting, {name} (RMSE {runs[0]['rmse']:.4g})", type(peer).__name__
        show(work, min(run["seconds"] for run in runs), f"{own} ({error:.4g})", theirs)


def main() -> None:
    print("| Work | Seconds | Peer | Its seconds | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with one_core():
            nlrmc(folder)
            boosting(folder, Path(sys.argv[1]))
        detect = partial(run, folder, "detect", saved(folder, modes(1_000_000, 14)), "--baseline", 300_000)
        print(f"| `detect`, 1,000,000 by 14, all cores | {best_of(3, detect):.3g} | | | |")


if __name__ == "__main__":
    main()
