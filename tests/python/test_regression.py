"""regress against its targets, on the real dam."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import spanwise

TARGETS = ["CB2_236_196", "CB3_195_161"]


def next_three_years(result, target, year):
    table = result.predictions.to_pandas().query("not training and target == @target").dropna(subset="observed")
    return table[table.time.dt.year <= year + 3]


@pytest.mark.parametrize(("year", "goals"), [(2006, [1.62, 0.42]), (2009, [1.28, 0.25])])
def test_the_dam_is_predicted_within_a_tenth_of_the_goal(shared, year, goals):
    result = spanwise.regress(shared / "dam" / "ThemeA_data_fmt03.xlsx", TARGETS, "Water_Level,Tb", train_until=year)
    for target, goal, summary in zip(TARGETS, goals, result.summary["targets"], strict=True):
        test = next_three_years(result, target, year)
        assert test.residual.abs().mean() <= 1.1 * goal
        assert test.observed.between(test.lower, test.upper).mean() >= 0.9
        assert max(summary["shares"], key=summary["shares"].get) == "level"


@pytest.mark.parametrize(("target", "most", "linear"), [(TARGETS[0], 1.70, 2.37), (TARGETS[1], 0.47, 0.60)])
def test_the_trees_alone_do_as_well_as_in_scikit_learn_and_see_no_later_value(shared, target, most, linear):
    workbook = shared / "dam" / "ThemeA_data_fmt03.xlsx"
    result = spanwise.regress(workbook, target, "Water_Level,Tb", train_until="2009-12-31", params={"ridge": 0})
    test = next_three_years(result, target, 2009)
    assert (test.observed - test.predicted).abs().mean() <= most
    assert (test.observed - test.hst).abs().mean() == pytest.approx(linear, abs=0.01)
    assert result.influence["input"][0].as_py() == "Water_Level"

    blind = pd.read_excel(workbook)
    blind.loc[blind.Date > "2009-12-31", target] = np.nan
    seen, unseen = (spanwise.regress(data, target, "Water_Level,Tb", train_until=2009) for data in (workbook, blind))
    assert unseen.predictions.select(["predicted", "upper"]) == seen.predictions.select(["predicted", "upper"])


def test_the_ridge_model_is_that_of_scikit_learn():
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=1100)
    loads = pd.DataFrame(random.normal(size=(1100, 2)).cumsum(axis=0), days, ["level", "air"])
    target = loads.level**2 / 20 + loads.air.rolling(30, min_periods=1).mean() + random.normal(size=1100)
    table = loads.assign(shift=target).reset_index(names="time")
    result = spanwise.regress(table, "shift", "level,air", params={"ridge": 1, "elapsed": 0, "trees": 1})

    level = (2 * loads.level - loads.level.max() - loads.level.min()) / np.ptp(loads.level)
    means = [loads.rolling(f"{lag}D").mean() for lag in (1, 7, 14, 30, 60, 90, 180)]
    waves = [wave(2 * np.pi * turns * days.day_of_year / 365.25) for turns in (1, 2) for wave in (np.sin, np.cos)]
    terms = scale(np.column_stack([*means, level**2, level**3, level**4, *waves]))
    expected = Ridge(alpha=1e-3 * len(terms)).fit(terms, target).predict(terms)
    np.testing.assert_allclose(result.predictions["predicted"], expected, atol=1e-3)
    assert spanwise.assess(result, table).summary["warnings"] == 0
