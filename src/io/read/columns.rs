//! The names of columns.

use std::collections::{HashMap, HashSet};

/// Splits `Acc z [g]` or `Time (s)` into a name and a unit.
pub fn name_and_unit(header: &str) -> (&str, Option<&str>) {
    let bracketed = |open, close| header.strip_suffix(close)?.rsplit_once(open);
    match bracketed('[', ']').or_else(|| bracketed('(', ')')) {
        // `Temp(3)` is an element of an array.
        Some((name, unit)) if unit.parse::<u32>().is_err() && unit.len() <= 16 => (name.trim(), Some(unit.trim())),
        _ => (header, None),
    }
}

/// Whether a column is for words, so that nobody misses it among the channels.
pub fn names_remarks(header: &str) -> bool {
    const REMARKS: [&str; 8] = ["comment", "comments", "remark", "remarks", "note", "notes", "label", "source"];
    REMARKS.iter().any(|name| header.trim().eq_ignore_ascii_case(name))
}

/// A name that has occurred gets `.1`, `.2` and so on, as in pandas.
pub fn make_unique<'a>(names: impl Iterator<Item = &'a mut String>) {
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    for name in names {
        let stem = name.clone();
        while !taken.insert(name.clone()) {
            let copies = copies.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            *name = format!("{stem}.{copies}");
        }
    }
}

/// Puts `run_2` before `run_10`.
pub fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(name.len() + 8);
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
        let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
        if run[0].is_ascii_digit() {
            key.extend([b'0', digits.len().min(255) as u8]);
        }
        key.extend(digits);
    }
    key
}

/// Says whether a channel is the `wanted` one, by its name with or without the unit, or by a glob.
/// `Acc [g]` is also a glob, so a glob counts only where none of `all` has that very name.
pub fn channel_matcher<'a, 'b, A: Iterator<Item = &'b str>>(
    wanted: &'a str,
    mut all: A,
) -> impl Fn(&str) -> bool + use<'a, A> {
    let is_named = move |name: &str| name == wanted || name_and_unit(name).0 == wanted;
    let glob = glob::Pattern::new(wanted).ok().filter(|_| !all.any(is_named));
    move |name| glob.as_ref().map_or_else(|| is_named(name), |glob| glob.matches(name))
}
