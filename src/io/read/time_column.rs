//! Which column tells the time, in a file of any format.
//!
//! A type or a unit beats a name, and a name beats a guess from the values. Once the clock is found, the other
//! columns are sensors whatever they are called, unless their values show a second clock or a counter.

use super::time_scale::{Origin, TimeScale, nanoseconds_in};
use super::{Conventions, LeftOut, Reading, fault, name_and_unit};

/// Rows looked at to tell a time or a counter from a signal.
pub const SAMPLE_ROWS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    /// With or without a time of day.
    Date,
    TimeOfDay,
    Duration,
    Text,
    Other,
}

/// A column as any format can describe it.
pub struct Column<'a> {
    pub name: &'a str,
    /// From an attribute or a row of units.
    pub unit: Option<&'a str>,
    pub kind: Kind,
}

pub struct Search<'a> {
    pub columns: &'a [Column<'a>],
    /// The first values of a column that are not missing. Dates, times and durations are in seconds.
    pub first_values: &'a dyn Fn(usize) -> Reading<Vec<f64>>,
    pub conventions: &'a Conventions,
    pub origin: Origin,
    /// The rows are samples, whose times lie close together.
    pub series: bool,
}

#[derive(Default)]
pub struct Found {
    /// The columns whose times add up to a row's, each with its scale if it holds numbers: one, or a date and a time
    /// of day. One of text is meant as the time, but cannot be read.
    pub time: Vec<(usize, Option<TimeScale>)>,
    /// Counters and further clocks.
    pub ignored: Vec<usize>,
    pub left_out: Vec<LeftOut>,
}

/// What the user has said about the time column.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Find,
    None,
    Column(usize),
}

impl Choice {
    pub fn among<'a>(names: impl Iterator<Item = &'a str> + Clone, conventions: &Conventions) -> Reading<Self> {
        let Some(wanted) = &conventions.time_column else { return Ok(Self::Find) };
        match names.clone().position(|name| name == wanted || name_and_unit(name).0.eq_ignore_ascii_case(wanted)) {
            Some(column) => Ok(Self::Column(column)),
            None if wanted.eq_ignore_ascii_case("none") => Ok(Self::None),
            None => fault!("‹time_column› {wanted} is not among its columns: {}", Vec::from_iter(names).join(", ")),
        }
    }
}

struct Candidate {
    column: usize,
    values: Vec<f64>,
    scale: Reading<Option<TimeScale>>,
    /// From 2 for a type or a unit, down to 0 for a guess.
    evidence: u8,
}

fn words(header: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in name_and_unit(header).0.split(|c: char| !c.is_alphanumeric() && c != '#') {
        let (lower, mut start) = (word.to_lowercase(), 0);
        // Capitals part the words of `timeStampMs`.
        if lower.contains("time") && !is_time_word(&lower) {
            for (at, pair) in word.as_bytes().windows(2).enumerate() {
                if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
                    words.push(word[start..=at].to_lowercase());
                    start = at + 1;
                }
            }
        }
        words.extend((!word.is_empty()).then(|| word[start..].to_lowercase()));
    }
    words
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_time_word(word: &str) -> bool {
    is_among(
        word,
        "time t timestamp timestamps times datetime ts epoch unixtime elapsed seconds millis micros uptime tempo tiempo temps zeit tijd",
    )
}

pub fn names_time(header: &str) -> bool {
    let (words, (name, unit)) = (words(header), name_and_unit(header));
    let fits = |word: &String| {
        is_time_word(word)
            || is_among(word, "unix utc posix stamp relative rel in sample since start")
            || nanoseconds_in(word).is_some()
    };
    // `T [°C]` is a temperature.
    let other_unit = name.len() <= 2 && unit.is_some_and(|unit| nanoseconds_in(unit).is_none());
    words.iter().any(|word| is_time_word(word)) && words.iter().all(fits) && !other_unit
}

/// Whether an array is worth a look as a clock, by its name or by a unit such as `hours since 2024-03-01`.
pub fn could_be_time(name: &str, unit: Option<&str>) -> bool {
    names_time(name) || unit.is_some_and(|unit| unit.contains(" since "))
}

/// Short words, such as `T`, also stand for temperatures.
fn spells_out_time(header: &str) -> bool {
    words(header).iter().any(|word| word.len() > 2 && is_time_word(word))
}

fn steps(values: &[f64]) -> impl Iterator<Item = f64> + Clone {
    values.windows(2).map(|pair| pair[1] - pair[0])
}

/// Whether nearly all steps are equal, or zero as in a clock that ticks slower than the samples come.
fn rises_evenly(values: &[f64]) -> bool {
    let mut forward: Vec<_> = steps(values).filter(|&step| step > 0.0).collect();
    forward.sort_by(f64::total_cmp);
    let Some(median) = forward.get(forward.len() / 2) else { return false };
    let even = forward.iter().filter(|&&step| (0.45 * median..2.1 * median).contains(&step)).count();
    20 * steps(values).filter(|&step| step < 0.0).count() <= forward.len() && 10 * even >= 8 * forward.len()
}

fn counts_rows(values: &[f64]) -> bool {
    values.len() > 1 && 10 * steps(values).filter(|&step| step == 1.0).count() >= 9 * (values.len() - 1)
}

impl Search<'_> {
    /// The name within an array's path.
    fn name(&self, column: usize) -> &str {
        let name = self.columns[column].name;
        name.rsplit_once('.')
            .map(|(_, last)| last)
            .filter(|last| names_time(last) || is_among(&last.to_lowercase(), "date dates sdn datenum"))
            .unwrap_or(name)
    }

    fn unit(&self, column: usize) -> Option<&str> {
        self.columns[column].unit.filter(|unit| !unit.is_empty()).or(name_and_unit(self.name(column)).1)
    }

    fn scale(&self, column: usize, values: &[f64]) -> Reading<TimeScale> {
        let (first, words) = (values.first().copied().unwrap_or(0.0), words(self.name(column)));
        let given = self.conventions.time_unit.as_ref().map(ToString::to_string);
        for unit in given.as_deref().into_iter().chain(self.unit(column)).chain(words.iter().map(String::as_str)) {
            if let Some(scale) = TimeScale::of_unit(unit, first, self.origin)? {
                return Ok(scale);
            }
        }
        let of_date = TimeScale::of_date_number(first).filter(|_| self.names_date(column));
        of_date.map_or_else(|| TimeScale::guess(values, self.origin, self.series), Ok)
    }

    fn has_epoch(&self, column: usize) -> bool {
        self.unit(column)
            .and_then(|unit| unit.split_once(" since "))
            .is_some_and(|(step, _)| nanoseconds_in(step).is_some())
    }

    fn names_date(&self, column: usize) -> bool {
        is_among(&name_and_unit(self.name(column)).0.trim().to_lowercase(), "date dates datum fecha datenum sdn")
    }

    fn candidate(&self, column: usize, is_chosen: bool) -> Reading<Option<Candidate>> {
        let (name, unit) = (self.name(column), self.unit(column));
        let has_epoch = self.has_epoch(column);
        let has_time_unit = unit.is_some_and(|unit| nanoseconds_in(unit).is_some());
        let is_first_and_unnamed = name.is_empty() && column == 0 && self.columns.len() > 1;
        match self.columns[column].kind {
            Kind::Date | Kind::TimeOfDay | Kind::Duration => {
                return Ok(Some(Candidate {
                    column,
                    values: (self.first_values)(column)?,
                    scale: Ok(None),
                    evidence: 2,
                }));
            }
            Kind::Number
                if is_chosen
                    || has_epoch
                    || has_time_unit
                    || is_first_and_unnamed
                    || names_time(name)
                    || self.names_date(column) => {}
            _ => return Ok(None),
        }
        let values = (self.first_values)(column)?;
        let is_plain = names_time(name) && spells_out_time(name);
        let has_other_unit = unit.is_some_and(|unit| {
            super::units::is_unit(unit) && !["-", "TS", "UTC", "utc"].contains(&unit) && !unit.contains(':')
        }) && !has_time_unit;
        let evidence = match values.first() {
            _ if is_chosen || has_epoch => 2,
            _ if has_other_unit => return Ok(None),
            _ if is_plain => 1 + u8::from(has_time_unit),
            Some(&first) if self.names_date(column) && TimeScale::of_date_number(first).is_some() => 1,
            _ if !rises_evenly(&values) => return Ok(None),
            _ if names_time(name) || self.names_date(column) => 1 + u8::from(has_time_unit),
            _ if values.len() > 8 && steps(&values).filter(|&step| step <= 0.0).count() * 20 <= values.len() => {
                match has_time_unit {
                    false if counts_rows(&values) => return Ok(None),
                    _ => 0,
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Candidate { column, scale: self.scale(column, &values).map(Some), values, evidence }))
    }

    /// Whether a column only numbers the rows.
    fn is_counter(&self, column: usize) -> Reading<bool> {
        let (name, words) = (self.columns[column].name, words(self.name(column)));
        let is_word = |word: &String| {
            is_among(
                word,
                "# n no nr i id idx index row sample samples count counter scan seq number num record line frame packet",
            ) || word.len() > 3 && ["number", "count", "counter", "index"].iter().any(|end| word.ends_with(end))
        };
        let is_named = words.iter().all(is_word) && (!name.is_empty() || (column == 0 && self.columns.len() > 1));
        // pandas keeps the old numbers of the rows that it has filtered or sorted.
        let is_certain = name == "RECORD" || name.starts_with("__index_level_");
        let rises = |values: Vec<f64>| {
            counts_rows(&values)
                || name.starts_with("Unnamed: ") && steps(&values).all(|step| step > 0.0 && step.fract() == 0.0)
        };
        Ok(is_certain || (is_named || name.starts_with("Unnamed: ")) && rises((self.first_values)(column)?))
    }

    /// Whether a column with a time in its name goes on as the `clock` does, in some unit.
    fn is_second_clock(&self, column: usize, clock: &[f64]) -> Reading<bool> {
        if self.has_epoch(column) {
            return Ok(true);
        }
        if !words(self.name(column)).iter().any(|word| is_time_word(word)) && !self.names_date(column) {
            return Ok(false);
        }
        let values = (self.first_values)(column)?;
        let advances = |values: &[f64]| steps(values).filter(|&step| step > 0.0).count();
        let is_coarse = advances(&values) < 3 && steps(&values).all(|step| step >= 0.0);
        let is_named = self.names_date(column) || spells_out_time(self.name(column));
        // A temperature may rise steadily too, but it changes seldom or irregularly.
        let keeps_pace = 10 * advances(&values) >= 9 * advances(clock) || is_named;
        Ok(rises_evenly(&values) && keeps_pace
            || is_coarse && is_named && (names_time(self.name(column)) || self.names_date(column)))
    }

    pub fn run(&self, choice: Choice) -> Reading<Found> {
        let mut candidates = Vec::new();
        for column in (0..self.columns.len()).filter(|_| choice != Choice::None) {
            candidates.extend(self.candidate(column, choice == Choice::Column(column))?);
        }
        let kind = |candidate: &Candidate| self.columns[candidate.column].kind;
        let is_day =
            |one: &Candidate| kind(one) == Kind::Date && one.values.iter().all(|seconds| seconds % 86_400.0 == 0.0);
        let first = |test: &dyn Fn(&Candidate) -> bool| candidates.iter().find(|one| test(one)).map(|one| one.column);
        let pair = first(&is_day).zip(first(&|one| kind(one) == Kind::TimeOfDay));
        let rank = |one: &Candidate| {
            let is_paired = pair.is_some_and(|(_, time)| time == one.column);
            let is_dated = is_paired
                || kind(one) == Kind::Date
                || one.scale.as_ref().is_ok_and(|scale| scale.is_some_and(|scale| scale.dated));
            let changes = steps(&one.values).filter(|&step| step != 0.0).count();
            // A date that hardly changes says nothing about the rate.
            let is_too_coarse = changes == 0 || self.series && is_day(one) && 2 * changes < one.values.len();
            (
                !is_too_coarse,
                one.scale.is_ok(),
                is_dated,
                one.evidence,
                changes * 4 / one.values.len().max(1),
                std::cmp::Reverse(one.column),
            )
        };
        let best = match choice {
            Choice::Column(column) => candidates.iter().position(|one| one.column == column),
            _ => (0..candidates.len()).max_by_key(|&at| rank(&candidates[at])),
        };
        let (mut found, mut clock) = (Found::default(), None);
        match (best.map(|at| candidates.swap_remove(at)), pair, choice) {
            (Some(best), Some((date, time)), _) if best.column == date || best.column == time => {
                (found.time, clock) = (vec![(date, None), (time, None)], Some(best.values));
            }
            (Some(best), ..) => {
                let scale =
                    best.scale.or_else(|fault| fault!("in `{}`, {}", self.columns[best.column].name, fault.0))?;
                (found.time, clock) = (vec![(best.column, scale)], Some(best.values));
            }
            (None, _, Choice::Column(column)) => found.time.push((column, None)),
            (None, _, Choice::Find) => {
                let is_meant = |&column: &usize| {
                    self.columns[column].kind == Kind::Text
                        && self.name(column).len() > 2
                        && names_time(self.name(column))
                };
                found.time.extend((0..self.columns.len()).find(is_meant).map(|column| (column, None)));
            }
            (None, _, Choice::None) => {}
        }
        let is_open = |&column: &usize| {
            self.columns[column].kind == Kind::Number && found.time.iter().all(|time| time.0 != column)
        };
        for column in Vec::from_iter((0..self.columns.len()).filter(is_open)) {
            if clock.as_ref().map_or(Ok(false), |clock| self.is_second_clock(column, clock))? {
                found.left_out.push(LeftOut::new(self.columns[column].name, "it is a second clock"));
                found.ignored.push(column);
            } else if self.is_counter(column)? {
                found.ignored.push(column);
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the number of a row.
    type Values = fn(f64) -> f64;

    /// The names of the time's columns, and of those that are ignored.
    fn roles(columns: &[(&str, Kind, Values)]) -> [String; 2] {
        let described: Vec<_> = columns.iter().map(|&(name, kind, _)| Column { name, unit: None, kind }).collect();
        let first_values = |column: usize| Ok((0..200).map(|row| columns[column].2(row.into())).collect());
        let conventions = &Conventions::default();
        let search = Search {
            columns: &described,
            first_values: &first_values,
            conventions,
            origin: Origin::Unknown,
            series: true,
        };
        let found = search.run(Choice::Find).unwrap();
        let names = |places: Vec<usize>| Vec::from_iter(places.into_iter().map(|at| columns[at].0)).join(" ");
        [names(found.time.iter().map(|time| time.0).collect()), names(found.ignored)]
    }

    #[test]
    fn time_columns_are_known_by_name() {
        for header in ["time", "Time (s)", "TIMESTAMP", "t_ms", "Elapsed time [ms]", "Tempo", "unix_time", "Time (-)"] {
            assert!(names_time(header), "{header}");
        }
        for header in ["T [°C]", "rise time", "temperature", "t1", "s", "acc_t"] {
            assert!(!names_time(header), "{header}");
        }
    }

    #[test]
    fn the_best_evidence_gives_the_clock_and_only_their_values_rule_other_columns_out() {
        use Kind::{Date, Number, TimeOfDay};
        let [elapsed, warming, noise, day, stamp]: [Values; 5] =
            [|row| row / 100.0, |row| (row / 30.0).floor() / 10.0, f64::sin, |_| 86_400.0, |row| 1.7e9 + row / 100.0];
        assert_eq!(roles(&[("T_min", Number, noise), ("Ts", Number, noise)]), ["", ""]);
        assert_eq!(roles(&[("T_min", Number, warming), ("at", Date, stamp), ("T-T-S", Number, noise)]), ["at", ""]);
        assert_eq!(roles(&[("date", Date, day), ("at", Date, stamp)]), ["at", ""]);
        assert_eq!(roles(&[("date", Date, day), ("t", Number, elapsed)]), ["t", ""]);
        assert_eq!(roles(&[("hour", TimeOfDay, elapsed), ("day", Date, day)]), ["day hour", ""]);
        assert_eq!(
            roles(&[("t_boot", Number, elapsed), ("t_unix", Number, stamp), ("ramp", Number, elapsed)]),
            ["t_unix", "t_boot"]
        );
        assert_eq!(
            roles(&[("Linenumber", Number, |row| row), ("count", Number, noise), ("X [s]", Number, elapsed)]),
            ["X [s]", "Linenumber"]
        );
    }
}
