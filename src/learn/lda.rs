//! Linear discriminant analysis, with the covariance shrunk towards a multiple of the identity, or towards its diagonal.

use std::ops::Range;

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Labelled, Prediction};
use crate::compute::matrix::{add_lower_gram, matrix, product};
use crate::compute::stats::{argmax, mean};
use crate::{Error, Result, Watch};

/// Repeated columns make the covariance singular without it.
const LEAST_SHRINKAGE: f64 = 1e-9;
/// Stands in for the mean variance where every class is constant.
const LEAST_VARIANCE: f64 = 1e-24;
/// Rows or columns in a piece of a product. It is fixed, so that sums do not depend on the threads.
const PIECE: usize = 1024;

/// A column counts as having at least this share of the mean variance, so that one that hardly varies is not inflated.
const LEAST_VARIANCE_SHARE: f64 = 1e-4;

/// What the covariance is shrunk towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Each column's own variance within the classes, which makes the columns' scales play no part.
    Diagonal,
    /// The mean variance times the identity.
    Identity,
}

crate::options::words!(Target { Diagonal: "diagonal", Identity: "identity" });

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lda {
    /// By class and feature.
    weights: Vec<Vec<f64>>,
    offsets: Vec<f64>,
}

/// What all shrinkages share: the class means, and the scatter of the rows about them.
pub struct Scatter {
    counts: Vec<f64>,
    /// On each column, in all that follows.
    factors: Vec<f64>,
    /// The mean of all rows.
    centre: Vec<f64>,
    /// A column for each class: its mean, less the centre.
    means: Mat<f64>,
    /// The lower triangle of the products of the residuals' columns, or of their rows if those are fewer.
    products: Mat<f64>,
    /// Kept if the products are those of its rows.
    residuals: Option<Mat<f64>>,
}

/// The lower triangle of `Bᵀ B`, where `block` gives some rows of `B`.
fn lower_products(
    rows: Range<usize>,
    size: usize,
    watch: &Watch,
    block: &(impl Fn(Range<usize>, &mut dyn FnMut(MatRef<f64>)) + Sync),
) -> Result<Mat<f64>> {
    if rows.len() > 2 * PIECE.max(size) {
        let half = |rows| lower_products(rows, size, watch, block);
        let middle = rows.start.midpoint(rows.end);
        let (first, second) = rayon::join(|| half(rows.start..middle), || half(middle..rows.end));
        let mut sum = first?;
        sum += second?;
        return Ok(sum);
    }
    let mut sum = Mat::zeros(size, size);
    for first in rows.clone().step_by(PIECE) {
        watch.check()?;
        block(first..rows.end.min(first + PIECE), &mut |piece| add_lower_gram(&mut sum, piece));
    }
    Ok(sum)
}

impl Scatter {
    pub fn of(train: &Labelled, target: Target, watch: &Watch) -> Result<Self> {
        let (Labelled { x, labels, classes, .. }, counts) = (train, train.counts());
        let (rows, width) = x.shape();
        let of_column = |column: usize| {
            let mut means = vec![0.0; *classes];
            x.col_as_slice(column).iter().zip(labels).for_each(|(value, &label)| means[label as usize] += value);
            let centre = means.iter().sum::<f64>() / rows as f64;
            means
                .iter_mut()
                .zip(&counts)
                .for_each(|(mean, &count)| *mean = if count > 0.0 { *mean / count } else { centre });
            (centre, means)
        };
        let (centre, means): (Vec<_>, Vec<_>) = (0..width).into_par_iter().map(of_column).unzip();
        let variance = |column: usize| {
            let cells = x.col_as_slice(column).iter().zip(labels);
            cells.map(|(value, &label)| (value - means[column][label as usize]).powi(2)).sum::<f64>() / rows as f64
        };
        let factors = match target {
            Target::Identity => vec![1.0; width],
            Target::Diagonal => {
                let variances: Vec<_> = (0..width).into_par_iter().map(variance).collect();
                let least = (LEAST_VARIANCE_SHARE * mean(variances.iter().copied())).max(LEAST_VARIANCE);
                variances.into_iter().map(|own| own.max(least).sqrt().recip()).collect()
            }
        };
        let residuals = |rows: Range<usize>| {
            matrix(rows.len(), width, |column, residuals| {
                let cells = x.col_as_slice(column)[rows.clone()].iter().zip(&labels[rows.clone()]);
                let (own, factor) = (&means[column], factors[column]);
                residuals
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(out, (value, &label))| *out = (value - own[label as usize]) * factor);
            })
        };
        let kept = (width > rows).then(|| residuals(0..rows));
        let products = match &kept {
            Some(all) => {
                lower_products(0..width, rows, watch, &|some, add| add(all.subcols(some.start, some.len()).transpose()))
            }
            None => lower_products(0..rows, width, watch, &|some, add| add(residuals(some).as_ref())),
        }?;
        let means =
            Mat::from_fn(width, *classes, |column, class| (means[column][class] - centre[column]) * factors[column]);
        let centre = centre.iter().zip(&factors).map(|(centre, factor)| centre * factor).collect();
        Ok(Self { counts, factors, centre, means, products, residuals: kept })
    }

    /// The covariance is `(1 - shrinkage) S + shrinkage v I`, where `v` is the mean of the diagonal of `S`.
    pub fn fit(&self, shrinkage: f64) -> Result<Lda> {
        let (rows, shrinkage) = (self.counts.iter().sum::<f64>(), shrinkage.max(LEAST_SHRINKAGE));
        let variance = self.products.diagonal().column_vector().sum() / rows / self.centre.len() as f64;
        let (factor, ridge) = ((1.0 - shrinkage) / rows, shrinkage * variance.max(LEAST_VARIANCE));
        let mut system = &self.products * factor;
        (0..system.nrows()).for_each(|at| system[(at, at)] += ridge);
        let cholesky = system
            .llt(Side::Lower)
            .map_err(|_| Error::Failed("the covariance is singular; give a larger shrinkage with ‹params›".into()))?;
        let weights = match &self.residuals {
            None => cholesky.solve(&self.means),
            // Woodbury's identity turns a system of the columns into one of the rows.
            Some(residuals) => {
                let of_rows = cholesky.solve(product(residuals.as_ref(), self.means.as_ref())) * factor;
                (&self.means - product(residuals.transpose(), of_rows.as_ref())) / ridge
            }
        };
        let of_class = |(class, count): (usize, &f64)| {
            let (own, means) = (weights.col_as_slice(class), self.means.col_as_slice(class));
            let halfway = self.centre.iter().zip(means).map(|(centre, mean)| centre + mean / 2.0);
            (
                own.iter().zip(&self.factors).map(|(weight, factor)| weight * factor).collect(),
                count.ln() - halfway.zip(own).map(|(value, weight)| value * weight).sum::<f64>(),
            )
        };
        let (weights, offsets) = self.counts.iter().enumerate().map(of_class).unzip();
        Ok(Lda { weights, offsets })
    }
}

impl Lda {
    /// By row and class: the logarithm of its probability, but for a term that a row's classes share.
    fn scores(&self, x: &Mat<f64>) -> Vec<f64> {
        let weights = matrix(x.ncols(), self.offsets.len(), |class, own| own.copy_from_slice(&self.weights[class]));
        let sums = product(x.as_ref(), weights.as_ref());
        sums.row_iter().flat_map(|row| row.iter().zip(&self.offsets).map(|(sum, offset)| sum + offset)).collect()
    }

    pub fn predict(&self, x: &Mat<f64>) -> Prediction {
        Prediction::of_logarithms(self.scores(x), self.offsets.len())
    }

    /// For each feature, summed over the classes.
    pub fn squared_weights(&self) -> Vec<f64> {
        (0..self.weights[0].len()).map(|feature| self.weights.iter().map(|own| own[feature].powi(2)).sum()).collect()
    }

    /// Gives a row's classes, by feature and donor, when that feature alone has the donor's value.
    pub fn trials<'a>(&'a self, x: &'a Mat<f64>) -> impl Fn(usize, &[u32]) -> Vec<u32> + Sync + 'a {
        let (scores, classes) = (self.scores(x), self.offsets.len());
        move |row, donors| {
            let class = |feature: usize, donor: u32| {
                let change = x[(donor as usize, feature)] - x[(row, feature)];
                let own = scores[row * classes..].iter().zip(&self.weights);
                argmax(own.map(|(score, weights)| score + change * weights[feature])) as u32
            };
            (0..x.ncols()).flat_map(|feature| donors.iter().map(move |&donor| class(feature, donor))).collect()
        }
    }
}
