import os
from collections.abc import Sequence
from typing import Any, TypeAlias, final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_Path: TypeAlias = str | os.PathLike[str]

VERSION: str

@final
class Model:
    """A fitted classifier, regression, detector or tracker."""

    def __new__(cls, content: bytes) -> Model: ...
    @staticmethod
    def load(path: _Path) -> Model:
        """Reads a `model` file, or the one in a result's folder."""
    @property
    def takes_recordings(self) -> bool:
        """Whether it has learned from features of `extract`, so that `predict` can compute those."""
    def save(self, path: _Path, *, overwrite: bool = False) -> None:
        """Writes it as the file that the command saves."""

@final
class Extractor:
    def __new__(cls, json: str) -> Extractor: ...
    def columns(self, channels: int | None) -> list[str]: ...
    def windows(self, windows: NDArray[Any], rate: float) -> NDArray[np.float64]: ...
    def table(
        self, signals: pa.RecordBatch | None, inputs: Sequence[_Path], json: str
    ) -> tuple[pa.Table, str | None]: ...
    def sweep(self, inputs: Sequence[_Path], output: _Path, json: str) -> str: ...

def analyse(
    name: str,
    source: _Path | pa.RecordBatch,
    common: str,
    own: str,
    resume: Model | None,
    output: tuple[_Path, bool] | None,
) -> dict[str, Any]: ...
def check(
    signals: pa.RecordBatch | None, inputs: Sequence[_Path], work: str, own: str, output: tuple[_Path, bool] | None
) -> dict[str, Any]: ...
def command(arguments: Sequence[str]) -> int: ...
def info(inputs: Sequence[_Path], json: str, threads: int | None) -> str: ...
def modes(signals: pa.RecordBatch | None, inputs: Sequence[_Path], work: str, own: str) -> tuple[pa.Table, str]: ...
def predict(
    model: Model, source: _Path | Sequence[_Path] | pa.RecordBatch, json: str
) -> tuple[pa.Table, pa.Table, str]: ...
def read(path: _Path, json: str, all: bool) -> list[tuple[NDArray[np.float64], NDArray[np.int64] | None, str]]: ...
def save(result: object, tables: Sequence[tuple[str, pa.RecordBatch]], folder: _Path, overwrite: bool) -> None: ...
def shard_sizes(inputs: Sequence[_Path], output: _Path, json: str, count: int) -> list[int]: ...
def sweep_modes(inputs: Sequence[_Path], output: _Path, work: str, own: str) -> str: ...
