"""Sweeps on a real cluster of worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import spanwise
import spanwise.dask

OPTIONS = {"rate": 100, "window": 4000, "hop": 500, "label_from": "folder"}


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=3, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(60):
        os.makedirs(f"archive/{index % 3}", exist_ok=True)
        np.save(f"archive/{index % 3}/{index}.npy", np.random.default_rng(index).standard_normal(200_000, np.float32))
    spanwise.sweep("archive", "single", **OPTIONS)


def rows(folder):
    return pd.read_parquet(folder).sort_values(["source", "start_sample"], ignore_index=True)


def test_a_cluster_writes_the_folder_of_a_single_run_and_reports_a_bad_file(client, archive, tmp_path):
    (tmp_path / "archive" / "0" / "bad.npy").write_text("not an array")
    with pytest.warns(UserWarning, match="skipped .*bad.npy"):
        summary = spanwise.dask.extract("archive", "spread", client=client, **OPTIONS)
    assert (summary["files"], summary["unchanged_files"], len(summary["skipped"])) == (60, 0, 1)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["spread.skipped.csv"]
    assert sorted(client.run(os.getenv, "SPANWISE_GPU").values()) == ["0", "1", "2"]
    pd.testing.assert_frame_equal(rows("spread"), rows("single"))

    (tmp_path / "archive" / "0" / "bad.npy").unlink()
    assert spanwise.sweep("archive", "spread", **OPTIONS)["unchanged_files"] == 60
    assert spanwise.dask.extract("archive", "single", **OPTIONS)["files"] == 0
    with pytest.raises(OSError, match="other settings"):
        spanwise.dask.extract("archive", "single", **{**OPTIONS, "hop": 1000})


def test_a_worker_that_is_killed_midway_costs_no_row(client, archive, tmp_path):
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor() as threads:
        running = threads.submit(spanwise.dask.extract, "archive", "spread", client=client, **OPTIONS)
        while len(list(tmp_path.glob("spread/*.parquet"))) < 4 and not running.done():
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert not running.done()
        assert running.result(300)["skipped"] == []
    pd.testing.assert_frame_equal(rows("spread"), rows("single"))


def test_a_cluster_joins_the_files_of_a_station_and_counts_them_once(client, tmp_path):
    for day, sensor in np.ndindex(6, 2):
        times = pd.date_range(f"2024-01-0{day + 1}", periods=2048, freq="10ms") + pd.Timedelta(seconds=sensor)
        (folder := tmp_path / "in" / ["deck", "pier"][sensor]).mkdir(parents=True, exist_ok=True)
        samples = np.random.default_rng([day, sensor]).standard_normal(2048)
        pd.DataFrame({"time": times, "acc": samples}).to_parquet(folder / f"{day}.parquet")
    options = {"set": "coupling", "reference": "deck", "window": 1024}
    single = spanwise.sweep(tmp_path / "in", tmp_path / "single", **options)
    spread = spanwise.dask.extract(tmp_path / "in", tmp_path / "spread", client=client, **options)
    assert spread["stations"] == single["stations"] == [{"channels": ["deck", "pier"], "files": 12}]
    assert spread["joined_files"] == 12
    pd.testing.assert_frame_equal(rows(tmp_path / "spread"), rows(tmp_path / "single"))


def test_a_cluster_finds_the_modes_of_a_single_run(request, client, tmp_path):
    archive = tmp_path / "bridge"
    request.getfixturevalue("spanwise")("simulate", "-o", archive, "--files", 3, "--duration", "2min")
    assert spanwise.dask.modes(archive, tmp_path / "spread", client=client, band=(1, 20))["windows"] == 12
    assert spanwise.sweep_modes(archive, tmp_path / "spread", band=(1, 20))["unchanged_files"] == 12
    single = spanwise.track(spanwise.modes(archive, band=(1, 20)))
    assert spanwise.track(tmp_path / "spread").tables == single.tables and len(single.tracks) == 3


def test_a_cluster_writes_the_spectra_of_a_single_run(client, archive):
    options = {"rate": 100, "window": 50_000, "kind": "psd", "segment": 64}
    spanwise.sweep_spectra("archive/0", "alone", **options)
    assert spanwise.dask.spectra("archive/0", "spread", client=client, **options)["rows"] == 80
    pd.testing.assert_frame_equal(rows("spread"), rows("alone"))
