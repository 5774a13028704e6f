//! The names of a feature table's columns and channels. They are put together and taken apart here alone.

use std::fmt;

const BEFORE_FEATURE: &str = "__";
const WITHIN_PAIR: char = '~';

/// `CHANNEL__FEATURE`, or the feature alone in a table that names no channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnName<'a> {
    /// Empty if there is none.
    pub channel: &'a str,
    pub feature: &'a str,
}

impl<'a> ColumnName<'a> {
    /// A channel's name may hold the separator, and a feature's never does.
    pub fn parse(name: &'a str) -> Self {
        let (channel, feature) = name.rsplit_once(BEFORE_FEATURE).unwrap_or(("", name));
        Self { channel, feature }
    }
}

impl fmt::Display for ColumnName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.channel {
            "" => f.write_str(self.feature),
            channel => write!(f, "{channel}{BEFORE_FEATURE}{}", self.feature),
        }
    }
}

/// `A~B`: the channel of a row that describes two channels together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair<'a>(pub &'a str, pub &'a str);

impl<'a> Pair<'a> {
    /// A sensor's own name may hold the separator. The split into two `is_sensor` is taken, or else the middle one.
    pub fn parse(channel: &'a str, is_sensor: impl Fn(&str) -> bool) -> Option<Self> {
        let splits = || channel.match_indices(WITHIN_PAIR).map(|(at, _)| Self(&channel[..at], &channel[at + 1..]));
        let known = splits().find(|Self(first, second)| first == second || (is_sensor(first) && is_sensor(second)));
        known.or_else(|| splits().nth(splits().count() / 2))
    }
}

impl fmt::Display for Pair<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{WITHIN_PAIR}{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_back_as_they_were_put_together() {
        for channel in ["", "deck", "pier__2", "a_", "a~b"] {
            let name = ColumnName { channel, feature: "mfcc_3" };
            assert_eq!(ColumnName::parse(&name.to_string()), name);
        }
        let sensors = ["deck", "PIER~1", "a~b~c"];
        for pair in sensors.iter().flat_map(|first| sensors.map(|second| Pair(first, second))) {
            assert_eq!(Pair::parse(&pair.to_string(), |name| sensors.contains(&name)), Some(pair));
        }
        assert_eq!(Pair::parse("deck", |_| true), None);
    }
}
