//! The report of a detection, for the structure's owner. Its charts span every run since the baseline.

use std::path::Path;

use super::baseline::Rows;
use super::finding::{amount, of_alarm, ranked, subject, when};
use super::history::Period;
use super::results::Results;
use super::{DetectMethod, Detection};
use crate::compute::stats::{argmax, argsort_descending};
use crate::options::Words;
use crate::prose::{count, percent, rounded};
use crate::report::{Axis, Chart, Page, strips};

const SHOWN_ALARMS: usize = 25;
/// Of modes, and of other columns.
const SHOWN_CHANNELS: [usize; 2] = [20, 6];
const SHOWN_AGAINST_WEATHER: usize = 6;
const SHOWN_SENSORS: usize = 200;

struct Charts<'a> {
    results: &'a Results<'a>,
    periods: &'a [Period],
    axis: Axis,
    /// The alarm that the report is about: the one that is on, or else the longest.
    main: Option<usize>,
    /// Its channels, and then others.
    shown: Vec<usize>,
    changed: Vec<usize>,
}

pub fn page(results: &Results, summary: &Detection, title: Option<&str>, table: &Path) -> Page {
    let mut page = Page::new(title.unwrap_or("Monitoring"), table, &summary.finding, &summary.notes);
    page.status = Some(summary.status.word());
    let (alarms, infos) = (&summary.alarms, &results.table.infos);
    let main = alarms.last().map(|_| argmax(alarms.iter().map(|alarm| (alarm.ongoing, alarm.rows))));
    let changes = main.iter().flat_map(|&main| ranked(&alarms[main]));
    let changed = Vec::from_iter(changes.filter_map(|change| infos.iter().position(|info| info.name == change.column)));
    let others = (0..infos.len()).filter(|at| !changed.contains(at));
    let most = SHOWN_CHANNELS[usize::from(!infos.iter().all(|info| info.is_frequency()))];
    let shown = changed.iter().copied().chain(others).take(most).collect();
    let is_dated = results.state.latest.is_some_and(|latest| latest.time.is_some());
    let axis = if is_dated { Axis::Dates } else { Axis::Linear("row".into()) };
    let charts = Charts { results, periods: &results.state.screen.history.periods, axis, main, shown, changed };

    charts.changes(&mut page, summary);
    charts.control_chart(&mut page, summary);
    alarms_table(&mut page, summary);
    if !charts.periods.is_empty() {
        charts.measured_and_expected(&mut page);
        charts.against_weather(&mut page);
        charts.availability(&mut page, summary);
    }
    page
}

fn alarms_table(page: &mut Page, summary: &Detection) {
    let sizes = summary.alarms.iter().map(|alarm| if alarm.ongoing { f64::MAX } else { alarm.rows as f64 });
    let mut longest = argsort_descending(&Vec::from_iter(sizes));
    longest.truncate(SHOWN_ALARMS);
    longest.sort_unstable();
    let row = |&at: &usize| {
        let alarm = &summary.alarms[at];
        let mut rows = alarm.rows.to_string() + if alarm.late { ", late" } else { "" };
        if alarm.unseen_weather > 0.0 {
            rows += &format!(" ({} in unseen weather)", percent(alarm.unseen_weather));
        }
        let end = if alarm.ongoing { "ongoing".into() } else { when(alarm.end.as_ref(), alarm.end_row) };
        let first = ranked(alarm).first().map(|change| format!("{}: {}", subject(change), amount(change)));
        [when(alarm.start.as_ref(), alarm.start_row), end, rows, first.unwrap_or_else(|| alarm.channels.join(", "))]
    };
    if !longest.is_empty() {
        let text = if longest.len() < summary.alarms.len() {
            "The longest since the baseline."
        } else {
            "All since the baseline."
        };
        page.section("Alarms", text).table(["start", "end", "rows", "largest change"], longest.iter().map(row));
    }
}

impl Charts<'_> {
    fn chart(&self, unit: &str, height: f64, name: &str) -> Chart {
        let spans = self.results.records.iter().map(|record| [record.start.place(), record.end.place()]);
        Chart::new(self.axis.clone(), Axis::Linear(unit.into()), height).spans(name, spans)
    }

    fn measured(&self, channel: usize, period: &Period) -> f64 {
        self.results.fitted.channels.unscaled(channel, period.mean(channel))
    }

    fn title(&self, channel: usize) -> String {
        let info = &self.results.table.infos[channel];
        info.unit
            .as_ref()
            .filter(|_| info.in_words() != info.name || !info.name.ends_with([')', ']']))
            .map_or(info.in_words(), |unit| format!("{}, in {unit}", info.in_words()))
    }

    fn changes(&self, page: &mut Page, summary: &Detection) {
        let Some(main) = self.main else { return };
        let (alarm, locations) = (&summary.alarms[main], &self.results.records[main].locations);
        let rows = ranked(alarm).into_iter().map(|change| {
            let with_unit = |value: f64| {
                format!("{} {}", precise(value, change.change), change.unit.as_deref().unwrap_or_default())
            };
            let measured = change.change.map_or("–".into(), |difference| with_unit(change.expected + difference));
            [change.description.clone(), with_unit(change.expected), measured, amount(change)]
        });
        let text = if alarm.ongoing { "Medians over the alarm's latest rows.".into() } else { of_alarm(alarm) };
        if !alarm.changes.is_empty() {
            page.section("What changed", text).table(["quantity", "expected", "measured", "change"], rows);
        }
        if let Some(locator) = self.results.context.locator.as_ref().filter(|_| !locations.is_empty()) {
            let text = "The rise in the curvature of the mode shapes at each sensor, against the baseline. A loss of stiffness in one place \
                shows as a peak there. So does a sensor whose gain has changed.";
            page.section("Where", text).figure(locator.figure(locations));
        }
    }

    fn control_chart(&self, page: &mut Page, summary: &Detection) {
        let Some(first) = self.periods.iter().position(|period| !period.peak[0].is_nan()) else { return };
        let series = |of: usize| self.periods[first..].iter().map(move |period| [period.place, period.peak[of].into()]);
        let mut chart =
            self.chart("indicator", 280.0, "alarm").line("indicator", 0, series(0)).dashes("limit", 1, series(2));
        let limits = if summary.method == DetectMethod::Conditional {
            "An alarm starts above the limit, which is then lowered until the alarm ends."
        } else {
            chart = chart.dashes("", 1, series(1));
            "Outside the limits, the alarm is on."
        };
        let (baseline, columns) = (count(summary.baseline_rows, "row"), count(summary.columns.len(), "column"));
        let text = format!(
            "The indicator measures how far the structure is from its baseline ({baseline} of {columns}). {limits}"
        );
        page.section("Control chart", text).figure(chart.draw("Control chart"));
    }

    fn measured_and_expected(&self, page: &mut Page) {
        let (results, size) = (self.results, self.results.table.infos.len());
        let means = |series: std::ops::Range<usize>| {
            Vec::from_iter(self.periods.iter().flat_map(|period| series.clone().map(|series| period.mean(series))))
        };
        let (values, predictors) = (means(0..size), means(size..size + results.state.screen.weather.predictors()));
        let from = if results.context.explainer.baseline.uses_weather() { "the weather and the" } else { "the" };
        let mut text = format!(
            "Each expected value is predicted from {from} other columns that have not changed. Alarms are shaded."
        );
        if let rows @ 2.. = results.state.screen.history.rows_per_period() {
            text += &format!(" Each point is the mean of {}.", count(rows, "row"));
        }
        let section = page.section("Measured against expected", text);
        for &channel in &self.shown {
            let rows = Rows { values: &values, predictors: &predictors, size };
            let expected = results.context.explainer.expected(rows, &[&self.changed[..], &[channel]].concat());
            let expected = self.periods.iter().zip(expected.chunks_exact(size)).map(|(period, row)| {
                let has_values = (0..size).any(|series| !period.mean(series).is_nan());
                [
                    period.place,
                    if has_values { results.fitted.channels.unscaled(channel, row[channel]) } else { f64::NAN },
                ]
            });
            let measured = self.periods.iter().map(|period| [period.place, self.measured(channel, period)]);
            let chart = self.chart(results.table.infos[channel].unit.as_deref().unwrap_or_default(), 190.0, "");
            let chart = chart.titled(&self.title(channel)).line("expected", 4, expected).dots("measured", 0, measured);
            section.figure(chart.draw(&self.title(channel)));
        }
    }

    fn against_weather(&self, page: &mut Page) {
        let (results, weather) = (self.results, &self.results.state.screen.weather);
        let Some(place) = weather.used().first().copied().or((!weather.columns.is_empty()).then_some(0)) else {
            return;
        };
        let (series, name) =
            (results.table.infos.len() + weather.predictors() + place, results.table.weather.infos[place].with_unit());
        let in_alarm = |period: &&Period| {
            results.records.iter().any(|record| (record.start.place()..=record.end.place()).contains(&period.place))
        };
        let (alarmed, others): (Vec<_>, Vec<_>) = self.periods.iter().partition(in_alarm);
        let section = page
            .section("Against the weather", "A change of the structure shows as points that leave the usual curve.");
        for &channel in self.shown.iter().take(SHOWN_AGAINST_WEATHER) {
            let points = |periods: &[&Period]| {
                Vec::from_iter(periods.iter().map(|period| [period.mean(series), self.measured(channel, period)]))
            };
            let unit = results.table.infos[channel].unit.clone().unwrap_or_default();
            let chart = Chart::new(Axis::Linear(name.clone()), Axis::Linear(unit), 230.0).titled(&self.title(channel));
            let chart = chart.dots("no alarm", 0, points(&others)).dots("alarm", 1, points(&alarmed));
            section.figure(chart.draw(&format!("{} against {name}", self.title(channel))));
        }
    }

    fn availability(&self, page: &mut Page, summary: &Detection) {
        let screen = &self.results.state.screen;
        let first = self.results.table.infos.len() + screen.weather.predictors() + screen.weather.columns.len();
        let strip = |(place, sensor): (usize, &super::health::Sensor)| {
            (sensor.name.clone(), Vec::from_iter(self.periods.iter().map(|period| period.mean(first + place))))
        };
        let places = Vec::from_iter(self.periods.iter().map(|period| period.place));
        let rows = Vec::from_iter(screen.health.sensors.iter().enumerate().take(SHOWN_SENSORS).map(strip));
        let text = "Blue where a sensor gave valid values, orange where it did not, and white where there are no rows.";
        let section = page.section("Sensor availability", text);
        section.figure(strips("Sensor availability", &self.axis, &places, &rows));
        let fault = |fault: &super::SensorFault| {
            let end = if fault.ongoing {
                "ongoing".into()
            } else {
                fault.end.as_ref().map_or("ended".into(), |end| when(Some(end), None))
            };
            [fault.channel.clone(), fault.fault.into(), when(fault.start.as_ref(), fault.start_row), end]
        };
        if !summary.sensor_faults.is_empty() {
            section.table(["sensor", "fault", "start", "end"], summary.sensor_faults.iter().map(fault));
        }
    }
}

/// With the digits that it takes to show a `change` of it.
fn precise(value: f64, change: Option<f64>) -> String {
    match change.map(|change| 1.0 - change.abs().log10().floor()) {
        Some(digits @ 0.0..=6.0) if value.abs() < 1e6 => format!("{value:.*}", digits as usize),
        _ => rounded(value),
    }
}
