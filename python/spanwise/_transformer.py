"""Features as a step of a scikit-learn pipeline."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert
from ._convert import Names
from ._extraction import Band, extractor

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_array, validate_data
except ImportError as error:
    raise ImportError("FeatureExtractor needs scikit-learn: pip install 'spanwise[sklearn]'") from error

_FLOATS = (np.float64, np.float32)


class FeatureExtractor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns an array of (windows, samples) into one of (windows, features). NaN stands for undefined.

    From (windows, channels, samples) it gives the features of one channel after another, or for the set "coupling" of
    one pair after another. The channels are called 0, 1 and so on.

    It learns nothing but the shape of the windows, since the features of another shape mean something else.
    The parameters are those of `spanwise.extract`.
    """

    def __init__(
        self,
        rate: float | None = None,
        *,
        set: str = "shm",
        features: Names | None = None,
        reference: Names | None = None,
        band: Band | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.rate = rate
        self.set = set
        self.features = features
        self.reference = reference
        self.band = band
        self.device = device
        self.threads = threads

    def _windows(self, X: ArrayLike) -> NDArray[Any]:
        if self.rate is None:
            raise ValueError("give the `rate` of the samples, in Hz")
        # For one short window, scikit-learn's checks would take longer than the features.
        if not (type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim > 1 and X.size):
            X = check_array(_convert.unmasked(X), dtype=_FLOATS, ensure_all_finite=False, allow_nd=True, estimator=self)
        windows = _convert.numbers(X)
        if windows.ndim > 3:
            raise ValueError(f"X must be (windows, samples) or (windows, channels, samples), not {windows.shape}")
        return windows

    def fit(self, X: ArrayLike, y: Any = None) -> "FeatureExtractor":
        """Checks the settings, and notes the shape of a window."""
        extractor(vars(self))
        windows = self._windows(X)
        if windows.shape[-1] < 2:
            raise ValueError(f"X has 1 feature(s) in the shape {windows.shape}, and a window needs at least 2 samples")
        validate_data(self, X, skip_check_array=True)
        self.window_shape_: tuple[int, ...] = windows.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """A row of features for each window."""
        windows = self._windows(X)
        if hasattr(self, "window_shape_") and windows.shape[1:] != self.window_shape_:
            now, before = (" by ".join(map(str, shape)) for shape in (windows.shape[1:], self.window_shape_))
            raise ValueError(
                f"X has {now} features, but FeatureExtractor is expecting {before} features as input: "
                f"the windows have {now} samples, and in `fit` they had {before}"
            )
        if hasattr(self, "feature_names_in_") or hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True, reset=False)
        return extractor(vars(self)).windows(windows, self.rate or 0.0)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns."""
        shape: tuple[int, ...] = getattr(self, "window_shape_", ())
        return np.array(extractor(vars(self)).columns(shape[0] if len(shape) == 2 else None), dtype=np.object_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = True
        return tags
