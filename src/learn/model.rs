//! The kinds of classifier behind one type for their settings and one for fitted models.

use std::fmt;
use std::sync::OnceLock;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::bayes::{Bayes, Distribution};
use super::forest::{self, Forest, ForestSetting};
use super::knn::{self, Knn, KnnSetting};
use super::lda::{Lda, Scatter, Target};
use super::svm::{self, Shape, Svm, SvmSetting};
use super::{Compute, Labelled, Prediction};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Knn(KnnSetting),
    Svm(SvmSetting),
    Forest(ForestSetting),
    Bayes(Distribution),
    /// Its shrinkage.
    Lda((f64, Target)),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fitted {
    Knn(Knn),
    Svm(Svm),
    Forest(Forest),
    Bayes(Bayes),
    Lda(Lda),
}

impl Setting {
    pub fn fit(self, train: &Labelled, compute: &Compute) -> Result<Fitted> {
        Ok(match self {
            Self::Knn(setting) => Fitted::Knn(Knn::fit(setting, train)),
            Self::Svm(setting) => Fitted::Svm(Svm::fit(setting, train, compute)?),
            Self::Forest(setting) => Fitted::Forest(Forest::fit(setting, train, compute)?),
            Self::Bayes(distribution) => Fitted::Bayes(Bayes::fit(distribution, train)),
            Self::Lda((shrinkage, target)) => Fitted::Lda(Scatter::of(train, target, &compute.watch)?.fit(shrinkage)?),
        })
    }
}

impl Fitted {
    pub fn predict(&self, x: &Mat<f64>, compute: &Compute) -> Result<Prediction> {
        Ok(match self {
            Self::Knn(knn) => knn.predict(x, compute)?,
            Self::Svm(svm) => svm.predict(x),
            Self::Forest(forest) => forest.predict(x),
            Self::Bayes(bayes) => bayes.predict(x),
            Self::Lda(lda) => lda.predict(x),
        })
    }
}

/// What `judge` makes of each setting's prediction of `test`. Settings of one kind share most of their work.
pub fn search<T: Send + Sync>(
    settings: &[Setting],
    (train, test): (&Labelled, &Mat<f64>),
    compute: &Compute,
    judge: impl Fn(Prediction) -> T + Sync,
) -> Result<Vec<T>> {
    let verdicts: Vec<_> = settings.iter().map(|_| OnceLock::new()).collect();
    let found = |index: usize, prediction| _ = verdicts[index].set(judge(prediction));
    macro_rules! all {
        ($kind:path) => {
            &settings
                .iter()
                .filter_map(|setting| if let $kind(own) = setting { Some(*own) } else { None })
                .collect::<Vec<_>>()
        };
    }
    match settings[0] {
        Setting::Knn(_) => knn::search(all!(Setting::Knn), train, test, compute, found)?,
        Setting::Svm(_) => svm::search(all!(Setting::Svm), train, test, compute, found)?,
        Setting::Forest(_) => forest::search(all!(Setting::Forest), train, test, compute, found)?,
        Setting::Bayes(_) => all!(Setting::Bayes)
            .iter()
            .enumerate()
            .for_each(|(index, &kind)| found(index, Bayes::fit(kind, train).predict(test))),
        Setting::Lda((_, target)) => {
            let scatter = Scatter::of(train, target, &compute.watch)?;
            for (index, &(shrinkage, _)) in all!(Setting::Lda).iter().enumerate() {
                compute.watch.check()?;
                found(index, scatter.fit(shrinkage)?.predict(test));
            }
        }
    }
    Ok(verdicts.into_iter().map(|verdict| verdict.into_inner().expect("the settings are of one kind")).collect())
}

/// As `params` takes it.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match *self {
            Self::Knn(KnnSetting { k, weights }) => format!("k={k} weights={weights:?}"),
            Self::Svm(SvmSetting { kernel, cost }) if kernel.shape == Shape::Linear => {
                format!("kernel=linear c={cost}")
            }
            Self::Svm(SvmSetting { kernel, cost }) => {
                format!("kernel={:?} c={cost} gamma={}", kernel.shape, kernel.gamma as f32)
            }
            Self::Forest(ForestSetting { criterion, depth: usize::MAX, trees, .. }) => {
                format!("trees={trees} depth=none criterion={criterion:?}")
            }
            Self::Forest(ForestSetting { criterion, depth, trees, .. }) => {
                format!("trees={trees} depth={depth} criterion={criterion:?}")
            }
            Self::Bayes(distribution) => format!("distribution={distribution:?}"),
            Self::Lda((shrinkage, target)) => format!("shrinkage={shrinkage} target={target}"),
        };
        f.pad(&text.to_lowercase())
    }
}
