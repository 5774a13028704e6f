"""Every report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from conftest import unavailable

import spanwise

HOSTILE = '<img src=x onerror="1">&</text></svg>'
# The report allows no script, so the test puts this in the place of its policy.
PROBE = """<script>addEventListener("load", () => {
  const outside = [...document.querySelectorAll("svg text")].filter((text) => {
    const own = text.getBoundingClientRect(), frame = text.ownerSVGElement.getBoundingClientRect();
    return own.left < frame.left - 2 || own.right > frame.right + 2 || own.bottom > frame.bottom + 2;
  });
  document.body.textContent = JSON.stringify({
    text: document.body.innerText,
    figures: [...document.querySelectorAll("svg")].filter((svg) => svg.getBBox().height > 30).length,
    foreign: document.querySelectorAll("img, link, iframe, [src], [href]").length,
    overflow: document.documentElement.scrollWidth > innerWidth,
    outside: outside.map((text) => text.textContent),
  });
})</script>"""


def rendered(report, folder):
    browser = shutil.which("chromium") or unavailable("Chromium is not installed")
    page = folder / "report.html"
    page.write_text(re.sub('<meta http-equiv="Content-Security-Policy"[^>]*>', lambda _: PROBE, report))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", *quiet, f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    done = subprocess.run([browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))


def series(rows):
    random = np.random.default_rng(0)
    common = np.sin(np.arange(rows) * 40 / rows)[:, None] + 0.1 * random.standard_normal((rows, 4))
    table = pd.DataFrame(common, pd.date_range("2020", periods=rows, freq="h"), [HOSTILE, "b", "c", "d"])
    table.iloc[-rows // 10 :, 0] += 1
    return table.mask(random.random(table.shape) < 0.05)


def states():
    table = series(200)
    return table.assign(label=np.where(table.b > 0, HOSTILE, "fine"))


def tracks():
    noise = np.random.default_rng(0).standard_normal((2, 200_000))
    peaks = [
        scipy.signal.lfilter(*scipy.signal.iirpeak(hertz, 40, 50), own)
        for hertz, own in zip((3, 9), noise, strict=True)
    ]
    samples = pd.DataFrame(np.transpose(peaks) @ [[1, 1], [1, -1]] + 0.01 * noise[::-1, ::-1].T, columns=[HOSTILE, "b"])
    return spanwise.track(spanwise.modes(samples, rate=50, window="5min"))


@pytest.mark.parametrize(
    ("analyse", "figures"),
    [
        (lambda: spanwise.classify(states(), params={"trees": 10}), 4),
        (lambda: spanwise.select(states(), params={"trees": 10}), 5),
        (lambda: spanwise.detect(series(200_000), 100_000), 5),
        (lambda: spanwise.complete(series(200_000)), 4),
        (lambda: spanwise.regress(series(200_000), HOSTILE, "b,c", train_until=2035, params={"trees": 20}), 6),
        (tracks, 7),
    ],
    ids=["classify", "select", "detect", "complete", "regress", "track"],
)
def test_a_report_is_whole_light_and_keeps_text_as_text(analyse, figures, tmp_path):
    result = analyse()
    page = rendered(result.report, tmp_path)
    assert page["text"].split("\n\n")[2] == result.finding and HOSTILE in page["text"]
    assert page["figures"] >= figures and len(result.report) < 700_000 and "NaN" not in result.report
    assert (page["foreign"], page["overflow"], page["outside"]) == (0, False, [])
    assert html.unescape(re.search('srcdoc="([^"]*)"', result._repr_html_())[1]) == result.report
