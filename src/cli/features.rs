use clap::Args;
use serde::Serialize;

use super::options::Common;
use super::{Done, console};
use crate::{Feature, FeatureSet, Result, Selection};

#[derive(Args)]
pub struct Arguments {
    /// The set to list
    #[arg(long, default_value = "shm", value_name = "shm|tsfel|coupling")]
    set: FeatureSet,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    columns: Vec<String>,
    meaning: &'static str,
    /// With no band.
    shortest_window: usize,
    uses_band: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let entry = |feature: &Feature| Entry {
        name: feature.name(),
        columns: feature.columns().collect(),
        meaning: feature.meaning(),
        shortest_window: feature.shortest_window(1.0, None),
        uses_band: feature.uses_band(),
    };
    let entries: Vec<_> = Selection::from(arguments.set).features().map(entry).collect();
    let rows = entries.iter().flat_map(|entry| {
        entry
            .columns
            .iter()
            .enumerate()
            .map(|(index, column)| [column.clone(), if index == 0 { entry.meaning } else { "" }.into()])
    });
    console::answer(common, &entries, || console::table(rows));
    Ok(Done::Wholly)
}
