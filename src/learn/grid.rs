//! The settings that are searched, and those that the user has fixed.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::options::Words;
use serde::{Deserialize, Serialize};

use super::Protocol;
use super::bayes::Distribution;
use super::forest::ForestSetting;
use super::knn::{KnnSetting, Weights};
use super::lda::Target;
use super::model::Setting;
use super::svm::{Kernel, Shape, SvmSetting};
use super::tree::Impurity;
use crate::{Error, Result};

/// Trees in the forests that only compare settings or features, and in those that are scored and saved.
const QUICK_TREES: usize = 50;
const FULL_TREES: [usize; 2] = [300, 150];
/// Among equal scores the first wins, and the strongest is the steadiest.
const SHRINKAGES: [f64; 4] = [0.7, 0.3, 0.05, 0.001];

/// A kind of classifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    /// Nearest neighbours.
    Knn,
    /// A support vector machine.
    Svm,
    /// A random forest.
    Forest,
    /// Bagged trees.
    Bagging,
    /// Naive Bayes.
    Bayes,
    /// Linear discriminant analysis with shrinkage.
    Lda,
}

crate::options::words!(Family {
    Knn: "knn",
    Svm: "svm",
    Forest: "forest",
    Bagging: "bagging",
    Bayes: "bayes",
    Lda: "lda"
});

impl Family {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Knn => "nearest neighbours",
            Self::Svm => "support vector machine",
            Self::Forest => "random forest",
            Self::Bagging => "bagged trees",
            Self::Bayes => "naive Bayes",
            Self::Lda => "linear discriminant analysis",
        }
    }
}

/// The value of one of the `params`.
pub struct Parameter<'a> {
    name: &'a str,
    value: &'a str,
}

impl Parameter<'_> {
    pub fn number<T: FromStr + PartialOrd + fmt::Debug>(&self, range: RangeInclusive<T>) -> Result<Option<T>> {
        let number = self.value.parse().ok().filter(|number| range.contains(number));
        number.map(Some).ok_or_else(|| self.refuse(format!("a number from {:?} to {:?}", range.start(), range.end())))
    }

    fn word<T: Words>(&self) -> Result<Option<T>> {
        let words = Vec::from_iter(T::ALL.iter().map(|known| known.word()));
        T::of_word(self.value).map(Some).ok_or_else(|| self.refuse(format!("one of {}", words.join(", "))))
    }

    fn refuse(&self, expected: String) -> Error {
        Error::Settings(format!("‹params› {}={}: it must be {expected}", self.name, self.value))
    }
}

/// Gives each `NAME=VALUE` to `set`, with its name in lower case, if that is among `names`.
pub fn parameters(texts: &[String], names: &[&str], mut set: impl FnMut(&str, Parameter) -> Result<()>) -> Result<()> {
    texts.iter().try_for_each(|text| {
        match text.split_once('=').map(|(name, value)| (name.trim().to_lowercase(), value.trim())) {
            Some((name, value)) if names.contains(&name.as_str()) => set(&name, Parameter { name: &name, value }),
            _ => {
                Err(Error::Settings(format!("‹params› {text}: write NAME=VALUE, with a name of {}", names.join(", "))))
            }
        }
    })
}

#[derive(Clone, Copy, Default)]
pub struct Grid {
    protocol: Protocol,
    k: Option<usize>,
    weights: Option<Weights>,
    kernel: Option<Shape>,
    cost: Option<f64>,
    gamma: Option<f64>,
    trees: Option<usize>,
    depth: Option<usize>,
    criterion: Option<Impurity>,
    distribution: Option<Distribution>,
    shrinkage: Option<f64>,
    target: Option<Target>,
}

impl Grid {
    pub fn new(protocol: Protocol, fixed: &[String]) -> Result<Self> {
        let mut grid = Self { protocol, ..Self::default() };
        let names = [
            "k",
            "weights",
            "kernel",
            "c",
            "gamma",
            "trees",
            "depth",
            "criterion",
            "distribution",
            "shrinkage",
            "target",
        ];
        parameters(fixed, &names, |name, value| {
            match name {
                "k" => grid.k = value.number(1..=1000)?,
                "weights" => grid.weights = value.word()?,
                "kernel" => grid.kernel = value.word()?,
                "c" => grid.cost = value.number(1e-9..=1e9)?,
                "gamma" => grid.gamma = value.number(1e-9..=1e9)?,
                "trees" => grid.trees = value.number(1..=20_000)?,
                "depth" if value.value.eq_ignore_ascii_case("none") => grid.depth = Some(usize::MAX),
                "depth" => grid.depth = value.number(1..=1000)?,
                "criterion" => grid.criterion = value.word()?,
                "shrinkage" => grid.shrinkage = value.number(0.0..=1.0)?,
                "target" => grid.target = value.word()?,
                _ => grid.distribution = value.word()?,
            }
            Ok(())
        })?;
        Ok(grid)
    }

    fn values<T: Copy>(&self, fixed: Option<T>, nested: &[T], paper: &[T]) -> Vec<T> {
        fixed
            .map_or_else(|| if self.protocol == Protocol::Paper { paper } else { nested }.to_vec(), |value| vec![value])
    }

    /// Of settings that score the same, the first here is taken.
    pub fn settings(&self, family: Family) -> Vec<Setting> {
        let mut all = Vec::new();
        match family {
            Family::Knn => {
                for k in self.values(self.k, &Vec::from_iter(3..=20), &Vec::from_iter(3..=20)) {
                    let kinds = self.values(self.weights, Weights::ALL, Weights::ALL);
                    all.extend(kinds.into_iter().map(|weights| Setting::Knn(KnnSetting { k, weights })));
                }
            }
            Family::Svm => {
                for shape in self.values(self.kernel, &[Shape::Linear, Shape::Rbf], Shape::ALL) {
                    // A linear machine with a high cost is slow to fit, and seldom the best.
                    let nested: &[f64] =
                        if shape == Shape::Linear { &[0.1, 1.0, 10.0] } else { &[1.0, 10.0, 100.0, 1000.0] };
                    for cost in self.values(self.cost, nested, &[0.1, 1.0, 10.0, 100.0, 1000.0]) {
                        let gamma = if shape == Shape::Linear { Some(0.0) } else { self.gamma };
                        let gammas = self.values(gamma, &[1.0, 0.1, 0.01], &[1.0, 0.1, 0.01, 0.001, 0.0001]);
                        all.extend(
                            gammas
                                .into_iter()
                                .map(|gamma| Setting::Svm(SvmSetting { kernel: Kernel { shape, gamma }, cost })),
                        );
                    }
                }
            }
            Family::Forest | Family::Bagging => {
                let bagging = family == Family::Bagging;
                let depths: &[usize] = if bagging { &[4, 5, 6, 7, 8] } else { &[4, 6, 8, 10, 12] };
                let counts: &[usize] = if bagging { &[100, 150, 300, 500] } else { &[100, 150, 200, 300, 500] };
                for criterion in self.values(self.criterion, Impurity::ALL, Impurity::ALL) {
                    // Few trees favour shallow ones, and many do not. So the nested search keeps to the deepest.
                    for depth in self.values(self.depth, &depths[4..], depths) {
                        let counts = self.values(self.trees, &[QUICK_TREES], counts);
                        all.extend(
                            counts
                                .into_iter()
                                .map(|trees| Setting::Forest(ForestSetting { bagging, criterion, depth, trees })),
                        );
                    }
                }
            }
            Family::Bayes => all.extend(
                self.values(self.distribution, Distribution::ALL, Distribution::ALL).into_iter().map(Setting::Bayes),
            ),
            Family::Lda => {
                // A shrinkage that the user gives means what it does in scikit-learn.
                let is_searched = self.protocol == Protocol::Nested && self.shrinkage.is_none();
                let target = self.target.unwrap_or(if is_searched { Target::Diagonal } else { Target::Identity });
                let shrinkages = self.values(self.shrinkage, &SHRINKAGES, &SHRINKAGES);
                all.extend(shrinkages.into_iter().map(|shrinkage| Setting::Lda((shrinkage, target))))
            }
        }
        all
    }

    /// The setting that won a search, as it is scored and saved.
    pub fn in_full(&self, setting: Setting) -> Setting {
        match setting {
            Setting::Forest(forest) if self.protocol == Protocol::Nested && self.trees.is_none() => {
                Setting::Forest(ForestSetting { trees: FULL_TREES[usize::from(forest.bagging)], ..forest })
            }
            _ => setting,
        }
    }

    /// For a `share` of the features that it was tuned on. Squared distances shrink with their number.
    pub fn for_subset(&self, setting: Setting, share: f64) -> Setting {
        match setting {
            Setting::Svm(SvmSetting { kernel, cost }) if self.protocol == Protocol::Nested && self.gamma.is_none() => {
                Setting::Svm(SvmSetting { kernel: Kernel { gamma: kernel.gamma / share, ..kernel }, cost })
            }
            _ => setting,
        }
    }
}
