"""The same work through the command, the Rust library and Python, on a small and a large simulated recording.

    cargo build --release --bins --example calls
    pip install . -r scripts/requirements.txt
    python benches/interfaces.py

Each reads an NPY file and writes its result, and Python also goes from an array to memory. The command is timed as a
whole process, and the others as one call. The figures are the medians of five runs, on all cores.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import SPANWISE, in_turns

import spanwise

CUTTING: dict[str, Any] = {"rate": 200, "window": "150s"}
# The length of the recording, and its sensors.
SIZES = (("10min", 3), ("12h", 7))


def printed(*words: object) -> bytes:
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE).stdout


def compare(work: str, path: Path, command: str, calls: list[Callable[[], object]]) -> None:
    output = "result" if work in ("check", "track") else f"{work}.parquet"
    cutting = [] if work == "track" else [f"--{name}={value}" for name, value in CUTTING.items()]
    whole = partial(
        printed, SPANWISE, *command.split(), path, *cutting, "-o", output, "--overwrite", "-q", "--device=cpu"
    )
    rust: list[float] = []

    def in_rust() -> None:
        rust.append(json.loads(printed(Path(SPANWISE).parent / "examples" / "calls", work, path, output)))

    of_command, _, *of_python = in_turns(whole, in_rust, *calls, runs=5)
    times = [of_command, np.median(rust[1:]), *of_python]
    print(f"| `{command}` | " + " | ".join(f"{own:.3g}" for own in times) + " |", flush=True)


def on_one_size(duration: str, sensors: int) -> None:
    flags = ["--states=healthy", "--files=1", "--format=npy", "--rate=200", f"--sensors={sensors}"]
    printed(SPANWISE, "simulate", *flags, f"--duration={duration}", f"--interval={duration}", "-o", duration)
    samples = np.load(path := next(Path(duration).rglob("*.npy")))
    os.sync()
    print(f"| **{sensors} sensors for {duration}: {samples.size:,} samples** | | | | |")
    saved = {"overwrite": True, **CUTTING}
    to_file: Callable[[], object] = partial(spanwise.check, path, output="result", **saved)
    compare("check", path, "check", [to_file, partial(spanwise.check, samples, **CUTTING)])
    to_file = partial(spanwise.sweep_modes, path, "modes.parquet", **saved)
    compare("modes", path, "modes", [to_file, partial(spanwise.modes, samples, **CUTTING)])
    to_file = partial(spanwise.track, "modes.parquet", output="result", overwrite=True)
    compare(
        "track", Path("modes.parquet"), "track", [to_file, partial(spanwise.track, spanwise.modes(samples, **CUTTING))]
    )
    to_file = partial(spanwise.sweep, path, "coupling.parquet", set="coupling", device="cpu", **saved)
    to_memory: Callable[[], object] = partial(spanwise.extract, samples, set="coupling", device="cpu", **CUTTING)
    compare("coupling", path, "extract --set coupling", [to_file, to_memory])
    for kind in ("psd", "stft", "mfcc", "cwt"):
        to_file = partial(spanwise.sweep_spectra, path, f"{kind}.parquet", kind=kind, device="cpu", **saved)
        to_memory = partial(spanwise.spectra, samples, kind=kind, device="cpu", **CUTTING)
        compare(kind, path, f"spectra --kind {kind}", [to_file, to_memory])


if __name__ == "__main__":
    print("| Work, in seconds | Command | Rust | Python | Python, in memory |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for size in SIZES:
            on_one_size(*size)
