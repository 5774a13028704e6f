"""Checks of the built command against the Python libraries that users have."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("SPANWISE", ROOT / "target" / "debug" / "spanwise")


def unavailable(reason):
    (pytest.fail if "CI" in os.environ else pytest.skip)(reason)


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        unavailable("../shared/data is not there")
    return folder


@pytest.fixture
def spanwise():
    def run(*arguments, status=0):
        done = subprocess.run([BINARY, *map(str, arguments), "--json"], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status in (1, 2) else json.loads(done.stdout)

    return run


@pytest.fixture
def samples(spanwise, tmp_path):
    """Each channel's samples as spanwise reads them, put together from windows of two."""

    def read(path, *options):
        output = tmp_path / "pairs.parquet"
        pairs = ["--window", "2", "--hop", "1", "--features", "min,max,mean_diff", "--overwrite"]
        spanwise("extract", path, "-o", output, *pairs, *options)
        channels = {}
        for name, rows in pd.read_parquet(output).groupby("channel", sort=False):
            values = np.full(rows.start_sample.max() + 2, np.nan)
            rows = rows.dropna(subset="min")
            values[rows.start_sample] = np.where(rows.mean_diff > 0, rows["min"], rows["max"])
            values[rows.start_sample + 1] = np.where(rows.mean_diff > 0, rows["max"], rows["min"])
            channels[name] = values
        return channels

    return read
