//! The tables that are learned from and monitored: opening one, and finding the columns that the user names.

mod column;
mod data;
mod extraction;
mod faults;
mod keys;
mod numbers;
mod period;
mod sensors;
mod signals;
mod stored;
mod windows;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;

pub use crate::io::read::frame::{Categories, Clock};
use crate::io::read::frame::{Column, Frame, Values, Wanted, is_called};
use crate::io::read::text::with_lists;
use crate::io::read::{Conventions, Format, contain_panics, fault, name_and_unit};
use crate::io::table::ColumnName;
use crate::prose::listed;
use crate::{Error, Result, limits};
pub use column::ColumnInfo;
pub(crate) use column::feature_called;
pub use data::Data;
pub use extraction::Extraction;
pub use faults::{Faults, FlaggedWindows};
pub use numbers::Numbers;
pub use period::{Chronology, Until, time_array};
pub use signals::{ReadOptions, Signals, info, read, read_all};
use windows::Arranged;
pub use windows::Windows;

/// An open table. That of `extract` has a row for each window, with its channels side by side.
pub struct Dataset {
    pub path: PathBuf,
    pub rows: usize,
    pub clock: Option<Clock>,
    pub windows: Option<Windows>,
    pub faults: Faults,
    columns: Vec<Column>,
    /// One for each column.
    infos: Vec<ColumnInfo>,
    patterns: Vec<String>,
    /// With the zone that a table of features was made in, unless another is given.
    conventions: Conventions,
    extraction: Extraction,
    /// On the file.
    remarks: Vec<String>,
    /// Its columns have been chosen by name, so that no other is missed.
    chosen_by_name: bool,
}

impl Dataset {
    /// The columns named in `text` are read as text. `needed` are those that a saved model asks for.
    pub fn open(data: &Data, text: &[&str], needed: &[String]) -> Result<Self> {
        let patterns = with_lists(&data.columns)?;
        let matchers: Vec<_> = patterns.iter().chain(needed).map(|pattern| matcher(pattern)).collect();
        let is_asked = |header: &str| matchers.iter().any(|matches| matches(header, ColumnName::parse(header).feature));
        let text = [text, &keys::TEXT_KEYS[..]].concat();
        let mut conventions = data.conventions.clone();
        let open = || {
            let (mut frame, metadata) = data.read(Wanted { text: &text, is_asked: &is_asked })?;
            if let Some(clock) = frame.clock.as_ref().filter(|_| frame.rows == 0) {
                fault!("it has no column of numbers beside the time in `{}`", clock.name);
            } else if frame.rows == 0 {
                fault!("the table has no rows");
            }
            let mut extraction = Extraction::of(metadata.as_ref(), data.keep_flagged);
            conventions.time_zone =
                conventions.time_zone.take().or(extraction.time_zone.as_ref().and_then(|zone| zone.parse().ok()));
            let is_converted = metadata.as_ref().is_some_and(|metadata| metadata.utc_times);
            if let Some((zone, clock)) =
                conventions.time_zone.as_ref().zip(frame.clock.as_mut().filter(|clock| clock.dated && !clock.utc))
            {
                extraction.time_zone = extraction.time_zone.or((!is_converted).then(|| zone.to_string()));
                if !is_converted {
                    zone.convert_column(&mut clock.times)?;
                }
            }
            let mut arranged = windows::arrange(frame, &mut extraction, needed)?;
            let stated =
                arranged.frame.columns.iter().filter_map(|column| Some((column.name.clone(), column.unit.clone()?)));
            extraction.units.extend(stated);
            let shapes = metadata.map(|metadata| metadata.shapes).unwrap_or_default();
            if data.tracked_frequencies().is_some() {
                arranged.infos.iter_mut().for_each(|info| info.unit = Some("Hz".into()));
            }
            column::describe_features(&mut arranged.infos, &extraction, &shapes);
            Ok((arranged, extraction))
        };
        let (Arranged { frame, infos, windows, faults }, extraction) =
            contain_panics(open).map_err(|fault| Error::input(&data.path, fault.0))?;
        let Frame { rows, columns, clock, notes: remarks } = frame;
        let (path, chosen_by_name) = (data.path.clone(), !patterns.is_empty());
        let remarks = remarks.iter().map(|remark| format!("{}{}.", remark[..1].to_uppercase(), &remark[1..])).collect();
        Ok(Self {
            path,
            rows,
            clock,
            windows,
            faults,
            columns,
            infos,
            patterns: patterns.clone(),
            conventions,
            extraction,
            remarks,
            chosen_by_name,
        })
    }

    /// Fails if an analysis that takes this much for each value of so many columns cannot fit in memory.
    pub fn check_memory(&self, columns: usize, bytes_per_value: u64) -> Result<()> {
        limits::check_table(self.rows as u64, (self.rows * columns) as u64, bytes_per_value)
            .map_err(|cause| self.error(cause))
    }

    pub fn error(&self, cause: impl Into<crate::Cause>) -> Error {
        Error::input(&self.path, cause)
    }

    fn position(&self, name: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column.name == name);
        let bare = || self.infos.iter().enumerate().filter(|(_, info)| info.quantity == name);
        exact.or_else(|| self.columns.iter().position(|column| is_called(&column.name, name))).or_else(|| {
            // A table of one channel needs no channel in its names.
            (self.windows.is_some() && bare().count() == 1).then(|| bare().next().map(|(index, _)| index))?
        })
    }

    fn absent(&self, name: &str) -> Error {
        let names: Vec<_> = self.columns.iter().map(|column| column.name.clone()).collect();
        match &self.clock {
            Some(clock) if is_called(&clock.name, name) => {
                self.error(format!("`{name}` is its time; to use it as numbers, give ‹time_column› none"))
            }
            _ => self.error(format!("it has no column `{name}`; it has {}", listed(&names))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// Whether a name or glob stands for any column.
    pub fn has_matching(&self, pattern: &str) -> bool {
        self.matching(&[pattern.into()]).is_ok()
    }

    pub fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    /// Whether clipped and constant windows count as sound.
    pub fn keeps_flagged(&self) -> bool {
        self.extraction.keep_flagged
    }

    /// Gives it an empty column for each of the `names` that it lacks, and returns those.
    fn add_empty(&mut self, names: &[String]) -> Vec<String> {
        let absent = Vec::from_iter(names.iter().filter(|name| !self.has(name)).cloned());
        for name in &absent {
            let values = Values::Numbers(vec![f64::NAN; self.rows]);
            self.columns.push(Column { name: name.clone(), values, measured: true, unit: None });
            self.infos.push(ColumnInfo::of_header(&self.columns[self.columns.len() - 1]));
        }
        absent
    }

    /// As [`Self::take_named`], but columns that it lacks are empty, and are returned too. It must have one of them.
    pub fn take_or_empty(&mut self, names: &[String]) -> Result<(Numbers, Vec<String>)> {
        let absent = if names.iter().any(|name| self.has(name)) { self.add_empty(names) } else { Vec::new() };
        Ok((self.take_named(names)?, absent))
    }

    /// The columns with these names, which stay in the table too. Those that it lacks are empty.
    pub fn copy_or_empty(&mut self, names: &[String]) -> Result<Numbers> {
        let columns = self.columns.len();
        self.add_empty(names);
        let copies = self.copy_matching(names);
        self.columns.truncate(columns);
        self.infos.truncate(columns);
        copies
    }

    /// A column that was named when the table was opened.
    pub fn text(&self, name: &str) -> Result<&Categories> {
        match self.position(name).map(|index| &self.columns[index].values) {
            Some(Values::Text(text)) => Ok(text),
            _ => Err(self.absent(name)),
        }
    }

    /// Takes out the columns with these names, in this order.
    pub fn take_named(&mut self, names: &[String]) -> Result<Numbers> {
        self.chosen_by_name = true;
        // A model may name tens of thousands.
        let exact: HashMap<_, _> = self.columns.iter().map(|column| &column.name).zip(0..).collect();
        let place =
            |name: &String| exact.get(name).copied().or_else(|| self.position(name)).ok_or_else(|| self.absent(name));
        let places = names.iter().map(place);
        self.take(&places.collect::<Result<Vec<_>>>()?)
    }

    /// Takes out the columns that match these names or globs, in the order of those.
    pub fn take_matching(&mut self, patterns: &[String]) -> Result<Numbers> {
        self.take(&self.matching(patterns)?)
    }

    /// The same, but they stay in the table too.
    pub fn copy_matching(&mut self, patterns: &[String]) -> Result<Numbers> {
        let places = self.matching(patterns)?;
        let taken = self.take(&places)?;
        places
            .iter()
            .zip(&taken.columns)
            .for_each(|(&place, values)| self.columns[place].values = Values::Numbers(values.clone()));
        Ok(taken)
    }

    fn matching(&self, patterns: &[String]) -> Result<Vec<usize>> {
        let (mut places, mut taken) = (Vec::new(), vec![false; self.columns.len()]);
        for pattern in patterns {
            let (matches, mut found) = (matcher(pattern), Vec::from_iter(self.position(pattern)));
            if found.is_empty() {
                let is_number = |column: &Column| matches!(column.values, Values::Numbers(_)) && column.measured;
                found.extend((0..taken.len()).filter(|&at| {
                    is_number(&self.columns[at]) && matches(&self.infos[at].name, &self.infos[at].quantity)
                }));
            }
            if found.is_empty() {
                return Err(self.absent(pattern));
            }
            places.extend(found.into_iter().filter(|&place| !std::mem::replace(&mut taken[place], true)));
        }
        Ok(places)
    }

    /// Takes out the columns that the user has chosen, or else every measured one that is left but for `others`.
    pub fn take_chosen(&mut self, others: &[String]) -> Result<Numbers> {
        if !self.patterns.is_empty() {
            return self.take_matching(&self.patterns.clone());
        }
        let is_usual = |column: &Column| {
            column.measured && matches!(column.values, Values::Numbers(_)) && !others.contains(&column.name)
        };
        let places: Vec<_> = (0..self.columns.len()).filter(|&at| is_usual(&self.columns[at])).collect();
        let mut variables: Vec<_> = places.iter().map(|&at| variable_of(&self.columns[at].name).to_owned()).collect();
        variables.dedup();
        match Format::of_name(&self.path) {
            _ if places.is_empty() => Err(self.error("it has no column of numbers to use")),
            Some(Format::Mat | Format::Hdf5 | Format::NetCdf | Format::Npz) if variables.len() > 1 => {
                Err(self.error(format!("it holds several variables, {}: choose with ‹columns›", listed(&variables))))
            }
            _ => self.take(&places),
        }
    }

    /// What was odd in the file, and the columns of text that play no part.
    pub fn notes(&self, spelling: crate::Spelling) -> Vec<String> {
        let unread =
            self.columns.iter().filter(|column| matches!(column.values, Values::Unread) && !self.chosen_by_name);
        let unread: Vec<_> = unread.map(|column| column.name.clone()).collect();
        let unread =
            (!unread.is_empty()).then(|| format!("Columns left out for not being numbers: {}.", listed(&unread)));
        self.remarks.iter().map(|remark| spelling.apply(remark)).chain(unread).collect()
    }

    fn take(&mut self, places: &[usize]) -> Result<Numbers> {
        let mut taken = Numbers::default();
        for &place in places {
            let Column { name, values, .. } = &mut self.columns[place];
            let Values::Numbers(mut values) = std::mem::replace(values, Values::Text(Categories::default())) else {
                return Err(Error::input(
                    &self.path,
                    format!("the column `{name}` holds no numbers, or has another role"),
                ));
            };
            values.iter_mut().filter(|value| value.abs() > 1e150).for_each(|value| *value = f64::NAN);
            taken.names.push(name.clone());
            taken.infos.push(self.infos[place].clone());
            taken.columns.push(values);
        }
        Ok(taken)
    }
}

/// `modes.f` of `modes.f.3`, and nothing of a bare array's `3`.
fn variable_of(column: &str) -> &str {
    column.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.').unwrap_or(column)
}

/// A name or glob stands for whole columns, for a feature of every channel, and for all of a variable.
fn matcher(pattern: &str) -> impl Fn(&str, &str) -> bool {
    let glob = glob::Pattern::new(pattern.trim()).ok();
    let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    move |column, quantity| {
        let forms = [column, name_and_unit(column).0, quantity, variable_of(column)];
        column == pattern || glob.as_ref().is_some_and(|glob| forms.iter().any(|form| glob.matches_with(form, options)))
    }
}
