"""check on a real load test, in memory, and in a browser."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from test_reports import HOSTILE, rendered

import spanwise


@pytest.fixture
def munich(shared):
    return pd.read_csv(shared / "bridge" / "munich_load_test.csv").select_dtypes("float")


@pytest.mark.parametrize("window", ["10s", "60s"])
def test_a_load_test_is_no_fault(munich, window):
    summary = spanwise.check(munich, rate=100, window=window).summary
    assert summary["faulty_windows"] < 0.01 * summary["windows"]


@pytest.mark.parametrize(
    ("fault", "channel", "spoil"),
    [
        ("dead", 0, lambda x, noise: 1e-6 * noise.round()),
        ("noisy", 1, lambda x, noise: x + 5 * noise),
        ("drift", 2, lambda x, noise: x + np.linspace(0, 20, len(x))),
        ("spikes", 3, lambda x, noise: x + 0.3 * (np.arange(len(x)) % 2500 == 100)),
    ],
)
def test_a_fault_in_a_real_record_is_found_and_nothing_else(munich, fault, channel, spoil, tmp_path):
    part = munich.iloc[24_000:36_000, channel].to_numpy()
    munich.iloc[24_000:36_000, channel] = spoil(part, np.random.default_rng(0).normal(size=len(part)))
    result = spanwise.check(munich, rate=100, output=tmp_path / "health")
    found = result.faults.select(["channel", "start_sample", "seconds", "fault"]).to_pandas()
    assert found.to_numpy().tolist() == [[munich.columns[channel], 24_000, 120.0, fault]]
    assert pd.read_parquet(tmp_path / "health" / "faults.parquet").fault.tolist() == [fault]


def test_the_page_keeps_text_as_text_and_shows_a_mode_drifting(tmp_path):
    from PIL import Image

    random, tones = np.random.default_rng(0), np.linspace(20, 25, 10)
    parts = [scipy.signal.lfilter(*scipy.signal.iirpeak(hertz, 200, 100), random.normal(size=6000)) for hertz in tones]
    table = pd.DataFrame(np.concatenate(parts)[:, None] + 0.003 * random.normal(size=(60_000, 2)), None, [HOSTILE, "b"])
    table.iloc[30_000:36_000, 0] = 0
    result = spanwise.check(table, rate=100)
    page = rendered(result.report, tmp_path)
    assert result.finding in page["text"] and f"{HOSTILE} (dead)" in result.finding and "NaN" not in page["text"]
    assert (page["figures"], page["foreign"], page["overflow"], page["outside"]) == (11, 2, False, [])

    image = Image.open(io.BytesIO(base64.b64decode(re.findall('png;base64,([^"]*)', result.report)[1])))
    shades, hertz = np.asarray(image), 50 - np.arange(512) * 50 / 512
    darkest = [hertz[column == column.max()].mean() for column in shades.T]
    np.testing.assert_allclose(darkest, tones, atol=0.2)
