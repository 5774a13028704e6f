//! Monitoring without labels: matrix completion, novelty detection and regression.

pub mod check;
mod complete;
mod detect;
mod nlrmc;
mod regress;
mod scales;

pub use complete::{CompleteOptions, Completion, complete};
pub use detect::{Alarm, Change, DetectMethod, DetectOptions, Detection, SensorFault, Status, detect};
pub use regress::{Errors, RegressOptions, Regression, Regressor, regress, time_boosting};

use crate::dataset::Chronology;
use crate::io::read::calendar::{self, DAY};
use crate::report::Axis;

const YEAR: f64 = 365.25 * DAY as f64;

impl Chronology {
    fn axis(&self) -> Axis {
        if self.dated { Axis::Dates } else { Axis::Linear("row".into()) }
    }

    fn dates(&self) -> Option<&[i64]> {
        self.times.as_deref().filter(|_| self.dated)
    }

    /// Of the `at`th earliest row.
    fn date(&self, at: usize) -> Option<i64> {
        self.dates().map(|dates| dates[at])
    }

    /// Where that row lies on [`Self::axis`].
    fn place(&self, at: usize) -> f64 {
        self.date(at).map_or(self.rows[at] as f64, |time| time as f64)
    }
}

fn day_and_time(time: i64) -> String {
    to_the_minute(&calendar::format(time))
}

/// Of a time in ISO 8601. At midnight it is only the day.
fn to_the_minute(time: &str) -> String {
    time[..16].replace("T00:00", "").replace('T', " ")
}
