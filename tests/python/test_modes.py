"""Modes and tracks, against records whose modes others have published."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.signal

import spanwise


def structural(table):
    rows = table.to_pandas()
    return rows[rows.harmonic.eq(False)]


def mac(row, shape):
    found = row.shape_real + 1j * row.shape_imaginary
    return abs(found @ shape) ** 2 / np.sum(np.square(shape))


@pytest.mark.parametrize("name", ["lysefjord", "shear_frame"])
def test_every_published_mode_is_found_and_no_other(shared, name):
    truth = json.loads((shared / "modal" / f"{name}.json").read_text())
    rows = structural(spanwise.modes(np.load(shared / "modal" / f"{name}.npy"), rate=truth["rate"], window="all"))
    assert len(rows) == len(truth["frequency"])
    assert (abs(rows.frequency - truth["frequency"]) < 3 * rows.frequency_error).all()
    assert (abs(rows.damping - truth["damping"]) < 3 * rows.damping_error).all()
    assert min(mac(row, shape) for row, shape in zip(rows.itertuples(), truth["shape"], strict=True)) > 0.97


def test_a_measured_peak_is_one_mode(shared):
    slab = structural(spanwise.modes(shared / "modal" / "slab.npy", rate=425.08))
    assert slab.frequency[slab.frequency < 50].tolist() == [pytest.approx(17.85, rel=0.01)]

    path = shared / "bridge" / "munich_load_test.csv"
    found = structural(spanwise.modes(path, channels="ACC01_z", window="all", band=(8, 20))).frequency.to_numpy()
    hertz, power = scipy.signal.welch(pd.read_csv(path).iloc[:, 1].to_numpy(), 100, nperseg=2048)
    peaks = hertz[scipy.signal.find_peaks(np.log(power), prominence=1.2)[0]]
    assert found == pytest.approx(peaks[(peaks > 8) & (peaks < 20)], rel=0.015)


def test_the_modes_of_a_measured_frame_keep_their_names_as_it_is_loaded(shared):
    table = spanwise.modes(shared / "frame", rate=500, channels="v.*", band=(0, 25), label_from="folder")
    rows = spanwise.track(table).frequencies.to_pandas()
    assert len(rows) == 75
    for row in rows.itertuples():
        spectrum = abs(np.fft.rfft(scipy.io.loadmat(shared / "frame" / row.source)["v"], 1 << 16, axis=0)).sum(axis=1)
        hertz = np.fft.rfftfreq(1 << 16, 1 / 500)
        peaks = [hertz[np.argmax(spectrum * (low < hertz) * (hertz < high))] for low, high in [(3, 6), (12, 17)]]
        assert [row.mode_1, row.mode_2] == pytest.approx(peaks, rel=0.015)


def test_close_and_weak_modes_are_found_under_traffic(shared):
    window = runpy.run_path(str(shared.parent / "baselines" / "simulate_modes.py"))["window"]
    found = spurious = 0
    for seed in range(2000, 2008):
        samples, truth = window("hard", seed)
        modes = list(zip(truth["frequency"], truth["shape"], strict=True))
        for row in structural(spanwise.modes(samples, rate=100)).itertuples():
            is_true = any(abs(row.frequency / hertz - 1) < 0.02 and mac(row, shape) > 0.8 for hertz, shape in modes)
            found, spurious = found + is_true, spurious + (not is_true)
    assert 76 <= found <= 80 and spurious <= 3


def test_python_gives_what_the_command_writes(request, tmp_path):
    command, archive = request.getfixturevalue("spanwise"), tmp_path / "archive"
    command("simulate", "-o", archive, "--states", "healthy,softened", "--files", 15, "--duration", "2min")
    command("modes", archive, "--label-from", "folder", "-o", tmp_path / "modes")
    command("track", tmp_path / "modes", "-o", tmp_path / "tracks")
    table = spanwise.modes(archive, label_from="folder", report=tmp_path / "window.html")
    pd.testing.assert_frame_equal(table.to_pandas(), pd.read_parquet(tmp_path / "modes"))
    assert "Stabilisation diagram" in (tmp_path / "window.html").read_text()
    assert spanwise.sweep_modes(archive, tmp_path / "modes", label_from="folder")["unchanged_files"] == 30

    tracks = spanwise.track(table.to_pandas(), sensors=archive / "sensors.csv", output=tmp_path / "saved")
    for name in ("frequencies", "damping", "tracks", "shapes"):
        tables = [pd.read_parquet(tmp_path / folder / f"{name}.parquet") for folder in ("tracks", "saved")]
        pd.testing.assert_frame_equal(*tables)
    later = spanwise.track(table.to_pandas().query("label == 'softened' and frequency > 3"), resume=tracks)
    assert later.frequencies.to_pandas().filter(like="mode_").notna().any().tolist() == [False, True, True, True, True]
    assert spanwise.complete(tracks).summary["columns"] == [f"mode_{number}" for number in range(1, 6)]

    with pytest.raises(ValueError, match="run `track` on it"):
        spanwise.detect(table, baseline=20)
    with pytest.raises(ValueError, match="at least 250 samples"):
        spanwise.modes(np.zeros((1000, 2)), rate=100, window=200)
    with pytest.raises(TypeError, match="no option wide"):
        spanwise.modes(archive, wide=True)
