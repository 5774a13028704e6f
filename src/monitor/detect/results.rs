//! The summary, tables and report of a detection.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};

use super::detector::{Detector, Input, Scored};
use super::{Alarm, DetectMethod, Detection};
use crate::compute::stats::{argmax, argsort_descending, extent};
use crate::dataset::{Chronology, time_array};
use crate::io::read::calendar::{DateOrder, date_time};
use crate::io::table::columns::{floats, integers, table, texts, truths};
use crate::monitor::to_the_minute;
use crate::prose::{count, listed, percent, rounded};
use crate::report::{Axis, Chart, Page};
use crate::{Model, Outcome};

const SHOWN_ALARMS: usize = 25;
const SHOWN_CHANNELS: usize = 6;

pub fn outcome(
    detector: &Detector,
    path: &Path,
    input: &Input,
    order: &Chronology,
    scored: Scored,
    spelling: crate::Spelling,
) -> Outcome<Detection> {
    let (monitored, readings) = (input.first..order.rows.len(), &scored.readings);
    let unseen_weather_rows = scored.unseen_weather.iter().filter(|&&unseen| unseen).count();
    let mut notes = [&detector.notes[..], &order.notes, &input.notes].concat();
    if unseen_weather_rows > 0 {
        let ranges: Vec<_> = detector
            .weather
            .iter()
            .map(|(name, [low, high])| format!("{name} from {} to {}", rounded(*low), rounded(*high)))
            .collect();
        notes.push(format!(
            "The weather is outside the baseline's range ({}) in {}. Alarms there may be false.",
            listed(&ranges),
            count(unseen_weather_rows, "monitored row")
        ));
    }
    let is_silent =
        |column: &Vec<f64>| !monitored.is_empty() && column[monitored.clone()].iter().all(|value| value.is_nan());
    let silent: Vec<_> = input
        .numbers
        .names
        .iter()
        .zip(&input.numbers.columns)
        .filter(|(_, column)| is_silent(column))
        .map(|(name, _)| name.clone())
        .collect();
    notes
        .extend((!silent.is_empty()).then(|| {
            format!("No values in any monitored row, so a change there cannot be seen: {}.", listed(&silent))
        }));
    notes.extend((scored.work.unconverged > 0).then(|| {
        format!("The solver stopped before it met its tolerance in {}.", count(scored.work.unconverged, "window"))
    }));
    let alarm_rows = readings.iter().filter(|reading| reading.alarm).count();
    let summary = Detection {
        finding: spelling.apply(&finding(&scored.alarms, alarm_rows, input, monitored.clone())),
        method: detector.method,
        columns: detector.channels.names.clone(),
        baseline_rows: detector.baseline_rows,
        monitored_rows: monitored.len(),
        alarm_rows,
        alarms: scored.alarms.clone(),
        unseen_weather_rows,
        flagged_windows: detector.flagged_in_baseline.clone(),
        flagged_monitored_windows: input.flagged.clone(),
        iterations: scored.work.iterations,
        notes,
    };
    let columns = [
        ("row", integers(order.rows[monitored.clone()].iter().copied())),
        ("time", order.time_column(monitored)),
        ("indicator", floats(readings.iter().map(|reading| reading.indicator))),
        ("lower", floats(readings.iter().map(|reading| reading.lower))),
        ("upper", floats(readings.iter().map(|reading| reading.upper))),
        ("alarm", truths(readings.iter().map(|reading| reading.alarm))),
    ];
    let weather =
        (!detector.weather.is_empty()).then(|| ("unseen_weather", truths(scored.unseen_weather.iter().copied())));
    let tables = vec![("novelty", table(columns.into_iter().chain(weather))), ("alarms", alarms_table(&scored.alarms))];
    let page = page(&summary, path, input, order, &scored);
    Outcome::new(summary, tables, Some(Model::of(detector)), page)
}

/// Where an alarm starts and ends, for a reader.
fn ends(alarm: &Alarm) -> [String; 2] {
    let show = |time: &Option<String>, row: Option<usize>| match (time, row) {
        (Some(time), _) => to_the_minute(time),
        (None, Some(row)) => format!("row {row}"),
        (None, None) => "an earlier table".into(),
    };
    [show(&alarm.start, alarm.start_row), show(&alarm.end, Some(alarm.end_row))]
}

fn finding(alarms: &[Alarm], alarm_rows: usize, input: &Input, places: std::ops::Range<usize>) -> String {
    let (monitored, rows) = (places.len(), count(places.len(), "monitored row"));
    let empty = places.rev().take_while(|&at| !input.numbers.has_values(at)).count();
    let mut faults = input.flagged.in_words().map_or(String::new(), |windows| {
        format!(" Check the sensors: faults in {windows} can hide a change, or look like one.")
    });
    if empty > 0 {
        faults += &format!(" There are no values in the latest {}.", count(empty, "row"));
    }
    let Some(longest) = alarms.get(argmax(alarms.iter().map(|alarm| alarm.rows))) else {
        return match monitored {
            0 => "There are no new rows to monitor. The model is saved; give it later rows with ‹from›.".into(),
            _ if empty == monitored => format!("No data: nothing can be said of the {rows}.{faults}"),
            _ if !faults.is_empty() => format!("No alarm in {rows}, but not all of them could be judged.{faults}"),
            _ => format!("No alarm: in all {rows} the structure behaves as it did in the baseline."),
        };
    };
    let described = |name: &String| {
        input.numbers.infos.iter().find(|info| info.name == *name).map_or(name.clone(), ToString::to_string)
    };
    let ([start, end], channels) =
        (ends(longest), Vec::from_iter(longest.channels.iter().take(3).map(described)).join(", "));
    let period =
        if longest.ongoing { format!("has been on since {start}") } else { format!("lasted from {start} to {end}") };
    let which = if alarms.len() == 1 { "An alarm".into() } else { format!("Of {} alarms, the longest", alarms.len()) };
    format!(
        "{which} {period}, mostly through {channels}. In {} of the {rows} the structure does not behave as in the baseline.{faults}",
        percent(alarm_rows as f64 / monitored as f64)
    )
}

fn alarms_table(alarms: &[Alarm]) -> RecordBatch {
    let times = |of: fn(&Alarm) -> &Option<String>| {
        time_array(alarms.iter().map(|alarm| date_time(of(alarm).as_ref()?.as_bytes(), DateOrder::Ymd)), true)
    };
    table([
        (
            "start_row",
            Arc::new(Int64Array::from_iter(alarms.iter().map(|alarm| alarm.start_row.map(|row| row as i64)))) as _,
        ),
        ("end_row", integers(alarms.iter().map(|alarm| alarm.end_row))),
        ("start", times(|alarm| &alarm.start)),
        ("end", times(|alarm| &alarm.end)),
        ("ongoing", truths(alarms.iter().map(|alarm| alarm.ongoing))),
        ("rows", integers(alarms.iter().map(|alarm| alarm.rows))),
        ("peak", floats(alarms.iter().map(|alarm| alarm.peak))),
        ("channels", texts(alarms.iter().map(|alarm| alarm.channels.join(",")))),
        ("unseen_weather", floats(alarms.iter().map(|alarm| alarm.unseen_weather))),
    ])
}

fn page(summary: &Detection, path: &Path, input: &Input, order: &Chronology, scored: &Scored) -> Page {
    let mut page = Page::new("Monitoring", path, &summary.finding, &summary.notes);
    let spans = || scored.spans.iter().map(|span| span.map(|at| order.place(at)));
    let series = |of: fn(&super::Reading) -> f64| {
        scored.readings.iter().zip(input.first..).map(move |(reading, at)| [order.place(at), of(reading)])
    };
    let mut chart = Chart::new(order.axis(), Axis::Linear("indicator".into()), 320.0).spans("alarm", spans());
    chart = chart.line("indicator", 0, series(|reading| reading.indicator)).dashes(
        "limit",
        1,
        series(|reading| reading.upper),
    );
    let limits = if summary.method == DetectMethod::Conditional {
        "An alarm starts above the limit, which is then lowered until the alarm ends."
    } else {
        chart = chart.dashes("", 1, series(|reading| reading.lower));
        "Outside the limits, the alarm is on."
    };
    let (baseline, columns) = (count(summary.baseline_rows, "row"), count(summary.columns.len(), "column"));
    let text =
        format!("The indicator says how unlike the baseline ({baseline} of {columns}) the structure is. {limits}");
    if summary.monitored_rows > 0 {
        page.section("Control chart", text).figure(chart.draw("Control chart"));
    }

    let mut longest = argsort_descending(&summary.alarms.iter().map(|alarm| alarm.rows as f64).collect::<Vec<_>>());
    longest.truncate(SHOWN_ALARMS);
    let blamed: Vec<_> = longest.iter().flat_map(|&at| &summary.alarms[at].channels).collect();
    longest.sort_unstable();
    let row = |&at: &usize| {
        let (alarm, [start, end]) = (&summary.alarms[at], ends(&summary.alarms[at]));
        let weather = if alarm.unseen_weather > 0.0 {
            format!(" ({} in unseen weather)", percent(alarm.unseen_weather))
        } else {
            String::new()
        };
        [
            start,
            if alarm.ongoing { "ongoing".into() } else { end },
            format!("{}{weather}", alarm.rows),
            rounded(alarm.peak),
            alarm.channels.join(", "),
        ]
    };
    if !longest.is_empty() {
        let text = if longest.len() < summary.alarms.len() { "The longest, each" } else { "Each" }.to_owned()
            + " with the channels that contribute most.";
        page.section("Alarms", text).table(["start", "end", "rows", "peak", "channels"], longest.iter().map(row));
    }

    let mut shown: Vec<_> = input.numbers.infos.iter().zip(&input.numbers.columns).collect();
    shown.sort_by_key(|(info, _)| blamed.iter().position(|own| **own == info.name).unwrap_or(usize::MAX));
    let section = page.section(
        "The channels",
        "As measured, with those behind the alarms first. The dashed line is where monitoring starts.",
    );
    for (info, column) in
        shown.into_iter().take(SHOWN_CHANNELS).chain(input.weather.infos.iter().zip(&input.weather.columns))
    {
        let name = &info.with_unit();
        let points =
            column.iter().enumerate().filter(|(_, value)| !value.is_nan()).map(|(at, &value)| [order.place(at), value]);
        let start = extent(column.iter().copied()).map(|value| [order.place(input.first.min(column.len() - 1)), value]);
        section.figure(
            Chart::new(order.axis(), Axis::Linear(String::new()), 190.0)
                .line(name, 0, points)
                .spans("", spans())
                .dashes("", 5, start)
                .draw(name),
        );
    }
    page
}
