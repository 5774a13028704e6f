"""The `coupling` set against SciPy, on both devices."""

import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, unavailable

sys.path.insert(0, str(ROOT / "scripts"))
from coupling_reference import coupling  # noqa: E402


def mixed(seed, channels, samples):
    random = np.random.default_rng(seed)
    sources = random.standard_normal((channels + 1, samples))
    sources[0] = np.convolve(sources[0], np.hanning(9), "same")
    return random.standard_normal((channels, channels + 1)) @ sources


@pytest.fixture
def extract(spanwise, tmp_path):
    def run(channels, *options, status=0):
        np.save(tmp_path / "a.npy", channels)
        words = ["extract", tmp_path / "a.npy", "--rate", 100, "--set", "coupling", "-o", tmp_path / "f.parquet"]
        message = spanwise(*words, "--overwrite", *options, status=status)
        return message if status else pd.read_parquet(tmp_path / "f.parquet")

    return run


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("window", "band"), [(1024, None), (6001, None), (6000, (0.5, 30)), (9000, (37, 50)), (80_000, (0, 47.2))]
)
def test_values_are_those_of_scipy(spanwise, extract, device, window, band):
    if device == "gpu" and not spanwise("devices")["adapters"]:
        unavailable("there is no GPU adapter")
    channels = mixed(window, 5, 2 * window) * [[1], [1e-6], [1e9], [1], [1]] + [[0], [9.81], [0], [0], [-3]]
    channels[3, :window], channels[4, 7] = 2.5, np.nan
    options = ["--band", "{}:{}".format(*band)] if band else []
    rows = extract(channels, "--window", window, "--device", device, *options)

    assert list(rows.channel[:6]) == ["0~0", "0~1", "0~2", "0~3", "0~4", "1~1"]
    assert list(rows["flags"][:6]) == ["", "", "", "constant", "missing", ""]
    for start, own in rows.groupby("start_sample"):
        expected = np.array(list(coupling(channels[:, start : start + window], 100, band).values()))
        np.testing.assert_allclose(own.filter(like="coupling_"), expected, atol=2e-4, rtol=1e-4)


def test_many_channels_pair_with_their_neighbours_or_with_references(extract):
    channels = mixed(1, 20, 1500)
    expected = {f"{a}~{b}": values for (a, b), values in coupling(channels, 100).items()}
    for options, is_kept in [
        ([], lambda a, b: b - a <= 4),
        (["--reference", "3,1[01]"], lambda *pair: {3, 10, 11} & {*pair}),
    ]:
        rows = extract(channels, "--window", "all", "--features", "coupling_9,a~b__coupling_2", *options)
        assert list(rows.channel) == [f"{a}~{b}" for a in range(20) for b in range(a, 20) if a == b or is_kept(a, b)]
        np.testing.assert_allclose(rows.iloc[:, -2:], [expected[pair][[9, 2]] for pair in rows.channel], atol=2e-4)


def test_threads_change_no_bit(extract):
    channels = mixed(2, 3, 300_000)
    one, four = (extract(channels, "--window", "all", "--threads", threads) for threads in (1, 4))
    pd.testing.assert_frame_equal(one, four, check_exact=True)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--window", "1000"], 2, "needs 1024"),
        (["--window", "1500", "--band", "1:11"], 2, "needs 5120"),
        (["--wide"], 2, "--wide needs"),
        (["--features", "coupling,mean"], 2, "a table of its own"),
        (["--features", "mean", "--reference", "0"], 2, "--reference needs --set coupling"),
        (["--reference", "deck"], 1, "--reference deck is not among the channels: 0, 1"),
    ],
)
def test_what_cannot_work_is_refused(extract, options, status, message):
    assert message in extract(mixed(3, 2, 6000), *options, status=status)
