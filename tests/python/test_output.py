"""What spanwise writes opens in pandas, Polars and DuckDB, and holds TSFEL's values."""

import json
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import tsfel

KEYS = ["source", "channel", "start_sample", "start_time", "samples", "rate", "label", "flags", "missing_samples"]


@pytest.mark.parametrize("name", ["features.parquet", "features"])
def test_three_readers_see_one_table(name, spanwise, tmp_path):
    archive, output = tmp_path / "archive", tmp_path / name
    spanwise("simulate", "-o", archive, "--files", 2, "--duration", "2min")
    (archive / "broken.csv").write_text("time,a\n0,1\n1,2\n2,x\n")
    for shard in [("--shard", "0/2"), ("--shard", "1/2")] if name == "features" else [()]:
        spanwise("extract", archive / "*" / "*.parquet", "--label-from", "folder", "-o", output, *shard)
    if name == "features":
        assert spanwise("extract", archive, "--label-from", "folder", "-o", output, status=3)["unchanged_files"] == 8

    frame = pd.read_parquet(output)
    assert (list(frame.columns[:9]), frame.shape) == (KEYS, (8 * 2 * 4, 9 + 183))
    assert set(frame.dtypes[9:]) == {np.dtype(float)} and frame.start_time.min() == pd.Timestamp("2024-04-01")
    glob = output / "*.parquet" if name == "features" else output
    for other in (pl.read_parquet(output).to_pandas(), duckdb.sql(f"select * from '{glob}'").df()):
        pd.testing.assert_frame_equal(other, frame, check_dtype=False)


def test_the_metadata_holds_the_settings(spanwise, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).standard_normal(5000))
    options = ("--rate", 99.5, "--window", "10.1s", "--band", "0:30")
    spanwise("extract", tmp_path / "a.npy", *options, "-o", tmp_path / "a.parquet")
    metadata = json.loads(pq.read_schema(tmp_path / "a.parquet").metadata[b"spanwise"])
    assert (metadata["format_version"], metadata["device"], metadata["settings"]["band"]) == (2, "cpu", "0:30")
    (shape,) = metadata["shapes"]
    assert (shape["rate"], shape["window"], shape["hop"]) == (99.5, 1005, 1005)
    assert shape["frequencies"]["stft_level"] == pytest.approx(np.arange(1, 31) * 0.995)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_real_bridge_gives_tsfels_values(device, shared, spanwise, tmp_path):
    path = shared / "bridge" / "munich_load_test.csv"
    spanwise("extract", path, "--window", "60s", "--set", "tsfel", "--device", device, "-o", tmp_path / "a.parquet")
    table, recording = pd.read_parquet(tmp_path / "a.parquet"), pd.read_csv(path)
    assert list(table.channel[:4]) == list(recording.columns[1:]) and len(table) == 48
    assert list(table.start_time[::4]) == list(pd.to_datetime(recording.iloc[::6000, 0]))
    for _, row in table.iloc[::3].iterrows():
        window = recording[row.channel].to_numpy()[row.start_sample :][:6000]
        expected = tsfel.time_series_features_extractor(tsfel.get_features_by_domain(), window, fs=100, verbose=0)
        for column, value in expected.iloc[0].items():
            name = re.sub("[^a-z0-9]+", "_", column[2:].lower())
            # Columns that TSFEL names by frequency are checked by the fixtures, as are the tight tolerances.
            if not name.endswith("hz") and not name.startswith("lpcc"):
                scale = 1e-6 * window.std() if name == "median_diff" else 2e-3 * name.startswith("mfcc")
                assert row[name] == pytest.approx(np.float64(value), 2e-3, scale, nan_ok=True), (row.channel, name)
