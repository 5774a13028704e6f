//! National Instruments' TDMS, raw DAQmx data included.

mod index;
mod scaling;

use std::ops::Range;

use rayon::prelude::*;

use super::arrays::{self, Matrix, Variable};
use super::number::Kind;
use super::store::Store;
use super::stored::Stored;
use super::time_column::names_time;
use super::time_scale::{Origin, nanoseconds_in};
use super::{Channel, LeftOut, Opened, Reading, Request, Samples, fault};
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

pub fn open(store: Store, request: &Request) -> Reading<Opened> {
    let (mut objects, is_damaged) = index::read(&store)?;
    let paths: Vec<_> = objects.iter().map(|object| components(&object.path)).collect();
    let groups: Vec<_> = paths.iter().filter(|path| path.len() == 2).map(|path| &path[0]).collect();
    let one_group = groups.iter().all(|group| *group == groups[0]);
    let (mut all, mut opened) = (Vec::<Alike>::new(), Opened::default());
    opened.notes.extend(is_damaged.then(|| "some of it is blank or cut short, and its whole samples were read".into()));
    let rows = |object: &Object| object.columns.first().map(|(_, column)| column.rows());
    let is_clock = |object: &Object, name: &str| holds_stamps(object) || names_time(name);
    let clocks = paths.iter().zip(&objects).filter(|(path, object)| path.len() == 2 && is_clock(object, &path[1]));
    let clocks: Vec<_> = clocks.map(|(path, object)| (&path[0], rows(object))).collect();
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
        if let Some(fault) = object.fault.take() {
            opened.left_out.push(LeftOut::damaged(name, fault));
            continue;
        }
        let stated =
            object.properties.get("wf_xunit_string").and_then(Property::text).filter(|unit| !unit.trim().is_empty());
        let Some(step_unit) = stated.map_or(Some(1e9), nanoseconds_in).map(|nanoseconds| nanoseconds / 1e9) else {
            opened.left_out.push(LeftOut::new(
                name,
                format!("its values are spaced in {}, not in time", stated.unwrap_or_default()),
            ));
            continue;
        };
        let (mut rate, mut start) = (rate(object, step_unit), start(object, step_unit));
        // LabVIEW leaves the step at 1 where a channel of times gives the true one.
        if clocks.contains(&(&path[0], rows(object))) && (rate == Some(1.0) || is_clock(object, &path[1])) {
            (rate, start) = (None, None);
        }
        let unit = object.properties.get("unit_string").and_then(Property::text);
        let channel = Channel::new(&name, if holds_stamps(object) { Some("s since 1970-01-01") } else { unit });
        let column = object.columns.swap_remove(chosen).1;
        let key = (path[0].clone(), column.rows(), rate, start);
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
            .push(scaling.map_err(|cause| format!("the channel {name} has {cause}; leave it out with ‹channels›")));
        all[at].channels.push(channel);
        all[at].scaled.stored.columns.push(column);
    }
    let variable = |Alike { key: (_, rows, rate, start), channels, scaled }| Variable {
        rate,
        start,
        utc: true,
        origin: Origin::Labview,
        ..Variable::of_channels(channels, rows, scaled)
    };
    for alike in all {
        opened.append(arrays::recordings(vec![variable(alike)], Vec::new(), request)?);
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

fn holds_stamps(object: &Object) -> bool {
    object.columns.iter().any(|(_, column)| column.number.kind == Kind::LabviewTime)
}

/// Its step is in `unit` seconds.
fn rate(object: &Object, unit: f64) -> Option<f64> {
    let rate = 1.0 / unit / object.properties.get("wf_increment")?.number()?;
    // The step of 51,200 Hz is no exact f64.
    Some(super::rate::to_digits(rate, 12)).filter(|rate| rate.is_finite() && *rate > 0.0)
}

/// LabVIEW writes its own epoch for a waveform with no date.
fn start(object: &Object, unit: f64) -> Option<i64> {
    let Property::Time(Some(start)) = object.properties.get("wf_start_time")? else { return None };
    let offset = object.properties.get("wf_start_offset").and_then(Property::number).unwrap_or(0.0);
    start.checked_add((offset * unit * 1e9).round() as i64)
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
