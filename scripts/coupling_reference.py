"""The `coupling` set in float64, from SciPy's cross-spectral densities."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import signal

Array = NDArray[np.float64]


def coupling(window: Array, rate: float, band: tuple[float, float] | None = None) -> dict[tuple[int, int], Array]:
    """Of an array of (channels, samples): 64 values for each two channels, and for each with itself."""
    low, high = band or (0, rate / 2)
    segment = 2 * round(128 * rate / (high - low))
    first = min(int(low * segment / rate) + 1, segment // 2 - 255)
    centred = window - window.mean(axis=1, keepdims=True)
    live = [channel for channel, samples in enumerate(window) if samples.max() > samples.min()]

    def cospectrum(a: int, b: int) -> Array:
        if a not in live or b not in live:
            return np.full(64, np.nan)
        # Two-sided, so that the bin at half the rate weighs as much as the others.
        _, density = signal.csd(centred[a], centred[b], nperseg=segment, detrend=False, return_onesided=False)
        return np.add.reduceat(density.real[first : first + 256], range(0, 256, 4))

    sums = {(a, b): cospectrum(a, b) for a, b in itertools.combinations_with_replacement(range(len(window)), 2)}
    mean_level = np.mean([10 * np.log10(sums[a, a]) for a in live], axis=0)
    return {
        (a, b): 10 * np.log10(own) - mean_level
        if a == b
        else np.arctanh((own / np.sqrt(sums[a, a] * sums[b, b])).clip(-0.9999, 0.9999))
        for (a, b), own in sums.items()
    }
