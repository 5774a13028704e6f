//! A detector as it is saved, and how it goes on with a later table.

use serde::{Deserialize, Serialize};

use super::DetectMethod;
use super::alarms::Record;
use super::arrivals::{Arrivals, Plan, believable};
use super::channels::Channels;
use super::fit::Sources;
use super::health::{Health, Sensor};
use super::input::Input;
use super::state::{Context, Scored, State};
use super::table::{Level, WeatherColumns, WeatherTable, add_conditions_of_shapes, sensors_of};
use crate::dataset::{ColumnInfo, Extraction, FlaggedWindows};
use crate::io::model::Stored;
use crate::modal::{Sensors, UsualShapes};
use crate::{Model, Result};

/// What a model keeps of the alarms that have ended, and of the rows that are set aside: the latest.
const MOST_ALARMS: usize = 1000;
const MOST_STRAYS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Detector {
    pub fitted: Fitted,
    /// At the end of the baseline, and after the latest row.
    start: State,
    pub state: State,
    pub arrivals: Arrivals,
    /// Rows whose dates are too far from all others to be believed, until later rows follow them.
    strays: Input,
    pub sensors: Option<Sensors>,
    pub title: Option<String>,
}

/// What only the baseline decides.
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    pub method: DetectMethod,
    pub channels: Channels,
    pub baseline_rows: usize,
    /// What there is to say about the baseline.
    pub notes: Vec<String>,
    pub flagged_in_baseline: FlaggedWindows,
    pub extraction: Option<Extraction>,
    pub weather_extraction: Option<Extraction>,
    /// The sensors of a table of features.
    pub levels: Vec<Level>,
    /// Those of a folder from `track`.
    pub shapes: Option<UsualShapes>,
}

impl Stored for Detector {
    const KIND: &str = "detector";
}

/// One run's table.
pub struct Table {
    pub input: Input,
    pub strays: Input,
    /// Of the channels.
    pub infos: Vec<ColumnInfo>,
    pub weather: WeatherColumns,
    pub weather_table: Option<WeatherTable>,
    /// Of the rows that are scored.
    pub flagged: FlaggedWindows,
    pub notes: Vec<String>,
}

impl Fitted {
    /// Those behind the modes or the features, and then each other channel. `baseline` is an input and its count of rows.
    pub fn sensors(&self, infos: &[ColumnInfo], baseline: Option<(&Input, usize)>) -> Vec<Sensor> {
        let conditions = |place: usize| baseline.map(|(input, rows)| &input.conditions[place][..rows]);
        if let Some(shapes) = &self.shapes {
            let sensor = |(place, name): (usize, &String)| Sensor::of_channels(name, Vec::new(), conditions(place));
            return shapes.channels.iter().enumerate().map(sensor).collect();
        }
        let of_features = self.levels.iter().enumerate().map(|(place, Level { sensor, .. })| {
            let channels = (0..infos.len()).filter(|&at| sensors_of(&infos[at]).any(|own| own == sensor));
            Sensor::of_channels(
                if sensor.is_empty() { "channel" } else { sensor },
                channels.collect(),
                conditions(place),
            )
        });
        let columns = (0..infos.len()).filter(|&at| self.levels.is_empty() || infos[at].channel.is_none());
        let of_column = |at: usize| {
            Sensor::of_column(&self.channels.names[at], at, baseline.map(|(input, rows)| &input.values[at][..rows]))
        };
        of_features.chain(columns.map(of_column)).collect()
    }
}

impl Detector {
    pub fn new(fitted: Fitted, state: State, arrivals: Arrivals) -> Self {
        Self { fitted, start: state.clone(), state, arrivals, strays: Input::default(), sensors: None, title: None }
    }

    pub fn open(model: &Model) -> Result<Self> {
        if model.version > 2 {
            model.decode()
        } else {
            model.decode::<super::version2::StoredDetector>().map(Into::into)
        }
    }

    /// The columns that it reads from a table.
    pub fn columns(&self) -> Vec<String> {
        [self.fitted.channels.names.clone(), self.state.screen.weather.names()].concat()
    }

    pub fn resume(mut self, sources: Sources) -> Result<(Self, Table, Plan)> {
        let Sources { table, order, weather: mut weather_table, tracks } = sources;
        let (weather_names, extraction) = (self.state.screen.weather.names(), self.fitted.extraction.as_ref());
        table.check_extraction(extraction, &self.columns())?;
        table.check_time_zone(extraction)?;
        weather_table
            .iter_mut()
            .try_for_each(|own| own.check(self.fitted.weather_extraction.as_ref(), &weather_names))?;
        if self.arrivals.last().is_some() && !order.dated {
            return Err(table.error(
                "it has no dates, but the model's table had; without dates, new rows cannot be told from old ones",
            ));
        }
        let mut weather = WeatherColumns::named(table, &order, weather_table.as_mut(), &weather_names)?;
        let mut levels =
            table.copy_or_empty(&Vec::from_iter(self.fitted.levels.iter().filter_map(Level::column).cloned()))?;
        let (mut numbers, vanished) = table.take_or_empty(&self.fitted.channels.names)?;
        [&mut numbers, &mut levels].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        // Format version 2 has no sensors.
        if self.state.screen.health.sensors.is_empty() {
            self.fitted.levels = Level::of_sensors(if table.windows.is_some() { &numbers.infos } else { &[] }, &[], 0);
            let health = Health::new(self.fitted.sensors(&numbers.infos, None), true);
            (self.start.screen.health, self.state.screen.health) = (health.clone(), health);
        }
        let conditions = self.fitted.levels.iter().filter(|_| table.windows.is_some()).map(|level| {
            let place = levels.names.iter().position(|name| Some(name) == level.column());
            level.conditions(table, &order.rows, place.map(|place| &levels.columns[place][..]))
        });
        let (conditions, of_rows) = (conditions.collect(), std::mem::take(&mut weather.of_rows));
        let mut input = Input { values: numbers.columns, weather: of_rows, conditions, ..Input::keys(table, &order) };
        if let Some((tracks, usual)) = tracks.as_ref().zip(self.fitted.shapes.as_ref()) {
            input.shapes = tracks.shapes(&self.fitted.channels.names, &usual.channels, &order.rows)?;
            add_conditions_of_shapes(&mut input, usual);
        }
        let sensors = self.state.screen.health.sensors.iter_mut();
        sensors.filter(|sensor| sensor.is_column() && vanished.contains(&sensor.name)).for_each(Sensor::vanish);

        input.merge(&self.strays);
        let mut kept = believable(&input, self.arrivals.span());
        // A stray row stays one while the others come nearer.
        while input.dated && !kept.is_empty() && self.strays.times.contains(&input.times[kept.end - 1]) {
            kept.end -= 1;
        }
        let strays = input.keep(kept);
        let plan = self.arrivals.plan(&input, &weather.station);
        let scored = Vec::from_iter(plan.rows.iter().chain(&plan.late).filter_map(|&at| input.rows[at]));
        let flagged = table.faults.count(&numbers.infos, &scored);
        Ok((
            self,
            Table { input, strays, infos: numbers.infos, weather, weather_table, flagged, notes: order.notes },
            plan,
        ))
    }
}

/// The parts of a detector that a run changes.
pub struct Running<'a> {
    pub start: &'a State,
    pub state: &'a mut State,
}

impl Detector {
    /// The fitted part, the sensors' places, and the rest.
    pub fn split(&mut self) -> (&Fitted, Option<&Sensors>, Running<'_>) {
        (&self.fitted, self.sensors.as_ref(), Running { start: &self.start, state: &mut self.state })
    }

    /// Takes the rows of a run as seen, and returns the model to go on from.
    pub fn into_model(mut self, table: Table, plan: &Plan) -> Model {
        self.arrivals.record(&table.input, &table.weather.station, plan);
        self.strays = table.strays;
        self.strays.keep(self.strays.len().saturating_sub(MOST_STRAYS)..self.strays.len());
        self.state.ended.drain(..self.state.ended.len().saturating_sub(MOST_ALARMS));
        Model::of(&self)
    }
}

impl Running<'_> {
    /// Scores the rows that are in order, and then those that are late.
    pub fn follow(&mut self, input: &Input, plan: &Plan, context: &Context) -> Result<[Scored; 2]> {
        if plan.replays {
            *self.state = self.start.clone();
        }
        let in_order = match plan.rows[..] {
            [first, .., last] if last - first + 1 == plan.rows.len() => {
                self.state.monitor(input, first..last + 1, context)?
            }
            _ => self.state.monitor(&input.picked(&plan.rows), 0..plan.rows.len(), context)?,
        };
        if plan.late.is_empty() {
            return Ok([in_order, Scored::default()]);
        }
        let mut apart = self.start.fresh();
        let late = apart.monitor(&input.picked(&plan.late), 0..plan.late.len(), context)?;
        apart.close(context);
        self.state.ended.extend(apart.ended.into_iter().map(|record| Record { late: true, ..record }));
        self.state.ended.sort_by_key(|record| record.start.time);
        Ok([in_order, late])
    }
}
