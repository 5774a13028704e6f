//! Every row since the start of the baseline, in a few hundred periods, for the charts.

use serde::{Deserialize, Serialize};

use super::Reading;

/// With more, every two neighbours are joined.
const MOST_PERIODS: usize = 800;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    pub periods: Vec<Period>,
    /// Each holds up to two to this power of rows.
    joins: u32,
}

/// The fields have short names in a model, which holds hundreds of periods.
#[derive(Clone, Serialize, Deserialize)]
pub struct Period {
    /// Of its last row, on the axis of a chart.
    #[serde(rename = "p")]
    pub place: f64,
    #[serde(rename = "r")]
    rows: usize,
    /// The highest indicator, with its lower and upper limit. NaN if no row was judged.
    #[serde(rename = "i")]
    pub peak: [f32; 3],
    /// The sum and the count of the values of each series.
    #[serde(rename = "s")]
    sums: Vec<(f32, u32)>,
}

impl Period {
    pub fn mean(&self, series: usize) -> f64 {
        f64::from(self.sums[series].0) / f64::from(self.sums[series].1)
    }

    fn raise(&mut self, peak: [f32; 3]) {
        if peak[0] > self.peak[0] || self.peak[0].is_nan() {
            self.peak = peak;
        }
    }
}

impl History {
    /// A row of the baseline has no reading.
    pub fn add(&mut self, place: f64, reading: Option<&Reading>, values: impl Iterator<Item = f64> + Clone) {
        let is_full = |history: &Self| history.periods.last().is_none_or(|last| last.rows >= 1 << history.joins);
        if self.periods.len() == MOST_PERIODS && is_full(self) {
            self.join_neighbours();
        }
        if is_full(self) {
            self.periods.push(Period {
                place,
                rows: 0,
                peak: [f32::NAN; 3],
                sums: vec![(0.0, 0); values.clone().count()],
            });
        }
        let period = self.periods.last_mut().expect("one was just added");
        (period.place, period.rows) = (place, period.rows + 1);
        if let Some(reading) = reading.filter(|reading| reading.is_judged) {
            period.raise([reading.indicator, reading.lower, reading.upper].map(|value| value as f32));
        }
        let mut sums = period.sums.iter_mut();
        values.for_each(|value| {
            if let Some((sum, count)) = sums.next().filter(|_| !value.is_nan()) {
                (*sum, *count) = (*sum + value as f32, *count + 1);
            }
        });
    }

    fn join_neighbours(&mut self) {
        let join = |[first, second]: &[Period; 2]| {
            let sums = first.sums.iter().zip(&second.sums).map(|(a, b)| (a.0 + b.0, a.1 + b.1)).collect();
            let mut joined = Period { place: second.place, rows: first.rows + second.rows, peak: first.peak, sums };
            joined.raise(second.peak);
            joined
        };
        self.periods = self.periods.as_chunks().0.iter().map(join).collect();
        self.joins += 1;
    }

    pub fn rows_per_period(&self) -> usize {
        1 << self.joins
    }
}
