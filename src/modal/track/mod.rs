//! Links the modes of many windows into tracks that keep their names.

mod assignment;
mod folder;
mod input;
mod report;
mod results;
mod shape;
#[cfg(test)]
mod tests;
mod tracker;
mod twins;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mode::DEAD;
use super::sensors::Sensors;
use crate::io::model::Stored;
use crate::{Data, Error, Model, Outcome, Result, Run, Watch};
pub use folder::TrackFolder;
use input::{Input, WindowKey};
use results::Tracks;
pub use results::{LeftOutTrack, Reason, TrackedMode, Tracking};
use tracker::{ESTABLISHED, Sighting, Track, Tracker};

/// The share of the windows in which a track must be seen, by default, to get a name.
const PRESENCE: f64 = 0.2;
/// After years, a new mode would need months to reach that share. With a model, this many sightings are enough, if
/// they are in half the windows since the first.
const SIGHTINGS_OF_A_NEW_MODE: u64 = 500;
/// A track is unsteady if it misses its expected frequency by this share on average, and by so many times what the
/// other tracks do.
const MOST_SCATTER: f64 = 0.015;
const MOST_RELATIVE_SCATTER: f64 = 3.0;
const WINDOWS_PER_STEP: usize = 4096;

/// How to track modes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrackOptions {
    /// The `model` of an earlier run, whose names are kept.
    #[serde(skip)]
    pub from: Option<Model>,
    /// A table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`, to draw the shapes along.
    pub sensors: Option<PathBuf>,
    /// The fraction of the windows in which a mode must be seen to get a name. By default 0.2.
    pub presence: Option<f64>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// What a later run goes on from.
#[derive(Default, Serialize, Deserialize)]
struct State {
    tracker: Tracker,
    /// Those of the tracks' shapes.
    channels: Vec<String>,
    /// The source, first sample and time of the latest window.
    latest: Option<(String, i64, Option<i64>)>,
}

impl Stored for State {
    const KIND: &str = "tracker";
}

/// Links the modes in a table of [`modes`](crate::modes) over time, and names the tracks that are regular and steady.
///
/// The tables are `frequencies` and `damping`, with a row for each window; `tracks`, with a row for each mode; and
/// `shapes`, with a row for each window and mode.
pub fn track(data: &Data, options: &TrackOptions, run: &Run) -> Result<Outcome<Tracking>> {
    let presence = options.presence.unwrap_or(PRESENCE);
    if !(0.0..=1.0).contains(&presence) {
        return Err(Error::Settings("‹presence› must be a fraction of the windows from 0 to 1, such as 0.2".into()));
    }
    let sensors = options.sensors.as_deref().map(Sensors::read).transpose()?;
    let mut state: State = options.from.as_ref().map(Model::decode).transpose()?.unwrap_or_default();
    crate::compute::thread_pool(run.threads)?.install(|| {
        let input = Input::read(data, &state.channels, &run.watch)?;
        if !(state.channels.is_empty() || input.modes.is_empty() || input.has_any_of_the_first(state.channels.len())) {
            let known = crate::prose::listed(&state.channels);
            return Err(Error::input(
                &data.path,
                format!("it has none of the channels of the model in ‹from›: {known}"),
            ));
        }
        let places = sensors.map(|sensors| sensors.places(&input.channels)).transpose()?;
        let ids = state.link(&input, &run.watch)?;
        let reasons = state.name_tracks(presence, options.from.is_some());
        let tracks = Tracks::new(input, ids, &state.tracker, &reasons);
        let mut summary = tracks.summary(run.spelling);
        summary.notes.extend(places.as_ref().and_then(|places| places.note()));
        let page = report::page(&data.path, &tracks, &summary, places.as_ref());
        let mut outcome = Outcome::new(summary, tracks.into_tables(), Some(Model::of(&state)), page).of(data);
        outcome.inputs.extend(options.sensors.clone());
        Ok(outcome)
    })
}

impl State {
    /// The id of each mode's track.
    ///
    /// A table may also hold windows from before the model's latest, as when a folder has grown. Those are followed
    /// backwards from the model, so that they get its names and leave it as it is.
    fn link(&mut self, input: &Input, watch: &Watch) -> Result<Vec<Option<u32>>> {
        let key = |window: &WindowKey| (input.source(window).to_owned(), window.start_sample, window.time);
        let earlier = match &self.latest {
            Some((_, _, Some(time))) if input.is_dated() => {
                input.windows.partition_point(|window| window.time <= Some(*time))
            }
            Some(latest) => input.windows.iter().position(|window| key(window) == *latest).map_or(0, |at| at + 1),
            None => 0,
        };
        let mut ids = vec![None; input.modes.len()];
        watch.plan(input.windows.len() / WINDOWS_PER_STEP);
        let mut backwards = self.tracker.clone();
        follow(&mut backwards, input, input.windows[..earlier].iter().rev(), &mut ids, watch)?;
        self.tracker.next_id = backwards.next_id;
        follow(&mut self.tracker, input, input.windows[earlier..].iter(), &mut ids, watch)?;
        ids.iter_mut().flatten().for_each(|id| *id = self.tracker.current_id(*id));
        self.latest = input.windows[earlier..].last().map(key).or(self.latest.take());
        self.channels.clone_from(&input.channels);
        Ok(ids)
    }

    /// Gives the next numbers to the tracks that have earned one. Returns why each other regular track has not.
    fn name_tracks(&mut self, presence: f64, is_continued: bool) -> Vec<(u32, Reason)> {
        let Tracker { tracks, windows, .. } = &mut self.tracker;
        let is_regular = |track: &Track| {
            let is_new_mode = is_continued
                && track.sightings >= SIGHTINGS_OF_A_NEW_MODE
                && 2 * track.sightings > *windows - track.first;
            let least = (presence * *windows as f64).max(ESTABLISHED.min(*windows / 2 + 1) as f64);
            track.number.is_some() || track.sightings as f64 >= least || is_new_mode
        };
        let mut scatters: Vec<_> = tracks.iter().filter(|track| is_regular(track)).map(Track::scatter).collect();
        scatters.sort_by(f64::total_cmp);
        let usual = scatters.get(scatters.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        let mut number = tracks.iter().filter_map(|track| track.number).max().unwrap_or(0);
        let mut new: Vec<_> = tracks.iter_mut().filter(|track| track.number.is_none() && is_regular(track)).collect();
        new.sort_by(|a, b| a.mean_level.total_cmp(&b.mean_level));
        let mut reasons = Vec::new();
        for track in new {
            if track.tones > track.sightings / 2 {
                reasons.push((track.id, Reason::Tone));
            } else if track.sightings > 2 * ESTABLISHED
                && track.scatter() > MOST_SCATTER.max(MOST_RELATIVE_SCATTER * usual)
            {
                reasons.push((track.id, Reason::Unsteady));
            } else {
                number += 1;
                track.number = Some(number);
            }
        }
        reasons
    }
}

fn follow<'a>(
    tracker: &mut Tracker,
    input: &Input,
    windows: impl Iterator<Item = &'a WindowKey> + Clone,
    ids: &mut [Option<u32>],
    watch: &Watch,
) -> Result<()> {
    let (width, mut shapes) = (input.channels.len().max(1), Vec::new());
    for (window, count) in windows.clone().zip(1_usize..) {
        let modes = &input.modes[window.modes.clone()];
        shapes.resize(modes.len() * width, DEAD);
        let sightings = modes.iter().zip(shapes.chunks_exact_mut(width)).map(|(mode, shape)| {
            input.shape(mode, shape);
            // `max` takes the 0 in place of an error that is missing.
            let error = (f64::from(mode.frequency_error) / mode.frequency).max(0.0);
            Sighting { level: mode.frequency.ln(), error, harmonic: mode.harmonic, shape }
        });
        ids[window.modes.clone()].copy_from_slice(&tracker.follow(&sightings.collect::<Vec<_>>()));
        if count.is_multiple_of(WINDOWS_PER_STEP) {
            watch.step()?;
        }
    }
    for window in windows {
        ids[window.modes.clone()].iter_mut().flatten().for_each(|id| *id = tracker.current_id(*id));
    }
    Ok(())
}
