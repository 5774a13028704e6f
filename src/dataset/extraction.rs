//! How a table's features were made. A model keeps this, to refuse features that mean something else.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::table::Metadata;
use crate::{Result, Selection};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extraction {
    /// The rate and, if all windows have the same, the samples of each channel.
    /// The name is empty where the table has none.
    pub channels: BTreeMap<String, (f64, Option<u64>)>,
    pub whole_recordings: bool,
    /// `--band` and `--fill-gaps`, if the table has kept its metadata.
    pub flags: Option<[Option<String>; 2]>,
}

impl Extraction {
    /// With no channels yet.
    pub(super) fn of(metadata: Option<&Metadata>) -> Self {
        let settings = metadata.map(|metadata| &metadata.settings);
        Self {
            channels: BTreeMap::new(),
            whole_recordings: settings.is_some_and(|settings| settings.window == "all"),
            flags: settings.map(|settings| [settings.band.clone(), settings.fill_gaps.clone()]),
        }
    }

    /// Loggers' clocks differ by this much.
    pub(super) fn same_rate(a: f64, b: f64) -> bool {
        (a - b).abs() <= 0.002 * a
    }

    fn differences(&self, now: &Self, columns: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        let is_used = |channel: &str| {
            channel.is_empty() || columns.iter().any(|column| column.starts_with(&format!("{channel}__")))
        };
        for (channel, before) in &self.channels {
            let same = |name: &str| name == channel || name.is_empty() || channel.is_empty();
            let compared = now
                .channels
                .iter()
                .filter(|(name, _)| same(name) && is_used(channel) && (is_used(name) || now.channels.len() == 1));
            for (_, after) in compared {
                if !Self::same_rate(before.0, after.0) {
                    found.push(format!("the rate was {} Hz and is now {} Hz", before.0, after.0));
                } else if let Some((before, after)) =
                    before.1.zip(after.1).filter(|&(a, b)| !Self::same_rate(a as f64, b as f64))
                {
                    found.push(format!("--window was {before} samples and is now {after}"));
                }
            }
        }
        if let Some(([band, fill], [new_band, new_fill])) = self.flags.as_ref().zip(now.flags.as_ref()) {
            if self.whole_recordings != now.whole_recordings {
                let window = |whole| if whole { "all" } else { "of a fixed length" };
                found.push(format!(
                    "--window was {} and is now {}",
                    window(self.whole_recordings),
                    window(now.whole_recordings)
                ));
            }
            let uses_band =
                columns.iter().any(|column| Selection::named([column]).is_ok_and(|feature| feature.uses_band()));
            for (flag, before, after, matters) in
                [("--band", band, new_band, uses_band), ("--fill-gaps", fill, new_fill, true)]
            {
                if matters && before != after {
                    let [before, after] = [before, after].map(|value| value.as_deref().unwrap_or("not set"));
                    found.push(format!("{flag} was {before} and is now {after}"));
                }
            }
        }
        found.dedup();
        found
    }
}

impl Dataset {
    pub fn extraction(&self) -> Option<Extraction> {
        self.windows.as_ref().map(|windows| windows.extraction.clone())
    }

    /// Fails if the `columns` of a model were made with other settings than this table's.
    pub fn check_extraction(&self, of_model: Option<&Extraction>, columns: &[String]) -> Result<()> {
        let differences =
            of_model.zip(self.windows.as_ref()).map(|(before, now)| before.differences(&now.extraction, columns));
        match differences.filter(|list| !list.is_empty()) {
            Some(list) => {
                Err(self
                    .error(format!("it was extracted with other settings than the model's table: {}", list.join("; "))))
            }
            None => Ok(()),
        }
    }
}
