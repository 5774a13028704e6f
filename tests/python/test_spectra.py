"""Spectra against SciPy, PyWavelets and librosa, under the conventions of docs/spectra.md."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import pywt
import scipy.signal
from conftest import ROOT

import spanwise as sw

RATE = 100
DEVICES = ["cpu", "gpu"]


def signal(samples, seed=0):
    """A sweep, two beating modes, an impact and noise, all small on a large offset that drifts."""
    time, random = np.arange(samples) / RATE, np.random.default_rng(seed)
    waves = scipy.signal.chirp(time, 0.5, time[-1], 45) + np.sin(2 * np.pi * np.outer([2.9, 3.4], time)).sum(axis=0)
    waves[samples // 3] += 20
    return 9.81 + 1e-5 * (waves + 0.3 * random.standard_normal(samples) + time / 20)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("samples", "segment"), [(6000, 256), (3001, 101), (900, 3), (30_000, 10_007), (1024, 1024)])
def test_welch_and_spectrograms_are_scipys(device, samples, segment):
    x = signal(2 * samples)
    options = {"rate": RATE, "window": samples, "segment": segment, "device": device}
    psd, stft = sw.spectra(x, kind="psd", **options), sw.spectra(x, kind="stft", **options)
    hertz, expected = scipy.signal.welch(x.reshape(2, -1), RATE, nperseg=segment)
    assert_close(psd.values, expected)
    _, seconds, expected = scipy.signal.spectrogram(x.reshape(2, -1), RATE, "hann", segment, segment // 2)
    assert_close(stft.values, expected.transpose(0, 2, 1))
    for found, wanted in [(psd.frequencies, hertz), (stft.frequencies, hertz), (stft.times, seconds)]:
        np.testing.assert_allclose(found, wanted)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("samples", "band", "scales", "frames"),
    [(6000, (0.4, 40), 12, 128), (2501, (1.9, 50), 5, 2501), (9000, (0.03, 3), 2, 3)],
)
def test_scalograms_are_pywavelets(device, samples, band, scales, frames):
    x = signal(samples)
    found = sw.spectra(x, rate=RATE, window="all", kind="cwt", band=band, scales=scales, frames=frames, device=device)
    hertz = np.geomspace(*band, scales)
    widths = 6 / (2 * np.pi) * RATE / hertz
    waves, _ = pywt.cwt(x - x.mean(), widths, f"cmor2.0-{6 / (2 * np.pi)}", method="fft", precision=22)
    magnitudes = np.abs(waves).T * 2 / (np.sqrt(widths) * np.sinc(hertz / RATE))
    starts = np.arange(frames + 1) * samples // frames
    assert_close(found.values[0], np.add.reduceat(magnitudes, starts[:-1]) / np.diff(starts)[:, None])
    np.testing.assert_allclose(found.frequencies, hertz)
    np.testing.assert_allclose(found.times, (starts[1:] + starts[:-1] - 1) / 2 / RATE, atol=1 / RATE)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", [0, 1])
def test_cepstra_are_librosas(device, case):
    stored = np.load(ROOT / "tests" / "fixtures" / "mfcc.npz")
    (rate, segment, *band, mels, count), expected = stored["cases"][case], stored[f"mfcc_{case}"]
    options = {"segment": segment, "band": band, "mels": mels, "coefficients": count, "device": device}
    found = sw.spectra(stored["signal"], rate=rate, window="all", kind="mfcc", **options)
    # The first is the level, and would hide errors in the others.
    assert_close(found.values[0, :, :1], expected[:, :1])
    assert_close(found.values[0, :, 1:], expected[:, 1:])


@pytest.mark.parametrize("kind", ["psd", "stft", "cwt", "mfcc"])
def test_threads_that_share_a_long_window_change_nothing(kind):
    x = signal(150_000)
    one, three = (sw.spectra(x, rate=RATE, window="all", kind=kind, threads=count).values for count in (1, 3))
    assert np.array_equal(one, three)


def test_arrays_come_with_their_keys_and_read_back_from_files(tmp_path):
    frame = pd.DataFrame(
        {"deck": signal(3000), "pier": signal(3000, 1)}, pd.date_range("2024", periods=3000, freq="10ms")
    )
    frame.iloc[1500, 1] = np.nan
    options = {"kind": "stft", "window": "10s", "segment": 100, "band": (2, 20)}
    found = sw.spectra(frame, **options)
    assert found.by_window().shape == (3, 2, 19, 19) and found.channels == ["deck", "pier"]
    assert found.values.dtype == np.float32 and found.values.flags.writeable and found.values.flags.c_contiguous
    assert np.isnan(found.values).all(axis=(1, 2)).tolist() == [
        flag == "missing" for flag in found.keys["flags"].to_pylist()
    ]
    assert np.isnan(found.values[3]).all() and found.frequencies.tolist() == list(range(2, 21))

    frame.rename_axis("time").to_parquet(tmp_path / "a.parquet")
    assert sw.sweep_spectra(tmp_path / "a.parquet", tmp_path / "out", **options)["rows"] == 6
    np.testing.assert_array_equal(sw.Spectra.read(tmp_path / "out").values, found.values)
    pier = pq.read_table(tmp_path / "out").filter(pc.field("channel") == "pier")
    np.testing.assert_array_equal(sw.Spectra.read(pier).values, found.values[1::2])


def test_other_libraries_read_the_lists(tmp_path):
    import duckdb
    import polars

    x = signal(600_000)
    x[7000] = np.nan
    np.save(tmp_path / "a.npy", x)
    sw.sweep_spectra(tmp_path / "a.npy", path := tmp_path / "s.parquet", rate=RATE, kind="stft")
    expected = pq.read_table(path)["values"].to_pylist()
    assert expected[1] is None and len(expected[99]) == 45 * 129
    assert polars.read_parquet(path)["values"].to_list() == expected
    assert [row for (row,) in duckdb.sql(f"select values from '{path}'").fetchall()] == expected


def test_what_makes_no_array_is_refused(tmp_path):
    for name, step, samples in [("slow/a", "20ms", 600), ("fast/b", "10ms", 600), ("fast/c", "10ms", 900)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        times = pd.date_range(f"2024-01-0{ord(name[-1]) - 96}", periods=samples, freq=step)
        pd.DataFrame({"time": times, "x": signal(samples)}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match="at 50 and at 100 Hz"):
        sw.spectra(tmp_path, kind="stft", window=300)
    with pytest.raises(ValueError, match="different sizes"):
        sw.spectra(tmp_path / "fast", kind="stft", window="all")
    with pytest.raises(ValueError, match="`kind` is psd, stft, cwt or mfcc"):
        sw.spectra(signal(6000), rate=RATE, kind="fft")
    with pytest.raises(ValueError, match="write it to files instead"):
        sw.spectra(np.zeros(1 << 20), rate=RATE, kind="cwt", hop=1, scales=1024, frames=6000)
    with pytest.raises(ValueError, match="has no spectra"):
        sw.Spectra.read(tmp_path / "slow")


def test_stored_spectra_open_with_their_axes():
    """Of a minute of the simulated bridge, filtered and resampled to 20 Hz. Its modes are at 1.6 and 6.4 Hz."""
    stored = sw.Spectra.read(ROOT / "tests" / "fixtures" / "version3" / "spectra.parquet")
    assert stored.by_window().shape == (1, 5, 36, 33)
    np.testing.assert_allclose(stored.frequencies, np.arange(33) * 20 / 64)
    np.testing.assert_allclose(stored.times, (1 + np.arange(36)) * 32 / 20)
    peaks = stored.frequencies[stored.values.mean(axis=1).argmax(axis=1)]
    assert np.abs(peaks[:, None] - [1.6, 6.4]).min(axis=1).max() < 0.3
