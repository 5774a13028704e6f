//! Novelty detection: learns a healthy baseline, and raises an alarm when later rows leave it.

mod alarms;
mod channels;
mod conditional;
mod detector;
mod gaussian;
mod projection;
mod reduction;
mod results;

use serde::{Deserialize, Serialize};

use crate::dataset::{Data, Dataset, FlaggedWindows, Until};
use crate::{Error, Model, Outcome, Result, Run};
pub use alarms::Alarm;
use detector::Detector;

/// How rows are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DetectMethod {
    /// Each channel against what the others predict.
    Conditional,
    /// Matrix completion in a moving window, then as `pca`.
    Nlrmc,
    /// The Mahalanobis distance outside the main components, on an EWMA chart.
    Pca,
    /// The plain Mahalanobis distance, on an EWMA chart.
    Mahalanobis,
}

crate::options::words!(DetectMethod {
    Conditional: "conditional",
    Nlrmc: "nlrmc",
    Pca: "pca",
    Mahalanobis: "mahalanobis"
});

/// What to take as healthy, and how to score the rest.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectOptions {
    /// The healthy start of the table: a count of rows, or its last date.
    pub baseline: Option<Until>,
    /// Go on from the state that an earlier run saved, with its columns and settings.
    #[serde(skip)]
    pub from: Option<Model>,
    /// How rows are scored; by default `conditional`.
    pub method: Option<DetectMethod>,
    /// Columns such as the temperature, to tell when it is outside the baseline's range.
    pub weather: Vec<String>,
    /// For nlrmc: rows in the moving window; by default the baseline's.
    pub window: Option<usize>,
    /// For nlrmc: weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√window.
    pub lambda: Option<f64>,
    /// For nlrmc and pca: the share of the variance that is put down to the weather; by default 0.9.
    pub variance: Option<f64>,
    /// For an EWMA chart: the weight of the newest row; by default 0.2.
    pub beta: Option<f64>,
    /// For an EWMA chart: the width of its limits, in standard deviations; by default 5.
    pub rho: Option<f64>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// The summary of [`detect`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Detection {
    /// The result in words.
    pub finding: String,
    /// How rows were scored.
    pub method: DetectMethod,
    /// The columns that are monitored.
    pub columns: Vec<String>,
    /// Of the run that learned it.
    pub baseline_rows: usize,
    /// In this run.
    pub monitored_rows: usize,
    /// Those of them in alarm.
    pub alarm_rows: usize,
    /// Earliest first.
    pub alarms: Vec<Alarm>,
    /// Monitored rows in weather that the baseline never had.
    pub unseen_weather_rows: usize,
    /// The baseline's windows whose faulty channels were left out of it.
    pub flagged_windows: FlaggedWindows,
    /// Monitored windows with a faulty channel. They are scored as they are.
    pub flagged_monitored_windows: FlaggedWindows,
    /// Steps of NLRMC's solver.
    pub iterations: usize,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// One row on the control chart.
#[derive(Clone, Copy)]
struct Reading {
    indicator: f64,
    lower: f64,
    /// The limit in force, so that the alarm is on exactly when the indicator is outside.
    upper: f64,
    alarm: bool,
}

/// The shortest baseline that says anything about so many channels.
fn least_rows(channels: usize) -> usize {
    (5 * channels).max(20)
}

impl DetectOptions {
    fn method(&self) -> DetectMethod {
        self.method.unwrap_or(DetectMethod::Conditional)
    }

    fn check(&self, data: &Data) -> Result<()> {
        super::complete::check_lambda(self.lambda)?;
        let of_nlrmc = self.window.is_some() || self.lambda.is_some();
        let of_chart = self.beta.is_some() || self.rho.is_some();
        let any = of_nlrmc || of_chart || self.variance.is_some() || !data.columns.is_empty();
        let problem = match self.method() {
            _ if self.baseline.is_some() == self.from.is_some() => {
                "give either ‹baseline› or ‹from›: the last healthy date or a count of rows, or an earlier model"
            }
            _ if self.from.is_some() && any => "with ‹from›, the columns and settings are the model's",
            _ if self.variance.is_some_and(|share| !(0.0..1.0).contains(&share)) => {
                "‹variance› is a share below 1, such as 0.9"
            }
            _ if self.beta.is_some_and(|beta| !(beta > 0.0 && beta <= 1.0)) => "‹beta› must be above 0 and at most 1",
            _ if self.rho.is_some_and(|rho| !(rho > 0.0 && rho.is_finite())) => "‹rho› must be above zero",
            DetectMethod::Conditional | DetectMethod::Pca | DetectMethod::Mahalanobis if of_nlrmc => {
                "‹window› and ‹lambda› need ‹method› nlrmc"
            }
            DetectMethod::Conditional | DetectMethod::Mahalanobis if self.variance.is_some() => {
                "‹variance› needs ‹method› nlrmc or pca"
            }
            DetectMethod::Conditional if of_chart => "‹beta› and ‹rho› need ‹method› nlrmc, pca or mahalanobis",
            _ => return Ok(()),
        };
        Err(Error::Settings(problem.into()))
    }
}

/// Scores each row after the baseline from that row and earlier ones alone.
///
/// The tables are `novelty` and `alarms`. The model holds the state after the last row, to go on from.
pub fn detect(data: &Data, options: &DetectOptions, run: &Run) -> Result<Outcome<Detection>> {
    options.check(data)?;
    run.install(|compute| {
        let saved: Option<Detector> = options.from.as_ref().map(Model::decode).transpose()?;
        if let Some(method) =
            saved.as_ref().map(|saved| saved.method).filter(|&own| options.method.is_some_and(|asked| asked != own))
        {
            return Err(Error::Settings(format!("the model's method is {method:?}").to_lowercase()));
        }
        let mut table = Dataset::open(data, &[], saved.as_ref().map_or(&[], |saved| &saved.channels.names))?;
        let mut order = table.chronology()?;
        let (mut detector, input) = match (saved, &options.baseline) {
            (Some(saved), _) => saved.resume(&mut table, &order)?,
            (None, until) => {
                let rows = until.as_ref().map_or(Ok(0), |until| table.rows_until(&order, until))?;
                Detector::fit(&mut table, &order, rows, options, &compute.watch)?
            }
        };
        order.notes.extend(table.notes(compute.spelling));
        let scored = detector.monitor(&input, &order, &compute.watch)?;
        Ok(results::outcome(&detector, &table.path, &input, &order, scored, compute.spelling).of(data))
    })
}
