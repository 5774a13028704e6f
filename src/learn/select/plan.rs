//! The order of a selection's work: tuning, exploring each fold, and making the choice again on all rows.

use std::collections::BTreeSet;

use crate::options::Words;

use super::curves::{Explored, Point, Settings, curves, explore, smallest_good};
use super::paths::Finder;
use super::{Method, SelectOptions};
use crate::Result;
use crate::learn::clusters::MOST_CLUSTERED;
use crate::learn::folds::{Fold, thinned};
use crate::learn::model::Setting;
use crate::learn::study::Study;
use crate::learn::{Family, Protocol};
use crate::prose::count;

const USUAL_VARIANCE_SHARE: f64 = 0.9;
/// Within a fold, the choice of a set is judged on about this many held-out rows.
const CHOOSING_ROWS: usize = 800;
/// Hundreds of sets are compared, each on up to this many training rows. The saved model learns from all.
const COMPARING_ROWS: usize = 5000;

pub struct Plan<'a> {
    study: &'a Study<'a>,
    /// Those that keep features.
    methods: Vec<Method>,
    /// The share of the variance, if that method is asked for.
    pub pca: Option<f64>,
    /// The study's, and the forest if it ranks for them.
    families: Vec<Family>,
    /// The paper tunes once, with all features and on the rows that it scores.
    tuned_once: Option<Settings>,
}

impl<'a> Plan<'a> {
    pub fn new(study: &'a Study, options: &SelectOptions) -> Result<Self> {
        let is_asked = |method: &Method| options.methods.is_empty() || options.methods.contains(method);
        let mut methods: Vec<_> = Method::ALL.iter().copied().filter(is_asked).collect();
        methods.retain(|&method| method != Method::Pca);
        let pca = is_asked(&Method::Pca).then(|| options.study.pca.unwrap_or(USUAL_VARIANCE_SHARE));
        let rankers =
            methods.iter().flat_map(|method| study.families.iter().filter_map(|&family| method.ranker(family)));
        let families = Vec::from_iter(rankers.chain(study.families.iter().copied()).collect::<BTreeSet<_>>());
        let tuned = (study.protocol == Protocol::Paper && !methods.is_empty())
            .then(|| study.best_settings(&study.folds, &families, None));
        let tuned_once = tuned.transpose()?.map(|settings| families.iter().copied().zip(settings).collect());
        Ok(Self { study, methods, pca, families, tuned_once })
    }

    /// Where it looks at less than the whole table.
    pub fn notes(&self) -> Vec<String> {
        let is_thinned = self.study.folds.iter().any(|fold| self.thinned(&fold.train).len() < fold.train.len());
        let is_wide = self.study.numbers.names.len() > MOST_CLUSTERED;
        let rows = is_thinned.then(|| {
            let rows = count(COMPARING_ROWS, "training row");
            format!("Sets were compared on {rows} each. The saved model has learned from all, and should do at least as well.")
        });
        let columns = (is_wide && self.methods.iter().any(|method| method.clusters()))
            .then(|| format!("Only the {} with the highest ANOVA F were clustered.", count(MOST_CLUSTERED, "column")));
        rows.into_iter().chain(columns).collect()
    }

    fn thinned(&self, rows: &[usize]) -> Vec<usize> {
        let most = if self.study.protocol == Protocol::Nested { COMPARING_ROWS } else { rows.len() };
        thinned(rows, &self.study.labels, most)
    }

    /// The study's, with no more training rows than sets are compared on.
    pub fn folds(&self) -> Vec<Fold> {
        self.study.folds.iter().map(|fold| Fold { train: self.thinned(&fold.train), test: fold.test.clone() }).collect()
    }

    fn settings(&self, rows: &[usize], families: &[Family]) -> Result<Settings> {
        match &self.tuned_once {
            Some(settings) => Ok(settings.clone()),
            None => Ok(families.iter().copied().zip(self.study.tune(rows, families, None)?).collect()),
        }
    }

    /// Every point of each fold, and the one that its training rows alone would choose. The best of hundreds of
    /// points flatters, and the score of that choice does not.
    pub fn explore(&self) -> Result<(Vec<Explored>, Vec<Option<Point>>)> {
        let (study, keeps) = (self.study, !self.methods.is_empty());
        let with_inner_folds = |fold: Fold| {
            let chooses = keeps && study.protocol == Protocol::Nested;
            let inner = if chooses { study.inner_folds(&fold.train, CHOOSING_ROWS) } else { Vec::new() };
            study.compute.watch.plan(usize::from(keeps) + inner.len() + usize::from(self.pca.is_some()));
            (fold, inner)
        };
        let folds: Vec<_> = self.folds().into_iter().map(with_inner_folds).collect();
        Ok(study.each(&folds, |(fold, inner)| self.explore_fold(fold, inner))?.into_iter().unzip())
    }

    fn explore_fold(&self, fold: &Fold, inner: &[Fold]) -> Result<(Explored, Option<Point>)> {
        let (study, mut explored, mut choice) = (self.study, Explored::default(), None);
        if !self.methods.is_empty() {
            let settings = self.settings(&fold.train, &self.families)?;
            explored = explore(study, fold, &self.methods, &settings)?;
            let mut inner = curves(&study.each(inner, |inner| explore(study, inner, &self.methods, &settings))?);
            inner.retain(|point, _| explored.trials.contains_key(point));
            choice = smallest_good(&inner);
        }
        if let Some(share) = self.pca {
            explored.add_pca(study, fold, share)?;
        }
        Ok((explored, choice))
    }

    /// The features of a point when rows of all folds choose them, and the model's setting as tuned on all features.
    pub fn finally(&self, (method, family, size): Point) -> Result<(Vec<usize>, Setting)> {
        let (study, whole) = (self.study, Fold { train: self.thinned(&self.study.all_rows()), test: Vec::new() });
        if method == Method::Pca {
            let setting = study.tune(&whole.train, &[family], self.pca)?[0];
            return Ok(((0..study.numbers.names.len()).collect(), setting));
        }
        let ranker = method.ranker(family).unwrap_or(family);
        let settings = self.settings(&whole.train, &[family, ranker][..1 + usize::from(ranker != family)])?;
        let stage = study.stage(&whole, None)?;
        let finder = Finder::new(study, &whole, &stage, &[method]);
        let mut sets = finder.path(method, settings[&ranker])?.steps.into_iter().map(|step| step.features);
        let features = sets.find(|features| features.len() <= size).unwrap_or_default();
        Ok((features, settings[&family]))
    }
}
