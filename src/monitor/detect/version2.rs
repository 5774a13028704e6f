//! Detectors of format versions 1 and 2. They go on with one regime, and with weather that is only compared with its
//! range.

use serde::{Deserialize, Serialize};

use super::DetectMethod;
use super::alarms::{Open, Record};
use super::arrivals::Arrivals;
use super::baseline::Baseline;
use super::channels::Channels;
use super::conditional::Conditional;
use super::detector::{Detector, Fitted};
use super::ewma::Ewma;
use super::gaussian::Gaussian;
use super::input::Moment;
use super::projection::Projection;
use super::state::{Scorer, Screen, State};
use super::weather::{Column, Weather};
use crate::compute::stats::argsort_descending;
use crate::dataset::{Extraction, FlaggedWindows};
use crate::io::model::Stored;

#[derive(Serialize, Deserialize)]
pub struct StoredDetector {
    method: DetectMethod,
    channels: Channels,
    baseline_rows: usize,
    notes: Vec<String>,
    weather: Vec<(String, [f64; 2])>,
    #[serde(default)]
    flagged_in_baseline: FlaggedWindows,
    extraction: Option<Extraction>,
    scorer: StoredScorer,
    open: Option<StoredAlarm>,
    last: Option<(i64, Vec<f64>)>,
}

#[derive(Serialize, Deserialize)]
enum StoredScorer {
    Conditional(StoredConditional),
    Projection(Projection),
}

#[derive(Serialize, Deserialize)]
struct StoredConditional {
    gaussian: Gaussian,
    metric: Vec<f64>,
    levels: [f64; 2],
    smoothing: f64,
    smoothed: Vec<f64>,
    alarm: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredAlarm {
    start: Option<i64>,
    rows: usize,
    unseen_rows: usize,
    peak: f64,
    /// Each channel's part of the squared indicator.
    blame: Vec<f64>,
}

impl Stored for StoredDetector {
    const KIND: &str = Detector::KIND;
}

impl From<StoredDetector> for Detector {
    fn from(stored: StoredDetector) -> Self {
        let StoredDetector { method, channels, baseline_rows, notes, flagged_in_baseline, extraction, .. } = stored;
        let scorer = match stored.scorer {
            StoredScorer::Conditional(StoredConditional { gaussian, metric, levels, smoothing, smoothed, alarm }) => {
                let chart = Ewma::new(vec![metric], smoothing, smoothed);
                Scorer::Conditional(Conditional::new(Baseline::of(gaussian), vec![chart], levels, alarm))
            }
            StoredScorer::Projection(scorer) => Scorer::Projection(scorer),
        };
        let latest = Moment { time: stored.last.as_ref().map(|last| last.0), count: baseline_rows - 1, row: None };
        let open = stored.open.map(|StoredAlarm { start, rows, unseen_rows, peak, blame }| {
            let blamed = argsort_descending(&blame).into_iter().take(1).map(|at| channels.names[at].clone());
            let start = Moment { time: start, ..latest };
            Open::new(Record {
                start,
                end: latest,
                rows,
                unseen_rows,
                peak,
                channels: blamed.collect(),
                ..Record::default()
            })
        });
        let weather = stored.weather.into_iter().map(|(name, range)| Column::of_range(name, range));
        let screen =
            Screen { weather: Weather::of_columns(weather.collect()), rows: baseline_rows, ..Screen::default() };
        let has_values = stored.last.as_ref().is_some_and(|last| super::baseline::has_values(&last.1));
        let state = State {
            scorer,
            screen,
            open,
            ended: Vec::new(),
            latest: Some(latest),
            latest_data: has_values.then_some(latest),
        };
        let fitted = Fitted {
            method,
            channels,
            baseline_rows,
            notes,
            flagged_in_baseline,
            extraction,
            weather_extraction: None,
            levels: Vec::new(),
            shapes: None,
        };
        Self::new(fitted, state, Arrivals::up_to(stored.last))
    }
}
