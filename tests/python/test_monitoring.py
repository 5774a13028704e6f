"""detect against its targets, on simulated frequencies."""

import runpy

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.signal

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


@pytest.mark.parametrize("seed", [9006, 9014, 9082])
def test_an_alarm_stays_on_where_damage_makes_single_rows_look_like_frost(frequencies, seed):
    alarms = spanwise.detect(frequencies(seed), BASELINE, columns="f*").novelty["alarm"].to_numpy()
    assert alarms[HEALTHY - BASELINE + 50 :].all()


def test_damage_is_seen_after_a_hard_winter(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared.parent / "baselines")
    maker, figures = runpy.run_path(str(shared.parent / "baselines" / "simulate_frost.py")), []
    for seed in range(100, 110):
        air, modes = maker["simulate"](seed)
        table = pd.DataFrame(modes).add_prefix("f").assign(air=air)
        for options in ({"columns": "f*"}, {"weather": "air"}):
            alarms = spanwise.detect(table, maker["BASELINE"], **options).novelty["alarm"].to_numpy()
            before, after = np.split(alarms, [maker["HEALTHY"] - maker["BASELINE"]])
            figures.append([before.mean(), 1 - after.mean()])
    assert (np.reshape(figures, (-1, 2, 2)).mean(axis=0) <= [[0.005, 0.35], [0.005, 0.05]]).all(), figures


def test_slow_noise_is_no_damage():
    noise = np.random.default_rng(0).standard_normal((10, 2500, 4))
    tables = scipy.signal.lfilter([1], [1, -0.99], noise, axis=1)[:, 500:]
    assert np.mean([spanwise.detect(table, 730).novelty["alarm"].to_numpy().mean() for table in tables]) < 0.05


def test_slow_noise_that_the_weather_leaves_is_no_damage():
    random = np.random.default_rng(1)
    shares = []
    for noise in scipy.signal.lfilter([0.14], [1, -0.99], random.standard_normal((30, 2500, 6)), axis=1)[:, 500:]:
        air = 3 * random.standard_normal(2000) - 10 * np.cos(2 * np.pi * np.arange(2000) / 730)
        table = pd.DataFrame(2 * noise - air[:, None]).add_prefix("f").assign(air=air)
        shares.append(spanwise.detect(table, 730, weather="air").novelty["alarm"].to_numpy().mean())
    assert np.mean(shares) < 0.025


def test_tracks_weather_and_sensors_may_all_be_in_memory(request, tmp_path):
    states = ["--states", "healthy,healthy,quarter_crack", "--files", 40, "--interval", "5d", "--duration", "1min"]
    request.getfixturevalue("spanwise")("simulate", *states, "--sensors", 8, "-o", tmp_path / "archive")
    weather, sensors = (tmp_path / "archive" / f"{name}.csv" for name in ("weather", "sensors"))
    tracks = spanwise.track(spanwise.modes(tmp_path / "archive"), output=tmp_path / "tracks")
    of_files = spanwise.detect(tmp_path / "tracks", 73, weather_table=weather, sensors=sensors)
    tables = {"weather_table": pd.read_csv(weather), "sensors": pd.read_csv(sensors)}
    result = spanwise.detect(tracks, 73, title="Deck", **tables)
    assert result.finding == of_files.finding and result.summary["status"] == "alarm"
    assert set(result.locations.to_pandas().query("located").channel) in [{"acc_2"}, {"acc_3"}, {"acc_2", "acc_3"}]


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
    # Three gaps in succession would be a sensor's fault.
    rows[500::2][random.random((50, 4)) < 0.5] = np.nan

    def smoothed(pairs):
        state = np.zeros(4)
        for row, fitted in pairs:
            seen = ~np.isnan(row)
            precision = np.linalg.inv(np.cov(fitted.T, bias=True)[np.ix_(seen, seen)])
            residual = precision @ (row - fitted.mean(axis=0))[seen] / np.sqrt(np.diag(precision))
            state[seen] += 0.1 * np.clip(residual - state[seen], -2, 2)
            yield state.copy()

    # Without a slow direction there is one regime, and without slow noise the wander counts twice.
    others = [np.delete(rows[:500], np.s_[block : block + 100], axis=0) for block in range(0, 500, 100)]
    baseline = np.array(list(smoothed((rows[at], others[at // 100]) for at in range(500))))
    limit = 2.5 * 1.4826 * np.median(abs(baseline), axis=0)
    trimmed = np.clip(baseline, -limit, limit)
    squares = np.median(trimmed.reshape(10, 50, 4).mean(axis=1) ** 2, axis=0)
    metric = np.linalg.inv(trimmed.T @ trimmed / 500 + np.diag(2 * np.maximum(squares, np.median(squares)) + 0.01))
    expected = [np.sqrt(z @ metric @ z) for z in smoothed((row, rows[:500]) for row in rows[500:])]
    np.testing.assert_allclose(spanwise.detect(rows, 500).novelty["indicator"], expected, rtol=2e-3)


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
