//! All that a detector carries from one row to the next.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Reading;
use super::alarms::{Evidence, Open, Record};
use super::baseline::{Baseline, Rows, has_values};
use super::conditional::Conditional;
use super::explain::Explainer;
use super::health::{Health, Outage, Screened};
use super::history::History;
use super::input::{Input, Moment, Station};
use super::projection::{Projection, SolverWork};
use super::weather::{Joined, Weather, hourly};
use crate::modal::{Locator, UsualShapes};
use crate::{Result, Watch};

/// Values that are scored at once, and rows where each takes a solver.
const BLOCK_CELLS: usize = 1 << 17;
const SOLVED_ROWS: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub enum Scorer {
    Conditional(Conditional),
    Projection(Projection),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub scorer: Scorer,
    pub screen: Screen,
    pub open: Option<Open>,
    pub ended: Vec<Record>,
    /// The latest row, and the latest that could be judged.
    pub latest: Option<Moment>,
    pub latest_data: Option<Moment>,
}

/// What comes before the scoring.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Screen {
    pub weather: Weather,
    pub health: Health,
    /// Its series are the channels, their predictors, the weather, and whether each sensor was sound.
    pub history: History,
    /// From the start of the baseline.
    pub rows: usize,
}

/// What stays the same through a run.
pub struct Context<'a> {
    pub explainer: Explainer<'a>,
    pub station: &'a Station,
    pub shapes: Option<&'a UsualShapes>,
    pub locator: Option<Locator<'a>>,
    pub watch: &'a Watch,
}

/// Some rows, ready to be scored.
pub struct Block {
    pub moments: Vec<Moment>,
    pub values: Vec<f64>,
    pub weather: Joined,
    screened: Screened,
}

/// What one run has scored.
#[derive(Default)]
pub struct Scored {
    pub readings: Vec<Reading>,
    pub unseen_weather: Vec<bool>,
    /// Rows with values that had to be judged without the weather.
    pub rows_without_weather: usize,
    /// Those that have ended, with their sensors' places.
    pub faults: Vec<(usize, Outage)>,
}

impl Scorer {
    /// What an alarm is explained against.
    pub fn baseline(&self) -> Baseline {
        match self {
            Self::Conditional(scorer) => scorer.baseline.clone(),
            Self::Projection(scorer) => Baseline::of(scorer.distribution()),
        }
    }

    pub fn work(&self) -> SolverWork {
        if let Self::Projection(scorer) = self { scorer.work } else { SolverWork::default() }
    }
}

/// The `row`th of `count` equal parts.
fn part<T>(all: &[T], row: usize, count: usize) -> &[T] {
    &all[row * (all.len() / count)..][..all.len() / count]
}

/// The `rows` in pieces that are scored at once, for so many channels.
pub fn blocks(rows: Range<usize>, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let length = BLOCK_CELLS / size + 1;
    rows.clone().step_by(length).map(move |first| first..rows.end.min(first + length))
}

impl Screen {
    /// Takes in the next `rows` of the input, whose scaled `values` these are.
    pub fn take(
        &mut self,
        input: &Input,
        rows: Range<usize>,
        mut values: Vec<f64>,
        station: &Station,
        shapes: Option<&UsualShapes>,
    ) -> Block {
        let counts = self.rows..self.rows + rows.len();
        let moment = |(at, count)| Moment { time: input.date(at), count, row: input.rows[at] };
        let moments = Vec::from_iter(rows.clone().zip(counts.clone()).map(moment));
        let times = if input.dated { input.times[rows.clone()].to_vec() } else { hourly(counts.clone()) };
        let weather = self.weather.join(&times, &input.series(rows.clone(), &times, station));
        let screened = self.health.screen(input, rows.start, &moments, &mut values, shapes);
        self.rows = counts.end;
        Block { moments, values, weather, screened }
    }

    /// The rows of a baseline have no readings.
    pub fn remember(&mut self, block: &Block, readings: &[Reading]) {
        let count = block.moments.len();
        for (row, moment) in block.moments.iter().enumerate() {
            let numbers =
                [&block.values, &block.weather.predictors, &block.weather.values].map(|all| part(all, row, count));
            let available = part(&block.screened.available, row, count).iter().map(|&sound| f64::from(sound));
            self.history.add(
                moment.place(),
                readings.get(row),
                numbers.into_iter().flatten().copied().chain(available),
            );
        }
    }
}

impl State {
    /// One that has seen no row, for rows that are scored apart.
    pub fn fresh(&self) -> Self {
        let mut state = Self { open: None, ended: Vec::new(), ..self.clone() };
        match &mut state.scorer {
            Scorer::Conditional(scorer) => scorer.reset(),
            Scorer::Projection(scorer) => scorer.reset(),
        }
        state.screen.weather.reset();
        state.screen.health.reset();
        state
    }

    pub fn monitor(&mut self, input: &Input, rows: Range<usize>, context: &Context) -> Result<Scored> {
        let (size, mut scored) = (input.values.len(), Scored::default());
        let solves = matches!(&self.scorer, Scorer::Projection(scorer) if scorer.has_window());
        let blocks = blocks(rows, if solves { size.max(BLOCK_CELLS / SOLVED_ROWS) } else { size });
        context.watch.plan(blocks.len());
        for rows in blocks {
            let values = context.explainer.channels.rows(&input.values, rows.clone());
            let mut block = self.screen.take(input, rows.clone(), values, context.station, context.shapes);
            let (failures, predictors) = (&block.screened.failures, &block.weather.predictors);
            let mut readings = match &mut self.scorer {
                Scorer::Conditional(scorer) => {
                    scorer.score(Rows { values: &block.values, predictors, size }, failures, &block.weather.stuck)
                }
                Scorer::Projection(scorer) => scorer.score(&block.values, failures, context.watch)?,
            };
            block.screened.absent.iter().for_each(|&[row, _]| readings[row].alarm = true);
            self.follow_alarms(&block, &readings, input.shapes.get(rows).unwrap_or_default(), context, &mut scored);
            self.screen.remember(&block, &readings);
            scored.readings.extend(readings);
            scored.faults.append(&mut block.screened.ended);
            context.watch.step()?;
        }
        Ok(scored)
    }

    fn follow_alarms(
        &mut self,
        block: &Block,
        readings: &[Reading],
        shapes: &[Box<[f32]>],
        context: &Context,
        scored: &mut Scored,
    ) {
        let (count, baseline, mut absent) = (readings.len(), context.explainer.baseline, &block.screened.absent[..]);
        for (row, (reading, &moment)) in readings.iter().zip(&block.moments).enumerate() {
            let (values, predictors) = (part(&block.values, row, count), part(&block.weather.predictors, row, count));
            let unseen = self.screen.weather.is_unseen(part(&block.weather.values, row, count));
            let has_weather = baseline.covers(predictors);
            scored.unseen_weather.push(unseen);
            scored.rows_without_weather += usize::from(baseline.uses_weather() && !has_weather && reading.is_judged);
            (self.latest, self.latest_data) =
                (Some(moment), if reading.is_judged { Some(moment) } else { self.latest_data });
            if !reading.alarm {
                self.close(context);
                continue;
            }
            let open = self.open.get_or_insert_with(|| Open::new(Record { start: moment, ..Record::default() }));
            let own;
            (own, absent) = absent.split_at(absent.partition_point(|absent| absent[0] <= row));
            open.add(moment, reading.indicator, unseen, own.iter().map(|absent| absent[1]));
            if has_values(values) {
                let shapes = shapes.get(row).cloned().unwrap_or_default();
                let evidence = Evidence { values: values.into(), predictors: predictors.into(), shapes, has_weather };
                let lacks_a_sensor = block.screened.youngest_fault[row].is_some_and(|rows| rows < open.rows());
                open.add_evidence(evidence, reading.indicator, lacks_a_sensor);
            }
        }
    }

    /// Ends the alarm that is on, if there is one.
    pub fn close(&mut self, context: &Context) {
        self.ended.extend(self.open.take().map(|open| open.explained(&context.explainer, context.locator.as_ref())));
    }
}
