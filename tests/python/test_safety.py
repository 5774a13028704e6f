"""Nothing is lost on the way through pandas and NumPy, and limits are refusals."""

import resource
import subprocess
from zoneinfo import ZoneInfo

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from conftest import BINARY

import spanwise as package

SAMPLES = np.random.default_rng(0).standard_normal((8000, 2))
OPTIONS = {"rate": 100, "window": 200, "features": "band_centroid,mean"}


def through_pandas(path):
    """Each way in which a table goes through a DataFrame."""
    for frame in (pd.read_parquet(path), pq.read_table(path).to_pandas()):
        frame = frame[frame.start_sample >= 0].assign(site="north")
        frame.to_parquet(copy := path.with_name("copy.parquet"))
        yield from (frame, copy)


@pytest.mark.parametrize("output", ["f.parquet", "f"])
def test_the_band_and_the_unit_survive_pandas(tmp_path, output):
    def features(band, unit):
        fields = [pa.field("acc", pa.float64(), metadata={"unit": unit})]
        pq.write_table(pa.table([SAMPLES[:, 0]], schema=pa.schema(fields)), tmp_path / "a.parquet")
        package.sweep(tmp_path / "a.parquet", tmp_path / output, band=band, overwrite=True, **OPTIONS)
        return through_pandas(tmp_path / output)

    watch = package.detect(next(features("1:40", "g")), 30)
    for table in features("1:40", "g"):
        assert "Already processed: 40 rows." in package.detect(table, resume=watch).summary["notes"]
    for settings, message in [(("1:45", "g"), "was 1:40 and is now 1:45"), (("1:40", "m/s2"), "m/s2.* in g")]:
        for table in features(*settings):
            with pytest.raises(ValueError, match=message):
                package.detect(table, resume=watch)


def test_a_table_in_memory_keeps_its_settings_and_one_without_them_is_remarked_on():
    def features(band):
        return package.extract(SAMPLES, band=band, **OPTIONS).to_pandas().assign(label=["a", "a", "b", "b"] * 20)

    model = package.classify(features("1:40"), models="bayes", groups="none")
    with pytest.raises(ValueError, match="`band` was 1:40"):
        package.predict(model, features("1:45"))
    bare = features("1:45")
    bare.attrs.clear()
    with pytest.warns(UserWarning, match="lost its metadata"):
        package.predict(model, bare)


@pytest.mark.parametrize("kind", ["object", "str", "dict"])
def test_text_cells_in_a_table_are_missing_samples(kind):
    column = ["OVER"] * 2000 + list(SAMPLES[2000:, 0])
    table = {"x": column, "y": SAMPLES[:, 1]}
    with pytest.warns(UserWarning, match="`x`, text such as `OVER`"):
        found = package.extract(table if kind == "dict" else pd.DataFrame(table).astype({"x": kind}), **OPTIONS)
    expected = package.extract({**table, "x": np.r_[np.full(2000, np.nan), SAMPLES[2000:, 0]]}, **OPTIONS)
    assert found.equals(expected)


def test_lists_of_masked_arrays_keep_their_masks():
    channels = [np.ma.masked_greater(column, 3) for column in SAMPLES.T]
    assert sum(package.extract(channels, **OPTIONS)["missing_samples"].to_pylist()) == (SAMPLES > 3).sum() > 0
    assert np.isnan(package.FeatureExtractor(100, features="mean").transform(channels)).all()


def test_a_zone_gives_what_pandas_does():
    times = pd.date_range("2024-10-26 22:00", periods=8000, freq="5s", tz="UTC")
    zoned = pd.DataFrame(SAMPLES, times.tz_convert("Europe/Berlin"))
    expected = package.extract(zoned, window="1min", features="mean")
    local = zoned.tz_localize(None)
    assert package.extract(local, window="1min", features="mean", time_zone=ZoneInfo("Europe/Berlin")).equals(expected)


def test_results_never_replace_their_table_or_a_strangers_file(tmp_path):
    package.complete(SAMPLES, output=tmp_path)
    with pytest.raises(ValueError, match="is an input"):
        package.detect(tmp_path / "low_rank.parquet", 100, output=tmp_path, overwrite=True)
    result = package.detect(tmp_path / "low_rank.parquet", 100)
    with pytest.raises(ValueError, match="is an input"):
        result.save(tmp_path, overwrite=True)
    with pytest.raises(FileExistsError, match="not a model"):
        result.model.save(tmp_path / "sparse.parquet", overwrite=True)


@pytest.mark.parametrize("compressed", [False, True])
def test_arrays_that_are_no_channels_are_named(spanwise, tmp_path, compressed):
    arrays = {"x": SAMPLES[:, 0], "spectrum": SAMPLES[:, 0] * 1j, "fs": 100.0}
    scipy.io.savemat(tmp_path / "a.mat", {**arrays, "site": "north"}, do_compression=compressed)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(arrays)
    pd.DataFrame({"x": SAMPLES[:, 0], "spectrum": SAMPLES.tolist()}).to_parquet(tmp_path / "a.parquet")
    for file in spanwise("info", tmp_path)["files"]:
        (note,) = file["notes"]
        assert note.startswith("`spectrum` is not read as a channel")


def test_a_table_beyond_the_memory_is_refused(tmp_path):
    zeros = pa.table({name: np.zeros(5_000_000, np.float32) for name in "abcdefgh"})
    with pq.ParquetWriter(tmp_path / "t.parquet", zeros.schema, compression="zstd") as writer:
        for _ in range(4):
            writer.write_table(zeros)
    done = subprocess.run(
        [BINARY, "detect", tmp_path / "t.parquet", "--baseline", "1000", "-o", tmp_path / "w", "--threads", "2"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "20,000,000 rows" in done.stderr and "over the limit" in done.stderr


def test_large_chunks_are_read_in_turn_or_refused(spanwise, tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(3):
        with h5py.File(tmp_path / "a" / f"{number}.h5", "w") as file:
            samples = np.resize(SAMPLES[:, 0], 2_000_000) + number
            file.create_dataset("x", data=samples, chunks=samples.shape, compression="gzip", compression_opts=1)
    command = ["extract", tmp_path / "a", "--rate", 100, "--features", "mean", "-o", tmp_path / "f.parquet"]
    assert "its chunks need 48.00 MB" in spanwise(*command, "--memory", "50MB", status=1)
    assert spanwise(*command, "--memory", "100MB")["rows"] == 3 * 333
