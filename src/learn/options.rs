//! What the user asks of a study.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Error, Result};

/// How models are tuned and tested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Recordings stay whole, and all tuning and selection is done inside the training rows.
    #[default]
    Nested,
    /// As published: unshuffled stratified folds, and whole grids tuned on the rows that are scored.
    Paper,
}

crate::options::words!(Protocol { Nested: "nested", Paper: "paper" });

/// What to classify, and how.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClassifyOptions {
    /// The column of classes.
    pub label: String,
    /// The classifiers to compare: k-nearest neighbours, support vector machine, random forest, bagged trees, naive
    /// Bayes and linear discriminant analysis. By default all, except `lda` under the protocol `paper`.
    pub models: Vec<Family>,
    /// How models are tuned and tested.
    pub protocol: Protocol,
    /// The number of folds; by default 5, or as many as the classes have recordings.
    pub folds: Option<usize>,
    /// Rows with the same value in this column are never split between training and testing; `none` for no such column;
    /// by default `source`.
    pub groups: Option<String>,
    /// Project onto the principal components that hold this share of the variance.
    pub pca: Option<f64>,
    /// Fix a setting instead of searching it: k, weights, kernel, c, gamma, trees, depth, criterion, distribution,
    /// shrinkage, target.
    pub params: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

impl Default for ClassifyOptions {
    fn default() -> Self {
        let (models, protocol, folds, groups, pca, params) = Default::default();
        Self { label: "label".into(), models, protocol, folds, groups, pca, params, _more: Default::default() }
    }
}

impl ClassifyOptions {
    pub(super) fn check(&self) -> Result<()> {
        let problem = match () {
            () if self.folds.is_some_and(|folds| !(2..=1000).contains(&folds)) => "‹folds› must be from 2 to 1000",
            () if self.pca.is_some_and(|share| !(share > 0.0 && share <= 1.0)) => {
                "‹pca› must be a fraction of the variance, such as 0.9"
            }
            () if self.protocol == Protocol::Paper
                && self.groups.as_ref().is_some_and(|name| !name.eq_ignore_ascii_case("none")) =>
            {
                "‹protocol› paper has no groups"
            }
            () => return Ok(()),
        };
        Err(Error::Settings(problem.into()))
    }
}
