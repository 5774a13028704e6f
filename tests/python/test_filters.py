"""Filtered samples against SciPy's."""

import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from conftest import ROOT

import spanwise as sw

RATE = 200


def filtered(x, **options):
    """The samples, put together from windows of two."""
    table = sw.extract(x, rate=RATE, window=2, features="mean,mean_diff", **options)
    return (np.asarray(table["mean"])[:, None] + np.outer(table["mean_diff"], [-0.5, 0.5])).ravel()


def noise(samples):
    return np.random.default_rng(0).standard_normal(samples)


def butterworth(low, high):
    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    return scipy.signal.butter(4, [low, high] if low and high else low or high, kind, fs=RATE, output="sos")


@pytest.mark.parametrize("band", [(0.5, 30), (9, 10), (1, None), (None, 2), (60, 99), (None, 99.5)])
def test_away_from_the_edges_it_is_sosfiltfilt(band):
    x = 9.81 + 1e-5 * noise(50_000)
    found, expected = filtered(x, filter=band), scipy.signal.sosfiltfilt(butterworth(*band), x)
    assert np.abs(found - expected)[4000:-4000].max() < 1e-4 * expected[4000:-4000].std()


def test_after_resampling_the_gain_is_still_that_at_the_files_rate():
    x = scipy.signal.sosfiltfilt(scipy.signal.butter(20, 13, fs=RATE, output="sos"), noise(50_000))
    expected = scipy.signal.sosfiltfilt(butterworth(1, 10), x)[::5]
    assert np.abs(filtered(x, filter="1:10", resample=40) - expected)[500:-500].max() < 1e-3 * expected.std()


@pytest.mark.parametrize("hertz", [0.05, 61])
def test_what_the_filter_takes_out_does_not_ring_at_edges_or_gaps(hertz):
    time = np.arange(40_000) / RATE
    x = 1000 + 100 * np.sin(2 * np.pi * hertz * time + 1) + np.sin(2 * np.pi * 3 * time) + 0.1 * noise(len(time))
    expected, x = scipy.signal.sosfiltfilt(butterworth(0.5, 10), x)[8000:-8000], x[8000:-8000]
    assert np.abs(filtered(x, filter=(0.5, 10)) - expected).max() < 0.2

    x[10_000:13_000] = np.nan
    found = filtered(x, filter=(0.5, 10))
    assert np.array_equal(np.isnan(found), np.isnan(x)) and np.nanmax(np.abs(found - expected)) < 0.2


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_each_overlapping_window_loses_its_own_line(device):
    x = 1e4 + noise(3000).cumsum()
    found = sw.spectra(x, rate=RATE, window=1001, hop=300, segment=1001, detrend=True, device=device).values
    windows = scipy.signal.detrend(np.lib.stride_tricks.sliding_window_view(x, 1001)[::300])
    expected = scipy.signal.welch(windows, RATE, nperseg=1001)[1]
    assert np.abs(found - expected).max() < 1e-5 * expected.max()


def test_the_sensors_of_a_station_are_filtered_on_one_grid(tmp_path):
    response = scipy.signal.lfilter(*scipy.signal.iirpeak(4, 25, fs=RATE), noise(130_000))
    for name, late, samples in [("north", "0ms", response), ("south", "2ms", response.clip(-0.08, 0.08))]:
        (tmp_path / name).mkdir()
        times = pd.date_range("2024", periods=len(samples), freq="5ms") + pd.Timedelta(late)
        pd.DataFrame({"time": times, "acc": samples}).to_parquet(tmp_path / name / "1.parquet")
    modes = sw.modes(tmp_path, filter=(1, None), resample=25, detrend=True).to_pandas()
    assert (modes.rate[0], modes.samples[0], modes["flags"][0], len(modes.channels[0])) == (25, 15_000, "clipped", 2)
    assert abs(modes.frequency[modes.strength.idxmax()] - 4) < 0.03


def test_a_folder_from_before_there_were_filters_takes_no_filtered_rows(tmp_path):
    shutil.copytree(ROOT / "tests" / "fixtures" / "version1" / "folder", tmp_path / "old")
    np.save(tmp_path / "a.npy", noise(20_000))
    with pytest.raises(OSError, match="`filter` was not set and is now 1:"):
        sw.sweep(tmp_path / "a.npy", tmp_path / "old", rate=RATE, filter=(1, None))
