//! Splits a table into a low-rank part, which has no gaps, and a sparse part of outliers.

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::nlrmc::{Effort, Window};
use super::scales;
use crate::compute::matrix::singular_axes;
use crate::dataset::{Chronology, Data, Dataset, Numbers, time_array};
use crate::io::table::columns::{floats, table};
use crate::prose::{count, listed, percent, rounded};
use crate::report::{Axis, Chart, Page};
use crate::{Error, Outcome, Result, Run, Watch};

const EFFORT: Effort = Effort { tolerance: 1e-7, most_iterations: 20_000, adapting_iterations: 300 };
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
    /// Do not take each column's median out first.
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
/// The tables are `low_rank` and `sparse`. They add up to the input wherever that has a value.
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
        let (parts, summary) = separate(numbers, options, notes, &compute.watch)?;
        let mut page = Page::new("Gaps and outliers", &input.path, &summary.finding, &summary.notes);
        parts.report(&input.chronology()?, &mut page);
        let with_time = |columns: Vec<Vec<f64>>| {
            let time =
                input.clock.iter().map(|clock| (&clock.name, time_array(clock.times.iter().copied(), clock.dated)));
            table(time.chain(parts.numbers.names.iter().zip(columns.into_iter().map(floats))))
        };
        Ok(Outcome::new(
            summary,
            vec![("low_rank", with_time(parts.low_rank)), ("sparse", with_time(parts.sparse))],
            None,
            page,
        )
        .of(data))
    })
}

fn separate(
    numbers: Numbers,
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
    let convergence = window.solve(&mut window.workspace(), EFFORT, watch)?;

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
    let (values, _) = singular_axes(&window.low_rank_matrix())?;
    let parts = Parts { numbers, low_rank, sparse, spreads };
    let (filled, outliers) = parts
        .channels()
        .map(|channel| parts.counts(channel))
        .fold((0, 0), |sums, own| (sums.0 + own.0, sums.1 + own.1));

    notes.extend(unit_note);
    notes.extend((rows.len() < all_rows).then(|| {
        format!("Filled with the medians for having no value at all: {}.", count(all_rows - rows.len(), "row"))
    }));
    notes.extend((!convergence.converged).then(|| "The solver stopped before it met its tolerance.".into()));
    let [cells, gaps, odd] = [all_rows * channels, filled, outliers].map(|number| HumanCount(number as u64));
    let steps = count(convergence.iterations, "iteration");
    let summary = Completion {
        finding: format!(
            "Of {cells} values, {gaps} were missing and are filled, and {odd} were far from the pattern of the rest and are corrected ({steps})."
        ),
        rows: all_rows,
        columns: parts.numbers.names.clone(),
        lambda: window.lambda,
        iterations: convergence.iterations,
        converged: convergence.converged,
        objective: values.iter().sum::<f64>() + window.lambda * cost,
        rank: values.iter().filter(|&&value| value > convergence.error.max(1e-5 * values[0])).count(),
        filled,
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
            "Mostly gaps, whose fills stay near the median; `regress` predicts such a column better: {}.",
            listed(&gappy)
        )
    })
}

struct Parts {
    numbers: Numbers,
    low_rank: Vec<Vec<f64>>,
    sparse: Vec<Vec<f64>>,
    spreads: Vec<f64>,
}

impl Parts {
    fn channels(&self) -> std::ops::Range<usize> {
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

    fn report(&self, order: &Chronology, page: &mut Page) {
        let row = |channel: usize| {
            let ((gaps, outliers), share) =
                (self.counts(channel), |part: usize| percent(part as f64 / order.rows.len() as f64));
            [self.numbers.names[channel].clone(), share(gaps), share(outliers), rounded(self.spreads[channel])]
        };
        let text = "An outlier is a value that was moved by over two standard deviations of its channel.";
        page.section("The channels", text)
            .table(["channel", "missing", "outliers", "standard deviation"], self.channels().take(200).map(row));
        let shown = if self.spreads.len() > SHOWN_CHANNELS {
            format!(" These are the first {SHOWN_CHANNELS} channels.")
        } else {
            String::new()
        };
        let section =
            page.section("The series", format!("The line is the recovered series, which has no gaps.{shown}"));
        for channel in self.channels().take(SHOWN_CHANNELS) {
            let (name, given) = (&self.numbers.names[channel], &self.numbers.columns[channel]);
            let points = |values: &[f64], wanted: &dyn Fn(usize) -> bool| {
                order
                    .rows
                    .iter()
                    .enumerate()
                    .filter(|&(_, &row)| wanted(row))
                    .map(|(at, &row)| [order.place(at), values[row]])
                    .collect::<Vec<_>>()
            };
            let chart = Chart::new(order.axis(), Axis::Linear(String::new()), 210.0)
                .line(name, 0, points(&self.low_rank[channel], &|_| true))
                .dots("filled", 2, points(&self.low_rank[channel], &|row| given[row].is_nan()))
                .dots("outlier", 1, points(given, &|row| self.is_outlier(channel, row)));
            section.figure(chart.draw(name));
        }
    }
}
