//! Keeps a classifier from learning the faults of sensors in place of the states of the structure.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::compute::stats::extent;
use crate::dataset::{Dataset, FlaggedWindows, Numbers};
use crate::prose::listed;

/// A channel gives the class away if its share of faulty windows differs between two classes by more than this.
const MOST_UNEVEN: f64 = 0.5;

/// Takes out the values of faulty windows, and the channels whose faults follow the classes. Returns notes too.
pub fn leave_out_faults(
    table: &mut Dataset,
    numbers: &mut Numbers,
    label: &str,
) -> Result<(FlaggedWindows, Vec<String>)> {
    let flagged = table.leave_out_faults(numbers, &Vec::from_iter(0..table.rows));
    let (labels, mut notes) = (table.text(label)?, Vec::from_iter(flagged.note("training")));
    if flagged.windows == 0 {
        return Ok((flagged, notes));
    }
    let mut rows_of = vec![Vec::new(); labels.names.len()];
    let usable = (0..table.rows).filter(|&row| numbers.has_values(row));
    usable.filter_map(|row| Some((row, labels.codes[row]?))).for_each(|(row, code)| rows_of[code as usize].push(row));
    let lost = BTreeSet::from_iter(labels.codes.iter().flatten().filter(|&&code| rows_of[code as usize].is_empty()));
    if !lost.is_empty() {
        let names = listed(&Vec::from_iter(lost.into_iter().map(|&code| labels.names[code as usize].clone())));
        notes.push(format!("No window is left of the classes {names}; ‹keep_flagged› uses clipped and constant ones."));
    }

    let mut known = HashMap::new();
    let is_uneven = Vec::from_iter(numbers.infos.iter().map(|info| {
        *known.entry(&info.channel).or_insert_with(|| {
            let Some(faults) = table.faults.of(info) else { return false };
            let share = |rows: &Vec<usize>| {
                rows.iter().filter(|&&row| !faults[row].is_empty()).count() as f64 / rows.len() as f64
            };
            let [least, most] = extent(rows_of.iter().map(share));
            most - least > MOST_UNEVEN
        })
    }));
    let uneven = known.into_iter().filter_map(|(channel, is_uneven)| channel.clone().filter(|_| is_uneven));
    let names = listed(&Vec::from_iter(BTreeSet::from_iter(uneven)));
    if !is_uneven.contains(&false) {
        notes.push("Every channel is faulty or absent in some classes far more than in others, so the score may reflect the sensors and not the state.".into());
    } else if is_uneven.contains(&true) {
        numbers.retain(|place, _| !is_uneven[place]);
        notes.push(format!("Channels left out for being faulty or absent in some classes far more than in others, which would give the class away: {names}."));
    }
    Ok((flagged, notes))
}
