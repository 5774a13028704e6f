//! Numbers and lists, as messages and reports give them.

/// Columns that a message names.
const MOST_LISTED: usize = 12;

/// `93.4%` of 0.934.
pub fn percent(share: f64) -> String {
    match share {
        _ if share.is_nan() => "–".into(),
        _ if share > 0.0 && share < 0.0005 => "<0.1%".into(),
        _ => format!("{:.1}%", 100.0 * share),
    }
}

/// To three significant digits.
pub fn rounded(value: f64) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 => "0".into(),
        _ if value == f64::INFINITY => "∞".into(),
        _ if !value.is_finite() => "–".into(),
        power @ -4.0..6.0 => format!("{value:.*}", (2.0 - power).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}

/// `1 file`, `30,000 files`
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(number))
}

/// In the largest unit of which there are at least two.
pub fn duration(nanoseconds: f64) -> String {
    let units = [(86_400e9, "day"), (3600e9, "hour"), (60e9, "minute")];
    let (size, unit) = units.into_iter().find(|unit| nanoseconds >= 2.0 * unit.0).unwrap_or((1e9, "second"));
    count((nanoseconds / size).round() as u64, unit)
}

/// The first few, and how many more there are.
pub fn listed(names: &[String]) -> String {
    match names.len().saturating_sub(MOST_LISTED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..MOST_LISTED].join(", ")),
    }
}

/// `1.50 GB`
pub fn bytes(count: impl TryInto<u64>) -> String {
    indicatif::DecimalBytes(count.try_into().unwrap_or(u64::MAX)).to_string()
}
