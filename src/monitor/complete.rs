//! Splits a table into a low-rank part, which has no gaps, and a sparse part of outliers.

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::nlrmc::{Effort, Window};
use super::scales;
use crate::dataset::{Chronology, Data, Dataset, Numbers, listed, time_array};
use crate::learn::prepare::singular_axes;
use crate::outcome::{floats, table};
use crate::report::{Axis, Chart, Page, count, percent, rounded};
use crate::{Error, Outcome, Result, Run};

const EFFORT: Effort = Effort { tolerance: 1e-7, most_iterations: 20_000 };
/// A step takes the cube of the columns.
const MOST_COLUMNS: usize = 4096;
/// A correction counts as an outlier from this many robust standard deviations of its channel.
const OUTLIER: f64 = 2.0;
const SHOWN_CHANNELS: usize = 14;

/// How to complete a table.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompleteOptions {
    /// The price of the sparse part; lower moves more into it. By default 2 over the root of the rows
    #[arg(long)]
    pub lambda: Option<f64>,
    /// Do not take each column's median out first
    #[arg(long, alias = "no-center")]
    pub no_centre: bool,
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
    /// The price of the sparse part.
    pub lambda: f64,
    /// Steps of the solver.
    pub iterations: usize,
    /// Whether it met its tolerance.
    pub converged: bool,
    /// The nuclear norm of the low-rank part plus lambda times the sum of the sparse part's sizes.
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
            Err(Error::Settings("--lambda must be above zero".into()))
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
        let empty = numbers.retain(|column| column.iter().any(|value| !value.is_nan()));
        if !(2..=MOST_COLUMNS).contains(&numbers.names.len()) {
            return Err(input.error(format!("completion needs from 2 to {MOST_COLUMNS} columns with values, and it has {}", numbers.names.len())));
        }
        let (medians, spreads) = scales::robust(&numbers.columns);
        let (units, unit_note) = scales::common_units(&spreads, &numbers.names);
        let centres = if options.no_centre { vec![0.0; medians.len()] } else { medians.clone() };
        let rows: Vec<_> = (0..input.rows).filter(|&row| numbers.columns.iter().any(|column| !column[row].is_nan())).collect();
        let channels = || 0..numbers.columns.len();
        let scaled = |channel: usize, value: f64| (value - centres[channel]) / units[channel];
        let columns: Vec<Vec<_>> = channels().map(|channel| rows.iter().map(|&row| scaled(channel, numbers.columns[channel][row])).collect()).collect();
        let (start, steps): (Vec<_>, Vec<_>) = channels().map(|channel| (scaled(channel, medians[channel]), spreads[channel] / units[channel])).unzip();
        let mut window = Window::new(&columns, &start, &steps, options.lambda);
        let convergence = window.solve(&mut window.workspace(), EFFORT, &compute.watch)?;

        let mut low_rank: Vec<_> = medians.iter().map(|&median| vec![median; input.rows]).collect();
        let (mut sparse, mut cost) = (vec![vec![0.0; input.rows]; medians.len()], 0.0);
        for (channel, (at, &row)) in channels().flat_map(|channel| rows.iter().enumerate().map(move |row| (channel, row))) {
            let (given, fitted) = (numbers.columns[channel][row], window.low_rank(at, channel));
            let excess = Some(columns[channel][at] - fitted).filter(|excess| excess.abs() > 1e-12 * (fitted.abs() + steps[channel])).unwrap_or(0.0);
            (sparse[channel][row], cost) = (excess * units[channel], cost + excess.abs());
            low_rank[channel][row] = if excess == 0.0 && !given.is_nan() { given } else { fitted * units[channel] + centres[channel] };
        }
        let (values, _) = singular_axes(&window.low_rank_matrix())?;
        let parts = Parts { numbers, low_rank, sparse, spreads };
        let (filled, outliers) = parts.channels().map(|channel| parts.counts(channel)).fold((0, 0), |sums, own| (sums.0 + own.0, sums.1 + own.1));

        let mut notes = Vec::from_iter(unit_note);
        notes.extend((!empty.is_empty()).then(|| format!("Columns left out for having no values: {}.", listed(&empty))));
        notes.extend((rows.len() < input.rows).then(|| format!("Filled with the medians for having no value at all: {}.", count(input.rows - rows.len(), "row"))));
        notes.extend((!convergence.converged).then(|| "The solver stopped before it met its tolerance.".into()));
        let (cells, steps) = (input.rows * parts.spreads.len(), count(convergence.iterations, "iteration"));
        let summary = Completion {
            finding: format!("Of {}, {} were missing and are filled, and {} were far from the pattern of the rest and are corrected ({steps}).", count(cells, "value"), HumanCount(filled as u64), HumanCount(outliers as u64)),
            rows: input.rows,
            columns: parts.numbers.names.clone(),
            lambda: window.lambda,
            iterations: convergence.iterations,
            converged: convergence.converged,
            objective: values.iter().sum::<f64>() + window.lambda * cost,
            rank: values.iter().filter(|&&value| value > 1e-5 * values[0]).count(),
            filled,
            outliers,
            notes,
        };
        let mut page = Page::new("Gaps and outliers", &input.path, &summary.finding, &summary.notes);
        parts.report(&input.chronology()?, &mut page);
        let with_time = |columns: Vec<Vec<f64>>| {
            let time = input.clock.iter().map(|clock| (&clock.name, time_array(clock.times.iter().copied(), clock.dated)));
            table(time.chain(parts.numbers.names.iter().zip(columns.into_iter().map(floats))))
        };
        Ok(Outcome::new(summary, vec![("low_rank", with_time(parts.low_rank)), ("sparse", with_time(parts.sparse))], None, page))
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
