//! Novelty detection: learns a healthy baseline, and raises an alarm when later rows leave it.

mod alarms;
mod arrivals;
mod baseline;
mod channels;
mod conditional;
mod detector;
mod ewma;
mod explain;
mod finding;
mod fit;
mod gaussian;
mod health;
mod history;
mod input;
mod notes;
mod page;
mod projection;
mod reduction;
mod regimes;
mod repeats;
mod results;
mod state;
mod table;
mod version2;
mod weather;
mod weather_effect;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::dataset::{Data, Dataset, Until};
use crate::modal::{Locator, Sensors, TrackFolder};
use crate::{Error, Model, Outcome, Result, Run};
pub use alarms::Alarm;
use detector::Detector;
pub use explain::Change;
use explain::Explainer;
use fit::Sources;
use results::Results;
pub use results::{Detection, SensorFault, Status};
use state::Context;
use table::WeatherTable;

const LONGEST_TITLE: usize = 200;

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
    /// The healthy period at the start of the table: its last date, or a count of rows.
    pub baseline: Option<Until>,
    /// Go on from the state that an earlier run saved, with its columns and settings.
    #[serde(skip)]
    pub from: Option<Model>,
    /// How rows are scored; by default `conditional`.
    pub method: Option<DetectMethod>,
    /// Columns such as the temperature, which explain the others and raise no alarm themselves.
    pub weather: Vec<String>,
    /// A table of weather to join by time: the columns that `weather` names, or else all its numbers.
    pub weather_table: Option<PathBuf>,
    /// A table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`. With a folder from
    /// [`track`](crate::track), it places each alarm on the structure.
    pub sensors: Option<PathBuf>,
    /// Of the report, such as the structure's name.
    pub title: Option<String>,
    /// For nlrmc: rows in the moving window; by default the baseline's.
    pub window: Option<usize>,
    /// For nlrmc: weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√window.
    pub lambda: Option<f64>,
    /// For nlrmc and pca: the fraction of the variance that is attributed to the weather; by default 0.9.
    pub variance: Option<f64>,
    /// For nlrmc, pca and mahalanobis: the weight of the newest row in the exponentially weighted moving average
    /// (EWMA); by default 0.2.
    pub beta: Option<f64>,
    /// For nlrmc, pca and mahalanobis: the width of the EWMA chart's control limits, in standard deviations; by default 5.
    pub rho: Option<f64>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// One row on the control chart.
#[derive(Clone, Copy)]
struct Reading {
    indicator: f64,
    lower: f64,
    /// The limit in force, beyond which the alarm is on.
    upper: f64,
    alarm: bool,
    /// It had the values that the method needs.
    is_judged: bool,
}

/// The shortest baseline that says anything about so many channels.
fn least_rows(channels: usize) -> usize {
    (5 * channels).max(20)
}

impl DetectOptions {
    fn method(&self) -> DetectMethod {
        self.method.unwrap_or(DetectMethod::Conditional)
    }

    /// Those that it reads besides the table.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.weather_table.clone().into_iter().chain(self.sensors.clone())
    }

    fn check_model(&self, saved: &Detector) -> Result<()> {
        let problem = match saved.fitted.method {
            own if self.method.is_some_and(|asked| asked != own) => format!("the model's method is {own}"),
            _ if self.weather_table.is_some() && saved.state.screen.weather.columns.is_empty() => {
                "the model was fitted without weather; to use ‹weather_table›, fit it again with ‹baseline›".into()
            }
            _ if self.sensors.is_some() && saved.fitted.shapes.is_none() => {
                "the model was fitted without mode shapes; to use ‹sensors›, fit it again with ‹baseline›".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Settings(problem))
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
            _ if self.sensors.is_some() && data.tracked_frequencies().is_none() => {
                "‹sensors› needs mode shapes: give the folder that `track` wrote as the table"
            }
            _ if self.title.as_ref().is_some_and(|title| title.chars().count() > LONGEST_TITLE) => {
                "‹title› may have up to 200 characters"
            }
            _ if self.variance.is_some_and(|share| !(0.0..1.0).contains(&share)) => {
                "‹variance› must be a fraction below 1, such as 0.9"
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
/// The tables are `novelty`, `alarms` and, with `sensors`, `locations`. The model holds the state after the last row, to
/// go on from.
pub fn detect(data: &Data, options: &DetectOptions, run: &Run) -> Result<Outcome<Detection>> {
    options.check(data)?;
    let sensors = options.sensors.as_deref().map(Sensors::read).transpose()?;
    crate::compute::thread_pool(run.threads)?.install(|| {
        let saved = options.from.as_ref().map(Detector::open).transpose()?;
        saved.iter().try_for_each(|saved| options.check_model(saved))?;
        let needed = saved.as_ref().map_or(options.weather.clone(), |saved| saved.state.screen.weather.names());
        let mut dataset = Dataset::open(data, &[], saved.as_ref().map_or(&[], |saved| &saved.fitted.channels.names))?;
        let weather =
            options.weather_table.as_deref().map(|path| WeatherTable::open(path, &needed, &dataset)).transpose()?;
        let sources =
            Sources { order: dataset.chronology()?, weather, tracks: TrackFolder::open(data)?, table: &mut dataset };
        let (mut detector, mut table, plan) = match saved {
            Some(saved) => saved.resume(sources)?,
            None => fit::fit(sources, options, &run.watch)?,
        };
        table.notes.extend(dataset.notes(run.spelling));
        table.notes.extend(table.weather_table.take().into_iter().flat_map(|weather| weather.notes(run.spelling)));
        drop(dataset);
        detector.sensors = sensors.or(detector.sensors);
        detector.title = options.title.clone().or(detector.title);

        let (title, seen_until) = (detector.title.clone(), detector.arrivals.last().filter(|_| options.from.is_some()));
        let (fitted, sensors, mut running) = detector.split();
        let (baseline, shapes) = (running.state.scorer.baseline(), fitted.shapes.as_ref());
        let locator = sensors.zip(shapes).map(|(sensors, shapes)| Locator::new(shapes, sensors)).transpose()?;
        let explainer = Explainer { baseline: &baseline, channels: &fitted.channels, infos: &table.infos };
        let context = Context { explainer, station: &table.weather.station, shapes, locator, watch: &run.watch };
        let scored = running.follow(&table.input, &plan, &context)?;
        let results = Results::new(fitted, running.state, &table, &plan, &context, scored);
        let summary = results.summary(options, seen_until, run.spelling);
        let (tables, page) = (results.tables(&summary), page::page(&results, &summary, title.as_deref(), &data.path));
        let mut outcome = Outcome::new(summary, tables, Some(detector.into_model(table, &plan)), page).of(data);
        outcome.inputs.extend(options.files());
        Ok(outcome)
    })
}
