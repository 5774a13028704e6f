//! Groups of features that say the same: Spearman's correlation, and Ward's clustering.

use faer::Mat;

use crate::compute::matrix::{gram, matrix};
use crate::compute::stats::{highest, ranks};
use crate::report::{Page, correlation_map, dendrogram};

/// Correlations are estimated from up to this many rows, evenly spread.
const MOST_ROWS: usize = 20_000;

/// Time and memory grow with the square of the features that are clustered.
pub const MOST_CLUSTERED: usize = 2048;

/// The `features`, which rise; of too many to cluster, those with the highest `merits`.
pub fn candidates(features: Vec<usize>, merits: &[f64]) -> Vec<usize> {
    let own: Vec<_> = features.iter().map(|&feature| merits[feature]).collect();
    highest(&features, &own, MOST_CLUSTERED)
}

/// How far apart two features are.
#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    /// Between their rows of the correlation matrix, as in the benchmark paper.
    Profiles,
    /// The root of 2 - 2|rho|. Unlike the other, it keeps independent features apart.
    Correlation,
}

pub struct Clusters {
    pub correlations: Mat<f64>,
    /// Lowest first. The features are the first items, and each merge is the next.
    merges: Vec<([usize; 2], f64)>,
    /// The height above which features count as different.
    cut: f64,
}

/// Zero with a constant column. `x` has no gaps.
fn spearman(x: &Mat<f64>) -> Mat<f64> {
    let step = x.nrows().div_ceil(MOST_ROWS);
    let ranked = matrix(x.nrows().div_ceil(step), x.ncols(), |column, out| {
        let ranks = ranks(&x.col_as_slice(column).iter().copied().step_by(step).collect::<Vec<_>>());
        let middle = (ranks.len() - 1) as f64 / 2.0;
        let length = ranks.iter().map(|rank| (rank - middle).powi(2)).sum::<f64>().sqrt().max(1e-9);
        out.iter_mut().zip(ranks).for_each(|(out, rank)| *out = (rank - middle) / length);
    });
    let mut correlations = gram(ranked.as_ref());
    correlations.diagonal_mut().fill(1.0);
    correlations
}

impl Clusters {
    pub fn new(x: &Mat<f64>, distance: Distance) -> Self {
        let correlations = spearman(x);
        let (count, products) = (x.ncols(), (distance == Distance::Profiles).then(|| gram(correlations.as_ref())));
        let squared = |a: usize, b: usize| match &products {
            Some(products) => products[(a, a)] + products[(b, b)] - 2.0 * products[(b, a)],
            None => 2.0 - 2.0 * correlations[(b, a)].abs(),
        };
        let mut distances: Vec<_> =
            (0..count).flat_map(|a| (a + 1..count).map(move |b| squared(a, b).max(0.0).sqrt())).collect();
        let linkage = kodama::linkage(&mut distances, count, kodama::Method::Ward);
        let merges = linkage.steps().iter().map(|step| ([step.cluster1, step.cluster2], step.dissimilarity)).collect();
        // The second joins two features from a correlation of 0.8.
        Self { correlations, merges, cut: if distance == Distance::Profiles { 2.0 } else { 0.4_f64.sqrt() } }
    }

    /// The clusters that are left at the cut.
    pub fn count(&self) -> usize {
        self.count_below(self.cut)
    }

    pub fn count_below(&self, height: f64) -> usize {
        1 + self.merges.iter().filter(|merge| merge.1 > height).count()
    }

    /// The features of each of `count` clusters.
    pub fn members(&self, count: usize) -> Vec<Vec<usize>> {
        let features = self.merges.len() + 1;
        let mut items: Vec<_> = (0..features).map(|feature| vec![feature]).collect();
        for &([a, b], _) in &self.merges[..features - count] {
            let mut joined = std::mem::take(&mut items[a]);
            joined.extend(std::mem::take(&mut items[b]));
            items.push(joined);
        }
        items.retain(|members| !members.is_empty());
        items
    }

    pub fn report(&self, names: &[String], page: &mut Page) {
        if names.len() < 2 {
            return;
        }
        let order = self.members(1).swap_remove(0);
        let ordered: Vec<_> = order.iter().map(|&feature| names[feature].as_str()).collect();
        let text = "Blue features rise together and orange ones move against each other (Spearman's correlation). Each block along the diagonal carries much the same information.";
        page.section("Correlation between features", text)
            .figure(correlation_map(&ordered, |a, b| self.correlations[(order[a], order[b])]));
        let text = format!(
            "Similar features join early, on the left (Ward's clustering). At the cut, these {} leading features form {} groups.",
            names.len(),
            self.count()
        );
        page.section("Clusters of features", text).figure(dendrogram(names, &order, &self.merges, self.cut));
    }
}
