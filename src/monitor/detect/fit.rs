//! Learns a detector from the start of a table.

use super::arrivals::{Arrivals, Plan, believable};
use super::baseline::{Rows, Training, has_values};
use super::channels::Channels;
use super::conditional::Conditional;
use super::detector::{Detector, Fitted, Table};
use super::health::Health;
use super::input::{Input, Moment, Station};
use super::projection::Projection;
use super::state::{Scorer, Screen, State, blocks};
use super::table::{Level, WeatherColumns, WeatherTable, add_conditions_of_shapes};
use super::weather::{Series, Weather, hourly};
use super::weather_effect::select_predictors;
use super::{DetectMethod, DetectOptions};
use crate::dataset::{Chronology, Dataset};
use crate::modal::{TrackFolder, UsualShapes};
use crate::monitor::YEAR;
use crate::prose::{duration, listed};
use crate::{Result, Watch};

/// The default method learns from at most so many rows, in stretches of this length.
const MOST_ROWS: usize = 1 << 16;
const STRETCH: usize = 512;

/// What a detector is fitted on.
pub struct Sources<'a> {
    pub table: &'a mut Dataset,
    pub order: Chronology,
    pub weather: Option<WeatherTable>,
    pub tracks: Option<TrackFolder>,
}

/// The baseline's rows, as they are scored.
struct Walk<'a> {
    input: &'a Input,
    rows: usize,
    channels: &'a Channels,
    station: &'a Station,
    shapes: Option<&'a UsualShapes>,
}

impl Walk<'_> {
    /// The values and predictors of every `step`th of the rows that have values and lie in every `stride`th stretch.
    fn sample(&self, screen: &mut Screen, stride: usize, step: usize) -> [Vec<f64>; 2] {
        let (size, width, mut count) = (self.channels.names.len(), screen.weather.predictors(), 0);
        let [mut values, mut predictors] = [Vec::new(), Vec::new()];
        for rows in blocks(0..self.rows, size + width) {
            let scaled = self.channels.rows(&self.input.values, rows.clone());
            let block = screen.take(self.input, rows.clone(), scaled, self.station, self.shapes);
            screen.remember(&block, &[]);
            for (row, own) in block.values.chunks_exact(size).enumerate() {
                if has_values(own) && ((rows.start + row) / STRETCH).is_multiple_of(stride) {
                    if count % step == 0 {
                        values.extend_from_slice(own);
                        predictors.extend_from_slice(&block.weather.predictors[row * width..][..width]);
                    }
                    count += 1;
                }
            }
        }
        [values, predictors]
    }

    /// The places of the `screen`'s predictors that are worth having.
    fn useful_predictors(&self, screen: &Screen, stride: usize) -> Vec<usize> {
        let (mut bare, size) = (screen.clone(), self.channels.names.len());
        bare.weather.keep_predictors(&[]);
        let [values, _] = self.sample(&mut bare, stride, 1);
        let (values, step) =
            Training::new(Rows { values: &values, predictors: &[], size }, self.channels.reduced).into_sample();
        let [_, predictors] = self.sample(&mut screen.clone(), stride, step);
        select_predictors(Rows { values: &values, predictors: &predictors, size })
    }
}

fn note_on_span(input: &Input, rows: usize) -> Option<String> {
    const RISK: &str = "that it has not seen can raise false alarms.";
    match input
        .date(0)
        .zip(input.date(rows - 1))
        .map(|(first, last)| (last - first) as f64 * rows as f64 / (rows - 1) as f64)
    {
        Some(span) if span < 0.99 * YEAR => {
            Some(format!("The baseline spans {}, which is shorter than a year. Weather {RISK}", duration(span)))
        }
        None => Some(format!("The table has no dates. If the baseline is shorter than a year, weather {RISK}")),
        Some(_) => None,
    }
}

fn fit_weather(input: &Input, rows: usize, columns: &WeatherColumns) -> Weather {
    let times = if input.dated { input.times[..rows].to_vec() } else { hourly(0..rows) };
    let in_baseline = |series: Series<'_>| {
        let first = series.times.partition_point(|&time| !series.is_of_the_rows && time < times[0]);
        first..series.times.partition_point(|&time| series.is_of_the_rows || time <= times[rows - 1])
    };
    let series = input.series(0..rows, &times, &columns.station).into_iter();
    let series =
        series.map(|own| Series { times: &own.times[in_baseline(own)], values: &own.values[in_baseline(own)], ..own });
    Weather::fit(&columns.names(), &Vec::from_iter(series))
}

fn note_on_weather(weather: &Weather, scorer: &Scorer) -> Option<String> {
    let names = listed(&weather.names());
    (!names.is_empty() && !scorer.baseline().uses_weather()).then(|| match scorer {
        Scorer::Conditional(_) => {
            format!("The weather ({names}) explains nothing in the baseline, and is only compared with its range.")
        }
        Scorer::Projection(_) => {
            format!("This method only compares the weather ({names}) with its range in the baseline.")
        }
    })
}

pub fn fit(sources: Sources, options: &DetectOptions, watch: &Watch) -> Result<(Detector, Table, Plan)> {
    let Sources { table, order: all, weather: mut station, tracks } = sources;
    // Rows with stray dates go last, so that the baseline is the first rows.
    let kept = believable(&Input::keys(table, &all), None);
    let rows = options.baseline.as_ref().map_or(Ok(0), |until| table.rows_until(&all.picked(kept.clone()), until))?;
    let order = all.picked(kept.clone().chain(0..kept.start).chain(kept.end..table.rows));

    let mut weather = WeatherColumns::chosen(table, &order, station.as_mut(), &options.weather)?;
    let mut numbers = table.take_chosen(&weather.names())?;
    numbers.pick_rows(&order.rows);
    let flagged_in_baseline = table.leave_out_faults(&mut numbers, &order.rows[..rows]);
    let (flagged, of_flags) =
        (table.faults.count(&numbers.infos, &order.rows[rows..kept.len()]), flagged_in_baseline.note("the baseline"));
    let is_of_features = table.windows.is_some() && tracks.is_none();
    let levels = if is_of_features { Level::of_sensors(&numbers.infos, &numbers.columns, rows) } else { Vec::new() };
    let conditions = Vec::from_iter(levels.iter().map(|level| {
        let place = numbers.names.iter().position(|name| Some(name) == level.column());
        level.conditions(table, &order.rows, place.map(|place| &numbers.columns[place][..]))
    }));
    let (channels, mut notes) =
        Channels::fit(&mut numbers, rows, options.method(), is_of_features).map_err(|cause| match &of_flags {
            Some(note) => table.error(format!("{}. {note} ‹keep_flagged› uses them", cause.trim_end_matches('.'))),
            None => table.error(cause),
        })?;

    let of_rows = std::mem::take(&mut weather.of_rows);
    let mut input = Input { values: numbers.columns, weather: of_rows, conditions, ..Input::keys(table, &order) };
    let mut shapes = None;
    if let Some(tracks) = &tracks {
        input.shapes = tracks.shapes(&channels.names, &tracks.channels, &order.rows)?;
        let usual = UsualShapes::fit(&tracks.channels, &input.shapes[..rows]);
        add_conditions_of_shapes(&mut input, shapes.insert(usual));
    }
    let strays = input.keep(0..kept.len());
    let mut fitted = Fitted {
        method: options.method(),
        channels,
        baseline_rows: rows,
        notes: Vec::new(),
        flagged_in_baseline,
        extraction: table.extraction(),
        weather_extraction: station.as_ref().and_then(WeatherTable::extraction),
        levels,
        shapes,
    };
    let mut health = Health::new(fitted.sensors(&numbers.infos, Some((&input, rows))), false);
    if tracks.is_some() {
        health.watch_modes(&input, rows);
    }
    let mut screen = Screen { weather: fit_weather(&input, rows, &weather), health, ..Screen::default() };
    let is_empty = |column: &&super::weather::Column| column.range[0] > column.range[1];
    let empty = Vec::from_iter(screen.weather.columns.iter().filter(is_empty).map(|column| column.name.clone()));
    if !empty.is_empty() && (station.is_none() || empty.len() == weather.infos.len()) {
        return Err(table.error(format!("the column `{}` has no values in the baseline", empty[0])));
    }
    notes.extend((!empty.is_empty()).then(|| format!("Weather with no values in the baseline: {}.", listed(&empty))));

    let (channels, is_default) = (&fitted.channels, options.method() == DetectMethod::Conditional);
    let walk = Walk { input: &input, rows, channels, station: &weather.station, shapes: fitted.shapes.as_ref() };
    let (size, stride) = (channels.names.len(), if is_default { rows.div_ceil(MOST_ROWS) } else { 1 });
    let is_explained = is_default && screen.weather.predictors() > 0;
    screen.weather.keep_predictors(&if is_explained { walk.useful_predictors(&screen, stride) } else { Vec::new() });
    let [values, predictors] = walk.sample(&mut screen, stride, 1);
    if values.len() < size * super::least_rows(1) {
        return Err(table.error(format!("the baseline has only {} rows in which a sensor works", values.len() / size)));
    }
    let scorer = match is_default {
        true => Scorer::Conditional(Conditional::fit(
            Rows { values: &values, predictors: &predictors, size },
            channels.reduced,
            watch,
        )?),
        false => Scorer::Projection(
            Projection::fit(&values, &channels.spreads, options, watch)?.map_err(|cause| table.error(cause))?,
        ),
    };
    notes.extend(
        [of_flags, note_on_span(&input, rows), note_on_weather(&screen.weather, &scorer)].into_iter().flatten(),
    );
    fitted.notes = notes;

    let moment = |at: usize| Moment { time: input.date(at), count: at, row: input.rows[at] };
    let (latest, latest_data) = (Some(moment(rows - 1)), (0..rows).rfind(|&at| input.has_values(at)).map(moment));
    let state = State { scorer, screen, open: None, ended: Vec::new(), latest, latest_data };
    let detector = Detector::new(fitted, state, Arrivals::of_baseline(&input, rows));
    let plan = Plan { rows: (rows..input.len()).collect(), has_news: rows < input.len(), ..Plan::default() };
    let (infos, notes) = (numbers.infos, order.notes);
    Ok((detector, Table { input, strays, infos, weather, weather_table: station, flagged, notes }, plan))
}
