"""`spanwise spectra` and the filters on one core, beside SciPy, fCWT, PyWavelets and librosa.

    cargo build --release && pip install . -r benches/requirements.txt
    python benches/spectra.py                    everything on the CPU
    python benches/spectra.py welch filters      only these; also spectrogram, scalogram and mfcc
    python benches/spectra.py gpu                beside PyTorch, on a CUDA card; needs `pip install torch`

The command is timed as a whole process, from NPY to Parquet. The peers start from float32 samples in memory, and each
takes as many windows in a call as is fastest for it. On the GPU both sides go from host memory to host memory.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.signal
from numpy.typing import NDArray
from peers import SPANWISE, in_turns

Samples = NDArray[np.float32]

RATE = 100
WINDOW = 30_000
SAMPLES = 48_000_000
# fCWT pads to a power of two, so this length costs it nothing.
WAVELET_WINDOW = 8192
BAND, SCALES, FRAMES = (0.4, 40), 64, 128
HERTZ = np.geomspace(*BAND, SCALES)


def noise(samples: int) -> Samples:
    return np.random.default_rng(0).standard_normal(samples, np.float32)


def command(samples: Samples, words: str) -> Callable[[], object]:
    np.save(source := f"{len(samples)}.npy", samples)
    common = f"{source} --rate {RATE} --threads 1 --device cpu --overwrite --quiet -o out.parquet"
    return partial(subprocess.run, [SPANWISE, *words.split(), *common.split()], check=True)


def batched(work: Callable[[Samples], object], windows: Samples) -> Callable[[], object]:
    def run(size: int, rows: Samples) -> None:
        for first in range(0, len(rows), size):
            work(rows[first : first + size])

    sizes = (1, 4, 16, 64)
    times = in_turns(*(partial(run, size, windows[:64]) for size in sizes), runs=2)
    return partial(run, sizes[int(np.argmin(times))], windows)


def compare(title: str, works: dict[str, tuple[int, Callable[[], object]]]) -> None:
    """Each work comes with its samples. The first is spanwise's."""
    seconds = in_turns(*(work for _, work in works.values()), runs=5)
    speeds = [samples / taken / 1e6 for (samples, _), taken in zip(works.values(), seconds, strict=True)]
    peers = [f"{name} {speed:.3g} ({speeds[0] / speed:.2f}x)" for name, speed in zip(works, speeds, strict=True)]
    print(f"{title}: {speeds[0]:.3g} M samples/s; {', '.join(peers[1:])}", flush=True)


def welch() -> None:
    samples = noise(SAMPLES)
    some = samples[: SAMPLES // 4].reshape(-1, WINDOW)
    ours = command(samples, f"spectra --kind psd --segment 1024 --window {WINDOW}")
    theirs = batched(partial(scipy.signal.welch, fs=RATE, nperseg=1024), some)
    compare("Welch", {"spanwise": (SAMPLES, ours), "SciPy": (some.size, theirs)})


def write_plainly(content: bytes) -> None:
    """As spanwise does, it starts the disk after each piece, waits for it at the end, and replaces the last file."""
    with open("draft", "wb", buffering=0) as file:
        for first in range(0, len(content), 1 << 23):
            file.write(memoryview(content)[first : first + (1 << 23)])
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        os.fsync(file.fileno())
    os.replace("draft", "plain")


def spectrogram() -> None:
    import spanwise

    samples = noise(SAMPLES)
    some = samples[: SAMPLES // 4].reshape(-1, WINDOW)
    theirs = batched(partial(scipy.signal.spectrogram, fs=RATE, window="hann", nperseg=256, noverlap=128), some)
    options: dict[str, Any] = {"kind": "stft", "segment": 256, "window": WINDOW, "threads": 1, "device": "cpu"}
    in_memory = partial(spanwise.spectra, some.ravel(), rate=RATE, **options)
    compare("Spectrogram from memory", {"spanwise": (some.size, in_memory), "SciPy": (some.size, theirs)})

    (ours := command(samples, f"spectra --kind stft --segment 256 --window {WINDOW}"))()
    disk = partial(write_plainly, Path("out.parquet").read_bytes())
    compare("Spectrogram from files", {"spanwise": (SAMPLES, ours), "only writing its bytes": (SAMPLES, disk)})


def scalogram() -> None:
    import fcwt
    import pywt

    samples = noise(1000 * WAVELET_WINDOW)
    some = samples.reshape(-1, WAVELET_WINDOW)[:100]
    # fCWT has its tuned plan and its output ready. Neither peer takes magnitudes or averages them.
    wavelet, out = fcwt.Morlet(6 / (2 * np.pi)), np.zeros((SCALES, WAVELET_WINDOW), np.complex64)
    scales, plan = fcwt.Scales(wavelet, fcwt.FCWT_LOGSCALES, RATE, *BAND, SCALES), fcwt.FCWT(wavelet, 1, True, False)
    plan.create_FFT_optimization_plan(WAVELET_WINDOW, "FFTW_MEASURE")
    widths, name = 6 / (2 * np.pi) * RATE / HERTZ, f"cmor2.0-{6 / (2 * np.pi)}"
    options = f"--band {BAND[0]}:{BAND[1]} --scales {SCALES} --frames {FRAMES} --window {WAVELET_WINDOW}"
    works = {
        "spanwise": (len(samples), command(samples, f"spectra --kind cwt {options}")),
        "fCWT": (some.size, lambda: [plan.cwt(window, scales, out) for window in some]),
        "PyWavelets": (some[:20].size, lambda: [pywt.cwt(window, widths, name, method="fft") for window in some[:20]]),
    }
    compare("Scalogram", works)


def mfcc() -> None:
    import librosa
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    samples = noise(SAMPLES)
    some = samples[: SAMPLES // 4].reshape(-1, WINDOW)
    options: dict[str, Any] = {"n_mfcc": 13, "n_mels": 40, "n_fft": 256, "hop_length": 128, "center": False}
    theirs = batched(lambda rows: librosa.feature.mfcc(y=rows, sr=RATE, htk=True, **options), some)
    ours = command(samples, f"spectra --kind mfcc --window {WINDOW}")
    compare("MFCC", {"spanwise": (SAMPLES, ours), "librosa": (some.size, theirs)})


def filters() -> None:
    """The sweep computes only a mean, so that it gains next to nothing from having fewer samples."""
    samples = noise(SAMPLES)
    some = samples[: SAMPLES // 4].reshape(-1, 10 * WINDOW)
    sections = scipy.signal.butter(4, (0.5, 30), "bandpass", fs=RATE, output="sos")
    peers = {
        "--filter 0.5:30": [partial(scipy.signal.sosfiltfilt, sections.astype(kind)) for kind in ("f4", "f8")],
        "--resample 20": [partial(scipy.signal.resample_poly, up=1, down=5), partial(scipy.signal.decimate, q=5)],
    }
    for flags, ways in peers.items():
        sweeps = [command(samples, f"extract --features mean --window {WINDOW // RATE}s {own}") for own in ("", flags)]
        theirs = [partial(lambda way: [way(row).shape for row in some], way) for way in ways]
        plain, filtered, *others = in_turns(*sweeps, *theirs, runs=5)
        added, peer = SAMPLES / (filtered - plain) / 1e6, some.size / min(others) / 1e6
        print(
            f"{flags}, as the cost added: {added:.3g} M samples/s; SciPy {peer:.3g} ({added / peer:.2f}x)", flush=True
        )


def gpu() -> None:
    import torch

    import spanwise

    def segments(rows: Any, length: int) -> Any:
        taper = torch.hann_window(length, device="cuda")
        return torch.stft(rows, length, length // 2, window=taper, center=False, return_complex=True).abs().square()

    # Padding keeps the longest wavelet from wrapping around.
    padded = WAVELET_WINDOW * 5 // 4
    ratios = np.fft.fftfreq(padded, 1 / RATE) / HERTZ[:, None]
    bank = torch.tensor(2 * np.exp(-18 * (ratios - 1) ** 2), dtype=torch.float32, device="cuda")

    def wavelets(rows: Any) -> Any:
        waves = torch.fft.ifft(torch.fft.fft(rows, padded)[:, None] * bank)[..., :WAVELET_WINDOW]
        return waves.abs().unflatten(-1, (FRAMES, -1)).mean(-1)

    def in_torch(work: Callable[[Any], Any], windows: Samples, size: int) -> None:
        torch.cat([work(rows.cuda()).cpu() for rows in torch.from_numpy(windows).split(size)])

    cases: list[tuple[str, int, int, Callable[[Any], Any]]] = [
        ("psd", WINDOW, 1024, lambda rows: segments(rows, 1024).mean(-1)),
        ("stft", WINDOW, 1024, lambda rows: segments(rows, 256)),
        ("cwt", WAVELET_WINDOW, 256, wavelets),
    ]
    for kind, window, size, work in cases:
        windows = noise(10 * SAMPLES // window * window).reshape(-1, window)
        ours = partial(spanwise.spectra, windows.ravel(), rate=RATE, window=window, kind=kind, device="gpu")
        title, theirs = f"{kind} on {torch.cuda.get_device_name()}", partial(in_torch, work, windows, size)
        compare(title, {"spanwise": (windows.size, ours), "PyTorch": (windows.size, theirs)})


def main() -> None:
    works = {work.__name__: work for work in (welch, spectrogram, scalogram, mfcc, filters, gpu)}
    names = sys.argv[1:] or list(works)[:-1]
    if "gpu" not in names:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names:
            works[name]()


if __name__ == "__main__":
    main()
