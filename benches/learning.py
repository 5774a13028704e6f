"""Times learning beside scikit-learn and scikit-learn-intelex, in one run and on the same table.

    cargo build --release --bins --examples
    pip install -r benches/requirements.txt
    python benches/learning.py [kernels] [long] [narrow] [lda] [grids] [commands]

The table has 3,800 rows, 141 columns and 12 classes; `long` is 50 times longer. All but `commands` run on one core.
scikit-learn's grids would take hours, so its trees are timed in small forests and counted up.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from peers import SPANWISE
from sklearn import ensemble, neighbors, svm
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

COSTS, GAMMAS = (0.1, 1, 10, 100, 1000), (1, 0.1, 0.01, 0.001, 0.0001)


def best_of(runs: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    with threadpool_limits(1):
        yield
    os.sched_setaffinity(0, cores)


def show(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {work} | {ours:.3g} | {peer} | {theirs:,.3g} | {theirs / ours:.3g}x |", flush=True)


class Table:
    """Its file, and the first four fifths of it and the rest, scaled as spanwise scales them."""

    def __init__(self, folder: Path, X: Any, y: Any) -> None:
        self.path, cut = folder / f"{len(X)}.parquet", len(X) * 4 // 5
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_parquet(self.path)
        X = MinMaxScaler().fit(X[:cut]).transform(X)
        self.train, self.test = (X[:cut], y[:cut]), (X[cut:], y[cut:])

    def ours(self) -> dict[str, float]:
        command = [SPANWISE.parent / "examples" / "fits", self.path]
        timings = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        return {timing["kernel"]: timing["seconds"] for timing in timings}

    def command(self, name: str, *options: str, runs: int = 1) -> float:
        output = self.path.with_name("result")
        command = [str(SPANWISE), name, str(self.path), "-o", str(output), "--overwrite", "--quiet", "--device", "cpu"]
        return best_of(runs, partial(subprocess.run, [*command, *options], check=True))

    def fit_and_predict(self, model: Any, runs: int = 1) -> float:
        return best_of(runs, lambda: model.fit(*self.train).predict(self.test[0]))


def usual(folder: Path, rows: int) -> Table:
    return Table(
        folder, *make_classification(rows, 141, n_informative=30, n_redundant=60, n_classes=12, random_state=0)
    )


def kernels(table: Table, long: bool) -> None:
    import sklearnex.ensemble
    import sklearnex.neighbors
    import sklearnex.svm

    ours, runs, size = table.ours(), 1 if long else 3, ", long" if long else ""
    forest, near = (
        {"n_estimators": 150, "max_depth": 12},
        {"n_neighbors": 10, "weights": "distance", "algorithm": "brute"},
    )
    fits = {"forest fit": sklearnex.ensemble.RandomForestClassifier(**forest)}
    if not long:
        fits["bagging fit"] = sklearnex.ensemble.RandomForestClassifier(300, max_depth=8, max_features=None)
        fits["svm fit"] = sklearnex.svm.SVC(C=100, gamma=0.1)
    for kernel, model in fits.items():
        show(kernel + size, ours[kernel], "intelex", best_of(runs, partial(model.fit, *table.train)))
    show(
        "knn" + size,
        ours["knn"],
        "intelex",
        table.fit_and_predict(sklearnex.neighbors.KNeighborsClassifier(**near), runs),
    )
    tried = {
        "knn trials": neighbors.KNeighborsClassifier(**near),
        "forest trials": ensemble.RandomForestClassifier(**forest),
    }
    for kernel, model in tried.items() if not long else ():
        trials = partial(permutation_importance, model.fit(*table.train), *table.test, n_repeats=10)
        show(kernel, ours[kernel], "scikit-learn", best_of(1, trials))


def narrow(folder: Path) -> None:
    """With few columns, the peers have k-d trees too."""
    import sklearnex.neighbors

    X, y = make_classification(200_000, 5, n_informative=5, n_redundant=0, n_classes=4, random_state=0)
    table = Table(folder, X, y)
    ours = table.ours()["knn"]
    for peer, library in (("intelex", sklearnex.neighbors), ("scikit-learn", neighbors)):
        model = library.KNeighborsClassifier(10, weights="distance", algorithm="kd_tree")
        show("knn, 200,000 by 5", ours, peer, table.fit_and_predict(model, 3))


def lda(folder: Path) -> None:
    """Five folds and the last fit: the whole command from Parquet, and scikit-learn from memory. intelex has no LDA."""
    for rows, columns in ((3800, 141), (190_000, 141), (3800, 960), (500, 2304)):
        X, y = make_classification(rows, columns, n_informative=30, n_classes=12, random_state=0)
        options = ("--model", "lda", "--param", "shrinkage=0.1", "--protocol", "paper")
        ours = Table(folder, X, y).command("classify", *options, runs=2)
        model = make_pipeline(MinMaxScaler(), LinearDiscriminantAnalysis("lsqr", 0.1))
        theirs = best_of(1, partial(cross_val_predict, model, X, y)) + best_of(1, partial(model.fit, X, y))
        show(f"lda, {rows:,} by {columns:,}", ours, "scikit-learn", theirs)


def grids(table: Table) -> None:
    """One fold of scikit-learn's, five times."""
    machines = [svm.SVC(kernel="linear", C=c) for c in COSTS]
    machines += [svm.SVC(kernel=kernel, C=c, gamma=g) for kernel in ("rbf", "sigmoid") for c in COSTS for g in GAMMAS]
    machines += [neighbors.KNeighborsClassifier(k, weights=w) for k in range(3, 21) for w in ("uniform", "distance")]
    theirs = sum(table.fit_and_predict(model) for model in machines)
    for criterion, step in itertools.product(("gini", "entropy"), range(5)):
        forest = ensemble.RandomForestClassifier(25, max_depth=4 + 2 * step, criterion=criterion)
        bagging = ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=4 + step, criterion=criterion), 5)
        theirs += table.fit_and_predict(forest) / 25 * (100 + 150 + 200 + 300 + 500)
        theirs += table.fit_and_predict(bagging) / 5 * (100 + 150 + 300 + 500)
    show("all grids, five folds", table.command("classify", "--protocol", "paper"), "scikit-learn", 5 * theirs)


def main() -> None:
    parts = sys.argv[1:] or ["kernels", "long", "narrow", "lda", "grids", "commands"]
    print("| Work | Seconds | Peer | Its seconds | Ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        table = usual(Path(folder), 3800)
        with one_core():
            if "kernels" in parts:
                kernels(table, long=False)
            if "long" in parts:
                kernels(usual(Path(folder), 190_000), long=True)
            if "narrow" in parts:
                narrow(Path(folder))
            if "lda" in parts:
                lda(Path(folder))
            if "grids" in parts:
                grids(table)
        for name in ("classify", "select") if "commands" in parts else ():
            print(f"| `{name}`, all cores | {table.command(name):.3g} | | | |", flush=True)


if __name__ == "__main__":
    main()
