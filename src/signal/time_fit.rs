//! When each row of an unbroken stretch was sampled: its stamps, with their jitter and rounding averaged out.

use super::Piece;
use crate::io::read::Times;
use crate::io::read::calendar::SECOND;

/// Stamps are summed in groups of this many.
const GROUP_ROWS: u64 = 512;
/// The groups behind one knot, and more where several rows share a stamp.
const KNOT_GROUPS: [usize; 2] = [16, 128];

/// Straight lines between knots, which follow a clock's drift. Times are in nanoseconds from the first stamp.
pub struct TimeFit {
    /// At least two, each a row and its time.
    knots: Vec<[f64; 2]>,
}

pub struct TimeFitter {
    first: i64,
    period: f64,
    rows: u64,
    /// For each group, how much later its stamps are in sum than the nominal rate would have them.
    lateness: Vec<f64>,
    has_shared_stamps: bool,
}

impl TimeFitter {
    pub fn new(first: i64, rate: f64) -> Self {
        Self { first, period: SECOND as f64 / rate, rows: 0, lateness: Vec::new(), has_shared_stamps: false }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn push(&mut self, piece: &Piece) {
        let (start, rows, since) = (self.rows, piece.block.rows(), |time: i64| time.saturating_sub(self.first) as f64);
        let mut done = 0;
        while done < rows {
            let count = (rows - done).min((GROUP_ROWS - self.rows % GROUP_ROWS) as usize);
            let late = if let Times::Each(times) = &piece.block.times {
                let times = &times[done..done + count];
                self.has_shared_stamps |= times.windows(2).fold(false, |any, pair| any | (pair[0] == pair[1]));
                let steps = times.iter().map(|time| i128::from(time - times[0])).sum::<i128>() as f64;
                since(times[0]) + steps / count as f64 - (self.rows as f64 + (count - 1) as f64 / 2.0) * self.period
            } else {
                since(piece.span[0]) - start as f64 * self.period
            };
            let group = (self.rows / GROUP_ROWS) as usize;
            self.lateness.resize(group + 1, 0.0);
            self.lateness[group] += late * count as f64;
            (done, self.rows) = (done + count, self.rows + count as u64);
        }
    }

    pub fn finish(self) -> TimeFit {
        let groups = self.lateness.len();
        let fewest = if groups >= 4 && !self.has_shared_stamps { 2 } else { 1 };
        let count = (groups / KNOT_GROUPS[usize::from(self.has_shared_stamps)]).max(fewest);
        let knot = |index: usize| {
            let [from, to] = [index, index + 1].map(|index| index * groups / count);
            let [first, end] = [from, to].map(|group| (group as u64 * GROUP_ROWS).min(self.rows) as f64);
            let row = first.midpoint(end - 1.0);
            [row, row * self.period + self.lateness[from..to].iter().sum::<f64>() / (end - first)]
        };
        let mut knots = Vec::from_iter((0..count).map(knot));
        if let [[row, time]] = knots[..] {
            knots.push([row + self.rows as f64, time + self.rows as f64 * self.period]);
        }
        TimeFit { knots }
    }
}

impl TimeFit {
    pub fn time_of(&self, row: f64) -> f64 {
        self.interpolate([0, 1], row)
    }

    pub fn row_at(&self, time: f64) -> f64 {
        self.interpolate([1, 0], time)
    }

    fn interpolate(&self, [x, y]: [usize; 2], at: f64) -> f64 {
        let next = self.knots.partition_point(|knot| knot[x] < at).clamp(1, self.knots.len() - 1);
        let (a, b) = (self.knots[next - 1], self.knots[next]);
        a[y] + (at - a[x]) * ((b[y] - a[y]) / (b[x] - a[x]))
    }
}
