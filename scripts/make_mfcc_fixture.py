"""Writes librosa's cepstra of a test signal, under the conventions of docs/spectra.md.

pip install -r benches/requirements.txt
python scripts/make_mfcc_fixture.py
"""

from pathlib import Path
from typing import Any

import librosa
import numpy as np
import scipy.signal

# The rate, the segment, the band, the filters and the coefficients. In the second, some filters hold no bin.
CASES = [(100, 256, 0, 50, 40, 13), (48_000, 301, 90, 9000, 99, 20)]


def main() -> None:
    time, random = np.arange(2000) / 100, np.random.default_rng(0)
    waves = scipy.signal.chirp(time, 0.5, time[-1], 45) + np.sin(2 * np.pi * 2.9 * time)
    signal = 9.81 + 1e-5 * (waves + 0.01 * random.standard_normal(len(time)))
    arrays: dict[str, Any] = {"signal": signal, "cases": CASES}
    for number, (rate, segment, low, high, mels, count) in enumerate(CASES):
        density = scipy.signal.spectrogram(signal, rate, "hann", segment, segment // 2)[2]
        filters = librosa.filters.mel(sr=rate, n_fft=segment, n_mels=mels, fmin=low, fmax=high, htk=True)
        levels = librosa.power_to_db(filters @ density, amin=1e-300)
        arrays[f"mfcc_{number}"] = librosa.feature.mfcc(S=levels, n_mfcc=count).T
    np.savez(Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "mfcc.npz", **arrays)


if __name__ == "__main__":
    main()
