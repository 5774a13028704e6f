"""Features as a step of a scikit-learn pipeline."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert
from ._convert import Names
from ._extraction import Band, extractor

try:
    from sklearn.base import BaseEstimator, TransformerMixin
except ImportError as error:
    raise ImportError("FeatureExtractor needs scikit-learn: pip install 'spanwise[sklearn]'") from error


class FeatureExtractor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns an array of (windows, samples) into one of (windows, features). NaN stands for undefined.

    It learns nothing but the length of the windows, since the features of another length mean something else.
    The parameters are those of `spanwise.extract`.
    """

    def __init__(
        self,
        rate: float | None = None,
        *,
        set: str = "shm",
        features: Names | None = None,
        band: Band | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.rate = rate
        self.set = set
        self.features = features
        self.band = band
        self.device = device
        self.threads = threads

    def _windows(self, X: ArrayLike) -> NDArray[Any]:
        windows = _convert.numbers(X)
        if self.rate is None:
            raise ValueError("give the `rate` of the samples, in Hz")
        if windows.ndim != 2:
            raise ValueError(f"the input must be (windows, samples), and its shape is {windows.shape}")
        return windows if windows.dtype in (np.float32, np.float64) else windows.astype(np.float64)

    def fit(self, X: ArrayLike, y: Any = None) -> "FeatureExtractor":
        """Checks the settings, and notes the length of the windows."""
        extractor(vars(self))
        self.n_features_in_ = self._windows(X).shape[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """The features of each row."""
        windows = self._windows(X)
        if windows.shape[1] != getattr(self, "n_features_in_", windows.shape[1]):
            raise ValueError(
                f"the windows have {windows.shape[1]} samples, and in `fit` they had {self.n_features_in_}"
            )
        return extractor(vars(self)).windows(windows, self.rate or 0.0)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns."""
        return np.array(extractor(vars(self)).columns(), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags
