"""The installed package, as a notebook uses it."""

import doctest
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import spanwise

SAMPLES = np.random.default_rng(0).standard_normal((5000, 3)).round(3)
OPTIONS = {"rate": 100, "window": 1000, "hop": "5s"}
COMMAND = Path(sys.executable).with_name("spanwise")


def test_the_docstring_is_true():
    assert doctest.testmod(spanwise) == (0, 3)


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.asfortranarray,
        lambda rows: np.ascontiguousarray(rows.T),
        lambda rows: np.repeat(rows, 2, axis=0)[::2],
        lambda rows: rows.astype(">f8"),
        lambda rows: rows.tolist(),
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows, np.arange(5000) * 3),
        lambda rows: pl.DataFrame(rows, schema=["0", "1", "2"]),
        lambda rows: pa.concat_tables(pa.table(list(part.T), names=["0", "1", "2"]) for part in np.split(rows, 4)),
    ],
)
def test_every_form_of_data_gives_the_commands_table(form, tmp_path):
    np.save(tmp_path / "a.npy", SAMPLES)
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    subprocess.run([COMMAND, "extract", "a.npy", *flags, "-o", "a.parquet"], cwd=tmp_path, check=True)
    expected = pq.read_table(tmp_path / "a.parquet")
    assert spanwise.extract(tmp_path / "a.npy", **OPTIONS).equals(expected, check_metadata=False)
    table = spanwise.extract(form(SAMPLES), **OPTIONS)
    assert table.drop_columns("source") == expected.drop_columns("source")
    assert table.schema.metadata[b"spanwise"] == expected.schema.metadata[b"spanwise"]


def test_times_gaps_and_integers_are_understood():
    times = pd.date_range("2024-03-01 01:00", periods=5000, freq="10ms", tz="Europe/Paris")
    series = pd.Series(np.arange(5000, dtype=np.int16), times, name="deck").drop(times[1500:2000])
    table = spanwise.extract(series, window=pd.Timedelta("10s"), features=["min"]).to_pandas()
    assert (list(table["min"]), table.rate[0], table.channel[0]) == ([0, 2000, 3000, 4000], 100, "deck")
    assert table.start_time[1] == pd.Timestamp("2024-03-01 00:00:20")
    masked = spanwise.extract(np.ma.masked_equal(np.arange(20), 3), rate=1, window=10, features="max")
    assert masked["max"].to_pylist() == [None, 19]


def test_a_long_recording_is_cut_as_a_short_one_and_not_copied():
    rows = np.tile(SAMPLES.astype(np.float32), (1000, 1))
    for data in (rows, np.asfortranarray(rows)):
        tracemalloc.start()
        before, table = (
            pa.default_memory_pool().total_bytes_allocated(),
            spanwise.extract(data, rate=1, window=5000, features="max"),
        )
        allocated = tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().total_bytes_allocated() - before
        tracemalloc.stop()
        assert table["max"].to_pylist() == rows[:5000].max(axis=0).tolist() * 1000 and allocated < 1e6


def test_the_tables_of_several_arrays_can_be_learned_from():
    options = {**OPTIONS, "label_from": "folder", "features": "variance"}
    parts = [spanwise.extract(SAMPLES * (1 + run % 2), source=f"{run % 2}/{run}", **options) for run in range(6)]
    summary = spanwise.classify(pa.concat_tables(parts), models="knn").summary
    assert (summary["classes"], summary["folds"], summary["models"][0]["f1"]) == ({"0": 27, "1": 27}, 3, 1)
    bare = pa.concat_tables(parts).drop_columns(["source", "channel"])
    assert spanwise.classify(bare, models="knn").summary["columns"] == ["variance"]
    with pytest.raises(ValueError, match="a source of its own"):
        spanwise.classify(pa.concat_tables(parts + parts))


def test_errors_are_ordinary_exceptions(tmp_path):
    for call, kind, message in [
        (lambda: spanwise.extract(SAMPLES), ValueError, "give `rate`"),
        (lambda: spanwise.extract(SAMPLES, rate=100), ValueError, "no window fits"),
        (lambda: spanwise.extract(SAMPLES, rate=1, features="kurtosys"), ValueError, "did you mean"),
        (lambda: spanwise.extract(np.zeros(0), rate=1, window=500), ValueError, "no rows"),
        (lambda: spanwise.extract(SAMPLES * 1j, rate=1), TypeError, "real numbers"),
        (lambda: spanwise.extract(tmp_path / "absent.csv"), FileNotFoundError, "absent.csv"),
        (lambda: spanwise.classify(SAMPLES, models="tree"), ValueError, "expected one of `knn`"),
        (lambda: spanwise.complete(SAMPLES, colums="0"), TypeError, "no option colums"),
        (lambda: [spanwise.complete(SAMPLES, output=tmp_path) for _ in range(2)], FileExistsError, "`overwrite`"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_a_bad_file_is_a_warning(tmp_path):
    np.save(tmp_path / "good.npy", SAMPLES)
    (tmp_path / "bad.npy").write_text("not an array")
    with pytest.warns(UserWarning, match="skipped .*bad.npy"):
        assert set(spanwise.extract(tmp_path, **OPTIONS)["source"].to_pylist()) == {"good.npy"}


@pytest.mark.parametrize(
    "hours_of_work",
    [
        lambda: spanwise.extract(
            np.resize(SAMPLES, 20_000_001), rate=100, window=30_000, hop=1, features="median", device="cpu"
        ),
        lambda: spanwise.FeatureExtractor(100, features="median", device="cpu").transform(
            np.broadcast_to(np.resize(SAMPLES, 10**6), (10**6, 10**6))
        ),
        lambda: spanwise.classify(
            np.c_[np.resize(SAMPLES, (90_000, 49)), np.arange(90_000) % 7],
            "49",
            models="bagging",
            params={"trees": 20_000},
        ),
    ],
)
def test_ctrl_c_stops_the_work(hours_of_work):
    # A process that was started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer is a Python thread, so it can fire only if the GIL is released.
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        hours_of_work()
    assert spanwise.extract(SAMPLES, **OPTIONS).num_rows == 27


def rows_of_features(_):
    return spanwise.extract(SAMPLES, **OPTIONS).num_rows


def test_threads_and_forked_processes_can_call_it():
    assert rows_of_features(0) == 27
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(rows_of_features, range(16))) == {27}
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(rows_of_features, range(2)).get(60) == [27, 27]


def test_the_transformer_works_in_a_grid_search():
    labels = np.arange(40) % 2
    windows = np.sin(np.outer(1 + 0.2 * labels, np.arange(500))) + np.resize(SAMPLES, (40, 500))
    steps = [("features", spanwise.FeatureExtractor(rate=100)), ("model", KNeighborsClassifier())]
    grid = {"features__features": ["mean", ["band_peak_frequency"]]}
    search = pickle.loads(pickle.dumps(GridSearchCV(Pipeline(steps), grid, n_jobs=2).fit(windows, labels)))
    assert (search.best_score_, list(search.best_estimator_[0].get_feature_names_out())) == (1, ["band_peak_frequency"])
    with pytest.raises(ValueError, match="in `fit` they had 500"):
        search.predict(windows[:, :400])
    frame = spanwise.FeatureExtractor(rate=100, set="tsfel").set_output(transform="pandas").fit_transform(windows)
    expected = spanwise.extract(windows.ravel(), rate=100, window=500, set="tsfel").to_pandas().iloc[:, 9:]
    pd.testing.assert_frame_equal(frame, expected)


def test_models_pass_between_python_and_the_command(tmp_path):
    table = (
        pd.DataFrame(SAMPLES[:200])
        .add_prefix("x")
        .assign(label=pd.Categorical(np.where(SAMPLES[:200, 0] > 0, "up", "down")))
    )
    result = spanwise.classify(table, models=["bayes"], output=tmp_path / "out")
    table.to_parquet(tmp_path / "t.parquet")
    subprocess.run([COMMAND, "predict", "out/model", "t.parquet", "-o", "p.parquet"], cwd=tmp_path, check=True)
    for model in (result, pickle.loads(pickle.dumps(result.model)), tmp_path / "out"):
        assert spanwise.predict(model, pl.from_pandas(table)) == pq.read_table(tmp_path / "p.parquet")
    first = spanwise.detect(SAMPLES[:4000], 3000)
    rest = spanwise.detect(SAMPLES[4000:], resume=first).novelty["indicator"]
    assert rest.to_pylist() == spanwise.detect(SAMPLES, 3000).novelty["indicator"][1000:].to_pylist()


@parametrize_with_checks([spanwise.FeatureExtractor(100, features=["mean", "max"], device="cpu")])
def test_the_transformer_passes_scikit_learns_checks(estimator, check, monkeypatch):
    # Without this, one check is skipped.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_the_transformer_takes_nullable_frames():
    windows = np.where(np.arange(40).reshape(4, 10) == 13, np.nan, np.arange(40).reshape(4, 10))
    nullable = pd.DataFrame(windows).convert_dtypes()
    forms = [nullable, nullable.astype("double[pyarrow]"), pl.DataFrame(windows, nan_to_null=True)]
    for form in [*forms, np.ma.masked_equal(np.arange(40).reshape(4, 10), 13)]:
        found = spanwise.FeatureExtractor(1, features="max").fit_transform(form)
        np.testing.assert_array_equal(found[:, 0], [9, np.nan, 29, 39])


def test_a_recording_is_read_with_its_names_units_times_and_breaks(tmp_path):
    times = pd.date_range("2024-03-01 01:00", periods=5000, freq="10ms", name="time", unit="ns")
    frame = pd.DataFrame(SAMPLES, times, ["deck [g]", "pier", "mast"]).drop(times[1500:2000])
    frame.to_csv(tmp_path / "a.csv")
    found = spanwise.read(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(found.to_pandas(), frame.set_axis(found.channels, axis=1))
    assert (found.rate, found.units, found.breaks) == (100, ["g", None, None], [{"sample": 1500, "seconds": 5.01}])
    some = pickle.loads(pickle.dumps(spanwise.read(tmp_path / "a.csv", channels="m*,pier", time_zone="Europe/Paris")))
    assert (some.channels, some.times[0], some.utc) == (["pier", "mast"], np.datetime64("2024-03-01"), True)
    np.testing.assert_array_equal(some["mast"], frame.mast)
    printed = subprocess.run([COMMAND, "info", tmp_path, "--json"], capture_output=True, check=True).stdout
    assert spanwise.info(tmp_path) == json.loads(printed)

    np.save(tmp_path / "b.npy", SAMPLES)
    assert spanwise.read(tmp_path / "b.npy").times is None
    np.testing.assert_allclose(spanwise.read(tmp_path / "b.npy", rate=3).times, np.arange(5000) / 3, atol=2e-9)
    np.savez(tmp_path / "c.npz", long=SAMPLES[:, 0], short=SAMPLES[:900, 1])
    assert sorted(len(own.samples) for own in spanwise.read_all(tmp_path / "c.npz")) == [900, 5000]
    for name, options, kind, message in [
        ("c.npz", {}, ValueError, "sampled at different times"),
        ("a.csv", {"channels": "tower"}, ValueError, "no channel `tower`"),
        ("a.csv", {"rate": 50}, ValueError, "differs from its own"),
        ("absent.csv", {}, FileNotFoundError, "absent.csv"),
        ("a.csv/b", {}, OSError, "a.csv"),
        (".", {}, ValueError, "not a regular file"),
    ]:
        with pytest.raises(kind, match=message):
            spanwise.read(tmp_path / name, **options)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", sorted((ROOT / "tests/fixtures/formats").iterdir()), ids=lambda path: path.name)
def test_every_format_is_read_as_it_is_extracted(path):
    for group in spanwise.read_all(path):
        options = {"rate": group.rate or 1, "window": "all", "features": "max,mean", "channels": group.channels}
        table = spanwise.extract(path, **options)
        assert table["channel"].to_pylist() == group.channels
        np.testing.assert_allclose(table["mean"], group.samples.mean(axis=0), rtol=1e-5, atol=1e-9)


def test_a_model_is_fitted_saved_and_applied_on_arrays(tmp_path):
    X, y = SAMPLES[:300], (SAMPLES[:300, 0] > 0).astype(int)
    result = spanwise.classify(X, y, models="lda", groups=np.arange(300) // 30)
    assert (result.summary["columns"], result.summary["groups"]) == (["0", "1", "2"], "groups")
    result.model.save(tmp_path / "model")
    found = spanwise.assess(tmp_path / "model", X, label=y)
    assert found.summary["scores"]["accuracy"] == (found.predicted.astype(int) == y).mean() > 0.95
    np.testing.assert_array_equal(found.probabilities.argmax(axis=1), found.predicted.astype(int))
    frame = pd.DataFrame(X).assign(state=y)
    assert spanwise.classify(frame, frame.state, models="lda").summary["columns"] == ["0", "1", "2"]
    line = spanwise.assess(spanwise.regress(X, 2 * X[:, 1]), X).predicted
    assert np.corrcoef(line, X[:, 1])[0, 1] > 0.99
    with pytest.raises(ValueError, match="300 rows"):
        spanwise.classify(X, y[1:])


def test_samples_in_memory_are_predicted_as_their_features_are():
    options = {**OPTIONS, "label_from": "folder", "features": "variance,band_centroid"}
    parts = [spanwise.extract(SAMPLES * (1 + run % 2), source=f"{run % 2}/{run}", **options) for run in range(6)]
    result = spanwise.classify(pa.concat_tables(parts), models="lda")
    expected = spanwise.predict(result, parts[1])["probability_1"]
    for form in (2 * SAMPLES, 2 * SAMPLES.T, pd.DataFrame(2 * SAMPLES)):
        found = spanwise.assess(result, form)
        assert (found.predictions["probability_1"], found.verdicts["verdict"].to_pylist()) == (expected, ["1"])


def test_a_result_pickles_whole(tmp_path):
    chosen = spanwise.select(SAMPLES[:100], SAMPLES[:100, 0] > 0, models="bayes", output=tmp_path / "0" / "first")
    watched = spanwise.detect(SAMPLES, 3000, output=tmp_path / "1" / "first")
    for number, result in enumerate([chosen, watched]):
        folder = tmp_path / str(number)
        pickle.loads(pickle.dumps(result)).save(folder / "second")
        first, second = ({path.name: path.read_bytes() for path in own.iterdir()} for own in folder.iterdir())
        assert first == second and first["report.html"].decode() == result.report


@pytest.mark.parametrize(
    "options", [{"features": "mean,mfcc"}, {"set": "coupling"}, {"set": "coupling", "reference": 1}]
)
def test_the_transformer_takes_windows_of_several_channels(options):
    windows = SAMPLES.reshape(4, 1250, 3).transpose(0, 2, 1)
    found = spanwise.FeatureExtractor(100, **options).set_output(transform="pandas").fit_transform(windows)
    table = spanwise.extract(SAMPLES, rate=100, window=1250, **options).to_pandas()
    parts = [rows.iloc[:, 9:].add_prefix(f"{name}__").reset_index(drop=True) for name, rows in table.groupby("channel")]
    pd.testing.assert_frame_equal(found, pd.concat(parts, axis=1))
    assert ("0~2__coupling_3" in found) == (options == {"set": "coupling"})
    with pytest.raises(ValueError, match="in `fit` they had 3 by 1250"):
        spanwise.FeatureExtractor(100, **options).fit(windows).transform(windows[:, :2])
