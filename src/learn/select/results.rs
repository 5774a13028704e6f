//! The tables and the report of a selection.

use std::collections::BTreeMap;

use crate::options::Words;
use arrow_array::RecordBatch;

use super::curves::{Explored, Point};
use super::{Choice, Method, Selected, anova, sensors};
use crate::compute::stats::{argmax, argsort_descending, mean};
use crate::io::table::columns::{floats, integers, table, texts};
use crate::learn::findings::{SHOWN_FEATURES, with_error};
use crate::learn::study::Study;
use crate::learn::{Family, Labelled, Protocol};
use crate::prose::{listed, percent, rounded};
use crate::report::{Axis, Chart, Page};

pub struct Results<'a> {
    study: &'a Study<'a>,
    folds: &'a [Explored],
    curves: &'a BTreeMap<Point, [f64; 2]>,
    all_rows: Labelled,
    importances: BTreeMap<(Method, Family), Vec<f64>>,
}

impl<'a> Results<'a> {
    pub fn new(study: &'a Study, folds: &'a [Explored], curves: &'a BTreeMap<Point, [f64; 2]>) -> Self {
        let all_rows = study.scaled(&study.all_rows());
        let ratios = anova(&all_rows);
        let over_folds = |key: &(Method, Family)| {
            let of = |feature: usize| {
                mean(folds.iter().map(|fold| fold.importances[key][feature]).filter(|value| !value.is_nan()))
            };
            (*key, if key.0 == Method::Anova { ratios.clone() } else { (0..ratios.len()).map(of).collect() })
        };
        Self { study, folds, curves, importances: folds[0].importances.keys().map(over_folds).collect(), all_rows }
    }

    pub fn choice(&self, point: Point) -> Choice {
        let ([f1, standard_error], (method, model, size)) = (self.curves[&point], point);
        let components = mean(self.folds.iter().map(|fold| fold.components as f64)).round() as usize;
        Choice {
            method: Some(method),
            model,
            features: if method == Method::Pca { components } else { size },
            f1,
            standard_error,
        }
    }

    /// Of equal scores, that with the fewest features.
    fn best(&self, among: impl Fn(&Point) -> bool) -> Option<Choice> {
        let mut points: Vec<_> = self.curves.keys().copied().filter(among).collect();
        points.sort_by_key(|point| point.2);
        points.get(argmax(points.iter().map(|point| self.curves[point][0]))).map(|&point| self.choice(point))
    }

    pub fn comparison(&self) -> Vec<Choice> {
        let whole = self
            .best(|point| point.2 == self.study.numbers.names.len())
            .map(|choice| Choice { method: None, ..choice });
        whole.into_iter().chain(Method::ALL.iter().filter_map(|&method| self.best(|point| point.0 == method))).collect()
    }

    pub fn tables(&self) -> Vec<(&'static str, RecordBatch)> {
        let choices: Vec<_> = self.curves.keys().map(|&point| (point.0, self.choice(point))).collect();
        let curves = table([
            ("method", texts(choices.iter().map(|row| row.0.to_string()))),
            ("model", texts(choices.iter().map(|row| row.1.model.to_string()))),
            ("features", integers(choices.iter().map(|row| row.1.features))),
            ("f1", floats(choices.iter().map(|row| row.1.f1))),
            ("standard_error", floats(choices.iter().map(|row| row.1.standard_error))),
        ]);
        let rows = || {
            let all = self.importances.iter().flat_map(|(key, values)| {
                self.study.numbers.names.iter().zip(values).map(move |(name, &value)| (key, name, value))
            });
            all.filter(|row| !row.2.is_nan())
        };
        let importance = table([
            ("method", texts(rows().map(|row| row.0.0.to_string()))),
            ("model", texts(rows().map(|row| row.0.1.to_string()))),
            ("feature", texts(rows().map(|row| row.1))),
            ("importance", floats(rows().map(|row| row.2))),
        ]);
        vec![("curves", curves), ("importance", importance)]
    }

    pub fn page(&self, summary: &Selected, features: &[usize], predicted: &[u32]) -> Page {
        let mut page = Page::new("Selection of features", &self.study.path, &summary.finding, &summary.study.notes);
        let row = |name: String, choice: &Choice| {
            let f1 = with_error(choice.f1, choice.standard_error);
            [name, choice.model.to_string(), choice.features.to_string(), f1]
        };
        let name = |choice: &Choice| choice.method.map_or("all features".into(), |method| method.to_string());
        let rows = summary
            .comparison
            .iter()
            .map(|choice| row(name(choice), choice))
            .chain([row(format!("chosen: {}", name(&summary.choice)), &summary.choice)]);
        let text = match self.study.protocol {
            Protocol::Nested => {
                "Below is each method's best point, with its standard error. The best of many scores is optimistic. The score at the top is not, since each fold repeated the whole selection on its own training rows."
            }
            Protocol::Paper => "Below is each method's best point, with its standard error.",
        };
        page.section("The methods", format!("{} {text}", summary.study.method()))
            .table(["method", "model", "features", "F1"], rows);

        page.section("Score against the number of features", "For each method, the best model at each size.")
            .figure(self.chart(summary).draw("F1 against the number of features"));
        self.report_models(&mut page);
        let ratios = anova(&self.all_rows);
        let order = argsort_descending(&features.iter().map(|&feature| ratios[feature]).collect::<Vec<_>>());
        let rows = order.iter().take(3 * SHOWN_FEATURES).map(|&at| {
            let folds = (summary.chosen_in_folds[at] * self.folds.len() as f64).round();
            [
                summary.descriptions[at].with_unit(),
                format!("{folds} of {}", self.folds.len()),
                rounded(ratios[features[at]]),
            ]
        });
        let text = format!(
            "The smallest set within one standard error of the best. Two folds' sets overlap by {} on average; where that is low, other features would do as well.",
            percent(summary.stability)
        );
        page.section("The chosen features", text).table(["feature", "folds that chose it", "ANOVA F"], rows);
        sensors::report(&summary.sensors, &mut page);
        self.study.report_confusion(predicted, &mut page);
        let mut leading = argsort_descending(&ratios);
        leading.sort_by_key(|feature| features.binary_search(feature).is_err());
        self.report_importances(&summary.choice, ratios, &mut page);
        self.study.report_likeness(&self.all_rows, &leading, &mut page);

        let duplicates: Vec<_> =
            summary.duplicate_columns.iter().map(|(name, first)| format!("{name} (as {first})")).collect();
        let lists = [("constant", &summary.constant_columns), ("duplicate", &duplicates)]
            .into_iter()
            .filter(|list| !list.1.is_empty());
        if let rows @ [_, ..] = &lists.map(|(kind, names)| [kind.into(), listed(names)]).collect::<Vec<_>>()[..] {
            page.section("Set aside", "These columns add nothing.").table(["kind", "columns"], rows.iter().cloned());
        }
        page
    }

    fn report_models(&self, page: &mut Page) {
        let row = |&family: &Family| {
            let whole = self.best(|point| point.1 == family && point.2 == self.study.numbers.names.len());
            let best = self.best(|point| point.1 == family)?;
            let whole = percent(whole.map_or(f64::NAN, |choice| choice.f1));
            Some([family.title().into(), whole, percent(best.f1), best.features.to_string(), best.method?.to_string()])
        };
        page.section("The models", "The F1 score is 100% when every held-out row is classified correctly.").table(
            ["model", "F1 with all features", "best F1", "features", "method"],
            self.study.families.iter().filter_map(row),
        );
    }

    fn chart(&self, summary: &Selected) -> Chart {
        let mut chart = Chart::new(Axis::Logarithmic("features".into()), Axis::Linear("F1, %".into()), 340.0);
        for (colour, &method) in Method::ALL.iter().enumerate() {
            let mut best = BTreeMap::new();
            for choice in self.curves.keys().filter(|point| point.0 == method).map(|&point| self.choice(point)) {
                let f1: &mut f64 = best.entry(choice.features).or_default();
                *f1 = f1.max(choice.f1);
            }
            let points: Vec<_> = best.into_iter().map(|(size, f1)| [size as f64, 100.0 * f1]).collect();
            chart = if points.len() == 1 {
                chart.dots(&method.to_string(), colour, points)
            } else {
                chart.line(&method.to_string(), colour, points)
            };
        }
        let ends = [1, self.study.numbers.names.len()].map(|size| [size as f64, 100.0 * summary.chance.f1]);
        chart.dashes("chance", 5, ends).dots("chosen", 5, [[summary.choice.features as f64, 100.0 * summary.choice.f1]])
    }

    fn report_importances(&self, choice: &Choice, ratios: Vec<f64>, page: &mut Page) {
        let own = choice.method.and_then(|method| Some((method, self.importances.get(&(method, choice.model))?)));
        let (values, text, label): (_, _, fn(f64) -> String) = match own {
            Some((Method::Rfe, values)) => {
                (values, "Each feature's share of the ranking model's importance, before any was dropped.", percent)
            }
            Some((Method::Permutation, values)) => {
                (values, "How far F1 falls when a feature's values are shuffled.", percent)
            }
            _ => (
                &ratios,
                "How well each feature separates the states on its own: the F statistic of an analysis of variance (ANOVA).",
                rounded,
            ),
        };
        self.study.report_importances(values, text, label, page);
    }
}
