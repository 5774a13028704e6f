//! Reads what a detector needs of a table: its channels, its weather, and the condition of its sensors.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::input::{Condition, Input, Station};
use crate::compute::stats::present;
use crate::dataset::{Chronology, ColumnInfo, Data, Dataset, Extraction, Numbers};
use crate::io::table::Flags;
use crate::modal::UsualShapes;
use crate::{Result, Spelling};

/// Features that measure how strongly a sensor vibrates, each with the power of the amplitude that it grows by.
const LEVELS: [(&str, i32); 5] = [
    ("standard_deviation", 1),
    ("variance", 2),
    ("mean_absolute_deviation", 1),
    ("peak_to_peak_distance", 1),
    ("root_mean_square", 1),
];
/// A sensor is dead below this share of the amplitude of the baseline's quiet windows.
const DEAD: f64 = 0.1;
const QUIET_SHARE: f64 = 0.01;

/// A sensor of a table of features, with the column that shows if it is dead and the value below which it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Level {
    pub sensor: String,
    floor: Option<(String, f64)>,
}

/// A table that holds only weather.
pub struct WeatherTable {
    table: Dataset,
    order: Chronology,
}

/// The columns of weather, each from the table itself or from the station's.
#[derive(Default)]
pub struct WeatherColumns {
    pub infos: Vec<ColumnInfo>,
    pub of_rows: Vec<Vec<f64>>,
    pub station: Station,
}

impl Level {
    /// For each sensor that the columns have. Their first `rows` are the baseline.
    pub fn of_sensors(infos: &[ColumnInfo], columns: &[Vec<f64>], rows: usize) -> Vec<Self> {
        let sensors = BTreeSet::from_iter(infos.iter().flat_map(sensors_of));
        let floor = |sensor: &str| {
            let find = |&(name, power): &(&str, i32)| {
                let is_it = |info: &ColumnInfo| info.quantity == name && info.channel.as_deref() == Some(sensor);
                let place = infos.iter().position(is_it)?;
                let mut values = present(&columns.get(place)?[..rows]);
                let quiet = (QUIET_SHARE * values.len() as f64) as usize;
                let quiet = (!values.is_empty()).then(|| *values.select_nth_unstable_by(quiet, f64::total_cmp).1)?;
                Some((infos[place].name.clone(), quiet * DEAD.powi(power)))
            };
            LEVELS.iter().find_map(find)
        };
        sensors.into_iter().map(|sensor| Self { sensor: sensor.into(), floor: floor(sensor) }).collect()
    }

    /// In each of the `rows`. `levels` are the values of its column.
    pub fn conditions(&self, table: &Dataset, rows: &[usize], levels: Option<&[f64]>) -> Vec<Condition> {
        let (flags, keeps_constant) = (table.faults.of_sensor(&self.sensor), table.keeps_flagged());
        let condition = |(at, &row): (usize, &usize)| match flags.map_or(Flags::MISSING, |flags| flags[row]) {
            flags if flags.contains(Flags::MISSING) => Condition::Missing,
            flags if flags.contains(Flags::CONSTANT) && !keeps_constant => Condition::Stuck,
            _ if self.floor.as_ref().zip(levels).is_some_and(|(floor, levels)| levels[at] < floor.1) => Condition::Dead,
            _ => Condition::Sound,
        };
        rows.iter().enumerate().map(condition).collect()
    }

    pub fn column(&self) -> Option<&String> {
        self.floor.as_ref().map(|floor| &floor.0)
    }
}

/// The name is empty in a table of features that names no channel.
pub fn sensors_of(info: &ColumnInfo) -> impl Iterator<Item = &str> {
    info.sensors.iter().chain(info.channel.iter().filter(|_| info.sensors.is_empty())).map(String::as_str)
}

/// Gives the `input` the conditions that its shapes show, and takes dead sensors out of those.
pub fn add_conditions_of_shapes(input: &mut Input, usual: &UsualShapes) {
    input.conditions = vec![Vec::with_capacity(input.len()); usual.channels.len()];
    for shapes in &mut input.shapes {
        for (sensor, conditions) in input.conditions.iter_mut().enumerate() {
            conditions.push(match usual.moves(shapes, sensor) {
                None => Condition::Missing,
                Some(true) => Condition::Sound,
                Some(false) => {
                    shapes[sensor..].iter_mut().step_by(usual.channels.len()).for_each(|entry| *entry = f32::NAN);
                    Condition::Dead
                }
            });
        }
    }
}

impl WeatherTable {
    /// `rows` is the table that it is joined to.
    pub fn open(path: &Path, names: &[String], rows: &Dataset) -> Result<Self> {
        let (mut data, given) = (Data::file(path), rows.conventions());
        (data.conventions.time_zone, data.conventions.date_order) = (given.time_zone.clone(), given.date_order);
        // These two may describe the other table, so they count only for one that cannot be read without them.
        let table = Dataset::open(&data, &[], names).or_else(|_| {
            (data.conventions.time_unit, data.conventions.decimal_mark) = (given.time_unit.clone(), given.decimal_mark);
            Dataset::open(&data, &[], names)
        })?;
        match [&table, rows].map(|table| table.clock.as_ref().filter(|clock| clock.dated).map(|clock| clock.utc)) {
            [None, _] => Err(table.error("it has no column of dates to join the weather by")),
            [_, None] => Err(rows.error("it has no dates to join ‹weather_table› by")),
            [own, other] if own != other && data.conventions.time_zone.is_none() => Err(table
                .error("of the weather and the table, only one has times in UTC; give the ‹time_zone› of the other")),
            _ => Ok(Self { order: table.chronology()?, table }),
        }
    }

    pub fn extraction(&self) -> Option<Extraction> {
        self.table.extraction()
    }

    pub fn check(&mut self, of_model: Option<&Extraction>, names: &[String]) -> Result<()> {
        self.table.check_extraction(of_model, names)
    }

    pub fn notes(&self, spelling: Spelling) -> Vec<String> {
        self.table.notes(spelling).into_iter().map(|note| format!("In the table of weather: {note}")).collect()
    }
}

impl WeatherColumns {
    fn add(&mut self, mut numbers: Numbers, order: &Chronology, is_of_station: bool) {
        numbers.pick_rows(&order.rows);
        for (info, column) in numbers.infos.into_iter().zip(numbers.columns) {
            if self.infos.iter().all(|known| known.name != info.name) {
                let [of_rows, of_station] = if is_of_station { [Vec::new(), column] } else { [column, Vec::new()] };
                self.infos.push(info);
                self.of_rows.push(of_rows);
                self.station.columns.push(of_station);
            }
        }
        if is_of_station {
            self.station.times = order.times.clone().unwrap_or_default();
        }
    }

    /// Each of the `patterns` is sought in the `station` first. If none is there, all its numbers are taken.
    pub fn chosen(
        table: &mut Dataset,
        order: &Chronology,
        station: Option<&mut WeatherTable>,
        patterns: &[String],
    ) -> Result<Self> {
        let is_of_station =
            |pattern: &String| station.as_ref().is_some_and(|station| station.table.has_matching(pattern));
        let (mut columns, (of_station, of_rows)): (_, (Vec<_>, Vec<_>)) =
            (Self::default(), patterns.iter().cloned().partition(is_of_station));
        if let Some(WeatherTable { table: own, order }) = station {
            if let Some(unknown) = of_rows.iter().find(|pattern| !table.has_matching(pattern)) {
                own.take_matching(std::slice::from_ref(unknown))?;
            }
            let mut numbers =
                if of_station.is_empty() { own.take_chosen(&[])? } else { own.take_matching(&of_station)? };
            numbers.drop_empty();
            columns.add(numbers, order, true);
        }
        let mut numbers = table.copy_matching(&of_rows)?;
        table.faults.blank(&mut numbers, &Vec::from_iter(0..table.rows), Flags::MISSING | Flags::CLIPPED);
        columns.add(numbers, order, false);
        Ok(columns)
    }

    /// Those of a model. One that neither table has is a gap.
    pub fn named(
        table: &mut Dataset,
        order: &Chronology,
        mut station: Option<&mut WeatherTable>,
        names: &[String],
    ) -> Result<Self> {
        let mut columns = Self::default();
        for name in names {
            let own = std::slice::from_ref(name);
            match &mut station {
                Some(station) if station.table.has(name) => {
                    columns.add(station.table.take_named(own)?, &station.order, true)
                }
                _ => columns.add(table.copy_or_empty(own)?, order, false),
            }
        }
        Ok(columns)
    }

    pub fn names(&self) -> Vec<String> {
        self.infos.iter().map(|info| info.name.clone()).collect()
    }
}
