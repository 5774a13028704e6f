"""detect against its targets, on simulated frequencies."""

import runpy

import numpy as np
import pandas as pd
import pytest
import scipy.io

import spanwise

BASELINE, HEALTHY = 2863, 4090


@pytest.fixture
def frequencies(shared):
    simulate = runpy.run_path(str(shared.parent / "baselines" / "simulate_frequencies.py"))["simulate"]

    def table(seed, severity=1.0):
        time, temperature, modes = simulate(seed, severity)
        return pd.DataFrame(modes, time.astype("datetime64[s]")).add_prefix("f").assign(temperature=temperature)

    return table


@pytest.mark.parametrize(("method", "severity"), [("conditional", 1), ("nlrmc", 1), ("conditional", 0.25)])
def test_the_retrofit_is_detected(frequencies, method, severity):
    figures = []
    for seed in range(100, 120):
        result = spanwise.detect(frequencies(seed, severity), BASELINE, method=method, weather="temperature")
        before, after = np.split(result.novelty["alarm"].to_numpy(), [HEALTHY - BASELINE])
        figures.append([before.mean(), 1 - after.mean(), after.argmax()])
    false_alarms, misses, delay = np.mean(figures, axis=0)
    print(f"{method} at {severity}: {false_alarms:.2%} false alarms, {misses:.2%} misses, {delay} rows of delay")
    assert false_alarms <= 0.005 and misses <= 0.01 and (delay <= 10 or severity < 1)


def test_the_plain_chart_is_an_ewma_of_the_mahalanobis_distance():
    rows = np.random.default_rng(0).standard_normal((400, 3)) @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 3]]
    centred = rows - rows[:300].mean(axis=0)
    distances = np.sqrt(np.einsum("ij,jk,ik->i", centred, np.linalg.inv(np.cov(rows[:300].T)), centred))
    start, steps = distances[:300].mean(), np.arange(1, 101)
    novelty = spanwise.detect(rows, 300, method="mahalanobis", beta=0.3, rho=4).novelty
    average = pd.Series([start, *distances[300:]]).ewm(alpha=0.3, adjust=False).mean()[1:]
    reach = 4 * distances[:300].std(ddof=1) * np.sqrt(0.3 / 1.7 * (1 - 0.7 ** (2 * steps)))
    np.testing.assert_allclose(
        [novelty[name] for name in ("indicator", "lower", "upper")], [average, start - reach, start + reach]
    )


def test_the_default_indicator_follows_its_definition_across_gaps():
    random = np.random.default_rng(1)
    # Uniform noise has no spikes, so none is blanked.
    rows = random.uniform(-1, 1, (600, 1)) + random.uniform(-0.4, 0.4, (600, 4))
    rows[500:][random.random((100, 4)) < 0.3] = np.nan

    def smoothed(pairs):
        state = np.zeros(4)
        for row, fitted in pairs:
            seen = ~np.isnan(row)
            precision = np.linalg.inv(np.cov(fitted.T, bias=True)[np.ix_(seen, seen)])
            surprise = precision @ (row - fitted.mean(axis=0))[seen] / np.sqrt(np.diag(precision))
            state[seen] += 0.1 * np.clip(surprise - state[seen], -2, 2)
            yield state.copy()

    others = [np.delete(rows[:500], np.s_[block : block + 100], axis=0) for block in range(0, 500, 100)]
    baseline = np.array(list(smoothed((rows[at], others[at // 100]) for at in range(500))))
    metric = np.linalg.inv(baseline.T @ baseline / 500 + 0.01 * np.eye(4))
    expected = [np.sqrt(z @ metric @ z) for z in smoothed((row, rows[:500]) for row in rows[500:])]
    np.testing.assert_allclose(spanwise.detect(rows, 500).novelty["indicator"], expected, rtol=1e-3)


def test_a_file_laid_out_like_kw51_works_as_it_is(frequencies, tmp_path):
    table = frequencies(7)
    days = (table.index - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1) + 719529
    modes = table.filter(like="f").to_numpy()
    fields = {
        "sdn": days.to_numpy()[:, None],
        "f": modes,
        "xi": modes / 100,
        "m": np.ones((len(table), 6, 2), complex),
        "env": np.c_[table.temperature, np.full(len(table), np.nan)],
        "labels_env": np.array(["tBD31A", "rhBD31A"], object),
    }
    scipy.io.savemat(path := tmp_path / "trackedmodes.mat", {"modes": fields}, do_compression=True)
    with pytest.raises(ValueError, match=r"several variables, modes\.f, modes\.xi, modes\.env"):
        spanwise.detect(path, "2019-03-01")
    ours = spanwise.detect(path, "2019-03-01", columns="modes.f", weather="modes.env.0")
    assert ours.novelty == spanwise.detect(table, "2019-03-01", weather="temperature").novelty
    assert ours.summary["alarms"][-1]["start"].startswith("2019-09-28")
