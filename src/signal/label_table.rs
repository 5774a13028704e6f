//! A table of labels, by source or by time.

use std::collections::HashMap;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::intervals::{ALWAYS, Interval, Intervals, SourceLabels};
use crate::compute::stats::extent;
use crate::io::read::calendar::{self, DateOrder};
use crate::io::read::{Conventions, Grid, Reading, TimeScale, fault};

/// Numbers that could be dates, and span less than this, would as seconds label under an hour in the middle of a day.
const DAYS_OR_SECONDS: f64 = 3600.0;

/// A table of labels. The key of intervals that apply to every source is empty.
pub struct LabelTable {
    names: Vec<String>,
    by_source: HashMap<String, Vec<Interval>>,
    patterns: Vec<(glob::Pattern, String)>,
    /// The times are dates, not seconds from the start of each recording.
    dated: bool,
    utc: bool,
}

impl LabelTable {
    pub fn read(path: &Path, conventions: &Conventions) -> Reading<Self> {
        let grid = Grid::read(path, "label")?;
        let (source, label) =
            (grid.column(&["source", "file", "filename"]), grid.column(&["label"]).unwrap_or_default());
        let bounds = grid
            .column(&["start", "start_s", "start_time", "from"])
            .zip(grid.column(&["end", "end_s", "end_time", "to"]));
        if source.is_none() && bounds.is_none() {
            fault!("labels need the columns start, end and label, or source and label");
        }
        let times =
            bounds.iter().flat_map(|&(start, end)| grid.rows.iter().flat_map(move |(_, row)| [&row[start], &row[end]]));
        let [first, last] = extent(times.clone().filter_map(|cell| cell.replace(',', ".").parse().ok()));
        if TimeScale::spreadsheet(first).is_some()
            && last - first < DAYS_OR_SECONDS
            && grid.column(&["start_s"]).is_none()
        {
            fault!(
                "`{first}` may be seconds or a spreadsheet's number for a date: save the dates as text, or call the columns start_s and end_s"
            );
        }
        let dates: Vec<_> = times.map(|cell| cell.as_bytes()).filter(|cell| DateOrder::any_reads(cell)).collect();
        let order =
            if dates.is_empty() { DateOrder::Ymd } else { DateOrder::of(&dates, conventions.date_order, false)? };
        let mut table =
            Self { names: Vec::new(), by_source: HashMap::new(), patterns: Vec::new(), dated: false, utc: false };
        let (mut indices, mut kinds) = (HashMap::new(), Vec::new());
        for (line, row) in grid.rows.iter().filter(|(_, row)| !row[label].is_empty()) {
            let mut time = |column: usize, open: i64| {
                let cell = &row[column];
                let seconds = || {
                    let value = cell.replace(',', ".").parse().ok()?;
                    let scale = TimeScale::unix_or_seconds(value);
                    Some((scale.convert(value)?, scale.dated, scale.utc))
                };
                let date = calendar::date_time(cell.as_bytes(), order);
                match date.map(|date| (date, true, calendar::has_offset(cell.as_bytes()))).or_else(seconds) {
                    Some((time, dated, utc)) => {
                        let zone = conventions.time_zone.as_ref().filter(|_| dated && !utc);
                        kinds.push((dated, utc || zone.is_some()));
                        zone.map_or(Ok(time), |zone| zone.only_occurrence(time))
                            .or_else(|cause| fault!("line {line}: {}", cause.0))
                    }
                    None if cell.is_empty() => Ok(open),
                    None => fault!("line {line}: `{cell}` is neither a date nor a number of seconds"),
                }
            };
            let (start, end) = match bounds {
                Some((start, end)) => (time(start, ALWAYS.start)?, time(end, ALWAYS.end)?),
                None => (ALWAYS.start, ALWAYS.end),
            };
            if start >= end {
                fault!("line {line}: the interval does not end after it starts");
            }
            match kinds.iter().rev().take(2).find(|&&kind| kind != kinds[0]) {
                Some((dated, _)) if *dated != kinds[0].0 => {
                    fault!("line {line}: dates and numbers of seconds are mixed")
                }
                Some(_) => fault!("line {line}: times with and without an offset are mixed: give ‹time_zone›"),
                None => {}
            }
            let label = *indices.entry(&row[label]).or_insert_with(|| {
                table.names.push(row[label].clone());
                table.names.len() as u32 - 1
            });
            let key = source.map_or_else(String::new, |column| row[column].replace('\\', "/").nfc().collect());
            table.by_source.entry(key).or_default().push(Interval { start, end, label });
        }
        if table.names.is_empty() {
            fault!("it has no row with a label");
        }
        (table.dated, table.utc) = kinds.first().copied().unwrap_or_default();
        let wildcards = table.by_source.keys().filter(|key| key.contains(['*', '?']));
        table.patterns = wildcards.filter_map(|key| Some((glob::Pattern::new(key).ok()?, key.clone()))).collect();
        table.by_source.values().try_for_each(|intervals| table.joined(intervals.clone()).map(drop))?;
        Ok(table)
    }

    /// A source is named in full, by the end of its path, by its name without the extension, or by a glob.
    pub fn of(&self, source: &str) -> Reading<SourceLabels> {
        // macOS writes the accents in a file's name apart from their letters.
        let source = &source.nfc().collect::<String>()[..];
        let endings = std::iter::successors(Some(source), |path| path.split_once('/').map(|(_, rest)| rest));
        let named = endings.chain([stem(source)]).find(|key| self.by_source.contains_key(*key));
        let matching = self
            .patterns
            .iter()
            .filter(|(pattern, _)| named.is_none() && pattern.matches(source))
            .map(|(_, key)| key.as_str());
        let mut intervals: Vec<_> =
            matching.chain(named).chain([""]).filter_map(|key| self.by_source.get(key)).flatten().copied().collect();
        self.joined(intervals.clone())?;
        let mut names: Vec<String> = Vec::new();
        let mut indices = HashMap::new();
        for interval in &mut intervals {
            interval.label = *indices.entry(interval.label).or_insert_with(|| {
                names.push(self.names[interval.label as usize].clone());
                names.len() as u32 - 1
            });
        }
        let dated =
            self.dated && intervals.iter().any(|interval| (interval.start, interval.end) != (ALWAYS.start, ALWAYS.end));
        Ok(SourceLabels { names, intervals: Intervals::new(intervals).unwrap_or_default(), dated, utc: self.utc })
    }

    fn joined(&self, intervals: Vec<Interval>) -> Reading<Intervals> {
        Intervals::new(intervals).or_else(|pair| {
            let [first, second] = pair.map(|interval| &self.names[interval.label as usize]);
            fault!("the labels `{first}` and `{second}` overlap")
        })
    }
}

/// The file's name without its extension.
pub fn stem(source: &str) -> &str {
    let name = source.rsplit('/').next().unwrap_or(source);
    let name = name.strip_suffix(".gz").unwrap_or(name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
