"""How often `classify` claims to tell states apart, where it should and where it should not.

python benches/claims.py noise [RUNS]      features that differ by recording, and have nothing to do with the label
python benches/claims.py weather [SEEDS]   the simulated bridge, with no damage and with a crack
python benches/claims.py coupling          LDA on coupling, on seeds that no setting was chosen on
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SPANWISE = Path(os.environ.get("SPANWISE", Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise"))


def run(*arguments: object) -> Any:
    command = [str(SPANWISE), *map(str, arguments), "--overwrite", "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def claims(summary: dict[str, Any]) -> bool:
    return "states apart with" in summary["finding"]


def noise(folder: Path, runs: int = 1000) -> None:
    """Recordings of 10 windows and 20 features, each with offsets three times the size of its windows' noise."""
    for recordings in (12, 24, 60):
        found = 0
        for seed in range(runs):
            random, source = np.random.default_rng([recordings, seed]), np.arange(10 * recordings) // 10
            values = 3 * random.normal(size=(recordings, 20))[source] + random.normal(size=(len(source), 20))
            table = pd.DataFrame(values).add_prefix("x").assign(source=source.astype(str), label=source % 2)
            table.to_parquet(folder / "noise.parquet")
            models = ["--model", "knn,bayes,lda", "--seed", seed]
            found += claims(run("classify", folder / "noise.parquet", *models, "-o", folder / "result"))
        print(f"{recordings} recordings: claimed in {found / runs:.1%} of {runs} runs")


def classified(folder: Path, simulation: list[object], features: str, models: list[str]) -> Any:
    with tempfile.TemporaryDirectory(dir=folder) as archive:
        run("simulate", *simulation, "-o", archive)
        run(
            "extract",
            archive,
            "--set",
            features,
            "--label-from",
            "folder",
            "--window",
            "60s",
            "-o",
            f"{archive}.parquet",
        )
    return run("classify", f"{archive}.parquet", *models, "-o", folder / "result")


def weather(folder: Path, seeds: int = 20) -> None:
    for loss in (0, 0.04):
        found = 0
        for seed in range(100, 100 + seeds):
            summary = classified(
                folder, ["--states", "healthy,midspan_crack", "--loss", loss, "--seed", seed], "shm", []
            )
            f1, found = max(model["f1"] for model in summary["models"]), found + claims(summary)
            print(f"loss {loss}, seed {seed}: F1 {f1:.1%}, drift {summary['drift_f1']:.1%}, claimed: {claims(summary)}")
        print(f"loss {loss}: claimed in {found} of {seeds} runs")


def coupling(folder: Path) -> None:
    states = ["--states", "healthy,midspan_crack,quarter_crack"]
    summaries = [
        classified(folder, [*states, "--seed", seed], "coupling", ["--model", "lda"]) for seed in range(100, 115)
    ]
    scores = np.array([summary["models"][0]["f1"] for summary in summaries])
    print(f"mean F1 {scores.mean():.2%}, from {scores.min():.1%} to {scores.max():.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
