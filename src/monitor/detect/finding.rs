//! The result of a detection in words: the status first, and then what changed, by how much, since when and where.

use super::results::Results;
use super::{Alarm, Change, Detection, SensorFault, Status};
use crate::compute::stats::argmax;
use crate::monitor::{day_and_time, to_the_minute};
use crate::prose::{count, listed, rounded};

/// Changes that a sentence gives.
const MOST_TOLD: usize = 3;

/// A date, or else a row.
pub fn when(time: Option<&String>, row: Option<usize>) -> String {
    match (time, row) {
        (Some(time), _) => to_the_minute(time),
        (None, Some(row)) => format!("row {row}"),
        (None, None) => "an earlier table".into(),
    }
}

/// `Mode 2 (5.10 Hz)`
pub fn subject(change: &Change) -> String {
    match change.unit.as_deref() {
        Some("Hz") if change.description.starts_with("mode ") => {
            format!("{} ({} Hz)", change.description, rounded(change.expected))
        }
        _ => change.description.clone(),
    }
}

/// `6.9% lower`
pub fn amount(change: &Change) -> String {
    let Some(difference) = change.change else { return "not found".into() };
    let size = match change.relative_change.map(|share| 100.0 * share.abs()) {
        Some(percent) => format!("{percent:.*}%", [0.1, 1.0, 100.0].iter().filter(|&&limit| percent < limit).count()),
        None => {
            [Some(rounded(difference.abs())), change.unit.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    };
    format!("{size} {}", if difference < 0.0 { "lower" } else { "higher" })
}

fn joined(parts: &[String]) -> String {
    match parts {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => parts.concat(),
    }
}

/// Users' names keep their case.
fn capitalised(sentence: String) -> String {
    ["mode ", "the "]
        .into_iter()
        .find(|word| sentence.starts_with(word))
        .map_or(sentence.clone(), |_| sentence[..1].to_uppercase() + &sentence[1..])
}

/// As a reader would rank them: by percent where all have one, since a higher mode moves by more hertz.
pub fn ranked(alarm: &Alarm) -> Vec<&Change> {
    let (mut changes, size) =
        (Vec::from_iter(&alarm.changes), |own: &Change| own.relative_change.map_or(f64::MAX, f64::abs));
    if changes.iter().all(|own| own.change.is_none() || (own.relative_change.is_some() && own.unit == changes[0].unit))
    {
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
    changes
}

pub fn of_alarm(alarm: &Alarm) -> String {
    let (absent, changed): (Vec<_>, Vec<_>) = ranked(alarm).into_iter().partition(|change| change.change.is_none());
    let verb = if alarm.ongoing { "is" } else { "was" };
    let mut clauses = Vec::from_iter(
        absent.iter().map(|change| format!("{} {verb} not found although its sensors work", subject(change))),
    );
    let told = changed.iter().take(MOST_TOLD).map(|change| format!("{} {verb} {}", subject(change), amount(change)));
    if !changed.is_empty() {
        let reference = if alarm.weather_measured { "the weather explains" } else { "expected" };
        clauses.push(format!("{} than {reference}", joined(&Vec::from_iter(told))));
    }
    if clauses.is_empty() {
        let through =
            if alarm.channels.is_empty() { String::new() } else { format!(", mostly in {}", listed(&alarm.channels)) };
        clauses.push(format!("the structure {verb} unlike its baseline{through}"));
    }
    let [start, end] = [when(alarm.start.as_ref(), alarm.start_row), when(alarm.end.as_ref(), alarm.end_row)];
    let period = if alarm.ongoing { format!("since {start}") } else { format!("from {start} to {end}") };
    let place = match &alarm.located[..] {
        [] => String::new(),
        [sensor] => format!("; the shapes changed most near sensor {sensor}"),
        sensors => format!("; the shapes changed most near sensors {}", joined(sensors)),
    };
    capitalised(format!("{}, {period}{place}.", clauses.join(", and ")))
}

fn of_faults(faults: &[SensorFault]) -> Option<String> {
    let describe = |fault: &SensorFault| {
        format!("{} is {} since {}", fault.channel, fault.fault, when(fault.start.as_ref(), fault.start_row))
    };
    let ongoing = Vec::from_iter(faults.iter().filter(|fault| fault.ongoing));
    match ongoing.len() {
        0 => None,
        1..=MOST_TOLD => {
            Some(format!("Check the sensors: {}.", joined(&Vec::from_iter(ongoing.into_iter().map(describe)))))
        }
        _ => Some(format!(
            "Check the sensors: there are faults in {}.",
            listed(&Vec::from_iter(ongoing.iter().map(|fault| fault.channel.clone())))
        )),
    }
}

pub fn finding(results: &Results, summary: &Detection, is_resumed: bool) -> String {
    let state = results.state;
    let last = state.latest_data.map(|moment| match (moment.time, moment.row) {
        (Some(time), _) => day_and_time(time),
        (None, row) => when(None, row),
    });
    let is_current =
        results.plan.has_news && state.latest_data.map(|data| data.count) == state.latest.map(|latest| latest.count);
    let why = if results.plan.has_news { "the latest row has no valid values" } else { "there is no new row" };
    let has_faults = summary.sensor_faults.iter().any(|fault| fault.ongoing);
    let mut sentences = vec![match (summary.status, last) {
        (Status::Alarm, Some(last)) if is_current => format!("Alarm, as of {last}."),
        (Status::Alarm, Some(last)) => format!("Alarm, as of the last data on {last}; {why}."),
        (Status::Alarm, None) => format!("Alarm; {why}."),
        (Status::Ok, last) if has_faults => {
            format!("OK, as of {}: the sensors that work show no change.", last.unwrap_or_default())
        }
        (Status::Ok, last) => {
            format!("OK, as of {}: the structure behaves as it did in the baseline.", last.unwrap_or_default())
        }
        (Status::NoData, last) if !is_resumed && !results.plan.has_news => {
            let end = last.map_or(String::new(), |last| format!(", which ends with {last}"));
            format!("No data after the baseline{end}. The model is saved; give it later rows with ‹from›.")
        }
        (Status::NoData, Some(last)) => {
            format!("No data after {last}: {why}, so nothing can be said of the structure now.")
        }
        (Status::NoData, None) => format!("No data: {why}, so nothing can be said of the structure now."),
    }];
    let (ongoing, ended): (Vec<_>, Vec<_>) = summary.alarms.iter().partition(|alarm| alarm.ongoing);
    sentences.extend(ongoing.iter().copied().map(of_alarm));
    match ended.get(argmax(ended.iter().map(|alarm| alarm.rows))) {
        Some(_) if !ongoing.is_empty() => sentences.push(format!("Before it: {}.", count(ended.len(), "other alarm"))),
        Some(only) if ended.len() == 1 => sentences.push(format!("An earlier alarm has ended. {}", of_alarm(only))),
        Some(longest) => sentences.push(format!(
            "{} have ended; the longest follows. {}",
            count(ended.len(), "earlier alarm"),
            of_alarm(longest)
        )),
        None => {}
    }
    sentences.extend(of_faults(&summary.sensor_faults));
    sentences.join(" ")
}
