"""Structural health monitoring on the GPU and the CPU: features and modes, classifiers of damage, and alarms.

>>> import numpy as np, spanwise
>>> signal = np.sin(2 * np.pi * 4 * np.arange(2000) / 100)
>>> spanwise.extract(signal, rate=100, window="10s")["band_peak_frequency"].to_pylist()
[4.0, 4.0]
"""

from typing import TYPE_CHECKING, Any

from ._analysis import classify, complete, regress, select
from ._check import check
from ._detection import detect
from ._extraction import extract, sweep
from ._modal import modes, sweep_modes, track
from ._native import VERSION, Model
from ._prediction import Assessment, assess, predict
from ._reading import Signals, info, read, read_all
from ._result import Result
from ._spectra import Spectra, spectra, sweep_spectra

if TYPE_CHECKING:
    from ._transformer import FeatureExtractor as FeatureExtractor

__version__ = VERSION
__all__ = [
    "Assessment",
    "Model",
    "Result",
    "Signals",
    "Spectra",
    "assess",
    "check",
    "classify",
    "complete",
    "detect",
    "extract",
    "info",
    "modes",
    "predict",
    "read",
    "read_all",
    "regress",
    "select",
    "spectra",
    "sweep",
    "sweep_modes",
    "sweep_spectra",
    "track",
]


def __getattr__(name: str) -> Any:
    # scikit-learn is optional, and slow to import.
    if name == "FeatureExtractor":
        from ._transformer import FeatureExtractor

        return FeatureExtractor
    raise AttributeError(f"module 'spanwise' has no attribute {name!r}")
