//! Physical units: which spellings mean the same, and where one channel has two.

use std::collections::{BTreeMap, HashSet};

use super::{Channel, name_and_unit};

/// By the name of a channel or column.
pub type Units = BTreeMap<String, String>;

/// One spelling for each unit.
fn canonical(unit: &str) -> String {
    let plain = unit.to_lowercase().replace(['µ', 'μ'], "u").replace('²', "2").replace("⁻", "-");
    let plain = plain.replace(['^', '*', ' ', '·', '.'], "").replace("sec", "s");
    let plain = plain.replace("/s/s", "/s2").replace("s-2", "/s2").replace("s-1", "/s");
    match plain.as_str() {
        "gal" => "cm/s2",
        "g's" | "gs" | "gn" => "g",
        "volt" | "volts" => "v",
        "°c" | "ºc" | "degc" | "celsius" => "c",
        "°" | "degree" | "degrees" => "deg",
        "uε" | "ue" | "microstrain" | "ustrain" => "um/m",
        "counts" => "count",
        other => other,
    }
    .into()
}

pub fn same_unit(a: &str, b: &str) -> bool {
    a == b || canonical(a) == canonical(b)
}

/// As opposed to a name, or to the `x` of `Acceleration (x)`.
pub fn is_unit(text: &str) -> bool {
    const UNITS: &str =
        "s sec ms us µs min h hz g mg ug µg gal m mm cm um µm n kn mn pa kpa mpa hpa bar v mv volts ma c k deg degc rad
        mrad % - strain ue µε microstrain counts count ts rn utc seconds milliseconds minutes hours days";
    let lower = text.to_lowercase();
    lower.contains(['/', '°', '²', '^', ':']) && lower.len() <= 24 && !lower.contains(['(', '['])
        || UNITS.split_whitespace().any(|unit| unit == lower)
}

/// The first of `channels` that is `known` in another unit: its name without a unit, that unit, and its own.
/// `acc [g]` and `acc [m/s2]` are one channel, unless they occur together.
pub fn first_conflict<'a>(known: &'a Units, channels: &'a [Channel]) -> Option<[&'a str; 3]> {
    let mut names = None;
    channels.iter().find_map(|channel| {
        let (unit, bare) = (channel.unit.as_deref()?, name_and_unit(&channel.name).0);
        let other = known.get(&channel.name).or_else(|| {
            let names = names.get_or_insert_with(|| HashSet::<_>::from_iter(channels.iter().map(|own| &own.name)));
            let mut alike = known.range(bare.to_owned()..).take_while(|(name, _)| name.starts_with(bare));
            let is_same = |name: &String| name_and_unit(name).0 == bare && !names.contains(name);
            alike.find(|(name, other)| is_same(name) && is_unit(unit) && is_unit(other)).map(|(_, other)| other)
        })?;
        (!same_unit(other, unit)).then_some([bare, other, unit])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_unit_agree_and_other_units_do_not() {
        for unit in ["m/s^2", "m/s²", "M/S/S", "m s-2", "m/s**2", "m/sec2", "m·s⁻²"] {
            assert!(same_unit("m/s2", unit), "{unit}");
        }
        for unit in ["g", "mm/s2", "m/s", "gal"] {
            assert!(!same_unit("m/s2", unit), "{unit}");
        }
    }
}
