//! Scores every method, model and size of set in a fold, and picks the smallest set that is as good as the best.

use std::collections::BTreeMap;

use super::Method;
use super::paths::{Finder, Path};
use crate::Result;
use crate::compute::stats::{argmax, deviation, mean};
use crate::learn::folds::Fold;
use crate::learn::metrics::ClassCounts;
use crate::learn::model::{Setting, search};
use crate::learn::study::{Stage, Study};
use crate::learn::{Family, Prediction};

/// A method, a model and a number of features. For PCA the number is zero, since each fold has its own.
pub type Point = (Method, Family, usize);
pub type Settings = BTreeMap<Family, Setting>;

pub struct Trial {
    pub features: Vec<usize>,
    pub predicted: Vec<u32>,
    pub f1: f64,
}

#[derive(Default)]
pub struct Explored {
    pub trials: BTreeMap<Point, Trial>,
    pub importances: BTreeMap<(Method, Family), Vec<f64>>,
    /// How many PCA kept.
    pub components: usize,
}

impl Trial {
    fn new(features: Vec<usize>, predicted: Vec<u32>, stage: &Stage) -> Self {
        Self { features, f1: ClassCounts::of(&stage.test.labels, &predicted, stage.test.classes).f1(), predicted }
    }
}

pub fn predict(study: &Study, setting: Setting, stage: &Stage, features: Option<&[usize]>) -> Result<Vec<u32>> {
    let subset = features.map(|features| [&stage.train, &stage.test].map(|rows| rows.with_columns(features)));
    let (train, test) = subset.as_ref().map_or((&stage.train, &stage.test), |[train, test]| (train, test));
    Ok(search(&[setting], (train, &test.x), study.compute, |found: Prediction| found.classes)?.swap_remove(0))
}

/// `methods` are those that keep features. `settings` has the study's families, and the forest if that ranks for any.
pub fn explore(study: &Study, fold: &Fold, methods: &[Method], settings: &Settings) -> Result<Explored> {
    let stage = study.stage(fold, None)?;
    let finder = Finder::new(study, fold, &stage, methods);
    let pairs: Vec<_> =
        methods.iter().flat_map(|&method| study.families.iter().map(move |&family| (method, family))).collect();
    let mut routes: Vec<_> = pairs.iter().map(|&(method, family)| (method, method.ranker(family))).collect();
    routes.sort();
    routes.dedup();
    let found =
        study.each(&routes, |&(method, ranker)| finder.path(method, settings[&ranker.unwrap_or(study.families[0])]))?;
    let paths: BTreeMap<_, Path> = routes.into_iter().zip(found).collect();
    let path = |method: Method, family| &paths[&(method, method.ranker(family))];

    // Methods often arrive at the same set, and a model that ranked has been scored already.
    let mut predictions = BTreeMap::new();
    for &(method, family) in &pairs {
        for step in &path(method, family).steps {
            let known = predictions.entry((family, &step.features)).or_insert(None);
            *known = known.take().or(step.predicted.clone().filter(|_| method.ranker(family) == Some(family)));
        }
    }
    let open: Vec<_> = predictions.iter().filter(|(_, known)| known.is_none()).map(|(&key, _)| key).collect();
    let scored = study.each(&open, |&(family, features)| {
        predict(study, study.for_features(settings[&family], features.len()), &stage, Some(features))
    })?;
    predictions.extend(open.into_iter().zip(scored.into_iter().map(Some)));

    let mut explored = Explored::default();
    for (method, family) in pairs {
        for step in &path(method, family).steps {
            let predicted = predictions[&(family, &step.features)].clone().unwrap_or_default();
            explored
                .trials
                .insert((method, family, step.features.len()), Trial::new(step.features.clone(), predicted, &stage));
        }
        explored.importances.insert((method, family), path(method, family).importances.clone());
    }
    study.compute.watch.step()?;
    Ok(explored)
}

impl Explored {
    /// Adds the models on principal components, tuned within the fold's training rows.
    pub fn add_pca(&mut self, study: &Study, fold: &Fold, share: f64) -> Result<()> {
        let (stage, settings) =
            (study.stage(fold, Some(share))?, study.tune(&fold.train, &study.families, Some(share))?);
        for (&family, predicted) in
            study.families.iter().zip(study.each(&settings, |&setting| predict(study, setting, &stage, None))?)
        {
            self.trials.insert(
                (Method::Pca, family, 0),
                Trial::new((0..study.numbers.names.len()).collect(), predicted, &stage),
            );
        }
        self.components = stage.train.x.ncols();
        study.compute.watch.step()
    }
}

/// The mean F1 and its standard error, of each point that all folds have.
pub fn curves(folds: &[Explored]) -> BTreeMap<Point, [f64; 2]> {
    let summarise = |point: &Point| {
        let scores = folds.iter().map(|fold| Some(fold.trials.get(point)?.f1)).collect::<Option<Vec<_>>>()?;
        let (f1, rows) = (mean(scores.iter().copied()), folds[0].trials[point].predicted.len() as f64);
        let error = if folds.len() > 1 {
            deviation(&scores) / (folds.len() as f64).sqrt()
        } else {
            (f1 * (1.0 - f1) / rows).sqrt()
        };
        Some((*point, [f1, error]))
    };
    folds.iter().take(1).flat_map(|first| first.trials.keys()).filter_map(summarise).collect()
}

/// The smallest set within one standard error of the best; of several, the one that scores highest.
/// PCA needs every column, and counts only if there is nothing else.
pub fn smallest_good(curves: &BTreeMap<Point, [f64; 2]>) -> Option<Point> {
    let only_pca = curves.keys().all(|point| point.0 == Method::Pca);
    let mut points: Vec<_> = curves.iter().filter(|(point, _)| only_pca || point.0 != Method::Pca).collect();
    points.sort_by(|a, b| a.0.2.cmp(&b.0.2).then(b.1[0].total_cmp(&a.1[0])));
    let [best, error] = *points.get(argmax(points.iter().map(|point| point.1[0])))?.1;
    points.into_iter().find(|point| point.1[0] >= best - error - 1e-12).map(|point| *point.0)
}
