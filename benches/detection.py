"""How often the default detector is wrong on simulated recordings: a crack of 2% under the seasons.

    pip install .
    python benches/detection.py [FIRST_SEED]

Each bridge is healthy for a year and a half, of which the first year is the baseline, and then cracked for as long.
"""

import subprocess
import sys
import tempfile

import numpy as np

import spanwise

RECORDINGS, BASELINE, SEEDS = 1010, 675, 6


def rates(state: str, duration: str, feature_set: str, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--states=healthy,{state}", f"--files={RECORDINGS}", f"--duration={duration}", f"--seed={seed}"]
        command = [sys.executable, "-m", "spanwise", "simulate", "--loss=0.02", "--interval=13h", "--format=npy", "-q"]
        subprocess.run([*command, *flags, "-o", folder], check=True)
        features = spanwise.extract(folder, rate=100, window="all", set=feature_set)
    before, after = np.split(spanwise.detect(features, BASELINE).novelty["alarm"].to_numpy(), [RECORDINGS - BASELINE])
    return [before.mean(), 1 - after.mean(), float(after.argmax())]


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 3000
    print("| Data | False alarms | Misses | Worst seed's misses | Delay, rows |\n|---|--:|--:|--:|--:|")
    for case in [
        ("midspan_crack", "5min", "shm"),
        ("quarter_crack", "5min", "shm"),
        ("midspan_crack", "5min", "tsfel"),
    ]:
        found = np.array([rates(*case, seed) for seed in range(first, first + SEEDS)])
        false_alarms, misses, delay = found.mean(axis=0)
        print(
            f"| {', '.join(case)} | {false_alarms:.1%} | {misses:.1%} | {found[:, 1].max():.1%} | {delay:.0f} |",
            flush=True,
        )
