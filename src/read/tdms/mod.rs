//! National Instruments' TDMS, raw DAQmx data included.

mod index;
mod scaling;

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::arrays::{self, Matrix, Variable};
use super::number::Kind;
use super::store::Store;
use super::stored::Stored;
use super::{Channel, Conventions, LeftOut, Opened, Reading, Samples, fault};
use index::{Object, Property};
use scaling::Scaling;

struct Scaled {
    stored: Stored,
    /// A scale that cannot be applied matters only if its channel is wanted.
    scalings: Vec<Result<Scaling, String>>,
}

/// Channels that share a group, a length and a clock.
struct Alike {
    key: (String, u64, Option<f64>, Option<i64>),
    channels: Vec<Channel>,
    scaled: Scaled,
}

pub fn open(path: &Path, conventions: &Conventions) -> Reading<Opened> {
    let store = Store::open(path)?;
    let mut objects = index::read(&store)?;
    let paths: Vec<_> = objects.iter().map(|object| components(&object.path)).collect();
    let groups: Vec<_> = paths.iter().filter(|path| path.len() == 2).map(|path| &path[0]).collect();
    let one_group = groups.iter().all(|group| *group == groups[0]);
    let (mut all, mut opened) = (Vec::<Alike>::new(), Opened::default());
    for (index, path) in paths.iter().enumerate().filter(|(_, path)| path.len() == 2) {
        let name = if one_group { path[1].clone() } else { path.join(".") };
        // A channel takes the scales of its group, or of the file, if it has none.
        let mut owners = [2, 1, 0].into_iter().filter_map(|depth| {
            if depth == 2 { Some(index) } else { paths.iter().position(|own| own[..] == path[..depth]) }
        });
        let scaling =
            owners.find_map(|owner| Scaling::of(&objects[owner].properties)).unwrap_or(Ok(Scaling::default()));
        let object = &mut objects[index];
        let raw_input = scaling.as_ref().ok().and_then(|scaling| scaling.raw_input);
        let chosen = object.columns.iter().position(|(scale, _)| *scale == raw_input).unwrap_or(0);
        if object.columns.is_empty() {
            opened.left_out.push(LeftOut::new(name, "it has no samples that are real numbers"));
            continue;
        }
        let column = object.columns.swap_remove(chosen).1;
        let key = (path[0].clone(), column.rows(), rate(object), start(object));
        let at = all.iter().position(|alike| alike.key == key).unwrap_or_else(|| {
            all.push(Alike {
                key,
                channels: Vec::new(),
                scaled: Scaled { stored: Stored { store: store.clone(), columns: Vec::new() }, scalings: Vec::new() },
            });
            all.len() - 1
        });
        all[at]
            .scaled
            .scalings
            .push(scaling.map_err(|cause| format!("the channel {name} has {cause}; leave it out with --channels")));
        all[at].channels.push(Channel::new(name, object.properties.get("unit_string").and_then(Property::text)));
        all[at].scaled.stored.columns.push(column);
    }
    let variable = |Alike { key: (_, rows, rate, start), channels, scaled }| {
        let time = scaled.stored.columns.iter().position(|column| column.number.kind == Kind::LabviewTime);
        Variable { channels, rows, rate, start, utc: true, time, matrix: Box::new(scaled) }
    };
    for alike in all {
        opened.append(arrays::recordings(vec![variable(alike)], Vec::new(), conventions)?);
    }
    Ok(opened)
}

/// The names in `/'group'/'channel'`, where a quote within a name is doubled.
fn components(path: &str) -> Vec<String> {
    let inner = path.strip_prefix("/'").and_then(|path| path.strip_suffix('\''));
    inner.map_or(Vec::new(), |inner| {
        inner.replace("''", "\0").split("'/'").map(|name| name.replace('\0', "'")).collect()
    })
}

fn rate(object: &Object) -> Option<f64> {
    let rate = 1.0 / object.properties.get("wf_increment")?.number()?;
    // The step of 51,200 Hz is no exact f64.
    format!("{rate:.11e}").parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
}

/// LabVIEW writes its own epoch for a waveform with no date.
fn start(object: &Object) -> Option<i64> {
    let Property::Time(Some(start)) = object.properties.get("wf_start_time")? else { return None };
    let offset = object.properties.get("wf_start_offset").and_then(Property::number).unwrap_or(0.0);
    start.checked_add((offset * 1e9).round() as i64)
}

impl Matrix for Scaled {
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>> {
        let scale = |(samples, &channel): (Samples, &usize)| match &self.scalings[channel] {
            Ok(scaling) => Ok(scaling.apply(samples)),
            Err(cause) => fault!("{cause}"),
        };
        self.stored.read(wanted, rows)?.into_par_iter().zip(wanted).map(scale).collect()
    }
}
