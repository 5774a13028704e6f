"""Sensors with a file each: they are put on one time grid, and stay together however their files come and go."""

import os
import shutil
import subprocess
import sys

import numpy as np
import obspy
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import BINARY

RATE = 100
START = pd.Timestamp("2024-01-01")
RANDOM = np.random.default_rng(0)
FREQUENCIES, PHASES = RANDOM.uniform(0, [[45], [2 * np.pi]], (2, 900))


def motion(seconds):
    """The same for all sensors, and known between the samples."""
    return sum(np.sin(2 * np.pi * hertz * seconds + phase) for hertz, phase in zip(FREQUENCIES, PHASES, strict=True))


def noise(seconds):
    return RANDOM.standard_normal(len(seconds))


def record(path, start, samples=3000, channel="acc", signal=noise, rate=RATE):
    seconds = start + np.arange(samples) / rate
    path.parent.mkdir(parents=True, exist_ok=True)
    times = START + pd.to_timedelta(np.round(seconds * 1e9).astype(np.int64))
    table = pd.DataFrame({"time": times, channel: signal(seconds)})
    table.to_parquet(path)
    return table


@pytest.fixture
def sweep(spanwise, tmp_path):
    def run(output="f.parquet", *options, window="15s", status=0):
        kind = [] if "--wide" in options else ["--set", "coupling"]
        fresh = ["--overwrite"] if output.endswith(".parquet") else []
        words = ["extract", tmp_path / "a", "--window", window, "-o", tmp_path / output, *kind, *fresh, *options]
        run.summary = spanwise(*words, status=status)
        rows = pd.read_parquet(tmp_path / output)
        return rows.sort_values([key for key in ("start_time", "channel", "source") if key in rows], ignore_index=True)

    return run


@pytest.mark.parametrize(("late", "rate"), [(2.3, RATE), (-2.3, RATE), (0.005, RATE), (-1.0037, RATE), (0.5, 100.01)])
def test_offsets_and_drift_are_corrected(tmp_path, sweep, late, rate):
    record(tmp_path / "a/deck/1.parquet", 0, 12_000, signal=motion)
    record(tmp_path / "a/pier/1.parquet", late, 12_000, signal=motion, rate=rate)
    rows = sweep()

    assert set(rows.source) == {"deck/1.parquet"} and set(rows["flags"]) == {""}
    assert list(rows.channel[:3]) == ["deck~deck", "deck~pier", "pier~pier"]
    assert len(rows) == 3 * (8 if abs(late) < 0.01 else 7)
    assert rows.start_sample[0] == max(0, int(late * RATE + 0.01))
    assert rows.start_time[0] == START + pd.Timedelta(milliseconds=10 * rows.start_sample[0])
    values = rows.filter(like="coupling_").iloc[:, :56]
    assert values[rows.channel == "deck~pier"].min(axis=None) > 4
    assert values[rows.channel == "pier~pier"].abs().max(axis=None) < 0.05
    assert sweep.summary["stations"] == [{"channels": ["deck", "pier"], "files": 2}]


def test_a_station_gives_what_one_file_of_its_channels_gives(tmp_path, sweep):
    """The sensors' files interlock, so that a window lies across two files of the later ones."""
    whole = pd.DataFrame({"time": pd.date_range(START, periods=18_000, freq="10ms")})
    for number, (name, cuts) in enumerate({"deck": range(6000, 18_000, 6000), "mast": [], "pier": [700, 9100]}.items()):
        whole[name] = np.random.default_rng(number).standard_normal(len(whole))
        (tmp_path / "a").mkdir(exist_ok=True)
        for rows in np.split(whole.index, cuts):
            whole.loc[rows, ["time", name]].to_parquet(tmp_path / f"a/{name}_{rows[0]}.parquet")
    joined = [sweep(), sweep("f.parquet", "--wide")]
    assert sweep.summary["samples"] == 54_000 and sweep.summary["dropped_samples"] == 0

    shutil.rmtree(tmp_path / "a")
    (tmp_path / "a").mkdir()
    whole.to_parquet(tmp_path / "a/all.parquet")
    for found, expected in zip(joined, [sweep(), sweep("f.parquet", "--wide")], strict=True):
        assert list(found.source.unique()) == ["deck_0.parquet", "deck_6000.parquet", "deck_12000.parquet"]
        others = found.columns.drop(["source", "start_sample"])
        pd.testing.assert_frame_equal(found[others], expected[others], check_exact=True)


def test_a_missing_sensor_is_a_missing_channel_even_if_it_is_the_first(tmp_path, sweep):
    for day, absent in enumerate([None, "pier", "deck", None]):
        for name in {"deck", "mast", "pier"} - {absent}:
            record(tmp_path / f"a/{day}/{name}.parquet", 86_400 * day, 1500)
    rows = sweep()
    assert list(rows.source[::6]) == ["0/deck.parquet", "1/deck.parquet", "2/mast.parquet", "3/deck.parquet"]
    missing = rows[rows.coupling_5.isna()]
    assert list(missing.channel) == ["deck~pier", "mast~pier", "pier~pier", "deck~deck", "deck~mast", "deck~pier"]
    assert rows.index[rows["flags"] == "missing"].equals(missing.index) and set(missing.missing_samples) == {1500}


def test_the_others_go_on_through_a_gap_of_the_first_sensor(tmp_path, sweep):
    record(deck := tmp_path / "a/deck.parquet", 0, 9000).drop(range(3000, 6000)).to_parquet(deck)
    record(tmp_path / "a/pier.parquet", 0, 9000)
    rows = sweep().query("channel == 'pier~pier'")
    assert list(rows.start_time) == list(pd.date_range(START, periods=6, freq="15s"))
    assert list(rows.source.str[0]) == list("ddppdd") and rows.coupling_0.notna().all()


def test_clipping_is_judged_before_resampling(tmp_path, sweep):
    record(tmp_path / "a/deck.parquet", 0)
    record(tmp_path / "a/pier.parquet", 0.004, signal=lambda seconds: noise(seconds).clip(-1.5, 1.5))
    assert list(sweep()["flags"]) == ["", "clipped", "clipped"] * 2


def test_other_labels_other_rates_and_copies_do_not_join(tmp_path, sweep):
    record(tmp_path / "a/cracked/1.parquet", 0, channel="deck")
    record(tmp_path / "a/healthy/1.parquet", 0, channel="pier")
    record(tmp_path / "a/healthy/2.parquet", 0, 6000, channel="mast", rate=200)
    shutil.copy(tmp_path / "a/healthy/1.parquet", tmp_path / "a/healthy/copy.parquet")
    assert set(sweep("f.parquet", "--label-from", "folder").channel) == {"deck~deck", "mast~mast", "pier~pier"}
    assert sweep.summary["duplicate_files"] == 1 and sweep.summary["stations"] == []
    assert any("own rate" in notice and "pier, mast" in notice for notice in sweep.summary["notices"])
    assert list(sweep().channel).count("deck~pier") == 2


def test_the_traces_of_a_miniseed_file_are_one_station(tmp_path, sweep):
    def trace(channel, late):
        header = {"station": "S", "channel": channel, "sampling_rate": RATE, "starttime": obspy.UTCDateTime(late)}
        return obspy.Trace(motion(late + np.arange(6200) / RATE), header)

    (tmp_path / "a").mkdir()
    obspy.Stream([trace("HNE", 100), trace("HNZ", 101.0045)]).write(tmp_path / "a/day.mseed", format="MSEED")
    pairs = sweep().iloc[1::3]
    assert len(pairs) == 4 and pairs.channel.str.fullmatch(".*HNE~.*HNZ").all() and pairs.coupling_40.min() > 4


def test_features_of_single_channels_keep_their_files_and_name_the_station(tmp_path, spanwise):
    for name, late in [("deck", 0), ("pier", 2)]:
        record(tmp_path / f"a/{name}/1.parquet", late)
    summary = spanwise("extract", tmp_path / "a", "--window", "15s", "-o", tmp_path / "f.parquet")
    assert summary["stations"] == [{"channels": ["deck", "pier"], "files": 2}] and summary["rows"] == 4


@pytest.mark.parametrize("seed", range(4))
def test_a_month_of_late_growing_and_moving_files_equals_one_run(tmp_path, sweep, seed):
    random, wide = np.random.default_rng(seed), ["--wide", "--features", "mean,max"] * (seed == 3)
    files = {}
    for day in range(10):
        for name in ("deck", "mast", "pier"):
            path = tmp_path / f"a/{name}/{day}.parquet"
            files[path] = record(path, 60 * day + random.integers(0, 3) * 1.2345, 6000)
    shutil.rmtree(tmp_path / "a")
    paths = list(files)
    # A wide table has its columns from the first night on.
    first, later = paths[: 3 * bool(wide)], [paths[at] for at in random.permutation(len(paths))]
    half_written = set()
    for night in np.array_split(later, 12):
        for path in {*first, *half_written, *night}:
            is_half = path in night and path not in first and not path.exists() and random.random() < 0.3
            half_written = half_written | {path} if is_half else half_written - {path}
            path.parent.mkdir(parents=True, exist_ok=True)
            files[path].iloc[: 3500 if is_half else None].to_parquet(path)
        first = []
        for shard in random.permutation(3) if seed % 2 else ():
            sweep("f", *wide, "--shard", f"{shard}/3") if (tmp_path / "f").exists() else sweep("f", *wide)
        pd.testing.assert_frame_equal(sweep("f", *wide), sweep("g.parquet", *wide), check_exact=True)

    before = sweep("f", *wide)
    assert sweep.summary["files"] == 0
    shutil.copytree(tmp_path / "a", tmp_path / "moved")
    shutil.rmtree(tmp_path / "a")
    os.rename(tmp_path / "moved", tmp_path / "a")
    pd.testing.assert_frame_equal(sweep("f", *wide), before, check_exact=True)


def test_shards_that_run_at_once_keep_stations_whole(tmp_path, sweep):
    for day in range(12):
        for late, name in enumerate(["deck", "pier"]):
            record(tmp_path / f"a/{name}_{day}.parquet", 3600 * day + late)
    words = [BINARY, "extract", tmp_path / "a", "--window", "15s", "--set", "coupling", "-q", "-o", tmp_path / "f"]
    assert [job.wait() for job in [subprocess.Popen([*words, "--shard", f"{i}/4"]) for i in range(4)]] == [0] * 4
    expected = sweep("f")
    assert sweep.summary["unchanged_files"] == 24 and len(expected) == 36
    pd.testing.assert_frame_equal(sweep(), expected, check_exact=True)


@pytest.mark.parametrize("name", ["deck", "pier"])
@pytest.mark.parametrize("fate", ["deleted", "cut short", "damaged", "name reused"])
def test_rows_stay_when_a_file_of_their_station_is_lost(tmp_path, sweep, name, fate):
    tables = {sensor: record(tmp_path / f"a/{sensor}/0.parquet", 0, 6000) for sensor in ("deck", "pier")}
    before, path = sweep("f"), tmp_path / f"a/{name}/0.parquet"
    {
        "deleted": path.unlink,
        "cut short": lambda: tables[name][:2000].to_parquet(path),
        "damaged": lambda: path.write_bytes(path.read_bytes()[:-9]),
        "name reused": lambda: record(path, 86_400, 6000),
    }[fate]()
    for _ in range(3):
        rows = sweep("f", status=3 if fate == "damaged" else 0)
        pd.testing.assert_frame_equal(rows[rows.start_time < "2024-01-02"], before)
        assert len(rows) == len(before) * (2 if fate == "name reused" else 1)


def test_a_late_sensor_is_refused_if_joining_it_would_lose_another(tmp_path, sweep):
    for name in ("deck", "pier"):
        record(tmp_path / f"a/{name}.parquet", 0)
    before = sweep("f")
    (tmp_path / "a/pier.parquet").unlink()
    record(tmp_path / "a/mast.parquet", 0)
    pd.testing.assert_frame_equal(sweep("f", status=3), before)
    assert "`pier.parquet`, which is gone" in sweep.summary["skipped"][0]["cause"]


def test_a_file_that_the_table_refuses_is_in_no_row_and_costs_none(tmp_path, sweep):
    for day in range(2):
        for name in ("deck", "pier"):
            table = pa.table(record(path := tmp_path / f"a/{name}/{day}.parquet", 86_400 * day, channel=name))
            unit = {"unit": "m/s2" if (name, day) == ("pier", 1) else "g"}
            pq.write_table(table.cast(table.schema.set(1, table.field(1).with_metadata(unit))), path)
    before = sweep("f", "--wide", status=3)
    assert list(before.pier__mean.isna()) == [False, False, True, True] and before.deck__mean.notna().all()

    record(tmp_path / "a/abutment/0.parquet", 0, channel="abutment")
    pd.testing.assert_frame_equal(sweep("f", "--wide", status=3), before)
    assert "no columns for its channel `abutment`" in sweep.summary["skipped"][0]["cause"]


def test_200_channels_in_200_files_stay_under_the_memory(tmp_path):
    for sensor in range(200):
        record(tmp_path / f"a/s{sensor}.parquet", sensor * 0.0031, 100_000)
    words = [BINARY, "extract", tmp_path / "a", "--set", "coupling", "--memory", "400MB", "-o", tmp_path / "f.parquet"]
    # A child's peak counts that of its parent, so a small process starts it.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    limited = ["sh", "-c", 'ulimit -n 64; exec "$@"', "-", sys.executable, "-c", measure, *words, "-q"]
    assert int(subprocess.run(limited, capture_output=True, check=True).stdout) * 1024 < 400e6
    rows = pd.read_parquet(tmp_path / "f.parquet")
    assert len(rows) == 16 * 990 and rows.coupling_7.notna().all() and rows.channel[1] == "s0~s1"
