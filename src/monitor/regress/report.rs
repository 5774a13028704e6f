//! The report of a regression: all targets side by side, and then the charts of each.

use std::ops::Range;
use std::path::Path;

use super::effects::{Effect, PARTS};
use super::response::Predicted;
use super::results::{Regression, Target};
use crate::compute::stats::mean;
use crate::prose::{percent, rounded};
use crate::report::{Axis, Chart, Page, bars};

/// Of more, those with the most warnings have charts.
const CHARTED_TARGETS: usize = 24;
/// Curves of partial dependence for a single target, and for each of several.
const SHOWN_INPUTS: [usize; 2] = [6, 2];

pub fn page(summary: &Regression, path: &Path, targets: &[Target]) -> Page {
    let mut page = Page::new("Response against loads", path, &summary.finding, &summary.notes);
    let row = |Target { summary, predicted, .. }: &Target| {
        [
            summary.target.clone(),
            rounded(summary.band),
            summary.test.rows.to_string(),
            summary.test.warnings.to_string(),
            predicted.later().next_back().map_or("–".into(), |row| predicted.when(row)),
            rounded(summary.test.mae),
            rounded(summary.hst_test.mae),
        ]
    };
    let mut text = "The prediction blends boosted trees with a ridge regression. A warning is a measurement outside the band. The errors are mean absolute errors; HST is the usual hydrostatic-season-time model.".to_owned();
    if targets.len() > CHARTED_TARGETS {
        text += &format!(" The {CHARTED_TARGETS} targets with the most warnings have charts below.");
    }
    page.section("After training", text).table(
        ["target", "band, each way", "measurements", "warnings", "last measured", "error", "error of HST"],
        targets.iter().map(row),
    );
    if targets[0].predicted.loads.dated {
        let row = |Target { summary, .. }: &Target| {
            let [level, season, time] =
                PARTS.map(|part| percent(summary.shares.get(part).map_or(f64::NAN, |&share| share)));
            [summary.target.clone(), level, season, time]
        };
        let text = format!(
            "Each effect's share of the variance in training, by the HST model with {} as the level. The effect of time is the part that does not reverse, such as creep or swelling.",
            summary.inputs[0]
        );
        page.section("Level, season and time", text)
            .table(["target", "level", "season", "time"], targets.iter().map(row));
    }
    let mut charted = Vec::from_iter(targets);
    if targets.len() > CHARTED_TARGETS {
        charted.sort_by_key(|own| std::cmp::Reverse(own.summary.test.warnings));
    }
    for target in charted.into_iter().take(CHARTED_TARGETS) {
        target.report_series(&mut page);
        target.report_causes(SHOWN_INPUTS[usize::from(targets.len() > 1)], &mut page);
    }
    page
}

impl Target<'_> {
    /// From the first measurement to the last, or to the end of the table if none follows training.
    fn shown(&self) -> Range<usize> {
        let Predicted { observed, .. } = self.predicted;
        let first = observed.iter().position(|value| !value.is_nan()).unwrap_or(0);
        first..self.predicted.later().next_back().map_or(observed.len(), |last| last + 1)
    }

    fn chart(&self, title: String, height: f64) -> Chart {
        Chart::new(self.predicted.loads.order.axis(), Axis::Linear(title), height)
    }

    fn report_series(&self, page: &mut Page) {
        let (own, name, band) = (self.predicted, &self.summary.target, self.summary.band);
        let (order, training, shown) = (&own.loads.order, own.loads.training, self.shown());
        // `origin` is taken from every value.
        let drawn = |chart: Chart, origin: &dyn Fn(usize) -> f64| {
            let expected = |row: usize| own.values[row] - origin(row);
            let measured = |warning: bool| {
                let is_chosen = move |&row: &usize| warning == (row >= training && own.is_warning(row));
                let rows = shown.clone().filter(|&row| !own.observed[row].is_nan()).filter(is_chosen);
                rows.map(|row| [order.place(row), own.observed[row] - origin(row)])
            };
            let limits = |row: usize| [order.place(row), expected(row) - band, expected(row) + band];
            chart
                .band("warning band", (training..shown.end).map(limits))
                .line("predicted", 0, shown.clone().map(|row| [order.place(row), expected(row)]))
                .dots("measured", 5, measured(false))
                .dots("outside the band", 1, measured(true))
        };
        let text = format!(
            "{} The lower chart shows the residuals, measured less predicted. The band starts where training ends. It reaches twice the RMS error made when a training year was predicted from the years before it.",
            self.summary.finding
        );
        page.section(&format!("{name}: measured against predicted"), text)
            .figure(drawn(self.chart(self.info.with_unit(), 280.0), &|_| 0.0).draw("Measured against predicted"))
            .figure(drawn(self.chart("residual".into(), 220.0), &|row| own.values[row]).draw("Residuals over time"));
    }

    fn report_causes(&self, curves: usize, page: &mut Page) {
        let (own, name) = (self.predicted, &self.summary.target);
        if own.loads.dated {
            let training = self.shown().start..own.loads.training;
            let chart =
                PARTS.iter().enumerate().fold(self.chart(self.info.with_unit(), 240.0), |chart, (part, name)| {
                    let centre = mean(training.clone().map(|row| own.parts(row)[part]));
                    let points = self.shown().map(|row| [own.loads.order.place(row), own.parts(row)[part] - centre]);
                    chart.line(name, [0, 2, 1][part], points)
                });
            page.section(
                &format!("{name}: level, season and time"),
                "The three effects of the HST model, each about its mean in training.",
            )
            .figure(chart.draw("The effects of level, season and time"));
        }
        let influences = self.effects.iter().take(25).map(|own| (own.name, own.influence, percent(own.influence)));
        let text = format!(
            "The bars show each input's importance in the boosted trees, including its moving averages. The curves are the mean prediction while one input is held at a value (partial dependence). The settings are {}.",
            self.summary.settings
        );
        let section = page.section(&format!("{name}: what drives it"), text);
        section.figure(bars("Influences", &Vec::from_iter(influences)));
        for Effect { name, curve, .. } in self.effects.iter().take(curves) {
            let chart = Chart::new(Axis::Linear((*name).into()), Axis::Linear(self.info.with_unit()), 200.0);
            section.figure(chart.line("", 0, curve.iter().copied()).draw(name));
        }
    }
}
