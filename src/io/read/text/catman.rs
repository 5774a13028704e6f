//! The text that HBK's catman exports: names and units, many rows of settings, an empty line, and the numbers.

use super::cell::{self, Cells};
use super::groups::Group;
use super::layout::{Layout, is_blank};
use super::roles::Sample;
use super::rows::Role;
use crate::io::read::calendar::{self, DateOrder};
use crate::io::read::time_scale::nanoseconds_in;
use crate::io::read::{Reading, fault, rate};

pub fn is_catman(first_line: &[u8]) -> bool {
    first_line.starts_with(b"HBM_CATMAN_DATAFILE")
}

/// The cells of the row of settings that starts with `key`, without it.
fn setting(preamble: &[&[u8]], separator: u8, key: &str) -> Vec<String> {
    let value = |cell: &[u8]| cell::text(cell).split_once('=').map_or(String::new(), |(_, value)| value.trim().into());
    let line = preamble.iter().find(|line| line.starts_with(key.as_bytes()));
    line.map_or(Vec::new(), |line| Cells::new(line, separator).map(value).collect())
}

/// Corrects what the usual rules have made of the header.
pub fn read_header(layout: &mut Layout, lines: &[&[u8]]) -> Reading<()> {
    let is_empty = |at: &usize| is_blank(lines[*at], layout.separator);
    let after_counts = lines.iter().position(|line| line.starts_with(b"MAXLINES")).map_or(lines.len(), |at| at + 1);
    let names = (after_counts..lines.len().saturating_sub(1)).find(|at| !is_empty(at));
    let settings = lines.iter().position(|line| line.starts_with(b"dt ="));
    let (Some(names), Some(end)) =
        (names, settings.and_then(|from| (from..lines.len()).find(|&at| lines[at].is_empty())))
    else {
        fault!("its catman header is cut short or damaged")
    };
    let cells = |at: usize| Cells::new(lines[at], layout.separator).map(cell::text).collect();
    (layout.names, layout.units, layout.preamble) = (cells(names), cells(names + 1), end + 1);
    Ok(())
}

/// The columns of time have only four digits, so each channel's own start and step are taken.
pub fn groups(sample: &Sample, preamble: &[&[u8]]) -> Vec<Group> {
    let (layout, mut groups) = (sample.layout, Vec::<Group>::new());
    let [starts, steps] = ["T0 =", "dt ="].map(|key| setting(preamble, layout.separator, key));
    let signals = sample.signals();
    let is_time = |column: usize| layout.unit(column).and_then(nanoseconds_in).is_some();
    for column in (0..signals.len()).filter(|&column| signals[column].is_signal() && !is_time(column)) {
        let step = steps.get(column).and_then(|step| step.split_once(' '));
        let rate = step.and_then(|(step, unit)| rate::of_step(step, nanoseconds_in(unit)? / 1e9));
        let order = |date: &String| if date.contains('/') { DateOrder::Mdy } else { DateOrder::Dmy };
        let epoch = starts.get(column).and_then(|date| calendar::date_time(date.as_bytes(), order(date)));
        let at = groups.iter().position(|group| (group.rate, group.epoch) == (rate, epoch)).unwrap_or(groups.len());
        if at == groups.len() {
            groups.push(Group { roles: vec![Role::Ignored; signals.len()], rate, epoch, lvm: None, ends_early: true });
        }
        groups[at].roles[column] = signals[column];
    }
    groups
}
