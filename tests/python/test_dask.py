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
