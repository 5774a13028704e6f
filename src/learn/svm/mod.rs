//! Support vector machines. Every two classes have a machine, and those vote.

mod kernel;
mod solver;

use faer::{Mat, MatRef};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Compute, Labelled, Prediction};
use crate::Result;
use crate::compute::matrix::centred;
use crate::compute::stats::{argmax, mean};
pub use kernel::{Kernel, Shape};
use kernel::{Points, norms};
use solver::Solver;

/// Rows whose kernel values are in memory at once.
const BLOCK_ROWS: usize = 128;
/// The score of a class that had no training rows.
const NEVER: f64 = -1e9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SvmSetting {
    pub kernel: Kernel,
    pub cost: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Svm {
    kernel: Kernel,
    /// Taken from every row, where the kernel allows it, to keep its values small.
    centres: Vec<f64>,
    classes: usize,
    /// One for each class that had rows.
    sides: Vec<Side>,
    /// For each two sides, in the order of [`pairs`].
    biases: Vec<f64>,
}

/// The support vectors of one class.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Side {
    class: usize,
    /// A row after another.
    vectors: Vec<f64>,
    /// For each vector, its weight against each side.
    weights: Vec<f64>,
}

/// The machines of one setting: for each pair, the bias and the weights of its two classes' rows.
type Solution = Vec<(f64, Vec<f64>)>;

fn pairs(sides: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..sides).flat_map(move |first| (first + 1..sides).map(move |second| [first, second]))
}

struct Problem {
    kernel: Kernel,
    centres: Vec<f64>,
    x: Mat<f64>,
    classes: usize,
    /// Each class that has rows, and those.
    sides: Vec<(usize, Vec<usize>)>,
}

impl Problem {
    fn new(kernel: Kernel, train: &Labelled) -> Self {
        let centre = |column| {
            if kernel.shape == Shape::Sigmoid { 0.0 } else { mean(train.x.col_as_slice(column).iter().copied()) }
        };
        let centres: Vec<_> = (0..train.x.ncols()).map(centre).collect();
        let mut sides: Vec<_> = (0..train.classes).map(|class| (class, Vec::new())).collect();
        train.labels.iter().enumerate().for_each(|(row, &label)| sides[label as usize].1.push(row));
        sides.retain(|(_, rows)| !rows.is_empty());
        Self { kernel, x: centred(&train.x, &centres), centres, classes: train.classes, sides }
    }

    /// Each cost starts from the one before. The sigmoid has many optima, so it always starts from zero.
    fn solve(&self, costs: &[f64], compute: &Compute) -> Result<Vec<Solution>> {
        let solve_pair = |[first, second]: [usize; 2]| {
            let rows = [&self.sides[first].1[..], &self.sides[second].1].concat();
            let x = Mat::from_fn(rows.len(), self.x.ncols(), |at, column| self.x[(rows[at], column)]);
            let mut solver = Solver::new(self.kernel, x, self.sides[first].1.len());
            let warm = self.kernel.shape != Shape::Sigmoid;
            costs.iter().map(|&cost| Ok((solver.solve(cost, warm, &compute.watch)?, solver.weights.clone()))).collect()
        };
        let mut by_cost = vec![Vec::new(); costs.len()];
        for solved in Vec::from_iter(pairs(self.sides.len()))
            .into_par_iter()
            .with_max_len(1)
            .map(solve_pair)
            .collect::<Result<Vec<Vec<_>>>>()?
        {
            by_cost.iter_mut().zip(solved).for_each(|(solution, pair)| solution.push(pair));
        }
        Ok(by_cost)
    }

    fn machine(&self, solution: &Solution) -> Svm {
        let count = self.sides.len();
        let mut weights: Vec<_> = self.sides.iter().map(|(_, rows)| vec![0.0; rows.len() * count]).collect();
        for ([first, second], (_, solved)) in pairs(count).zip(solution) {
            let (of_first, of_second) = solved.split_at(self.sides[first].1.len());
            for (side, other, solved) in [(first, second, of_first), (second, first, of_second)] {
                weights[side].chunks_exact_mut(count).zip(solved).for_each(|(line, &weight)| line[other] = weight);
            }
        }
        let side = |((class, rows), weights): (&(usize, Vec<usize>), Vec<f64>)| {
            let supports = || {
                rows.iter()
                    .zip(weights.chunks_exact(count))
                    .filter(|(_, line)| line.iter().any(|&weight| weight != 0.0))
            };
            let vectors = supports().flat_map(|(&row, _)| self.x.row(row).iter().copied()).collect();
            Side { class: *class, vectors, weights: supports().flat_map(|(_, line)| line).copied().collect() }
        };
        let (sides, biases) =
            (self.sides.iter().zip(weights).map(side).collect(), solution.iter().map(|pair| pair.0).collect());
        Svm { kernel: self.kernel, centres: self.centres.clone(), classes: self.classes, sides, biases }
    }
}

/// Each setting's prediction. Those of one kernel share its values.
pub fn search(
    settings: &[SvmSetting],
    train: &Labelled,
    test: &Mat<f64>,
    compute: &Compute,
    found: impl Fn(usize, Prediction) + Sync,
) -> Result<()> {
    let is_first = |&index: &usize| settings[..index].iter().all(|earlier| earlier.kernel != settings[index].kernel);
    (0..settings.len()).filter(is_first).collect::<Vec<_>>().into_par_iter().with_max_len(1).try_for_each(|first| {
        let problem = Problem::new(settings[first].kernel, train);
        let own = settings.iter().enumerate().filter(|(_, setting)| setting.kernel == problem.kernel);
        let (indices, costs): (Vec<_>, Vec<_>) = own.map(|(index, setting)| (index, setting.cost)).unzip();
        indices.into_iter().zip(problem.solve(&costs, compute)?).try_for_each(|(index, solution)| {
            compute.watch.check().map(|()| found(index, problem.machine(&solution).predict(test)))
        })
    })
}

impl Svm {
    pub fn fit(setting: SvmSetting, train: &Labelled, compute: &Compute) -> Result<Self> {
        let problem = Problem::new(setting.kernel, train);
        Ok(problem.machine(&problem.solve(&[setting.cost], compute)?[0]))
    }

    fn matrices<'a>(&self, side: &'a Side) -> [MatRef<'a, f64>; 2] {
        let rows = side.weights.len() / self.sides.len();
        [
            MatRef::from_row_major_slice(&side.vectors, rows, self.centres.len()),
            MatRef::from_row_major_slice(&side.weights, rows, self.sides.len()),
        ]
    }

    /// Of a linear kernel: each feature's squared weights, summed over the pairs.
    pub fn squared_weights(&self) -> Vec<f64> {
        let normals: Vec<_> = self
            .sides
            .iter()
            .map(|side| self.matrices(side))
            .map(|[vectors, weights]| vectors.transpose() * weights)
            .collect();
        let (pairs, features) = (Vec::from_iter(pairs(self.sides.len())), 0..self.centres.len());
        features
            .map(|feature| {
                pairs.iter().map(|&[a, b]| (normals[a][(feature, b)] + normals[b][(feature, a)]).powi(2)).sum()
            })
            .collect()
    }

    /// The class with the most votes; the first among equals. A class's score is its worst margin against another.
    pub fn predict(&self, x: &Mat<f64>) -> Prediction {
        let x = centred(x, &self.centres);
        let own_norms = norms(&x);
        let vector_norms: Vec<_> = self.sides.iter().map(|side| norms(&self.matrices(side)[0].to_owned())).collect();
        let mut prediction = Prediction { classes: vec![0; x.nrows()], scores: vec![NEVER; x.nrows() * self.classes] };
        let blocks = prediction
            .classes
            .par_chunks_mut(BLOCK_ROWS)
            .zip(prediction.scores.par_chunks_mut(BLOCK_ROWS * self.classes));
        blocks.enumerate().for_each(|(block, (classes, scores))| {
            let rows = Points { x: x.as_ref(), norms: &own_norms }
                .rows(block * BLOCK_ROWS..block * BLOCK_ROWS + classes.len());
            let values = |(side, norms): (&Side, &Vec<f64>)| {
                self.kernel.block(rows, Points { x: self.matrices(side)[0], norms })
            };
            let values: Vec<_> = self.sides.iter().zip(&vector_norms).map(values).collect();
            // Margins are made as they are needed: with many classes, all of a block's would not fit in the cache.
            let Tally { votes, worst } = self.vote(
                classes.len(),
                #[inline(always)]
                |side, other, margins| {
                    for (vector, weights) in self.sides[side].weights.chunks_exact(self.sides.len()).enumerate() {
                        let (weight, pairs) =
                            (weights[other], margins.iter_mut().zip(values[side].col_as_slice(vector)));
                        if weight != 0.0 {
                            pairs.for_each(|(margin, value)| *margin += weight * value);
                        }
                    }
                },
            );
            for (row, (class, scores)) in classes.iter_mut().zip(scores.chunks_exact_mut(self.classes)).enumerate() {
                let (winner, mut worst) =
                    (argmax(votes.row(row).iter()), Vec::from_iter(worst.row(row).iter().copied()));
                // When no class beats all others, the vote still decides which scores highest.
                let safest = argmax(&worst);
                worst.swap(winner, safest);
                self.sides.iter().zip(worst).for_each(|(side, margin)| scores[side.class] = margin);
                *class = self.sides[winner].class as u32;
            }
        });
        prediction
    }

    /// `add` adds one side's part to each row's margin against another side.
    fn vote(&self, rows: usize, add: impl Fn(usize, usize, &mut [f64])) -> Tally {
        let count = self.sides.len();
        let mut tally = Tally { votes: Mat::zeros(rows, count), worst: Mat::full(rows, count, -NEVER) };
        dispatch!(Level::new(), simd => count_votes(simd, add, &self.biases, &mut tally));
        tally
    }

    /// For a row and its donors: its class in each trial, by feature and repeat. Only one term of each product changes.
    pub fn trials(&self) -> impl Fn(&[f64], &[&[f64]]) -> Vec<u32> + Sync {
        let vectors: Vec<_> = self.sides.iter().map(|side| self.matrices(side)[0].to_owned()).collect();
        let vector_norms: Vec<_> = vectors.iter().map(norms).collect();
        move |row, donors| {
            let own = faer::Col::from_fn(row.len(), |feature| row[feature] - self.centres[feature]);
            let (norm, count) = (own.squared_norm_l2(), row.len() * donors.len());
            let pull = |((side, vectors), norms): ((&Side, &Mat<f64>), &Vec<f64>)| {
                let (products, mut values) =
                    (Vec::from_iter((vectors * &own).iter().copied()), vec![0.0; norms.len() * count]);
                for (trial, values) in values.chunks_exact_mut(norms.len().max(1)).enumerate() {
                    let feature = trial / donors.len();
                    let change = donors[trial % donors.len()][feature] - row[feature];
                    let terms = products.iter().zip(vectors.col_as_slice(feature));
                    values
                        .iter_mut()
                        .zip(terms)
                        .for_each(|(value, (product, other))| *value = product + change * other);
                    self.kernel.of_products(values, norms, norm + change * (2.0 * own[feature] + change));
                }
                let weights = self.matrices(side)[1];
                (weights.transpose() * MatRef::from_column_major_slice(&values, norms.len(), count))
                    .transpose()
                    .to_owned()
            };
            let pulls: Vec<_> = self.sides.iter().zip(&vectors).zip(&vector_norms).map(pull).collect();
            let add = |side: usize, other: usize, margins: &mut [f64]| {
                margins.iter_mut().zip(pulls[side].col_as_slice(other)).for_each(|(margin, pull)| *margin += pull);
            };
            self.vote(count, add).votes.row_iter().map(|votes| self.sides[argmax(votes.iter())].class as u32).collect()
        }
    }
}

/// By row and side: the pairs that it wins, and its worst margin.
struct Tally {
    votes: Mat<f64>,
    worst: Mat<f64>,
}

/// Every row meets every pair, so the rows are the inner loop, which becomes SIMD.
#[simd]
fn count_votes<S: Simd>(_simd: S, add: impl Fn(usize, usize, &mut [f64]), biases: &[f64], tally: &mut Tally) {
    let mut margins = vec![0.0; tally.votes.nrows()];
    for ([a, b], &bias) in pairs(tally.votes.ncols()).zip(biases) {
        margins.fill(bias);
        add(a, b, &mut margins);
        add(b, a, &mut margins);
        for (side, sign, wins_tie) in [(a, 1.0, false), (b, -1.0, true)] {
            let own = tally.votes.col_as_slice_mut(side).iter_mut().zip(tally.worst.col_as_slice_mut(side));
            for ((votes, worst), &margin) in own.zip(&margins) {
                *votes += if (margin > 0.0) != wins_tie { 1.0 } else { 0.0 };
                *worst = if sign * margin < *worst { sign * margin } else { *worst };
            }
        }
    }
}

/// The factor on held-out scores that makes their softmax the likeliest probabilities, with Platt's guard against
/// certainty.
pub fn sharpness(scores: &[f64], labels: &[u32], classes: usize) -> f64 {
    let smoothing = 1.0 / (labels.len() as f64 + 2.0);
    let likelihood = |factor: f64| {
        let of_row = |(row, &label): (&[f64], &u32)| {
            let mut weights = row.to_vec();
            super::exponentiate(&mut weights, factor);
            let right = (weights[label as usize] / weights.iter().sum::<f64>()).clamp(1e-12, 1.0 - 1e-12);
            (1.0 - smoothing) * right.ln() + smoothing * (1.0 - right).ln()
        };
        scores.chunks_exact(classes).zip(labels).map(of_row).sum::<f64>()
    };
    let factors: Vec<_> = (-30..=50).map(|step| 1.2_f64.powi(step)).collect();
    factors[argmax(factors.par_iter().map(|&factor| likelihood(factor)).collect::<Vec<_>>())]
}
