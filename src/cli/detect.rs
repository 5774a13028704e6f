use std::path::PathBuf;

use clap::Args;

use super::options::{Common, words};
use super::{Done, analyse};
use crate::{DetectMethod, DetectOptions, Model, Result, Status, Until};

pub const EXAMPLES: &str = "Examples:\n  \
    spanwise detect tracks/ --baseline 2025-03-31 --weather-table station.csv --sensors sensors.csv -o watch/\n  \
    spanwise detect tracks/ --from watch/model --weather-table station.csv --fail-on-alarm -o watch/ --overwrite";

#[derive(Args)]
pub struct Detect {
    /// The healthy period at the start of the table: its last date, or a count of rows
    #[arg(long, value_name = "ROWS|DATE")]
    baseline: Option<Until>,
    /// In place of --baseline: continue from the `model` that an earlier run saved, with its columns and settings
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// The detector. `conditional`, the default, compares each column with what the others predict. The others are
    /// noisy low-rank matrix completion, principal component analysis and the Mahalanobis distance
    #[arg(long, ignore_case = true, value_parser = words::<DetectMethod>())]
    method: Option<DetectMethod>,
    /// Columns such as the temperature, which explain the others and raise no alarm themselves
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    weather: Vec<String>,
    /// A table of weather to join by time: the columns that --weather names, or else all its numbers
    #[arg(long, value_name = "FILE")]
    weather_table: Option<PathBuf>,
    /// A table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`, to locate a change from the
    /// mode shapes
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// The title of the report, such as the structure's name
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Exit with status 4 if there is an alarm, or no data
    #[arg(long)]
    fail_on_alarm: bool,
    /// For nlrmc: rows in the moving window; by default the baseline's
    #[arg(long, value_name = "ROWS")]
    window: Option<usize>,
    /// For nlrmc: weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√window
    #[arg(long)]
    lambda: Option<f64>,
    /// For nlrmc and pca: the fraction of the variance that is attributed to the weather; by default 0.9
    #[arg(long, alias = "variance-share", value_name = "SHARE")]
    variance: Option<f64>,
    /// For nlrmc, pca and mahalanobis: the weight of the newest row in the exponentially weighted moving average
    /// (EWMA); by default 0.2
    #[arg(long)]
    beta: Option<f64>,
    /// For nlrmc, pca and mahalanobis: the width of the EWMA chart's control limits, in standard deviations; by default 5
    #[arg(long)]
    rho: Option<f64>,
}

pub fn run(arguments: analyse::Arguments<Detect>, common: &Common) -> Result<Done> {
    let fails = arguments.options.fail_on_alarm;
    let outcome = analyse::printed(arguments, |data, flags, run| crate::detect(data, &flags.options()?, run), common)?;
    Ok(if fails && outcome.summary.status != Status::Ok { Done::NotOk } else { Done::Wholly })
}

impl Detect {
    fn options(self) -> Result<DetectOptions> {
        let Self {
            baseline, method, weather, weather_table, sensors, title, window, lambda, variance, beta, rho, ..
        } = self;
        let from = self.from.map(Model::open).transpose()?;
        let chart = DetectOptions { window, lambda, variance, beta, rho, ..DetectOptions::default() };
        Ok(DetectOptions { baseline, from, method, weather, weather_table, sensors, title, ..chart })
    }
}
