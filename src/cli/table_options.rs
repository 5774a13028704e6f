//! The flags of the commands on tables.

use clap::Args;

use super::options::words;
use crate::{ClassifyOptions, CompleteOptions, Family, Method, Protocol, RegressOptions, SelectOptions, Until};

#[derive(Args)]
pub struct Classify {
    /// The column of classes
    #[arg(long, value_name = "COL", default_value = "label")]
    label: String,
    /// The classifiers to compare: k-nearest neighbours, support vector machine, random forest, bagged trees, naive
    /// Bayes and linear discriminant analysis. By default all, except `lda` under --protocol paper
    #[arg(long = "model", alias = "models", value_name = "A,B", value_delimiter = ',', ignore_case = true, value_parser = words::<Family>())]
    models: Vec<Family>,
    /// How to cross-validate. `nested` never splits a recording, and tunes on the training rows alone. `paper` follows
    /// the published benchmark, and gives optimistic scores
    #[arg(long, default_value = "nested", ignore_case = true, value_parser = words::<Protocol>())]
    protocol: Protocol,
    /// The number of folds; by default 5, or as many as the classes have recordings
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Rows with the same value in this column are never split between training and testing; `none` for no such column;
    /// by default `source`
    #[arg(long, value_name = "COL|none")]
    groups: Option<String>,
    /// Project onto the principal components that hold this fraction of the variance, such as 0.9
    #[arg(long, value_name = "SHARE")]
    pca: Option<f64>,
    /// Fix a setting instead of searching it: k, weights, kernel, c, gamma, trees, depth, criterion, distribution,
    /// shrinkage, target
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',')]
    params: Vec<String>,
}

impl From<Classify> for ClassifyOptions {
    fn from(Classify { label, models, protocol, folds, groups, pca, params }: Classify) -> Self {
        Self { label, models, protocol, folds, groups, pca, params, ..Self::default() }
    }
}

#[derive(Args)]
pub struct Select {
    #[command(flatten)]
    study: Classify,
    /// The methods of feature selection: analysis of variance, recursive feature elimination, clustering, permutation
    /// importance and principal component analysis. By default all
    #[arg(long = "method", alias = "methods", value_name = "A,B", value_delimiter = ',', ignore_case = true, value_parser = words::<Method>())]
    methods: Vec<Method>,
}

impl From<Select> for SelectOptions {
    fn from(Select { study, methods }: Select) -> Self {
        Self { study: study.into(), methods, ..Self::default() }
    }
}

#[derive(Args)]
pub struct Complete {
    /// Weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√rows
    #[arg(long)]
    lambda: Option<f64>,
    /// Do not subtract each column's median first
    #[arg(long, alias = "no-center")]
    no_centre: bool,
}

impl From<Complete> for CompleteOptions {
    fn from(Complete { lambda, no_centre }: Complete) -> Self {
        Self { lambda, no_centre, ..Self::default() }
    }
}

#[derive(Args)]
pub struct Regress {
    /// The columns to predict, as names or patterns such as 'dx*'; they may have far fewer values than the inputs
    #[arg(long = "target", alias = "targets", value_name = "A,B", required = true)]
    targets: Vec<String>,
    /// The loads, such as the water level and the air temperature; the linear models take the first as the water level
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    inputs: Vec<String>,
    /// The last date or year of training, or for a table with no dates a count of rows; by default all rows
    #[arg(long, value_name = "DATE")]
    train_until: Option<Until>,
    /// Fix a setting: trees, rate, depth, leaf, subsample, elapsed (1 to learn from the elapsed time, 0 not to), or
    /// ridge (that model's share of the prediction; 0 for the trees alone)
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',')]
    params: Vec<String>,
}

impl From<Regress> for RegressOptions {
    fn from(Regress { targets, inputs, train_until, params }: Regress) -> Self {
        Self { targets, inputs, train_until, params, ..Self::default() }
    }
}
