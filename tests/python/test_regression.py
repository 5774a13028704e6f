"""regress against its targets, on the real dam."""

import numpy as np
import pandas as pd
import pytest

import spanwise


@pytest.mark.parametrize(("target", "most", "linear"), [("CB2_236_196", 1.70, 2.37), ("CB3_195_161", 0.47, 0.60)])
def test_the_dam_is_predicted_as_well_as_by_scikit_learn(shared, target, most, linear):
    workbook = shared / "dam" / "ThemeA_data_fmt03.xlsx"
    result = spanwise.regress(workbook, target, "Water_Level,Tb", train_until="2009-12-31")
    test = result.predictions.to_pandas().query("not training").dropna(subset="observed")
    assert (test.observed - test.predicted).abs().mean() <= most
    assert test.observed.between(test.lower, test.upper).mean() >= 0.9
    assert (test.observed - test.hst).abs().mean() == pytest.approx(linear, abs=0.01)
    assert result.influence["input"][0].as_py() == "Water_Level"

    blind = pd.read_excel(workbook)
    blind.loc[blind.Date > "2009-12-31", target] = np.nan
    unseen = spanwise.regress(blind, target, "Water_Level,Tb", train_until=2009).predictions
    assert unseen.select(["predicted", "upper"]) == result.predictions.select(["predicted", "upper"])
