//! The ways to narrow features down. Each gives a path of ever smaller sets, from training rows alone.

use rayon::prelude::*;

use super::Method;
use crate::Result;
use crate::compute::stats::{argmax, highest, mean};
use crate::learn::bayes::moments;
use crate::learn::clusters::{Clusters, candidates};
use crate::learn::folds::{Fold, thinned};
use crate::learn::forest::shares;
use crate::learn::model::{Fitted, Setting};
use crate::learn::study::{Stage, Study};
use crate::learn::svm::{Kernel, Shape, SvmSetting};
use crate::learn::{Family, Labelled, Protocol, permutation};

const REPEATS: usize = 3;
/// Held-out rows that are shuffled, at most.
const SHUFFLED_ROWS: usize = 1000;

/// One set of features, in the table's order.
#[derive(Clone)]
pub struct Step {
    pub features: Vec<usize>,
    /// The test rows' classes by the model that ranked these, if that can be scored as it is.
    pub predicted: Option<Vec<u32>>,
}

#[derive(Clone)]
pub struct Path {
    /// The largest set first.
    pub steps: Vec<Step>,
    /// Of every feature, before any was dropped. NaN for those that the method never looked at.
    pub importances: Vec<f64>,
}

/// Each feature's ratio of the variance between the classes to that within them. NaN for a constant.
pub fn anova(rows: &Labelled) -> Vec<f64> {
    let counts = rows.counts();
    let (classes, total) = (counts.iter().filter(|&&count| count > 0.0).count() as f64, rows.labels.len() as f64);
    let ratio = |column: usize| {
        let values = rows.x.col_as_slice(column).iter().copied();
        let (centre, moments) = (mean(values.clone()), moments(values, &rows.labels, &counts));
        let between: f64 = moments.iter().zip(&counts).map(|(own, count)| count * (own[0] - centre).powi(2)).sum();
        let within: f64 = moments.iter().zip(&counts).map(|(own, count)| count * own[1]).sum();
        // What is left within classes that are each constant is only rounding.
        let within = if within < 1e-24 * between { 0.0 } else { within };
        (between / (classes - 1.0)) / (within / (total - classes))
    };
    (0..rows.x.ncols()).into_par_iter().map(ratio).collect()
}

/// Falling from `most` to 1. Below the first they are the same whatever `most` is, so that folds share them.
fn sizes(most: usize, protocol: Protocol) -> Vec<usize> {
    let growth = |size: usize| match protocol {
        Protocol::Paper => 1.1,
        Protocol::Nested if size < 60 => 1.35,
        Protocol::Nested => 1.7,
    };
    let rising = std::iter::successors(Some(1), |&size| Some(((size as f64 * growth(size)) as usize).max(size + 1)));
    let mut sizes: Vec<_> = rising.take_while(|&size| size < most).chain([most]).collect();
    sizes.reverse();
    sizes
}

/// Finds paths within the training rows of one fold.
pub struct Finder<'a> {
    study: &'a Study<'a>,
    fold: &'a Fold,
    stage: &'a Stage,
    ratios: Vec<f64>,
    /// The features that are clustered.
    candidates: Vec<usize>,
    clusters: Option<Clusters>,
}

impl<'a> Finder<'a> {
    pub fn new(study: &'a Study, fold: &'a Fold, stage: &'a Stage, methods: &[Method]) -> Self {
        let ratios = anova(&stage.train);
        let candidates = candidates((0..ratios.len()).collect(), &ratios);
        let clusters = methods.iter().any(|method| method.clusters()).then(|| {
            // The paper clusters once, on all rows.
            let whole = (study.protocol == Protocol::Paper).then(|| study.scaled(&study.all_rows()));
            Clusters::new(&whole.as_ref().unwrap_or(&stage.train).with_columns(&candidates).x, study.distance())
        });
        Self { study, fold, stage, ratios, candidates, clusters }
    }

    fn all(&self) -> Vec<usize> {
        (0..self.ratios.len()).collect()
    }

    /// `setting` is that of the model which ranks, where the method has one.
    pub fn path(&self, method: Method, setting: Setting) -> Result<Path> {
        match method {
            Method::Anova => Ok(self.by_anova()),
            Method::Cluster => Ok(self.by_cluster()),
            Method::Rfe => self.by_importance(setting),
            Method::Permutation => self.by_permutation(setting),
            Method::Pca => {
                Ok(Path { steps: vec![Step { features: self.all(), predicted: None }], importances: Vec::new() })
            }
        }
    }

    fn by_anova(&self) -> Path {
        let count = self.ratios.len();
        let percentiles =
            [100, 90, 80, 70, 60, 50, 40, 30, 20, 10, 5, 1].map(|percent| ((count * percent + 50) / 100).max(1));
        let mut all =
            if self.study.protocol == Protocol::Paper { percentiles.to_vec() } else { sizes(count, Protocol::Nested) };
        all.dedup();
        let steps =
            all.into_iter().map(|size| Step { features: highest(&self.all(), &self.ratios, size), predicted: None });
        Path { steps: steps.collect(), importances: self.ratios.clone() }
    }

    /// One feature for each cluster: in the paper the first, and otherwise the one that best parts the classes.
    fn representatives(&self, count: usize) -> Vec<usize> {
        let clusters = self.clusters.as_ref().expect("the methods were announced");
        let pick = |mut members: Vec<usize>| {
            members.iter_mut().for_each(|member| *member = self.candidates[*member]);
            members.sort_unstable();
            let ratios = members.iter().map(|&feature| self.ratios[feature].max(0.0));
            members[if self.study.protocol == Protocol::Paper { 0 } else { argmax(ratios) }]
        };
        let mut features: Vec<_> = clusters.members(count).into_iter().map(pick).collect();
        features.sort_unstable();
        features
    }

    fn decorrelated(&self) -> Vec<usize> {
        self.representatives(self.clusters.as_ref().map_or(1, Clusters::count))
    }

    fn by_cluster(&self) -> Path {
        let (mut counts, kept) = (sizes(self.candidates.len(), Protocol::Nested), self.decorrelated());
        if self.study.protocol == Protocol::Paper && !counts.contains(&kept.len()) {
            counts.insert(counts.partition_point(|&count| count > kept.len()), kept.len());
        }
        let steps = counts.into_iter().map(|count| Step { features: self.representatives(count), predicted: None });
        Path {
            steps: steps.collect(),
            importances: self.all().iter().map(|feature| f64::from(kept.binary_search(feature).is_ok())).collect(),
        }
    }

    /// Drops the features that `rank` values least, and ranks the rest anew.
    fn eliminate(
        &self,
        mut features: Vec<usize>,
        rank: impl Fn(&[usize]) -> Result<(Vec<f64>, Option<Vec<u32>>)>,
    ) -> Result<Path> {
        let (mut path, mut values) =
            (Path { steps: Vec::new(), importances: vec![f64::NAN; self.ratios.len()] }, Vec::new());
        for size in sizes(features.len(), self.study.protocol) {
            let predicted;
            features = if values.is_empty() { features } else { highest(&features, &values, size) };
            (values, predicted) = rank(&features)?;
            if path.steps.is_empty() {
                features.iter().zip(&values).for_each(|(&feature, &value)| path.importances[feature] = value);
            }
            path.steps.push(Step { features: features.clone(), predicted });
        }
        Ok(path)
    }

    /// A forest ranks by impurity. LDA and an SVM rank by their weights, which only a linear SVM has.
    fn by_importance(&self, setting: Setting) -> Result<Path> {
        let linear = Kernel { shape: Shape::Linear, gamma: 0.0 };
        let ranker = match setting {
            Setting::Svm(own) if own.kernel != linear => Setting::Svm(SvmSetting { kernel: linear, cost: 1.0 }),
            _ => setting,
        };
        self.eliminate(self.all(), |features| {
            let fitted = ranker.fit(&self.stage.train.with_columns(features), self.study.compute)?;
            let predicted = (ranker == setting)
                .then(|| fitted.predict(&self.stage.test.with_columns(features).x, self.study.compute));
            let values = match fitted {
                Fitted::Svm(svm) => shares(svm.squared_weights()),
                Fitted::Lda(lda) => shares(lda.squared_weights()),
                Fitted::Forest(forest) => forest.importances,
                _ => unreachable!("a forest ranks for the other models"),
            };
            Ok((values, predicted.transpose()?.map(|prediction| prediction.classes)))
        })
    }

    /// The paper shuffles the test rows. Otherwise some training rows are held out for it.
    fn by_permutation(&self, setting: Setting) -> Result<Path> {
        let study = self.study;
        let on_test_rows = study.protocol == Protocol::Paper && !self.fold.test.is_empty();
        let mut inner = study.inner_folds(&self.fold.train, 1).into_iter().next().filter(|_| !on_test_rows);
        if let Some(Fold { test, .. }) = &mut inner {
            *test = thinned(test, &study.labels, SHUFFLED_ROWS);
        }
        let inner = inner.map(|fold| study.stage(&fold, None)).transpose()?;
        let (train, test) = match &inner {
            Some(stage) => (&stage.train, &stage.test),
            None => (&self.stage.train, if on_test_rows { &self.stage.test } else { &self.stage.train }),
        };
        self.eliminate(self.decorrelated(), |features| {
            let fitted =
                study.for_features(setting, features.len()).fit(&train.with_columns(features), study.compute)?;
            let test = test.with_columns(features);
            let falls = permutation::importances(&fitted, &test, REPEATS, study.compute)?;
            // Where the score does not notice a feature at all, the one that parts the classes better stays.
            let nudge = |feature: usize| 1e-12 * (1.0 - 1.0 / (1.0 + self.ratios[feature].max(0.0)));
            let predicted = on_test_rows.then(|| fitted.predict(&test.x, study.compute)).transpose()?;
            Ok((
                falls.iter().zip(features).map(|(fall, &feature)| fall + nudge(feature)).collect(),
                predicted.map(|found| found.classes),
            ))
        })
    }
}

impl Method {
    pub(super) fn clusters(self) -> bool {
        matches!(self, Self::Cluster | Self::Permutation)
    }

    /// The family whose model finds the path that `family` is scored on, if any does.
    pub(super) fn ranker(self, family: Family) -> Option<Family> {
        match (self, family) {
            (Self::Rfe, Family::Knn | Family::Bayes) => Some(Family::Forest),
            (Self::Rfe | Self::Permutation, _) => Some(family),
            _ => None,
        }
    }
}
