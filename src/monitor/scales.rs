//! The centre and spread of each channel.

use rayon::prelude::*;

use crate::compute::stats::{centre_and_spread, mean, median};
use crate::prose::listed;

/// Channels whose spreads differ from the usual by more than this are taken to be in other units.
const OTHER_UNIT: f64 = 10.0;

/// For each column, its median and its robust standard deviation.
/// Where most values are equal, the mean deviation stands in for that.
pub fn robust(columns: &[impl AsRef<[f64]> + Sync]) -> (Vec<f64>, Vec<f64>) {
    let of = |column: &[f64]| match centre_and_spread(column) {
        (centre, 0.0) => {
            (centre, 1.2533 * mean(column.iter().map(|value| (value - centre).abs()).filter(|size| !size.is_nan())))
        }
        found => found,
    };
    columns.par_iter().map(|column| of(column.as_ref())).unzip()
}

/// For methods that need all channels in one unit: the power of ten to divide each by, and a note if any is not one.
///
/// Dividing each by its own spread would lose the differences between channels that share a unit, and those help.
pub fn common_units(spreads: &[f64], names: &[String]) -> (Vec<f64>, Option<String>) {
    let mut positive: Vec<_> = spreads.iter().copied().filter(|&spread| spread > 0.0).collect();
    // Of an even number, the lower of the middle two.
    positive.extend(positive.len().is_multiple_of(2).then_some(0.0));
    let usual = median(&mut positive);
    let unit = |&spread: &f64| match (spread / usual).log10() {
        decades if decades.is_finite() && decades.abs() > OTHER_UNIT.log10() => 10_f64.powf(decades.round()),
        _ => 1.0,
    };
    let units: Vec<_> = spreads.iter().map(unit).collect();
    let changed: Vec<_> = names
        .iter()
        .zip(&units)
        .filter(|&(_, &unit)| unit != 1.0)
        .map(|(name, unit)| format!("{name} by {:.0e}", unit.recip()))
        .collect();
    let note = (!changed.is_empty()).then(|| {
        format!("This method needs channels of one scale, so some were multiplied for it: {}.", listed(&changed))
    });
    (units, note)
}
