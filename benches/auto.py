"""`--device auto` beside `cpu` and `gpu`, on jobs of several lengths, as whole processes.

    cargo build --release
    python benches/auto.py [SCALE]                             on a machine with a card
    SPANWISE_TRY_SOFTWARE=1 python benches/auto.py [SCALE]     with a software adapter posing as a very slow card

SCALE multiplies the lengths, and should be about half the number of cores. No driver may keep compiled shaders.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SPANWISE = os.environ.get("SPANWISE", Path(__file__).resolve().parent.parent / "target" / "release" / "spanwise")
DEVICES = ["cpu", "auto"] if "SPANWISE_TRY_SOFTWARE" in os.environ else ["cpu", "auto", "gpu"]


def compare(title: str, words: str) -> None:
    times: dict[str, list[float]] = {device: [] for device in DEVICES}
    for device in 2 * DEVICES:
        started = time.perf_counter()
        command = [SPANWISE, *words.split(), "--device", device, "--overwrite", "--json"]
        summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        times[device].append(time.perf_counter() - started)
        if device == "auto":
            chosen = summary.get("device", "")
    seconds = ", ".join(f"{device} {min(own):.1f} s" for device, own in times.items())
    print(f"{title}: {seconds}; auto over cpu {min(times['auto']) / min(times['cpu']):.2f} {chosen}", flush=True)


def main(scale: float) -> None:
    os.environ.update(MESA_SHADER_CACHE_DISABLE="true", __GL_SHADER_DISK_CACHE="0")
    random = np.random.default_rng(0)
    np.save("signal.npy", random.standard_normal(24_000_000, np.float32))
    for millions in (500 * scale, 2000 * scale):
        flags = f"--rate 100 --window 30000 --hop {round(30_000 * 24 / millions)}"
        compare(f"Features of {millions:,.0f} M samples", f"extract signal.npy {flags} -o features.parquet")
    for rows in (round(100_000 * scale**0.5), round(200_000 * scale**0.5)):
        labels = random.integers(4, size=rows)
        values = random.standard_normal((rows, 100), np.float32) + 0.1 * labels[:, None]
        pd.DataFrame(values).add_prefix("x").assign(label=labels).to_parquet("table.parquet")
        words = "classify table.parquet --model knn --param k=10,weights=uniform -o states"
        compare(f"kNN on {rows:,} by 100", words)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(float(sys.argv[1]) if sys.argv[1:] else 1)
