use std::path::PathBuf;

use clap::Args;

use super::options::words;
use crate::{DetectMethod, DetectOptions, Model, Result, Until};

#[derive(Args)]
pub struct Detect {
    /// The healthy start of the table: a count of rows, or its last date
    #[arg(long, value_name = "ROWS|DATE")]
    baseline: Option<Until>,
    /// In place of --baseline: go on from the `model` that an earlier run saved, with its columns and settings
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// By default `conditional`, which scores each channel against what the others predict
    #[arg(long, ignore_case = true, value_parser = words::<DetectMethod>())]
    method: Option<DetectMethod>,
    /// Columns such as the temperature, to tell when it is outside the baseline's range
    #[arg(long, value_name = "COL", value_delimiter = ',')]
    weather: Vec<String>,
    /// For nlrmc: rows in the moving window; by default the baseline's
    #[arg(long, value_name = "ROWS")]
    window: Option<usize>,
    /// For nlrmc: weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√window
    #[arg(long)]
    lambda: Option<f64>,
    /// For nlrmc and pca: the share of the variance that is put down to the weather; by default 0.9
    #[arg(long, alias = "variance-share", value_name = "SHARE")]
    variance: Option<f64>,
    /// For an EWMA chart: the weight of the newest row; by default 0.2
    #[arg(long)]
    beta: Option<f64>,
    /// For an EWMA chart: the width of its limits, in standard deviations; by default 5
    #[arg(long)]
    rho: Option<f64>,
}

impl Detect {
    pub fn options(self) -> Result<DetectOptions> {
        let Self { baseline, from, method, weather, window, lambda, variance, beta, rho } = self;
        let from = from.map(Model::open).transpose()?;
        Ok(DetectOptions {
            baseline,
            from,
            method,
            weather,
            window,
            lambda,
            variance,
            beta,
            rho,
            ..DetectOptions::default()
        })
    }
}
