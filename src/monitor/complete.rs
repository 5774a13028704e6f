//! Splits a table into a low-rank part, which has no gaps, and a sparse part of outliers.

use std::ops::Range;

use arrow_array::ArrayRef;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::nlrmc::{Effort, MANY_CHANNELS, Window};
use super::{day_and_time, scales};
use crate::compute::matrix::singular_values;
use crate::dataset::{Chronology, Data, Dataset, Numbers, time_array};
use crate::io::table::columns::{floats, table, truths};
use crate::prose::{count, listed, percent, rounded};
use crate::report::{Axis, Chart, Page};
use crate::{Error, Outcome, Result, Run, Watch};

const EFFORT: Effort = Effort { tolerance: 1e-7, most_iterations: 20_000, adapting_iterations: 300 };
/// With many rows and many columns: the RMS of the residuals at which to stop, in robust standard deviations.
const ENOUGH_FOR_LARGE_TABLES: f64 = 1e-4;
/// Each iteration is O(n³) in this.
const MOST_ON_THE_SHORTER_SIDE: usize = 4096;
/// The solver keeps several copies of the table.
const BYTES_PER_VALUE: u64 = 64;
/// A correction counts as an outlier from this many robust standard deviations of its channel.
const OUTLIER: f64 = 2.0;
const SHOWN_CHANNELS: usize = 14;

/// How to complete a table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompleteOptions {
    /// Weight of the outlier penalty; larger values treat fewer points as outliers. By default 2/√rows.
    pub lambda: Option<f64>,
    /// Do not subtract each column's median first.
    pub no_centre: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// The summary of [`complete`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Completion {
    /// The result in words.
    pub finding: String,
    /// Of the table.
    pub rows: usize,
    /// The columns that were used.
    pub columns: Vec<String>,
    /// The weight of the outlier penalty.
    pub lambda: f64,
    /// Steps of the solver.
    pub iterations: usize,
    /// Whether it met its tolerance.
    pub converged: bool,
    /// The nuclear norm of the low-rank part, plus the weighted L1 norm of the sparse part.
    pub objective: f64,
    /// Of the low-rank part, less the medians if those were taken out.
    pub rank: usize,
    /// Cells that had no value.
    pub filled: usize,
    /// Those of them before their column's first measurement or after its last.
    pub extrapolated: usize,
    /// Cells that were moved by over two standard deviations of their column.
    pub outliers: usize,
    /// What limits the result.
    pub notes: Vec<String>,
}

pub(super) fn check_lambda(lambda: Option<f64>) -> Result<()> {
    match lambda {
        Some(lambda) if !(lambda > 0.0 && lambda.is_finite()) => {
            Err(Error::Settings("‹lambda› must be above zero".into()))
        }
        _ => Ok(()),
    }
}

/// Recovers a low-rank and a sparse part from a table with gaps and outliers.
///
/// The tables are `low_rank` and `sparse`. They add up to the input wherever that has a value. A third,
/// `extrapolated`, marks the cells before a column's first measurement and after its last.
pub fn complete(data: &Data, options: &CompleteOptions, run: &Run) -> Result<Outcome<Completion>> {
    check_lambda(options.lambda)?;
    run.install(|compute| {
        let mut input = Dataset::open(data, &[], &[])?;
        let mut numbers = input.take_chosen(&[])?;
        let empty = numbers.drop_empty();
        let (rows, columns) = (input.rows, numbers.names.len());
        if !(2..=MOST_ON_THE_SHORTER_SIDE).contains(&rows.min(columns)) {
            let need = format!("the fewer of those must be from 2 to {MOST_ON_THE_SHORTER_SIDE}");
            return Err(input.error(format!(
                "it has {} and {} with values, and {need}",
                count(rows, "row"),
                count(columns, "column")
            )));
        }
        input.check_memory(columns, BYTES_PER_VALUE)?;
        let mut notes = input.notes(compute.spelling);
        notes
            .extend((!empty.is_empty()).then(|| format!("Columns left out for having no values: {}.", listed(&empty))));
        let order = input.chronology()?;
        let (parts, summary) = separate(numbers, &order, options, notes, &compute.watch)?;
        let mut page = Page::new("Gaps and outliers", &input.path, &summary.finding, &summary.notes);
        parts.report(&order, &mut page);
        let with_time = |columns: Vec<ArrayRef>| {
            let time =
                input.clock.iter().map(|clock| (&clock.name, time_array(clock.times.iter().copied(), clock.dated)));
            table(time.chain(parts.numbers.names.iter().zip(columns)))
        };
        let tables = vec![
            ("low_rank", with_time(parts.low_rank.into_iter().map(floats).collect())),
            ("sparse", with_time(parts.sparse.into_iter().map(floats).collect())),
            ("extrapolated", with_time(parts.measured.iter().map(|own| outside(own, &order)).collect())),
        ];
        Ok(Outcome::new(summary, tables, None, page).of(data))
    })
}

/// For each row of the table, whether its place in time is outside those that were `measured`.
fn outside(measured: &Range<usize>, order: &Chronology) -> ArrayRef {
    let mut marks = vec![true; order.rows.len()];
    order.rows[measured.clone()].iter().for_each(|&row| marks[row] = false);
    truths(marks)
}

/// The places in time from a column's first value to its last.
fn measured_period(column: &[f64], order: &Chronology) -> Range<usize> {
    let has_value = |&row: &usize| !column[row].is_nan();
    order.rows.iter().position(has_value).unwrap_or(0)
        ..order.rows.iter().rposition(has_value).map_or(0, |last| last + 1)
}

fn separate(
    numbers: Numbers,
    order: &Chronology,
    options: &CompleteOptions,
    mut notes: Vec<String>,
    watch: &Watch,
) -> Result<(Parts, Completion)> {
    let (all_rows, channels, (medians, spreads)) =
        (numbers.columns[0].len(), numbers.columns.len(), scales::robust(&numbers.columns));
    let (units, unit_note) = scales::common_units(&spreads, &numbers.names);
    let centres = if options.no_centre { vec![0.0; channels] } else { medians.clone() };
    let rows: Vec<_> = (0..all_rows).filter(|&row| numbers.has_values(row)).collect();
    let steps: Vec<_> = spreads.iter().zip(&units).map(|(spread, unit)| spread / unit).collect();
    let cell = |at: usize, channel: usize| {
        [numbers.columns[channel][rows[at]], medians[channel]].map(|value| (value - centres[channel]) / units[channel])
    };
    // The problem is the same turned over, and each iteration is O(n³) in the second side.
    let turned = |[a, b]: [usize; 2]| if channels > rows.len() { [b, a] } else { [a, b] };
    let turned_cell = |a, b| cell(turned([a, b])[0], turned([a, b])[1]);
    let mut window = Window::new(turned([rows.len(), channels]), turned_cell, &steps, options.lambda);
    if options.lambda.is_none() && channels <= rows.len() {
        window.protect_gappy_channels();
        notes.extend(gappy_note(&numbers.names, &window.penalty_weights));
    }
    let shorter = rows.len().min(channels);
    let is_large = shorter > MANY_CHANNELS;
    let tolerance = if is_large { ENOUGH_FOR_LARGE_TABLES * (shorter as f64).sqrt() } else { EFFORT.tolerance };
    let convergence = window.solve(&mut window.workspace(), Effort { tolerance, ..EFFORT }, watch)?;

    let mut low_rank: Vec<_> = medians.iter().map(|&median| vec![median; all_rows]).collect();
    let (mut sparse, mut cost) = (vec![vec![0.0; all_rows]; channels], 0.0);
    for (channel, (at, &row)) in
        (0..channels).flat_map(|channel| rows.iter().enumerate().map(move |row| (channel, row)))
    {
        let (given, [a, b]) = (numbers.columns[channel][row], turned([at, channel]));
        let fitted = window.low_rank(a, b);
        let excess = Some(cell(at, channel)[0] - fitted)
            .filter(|excess| excess.abs() > 1e-12 * (fitted.abs() + steps[channel]))
            .unwrap_or(0.0);
        (sparse[channel][row], cost) =
            (excess * units[channel], cost + excess.abs() * window.penalty_weights.get(channel).unwrap_or(&1.0));
        low_rank[channel][row] =
            if excess == 0.0 && !given.is_nan() { given } else { fitted * units[channel] + centres[channel] };
    }
    let values = singular_values(&window.low_rank_matrix())?;
    let measured = Vec::from_iter(numbers.columns.iter().map(|column| measured_period(column, order)));
    let extrapolated = measured.iter().map(|own| all_rows - own.len()).sum();
    let parts = Parts { numbers, low_rank, sparse, spreads, measured };
    let (filled, outliers) = parts
        .channels()
        .map(|channel| parts.counts(channel))
        .fold((0, 0), |sums, own| (sums.0 + own.0, sums.1 + own.1));

    notes.extend(unit_note);
    notes.extend((rows.len() < all_rows).then(|| {
        format!("Rows with no value at all were filled with the medians: {}.", count(all_rows - rows.len(), "row"))
    }));
    notes.extend((!convergence.converged).then(|| "The solver stopped before it met its tolerance.".into()));
    notes.extend(parts.extrapolation_note(order));
    let [cells, gaps, odd, beyond] =
        [all_rows * channels, filled, outliers, extrapolated].map(|number| HumanCount(number as u64));
    let steps = count(convergence.iterations, "iteration");
    let mut finding = format!(
        "Of {cells} values, {gaps} were missing and are filled, and {odd} were far from the pattern of the rest and are corrected ({steps})."
    );
    if extrapolated > 0 {
        finding += &format!(
            " Of the filled values, {beyond} lie before their column's first measurement or after its last, and are marked as extrapolated."
        );
    }
    let summary = Completion {
        finding,
        rows: all_rows,
        columns: parts.numbers.names.clone(),
        lambda: window.lambda,
        iterations: convergence.iterations,
        converged: convergence.converged,
        objective: values.iter().sum::<f64>() + window.lambda * cost,
        rank: values.iter().filter(|&&value| value > convergence.error.max(1e-5 * values[0])).count(),
        filled,
        extrapolated,
        outliers,
        notes,
    };
    Ok((parts, summary))
}

fn gappy_note(names: &[String], penalty_weights: &[f64]) -> Option<String> {
    let gappy: Vec<_> =
        names.iter().zip(penalty_weights).filter(|column| *column.1 > 1.0).map(|column| column.0.clone()).collect();
    (!gappy.is_empty()).then(|| {
        format!(
            "These columns are mostly gaps, so their filled values stay near the median; `regress` predicts them better: {}.",
            listed(&gappy)
        )
    })
}

struct Parts {
    numbers: Numbers,
    low_rank: Vec<Vec<f64>>,
    sparse: Vec<Vec<f64>>,
    spreads: Vec<f64>,
    /// The places in time from each column's first value to its last.
    measured: Vec<Range<usize>>,
}

impl Parts {
    fn channels(&self) -> Range<usize> {
        0..self.spreads.len()
    }

    fn is_outlier(&self, channel: usize, row: usize) -> bool {
        self.sparse[channel][row].abs() > OUTLIER * self.spreads[channel]
    }

    /// Of gaps and outliers.
    fn counts(&self, channel: usize) -> (usize, usize) {
        let given = &self.numbers.columns[channel];
        (
            given.iter().filter(|value| value.is_nan()).count(),
            (0..given.len()).filter(|&row| self.is_outlier(channel, row)).count(),
        )
    }

    fn extrapolation_note(&self, order: &Chronology) -> Option<String> {
        let when = |at: usize| order.date(at).map_or(format!("row {}", order.rows[at]), day_and_time);
        let short = self.numbers.names.iter().zip(&self.measured).filter(|(_, own)| own.len() < order.rows.len());
        let short =
            Vec::from_iter(short.map(|(name, own)| format!("{name} ({} to {})", when(own.start), when(own.end - 1))));
        (!short.is_empty()).then(|| {
            format!("These columns were measured in only a part of the period, and are extrapolated before and after it: {}.", listed(&short))
        })
    }

    fn report(&self, order: &Chronology, page: &mut Page) {
        let row = |channel: usize| {
            let ((gaps, outliers), share) =
                (self.counts(channel), |part: usize| percent(part as f64 / order.rows.len() as f64));
            [
                self.numbers.names[channel].clone(),
                share(gaps),
                share(order.rows.len() - self.measured[channel].len()),
                share(outliers),
                rounded(self.spreads[channel]),
            ]
        };
        let text = "An outlier is a value that was moved by over two standard deviations of its channel.";
        page.section("The channels", text).table(
            ["channel", "missing", "extrapolated", "outliers", "standard deviation"],
            self.channels().take(200).map(row),
        );
        let shown = if self.spreads.len() > SHOWN_CHANNELS {
            format!(" These are the first {SHOWN_CHANNELS} channels.")
        } else {
            String::new()
        };
        let section =
            page.section("The series", format!("The line is the recovered series, which has no gaps.{shown}"));
        for channel in self.channels().take(SHOWN_CHANNELS) {
            let (name, given) = (&self.numbers.names[channel], &self.numbers.columns[channel]);
            let (measured, low_rank) = (&self.measured[channel], &self.low_rank[channel]);
            let points = |values: &[f64], wanted: &dyn Fn(usize) -> bool| {
                let places = measured.clone().filter(|&at| wanted(order.rows[at]));
                Vec::from_iter(places.map(|at| [order.place(at), values[order.rows[at]]]))
            };
            let beyond =
                |at: usize| [order.place(at), if measured.contains(&at) { f64::NAN } else { low_rank[order.rows[at]] }];
            let is_short = measured.len() < order.rows.len();
            let chart = Chart::new(order.axis(), Axis::Linear(String::new()), 210.0)
                .dashes("extrapolated", 5, (0..order.rows.len()).filter(|_| is_short).map(beyond))
                .line(name, 0, points(low_rank, &|_| true))
                .dots("filled", 2, points(low_rank, &|row| given[row].is_nan()))
                .dots("outlier", 1, points(given, &|row| self.is_outlier(channel, row)));
            section.figure(chart.draw(name));
        }
    }
}
