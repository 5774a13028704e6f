//! What limits the result of a detection.

use super::Detection;
use super::results::Results;
use crate::dataset::ColumnInfo;
use crate::monitor::day_and_time;
use crate::prose::{count, listed, rounded};

/// `seen_until` is the last date that the model had before this run.
pub fn notes(results: &Results, summary: &Detection, is_resumed: bool, seen_until: Option<i64>) -> Vec<String> {
    let unconverged = results.state.scorer.work().unconverged;
    let others = [
        summary.flagged_monitored_windows.in_words().map(|windows| {
            format!("Monitored rows have flags in {windows}. Clipped windows are scored as they are, and can look like a change.")
        }),
        (unconverged > 0).then(|| format!("The solver stopped before it met its tolerance in {}.", count(unconverged, "window"))),
        results.context.locator.as_ref().and_then(|locator| locator.note()),
    ];
    let own = [on_arrivals(results, is_resumed, seen_until), on_weather(results, summary), on_alarms(results, summary)];
    let given = results.fitted.notes.iter().chain(&results.table.notes).cloned();
    given.chain(own.into_iter().flatten().chain(others).flatten()).collect()
}

/// `3 rows, from 2024-05-01 to 2024-05-03`
fn dated(times: impl ExactSizeIterator<Item = i64> + DoubleEndedIterator + Clone) -> Option<String> {
    let (rows, [first, last]) =
        (count(times.len(), "row"), [times.clone().next()?, times.clone().next_back()?].map(day_and_time));
    Some(if first == last { format!("{rows}, of {first}") } else { format!("{rows}, from {first} to {last}") })
}

fn on_arrivals(results: &Results, is_resumed: bool, seen_until: Option<i64>) -> Vec<Option<String>> {
    let (plan, input) = (results.plan, &results.table.input);
    let skipped = input.len() - plan.rows.len() - plan.late.len();
    let until = seen_until.map_or(String::new(), |last| format!(", up to {}", day_and_time(last)));
    let reordered = count(plan.reordered, "row");
    vec![
        (is_resumed && skipped > 0 && !plan.replays).then(|| format!("Already processed{until}: {}.", count(skipped, "row"))),
        match (plan.replays, plan.reordered) {
            (true, 0) => Some("Earlier rows or their weather have changed, so all rows after the baseline were scored again.".into()),
            (true, _) => Some(format!("{reordered} came late, so all rows after the baseline were scored again.")),
            (false, 0) => None,
            (false, _) => Some(format!("{reordered} came late, after a date that had jumped ahead. Monitoring goes on from them.")),
        },
        dated(plan.late.iter().map(|&at| input.times[at])).map(|rows| {
            format!("Scored separately, because they arrived after later rows: {rows}. Give the whole table again to have them scored in their place.")
        }),
        dated(results.table.strays.times.iter().copied()).map(|rows| {
            format!("Set aside, because the date is over a year from all others: {rows}. Check the logger's clock. They are scored if later rows follow them.")
        }),
    ]
}

fn on_weather(results: &Results, summary: &Detection) -> Vec<Option<String>> {
    let columns = results.state.screen.weather.columns.iter().filter(|column| column.range[0] <= column.range[1]);
    let ranges = Vec::from_iter(
        columns.map(|own| format!("{} from {} to {}", own.name, rounded(own.range[0]), rounded(own.range[1]))),
    );
    let without = results.scored.iter().map(|scored| scored.rows_without_weather).sum::<usize>();
    vec![
        (summary.unseen_weather_rows > 0).then(|| {
            let rows = count(summary.unseen_weather_rows, "monitored row");
            format!("The weather is outside the baseline's range ({}) in {rows}. Alarms there may be false.", listed(&ranges))
        }),
        (without > 0).then(|| {
            format!(
                "In {}, the weather is missing, stuck or far outside the baseline's range. In those rows a uniform loss of stiffness cannot be seen, and an alarm that is on does not end.",
                count(without, "monitored row")
            )
        }),
    ]
}

fn on_alarms(results: &Results, summary: &Detection) -> Vec<Option<String>> {
    let (infos, latest) = (&results.table.infos, summary.alarms.last());
    let are_frequencies = infos.len() > 1 && infos.iter().all(ColumnInfo::is_frequency);
    let changes = || latest.iter().flat_map(|alarm| &alarm.changes).filter_map(|change| change.change);
    let has_no_place = results.records.last().is_some_and(|record| !record.locations.is_empty());
    vec![
        (changes().next().is_some() && infos.len() > 1 && latest.is_some_and(|alarm| !alarm.weather_measured)).then(|| {
            "With no measured weather, each change is relative to what the unchanged columns predict.".into()
        }),
        (are_frequencies && changes().count() > 1 && changes().all(|change| change > 0.0)).then(|| {
            "The frequencies that changed are all higher. A frost longer than any in the baseline does that too.".into()
        }),
        (has_no_place && latest.is_some_and(|alarm| alarm.located.is_empty())).then(|| {
            "No place stands out in the mode shapes. The change may be spread along the structure, or too small to place yet.".into()
        }),
    ]
}
