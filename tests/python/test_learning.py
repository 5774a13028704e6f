"""classify and select against scikit-learn and SciPy, on the same folds."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import spanwise

FOLDS = StratifiedKFold(5)


def table(rows=903, weights=(0.4, 0.25, 0.2, 0.1, 0.05)):
    X, y = make_classification(
        rows, 24, n_informative=8, n_redundant=10, n_classes=len(weights), weights=list(weights), random_state=1
    )
    return X * np.geomspace(1e-4, 1e4, 24), y


def paper(analysis, X, y, **options):
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    return analysis(frame, protocol="paper", **options)


def pipeline(*steps):
    return make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler(), *steps)


def predicted(result):
    return result.predictions["predicted"].to_numpy().astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("weights", [(0.4, 0.25, 0.2, 0.1, 0.05), (0.7, 0.3)])
@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"models": "knn", "params": {"k": 6, "weights": "uniform"}}, [KNeighborsClassifier(6)]),
        ({"models": "knn", "params": {"k": 9, "weights": "distance"}}, [KNeighborsClassifier(9, weights="distance")]),
        ({"models": "bayes", "params": {"distribution": "gaussian"}}, [GaussianNB()]),
        ({"models": "bayes", "params": {"distribution": "gaussian"}, "pca": 0.9}, [PCA(0.9), GaussianNB()]),
        ({"models": "bayes", "params": {"distribution": "bernoulli"}, "pca": 0.99}, [PCA(0.99), BernoulliNB()]),
        ({"models": "lda", "params": {"shrinkage": 0.2}}, [LinearDiscriminantAnalysis("lsqr", 0.2)]),
        ({"models": "lda", "params": {"shrinkage": 1}}, [LinearDiscriminantAnalysis("lsqr", 1)]),
        ({"models": "lda", "params": {"shrinkage": 0}}, [LinearDiscriminantAnalysis("lsqr")]),
    ],
)
def test_predictions_and_scores_are_equal(options, steps, weights):
    X, y = table(weights=weights)
    X[np.random.default_rng(0).random(X.shape) < 0.02] = np.nan
    result = paper(spanwise.classify, X, y, **options)
    for (train, test), ours in zip(FOLDS.split(X, y), result.scores.to_pylist(), strict=True):
        model = pipeline(*steps).fit(X[train], y[train])
        classes, shares = model.predict(X[test]), model.predict_proba(X[test])
        assert (predicted(result)[test] == classes).all()
        assert set(result.predictions["fold"].to_numpy()[test]) == {ours["fold"]}
        weighted = metrics.precision_recall_fscore_support(y[test], classes, average="weighted")
        expected = {
            "accuracy": metrics.accuracy_score(y[test], classes),
            "balanced_accuracy": metrics.balanced_accuracy_score(y[test], classes),
            **dict(zip(["precision", "recall", "f1"], weighted, strict=False)),
            "mcc": metrics.matthews_corrcoef(y[test], classes),
            "roc_auc": metrics.roc_auc_score(y[test], shares if len(weights) > 2 else shares[:, 1], multi_class="ovr"),
        }
        assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    applied = spanwise.predict(result, pd.DataFrame(X + 1e-5).add_prefix("x")).to_pandas()
    expected = pipeline(*steps).fit(X, y).predict_proba(X + 1e-5)
    np.testing.assert_allclose(applied.filter(like="probability_"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "c", "gamma", "pca"),
    [
        ("linear", 0.1, 1, None),
        ("linear", 1000, 1, None),
        ("rbf", 100, 0.1, None),
        ("rbf", 1000, 1e-4, None),
        ("rbf", 10, 1, 0.9),
        ("sigmoid", 100, 0.01, None),
        ("sigmoid", 10, 0.1, None),
    ],
)
def test_svm_predictions_agree(kernel, c, gamma, pca):
    X, y = table()
    result = paper(spanwise.classify, X, y, models="svm", pca=pca, params={"kernel": kernel, "c": c, "gamma": gamma})
    model = pipeline(*([PCA(pca)] if pca else []), SVC(kernel=kernel, C=c, gamma=gamma))
    assert (predicted(result) == cross_val_predict(model, X, y, cv=FOLDS)).mean() >= 0.99


@pytest.mark.parametrize(("rows", "columns"), [(60, 2300), (200, 199), (6000, 40)])
@pytest.mark.parametrize("shrinkage", [0.001, 0.3])
def test_lda_agrees_on_wide_and_on_long_arrays(rows, columns, shrinkage):
    X, y = make_classification(rows + 50, columns, n_informative=10, n_classes=3, random_state=2)
    result = spanwise.classify(X[:rows], y[:rows], models="lda", params={"shrinkage": shrinkage})
    expected = pipeline(LinearDiscriminantAnalysis("lsqr", shrinkage)).fit(X[:rows], y[:rows]).predict_proba(X[rows:])
    ours = spanwise.predict(result, X[rows:]).to_pandas().filter(like="probability_")
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(60, 900), (900, 30)])
def test_lda_towards_the_diagonal_is_that_of_columns_scaled_within_their_classes(rows, columns):
    X, y = make_classification(rows + 50, columns, n_informative=10, n_classes=3, random_state=2)
    result = spanwise.classify(X[:rows], y[:rows], models="lda", params={"shrinkage": 0.3, "target": "diagonal"})
    scaled = X / (X[:rows] - pd.DataFrame(X[:rows]).groupby(y[:rows]).transform("mean").to_numpy()).std(axis=0)
    expected = LinearDiscriminantAnalysis("lsqr", 0.3).fit(scaled[:rows], y[:rows]).predict_proba(scaled[rows:])
    ours = spanwise.predict(result, X[rows:]).to_pandas().filter(like="probability_")
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_lda_ranks_by_its_weights_and_is_no_default_of_the_paper():
    X, y = table(weights=(0.6, 0.4))
    result = paper(spanwise.select, X, y, models="lda", methods="rfe", params={"shrinkage": 0.1})
    fits = [pipeline(LinearDiscriminantAnalysis("lsqr", 0.1)).fit(X[t], y[t])[-1] for t, _ in FOLDS.split(X, y)]
    shares = np.mean([fit.coef_[0] ** 2 / (fit.coef_**2).sum() for fit in fits], 0)
    np.testing.assert_allclose(result.importance["importance"], shares, atol=1e-9)
    for protocol in ("nested", "paper"):
        models = spanwise.classify(X[:60], y[:60], protocol=protocol, params={"trees": 5, "c": 1}).summary["models"]
        assert ("lda" in [model["model"] for model in models]) == (protocol == "nested")


def test_an_svm_too_large_to_keep_its_kernel_agrees():
    X, y = table(5500, (0.5, 0.5))
    result = paper(spanwise.classify, X, y, models="svm", params={"kernel": "rbf", "c": 10, "gamma": 1})
    assert (predicted(result) == cross_val_predict(pipeline(SVC(C=10, gamma=1)), X, y, cv=FOLDS)).mean() >= 0.99


@pytest.mark.parametrize(("model", "criterion"), [("forest", "gini"), ("forest", "entropy"), ("bagging", "entropy")])
def test_forests_score_within_the_spread_of_seeds(model, criterion):
    X, y = table()
    shape = {"max_depth": 8, "criterion": criterion}
    peers = [
        RandomForestClassifier(40, random_state=seed, **shape)
        if model == "forest"
        else BaggingClassifier(DecisionTreeClassifier(**shape), 40, random_state=seed)
        for seed in range(4)
    ]
    theirs = [cross_val_score(pipeline(peer), X, y, cv=FOLDS, scoring="f1_weighted").mean() for peer in peers]
    params = {"trees": 40, "depth": 8, "criterion": criterion}
    runs = [paper(spanwise.classify, X, y, models=model, params=params, seed=seed) for seed in range(8)]
    ours = [run.summary["models"][0]["f1"] for run in runs]
    assert abs(np.mean(ours) - np.mean(theirs)) < max(np.ptp(theirs), np.ptp(ours))


def test_the_grid_search_picks_the_same_setting():
    X, y = table()
    grid = {"kneighborsclassifier__n_neighbors": range(3, 21), "kneighborsclassifier__weights": ["uniform", "distance"]}
    search = GridSearchCV(pipeline(KNeighborsClassifier()), grid, cv=FOLDS, scoring="f1_weighted").fit(X, y)
    summary = paper(spanwise.classify, X, y, models="knn").summary
    assert summary["settings"] == "k={} weights={}".format(*search.best_params_.values())
    assert summary["models"][0]["f1"] == pytest.approx(search.best_score_)


def test_anova_clusters_and_importances_agree():
    X, y = table()
    params = {"distribution": "gaussian", "trees": 1000, "depth": 8, "criterion": "gini"}
    result = paper(spanwise.select, X, y, models="bayes", methods="anova,cluster,rfe,pca", params=params)
    importance = result.importance.to_pandas().groupby("method").importance.apply(np.array)
    curves = result.curves.to_pandas().set_index(["method", "features"]).f1

    def score(*steps, columns=slice(None)):
        return cross_val_score(pipeline(*steps, GaussianNB()), X[:, columns], y, cv=FOLDS, scoring="f1_weighted").mean()

    np.testing.assert_allclose(importance["anova"], f_classif(X, y)[0], rtol=1e-9)
    for count, f1 in curves["anova"].items():
        assert f1 == pytest.approx(score(SelectKBest(k=count)))
    assert curves["pca"].item() == pytest.approx(score(PCA(0.9)))

    linkage = hierarchy.ward(pdist(spearmanr(X).statistic))

    def firsts(limit, criterion):
        return np.sort(np.unique(hierarchy.fcluster(linkage, limit, criterion), return_index=True)[1])

    assert list(np.flatnonzero(importance["cluster"])) == list(firsts(2, "distance"))
    for count, f1 in curves["cluster"].items():
        assert f1 == pytest.approx(score(columns=firsts(count, "maxclust")))

    forests = [
        RandomForestClassifier(200, max_depth=8, random_state=t.sum()).fit(X[t], y[t]) for t, _ in FOLDS.split(X, y)
    ]
    np.testing.assert_allclose(importance["rfe"], np.mean([f.feature_importances_ for f in forests], 0), atol=0.006)


def test_the_laboratory_frame_is_classified_from_its_mat_files(shared):
    features = spanwise.extract(shared / "frame", rate=500, window=1024, label_from="folder", channels="v.0")
    summary = spanwise.classify(features).summary
    assert (summary["rows"], summary["groups"], len(summary["classes"])) == (300, "source", 5)
    assert max(model["f1"] for model in summary["models"]) > 0.97
    chosen = spanwise.select(features, models="knn,svm", methods="anova,permutation")
    assert len(chosen.features) < 30 and chosen.summary["f1"] > 0.95


@pytest.mark.parametrize("share", [0.5, 0.999999])
def test_principal_components_of_more_columns_than_rows_agree(share):
    random = np.random.default_rng(0)
    y = np.arange(60) % 3
    X = random.normal(size=(3, 200))[y] * 0.3 + random.normal(size=(60, 200))
    result = paper(spanwise.classify, X, y, models="knn", pca=share, params={"k": 3, "weights": "distance"})
    model = pipeline(PCA(share), KNeighborsClassifier(3, weights="distance"))
    np.testing.assert_array_equal(predicted(result), cross_val_predict(model, X, y, cv=FOLDS))


def test_select_says_which_models_it_leaves_out_of_a_very_large_table():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 50_001)) + y[:, None]
    result = spanwise.select(X, y, methods="anova", folds=2)
    assert set(result.curves["model"].to_pylist()) == {"knn", "forest", "bayes", "lda"}
    assert any("models svm,bagging" in note.replace("`", "") for note in result.summary["notes"])
