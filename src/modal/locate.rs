//! Places a loss of stiffness by the curvature of the mode shapes, which grows where a beam has weakened.

use serde::{Deserialize, Serialize};

use super::sensors::{AXES, Places, Sensors};
use super::shapes::UsualShapes;
use crate::Result;
use crate::compute::stats::{extent, mean, median, present};
use crate::prose::listed;
use crate::report::{Axis, Chart, Figure};

/// A score stands out at so many times its scatter between the baseline's periods, and no lower than this.
const SIGNIFICANCE: f64 = 5.0;
const LEAST_SCORE: f64 = 0.002;
/// Other sensors share the place from this share of the top score, unless they are so many that it is no place.
const NEAR_THE_TOP: f64 = 0.6;
const MOST_LOCATED_SHARE: f64 = 0.35;

/// One sensor's evidence that a change lies near it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Location {
    pub channel: String,
    /// About the share by which the curvature has grown. Zero without a sensor on each side.
    pub score: f64,
    pub located: bool,
}

pub struct Locator<'a> {
    usual: &'a UsualShapes,
    places: Places,
}

impl<'a> Locator<'a> {
    pub fn new(usual: &'a UsualShapes, sensors: &Sensors) -> Result<Self> {
        Ok(Self { usual, places: sensors.places(&usual.channels)? })
    }

    pub fn note(&self) -> Option<String> {
        let lone = self.places.lines.iter().filter(|line| line.len() < 3).flatten();
        let lone = Vec::from_iter(lone.map(|&channel| self.usual.channels[channel].clone()));
        let lone = (!lone.is_empty())
            .then(|| format!("A change cannot be placed near {}: that needs three sensors in a line.", listed(&lone)));
        [self.places.note(), lone].into_iter().flatten().reduce(|first, second| first + " " + &second)
    }

    /// At each of the `live` channels that has such a neighbour on each side, by the parabola through the three.
    fn curvatures(&self, shape: &[f64], live: &[bool]) -> Vec<f64> {
        let mut curvatures = vec![f64::NAN; shape.len()];
        for line in &self.places.lines {
            for own in Vec::from_iter(line.iter().copied().filter(|&channel| live[channel])).windows(3) {
                let [a, b, c] = [0, 1, 2].map(|at| (self.places.metres(own[at]), shape[own[at]]));
                curvatures[own[1]] = 2.0 * ((c.1 - b.1) / (c.0 - b.0) - (b.1 - a.1) / (b.0 - a.0)) / (c.0 - a.0);
            }
        }
        curvatures
    }

    /// The rise in one mode's curvature at each channel, weighted by how much the mode bends there.
    fn rises(&self, mode: usize, shapes: &[f64], live: &[bool]) -> Vec<f64> {
        let [before, after] =
            [&self.usual.shapes[..], shapes].map(|all| self.curvatures(&all[mode * live.len()..][..live.len()], live));
        let square = mean(present(&before).iter().map(|curvature| curvature * curvature));
        before.iter().zip(after).map(|(before, after)| (after - before) * before / square).collect()
    }

    /// For each sensor that has a place, from the shapes of an alarm's windows.
    pub fn locate(&self, windows: &[&[f32]]) -> Vec<Location> {
        let (usual, width) = (self.usual, self.usual.channels.len());
        let (shapes, count) = (usual.median_of(windows), windows.iter().filter(|own| !own.is_empty()).count());
        // Each mode's rises, for the alarm and then for each of the baseline's periods.
        let mut modes = Vec::new();
        for (mode, (now, before)) in shapes.chunks_exact(width).zip(usual.shapes.chunks_exact(width)).enumerate() {
            let live = Vec::from_iter(now.iter().zip(before).map(|(now, before)| !(now + before).is_nan()));
            let rises =
                Vec::from_iter([&shapes].into_iter().chain(&usual.periods).map(|own| self.rises(mode, own, &live)));
            let variance = mean(present(&rises[1..].concat()).iter().map(|rise| rise * rise));
            modes.extend(variance.is_finite().then_some((variance, rises)));
        }
        // A mode with a noisy shape counts for less, and none counts for much more than the usual one.
        let usual_variance = median(&mut Vec::from_iter(modes.iter().map(|mode| mode.0))).max(1e-30);
        let score = |period: usize, channel: usize| {
            let rises =
                modes.iter().map(|(variance, rises)| (rises[period][channel], (variance + usual_variance).recip()));
            let [sum, total] = rises
                .filter(|own| !own.0.is_nan())
                .fold([0.0; 2], |sums, (rise, weight)| [sums[0] + weight * rise, sums[1] + weight]);
            sum / total
        };
        let scatter = |channel: usize| {
            mean(present(&Vec::from_iter((1..=usual.periods.len()).map(|period| score(period, channel).powi(2)))))
        };
        let variances = Vec::from_iter((0..width).map(scatter));
        let (pooled, fewer) =
            (median(&mut present(&variances)), (usual.windows_per_period as f64 / count as f64).max(1.0));
        let scores = Vec::from_iter((0..width).map(|channel| score(0, channel)));
        let stands_out = |&channel: &usize| {
            scores[channel] > (SIGNIFICANCE * (fewer * variances[channel].max(pooled)).sqrt()).max(LEAST_SCORE)
        };
        let [lowest, top] = extent((0..width).filter(stands_out).map(|channel| scores[channel]));
        let is_near_the_top = |&channel: &usize| lowest <= top && scores[channel] >= NEAR_THE_TOP * top;
        let most = (MOST_LOCATED_SHARE * present(&scores).len() as f64).max(2.0 * self.places.lines.len() as f64);
        let is_a_place = (0..width).filter(is_near_the_top).count() as f64 <= most;
        let location = |channel: usize| Location {
            channel: usual.channels[channel].clone(),
            score: if scores[channel].is_nan() { 0.0 } else { scores[channel] },
            located: is_a_place && stands_out(&channel) && is_near_the_top(&channel),
        };
        (0..width).filter(|&channel| self.places.sensors[channel].is_some()).map(location).collect()
    }

    /// The scores along the structure.
    pub fn figure(&self, locations: &[Location]) -> Figure {
        let find = |&channel: &usize| {
            let location = locations.iter().find(|own| own.channel == self.usual.channels[channel])?;
            Some((location, [self.places.metres(channel), 100.0 * location.score]))
        };
        let along = Axis::Linear(format!("{} (m)", AXES[self.places.along]));
        let mut chart = Chart::new(along, Axis::Linear("rise in curvature (%)".into()), 260.0);
        let all = Vec::from_iter(self.places.lines.iter().flatten().filter_map(find));
        for (colour, line) in self.places.lines.iter().enumerate() {
            let points = || line.iter().filter_map(find).map(|own| own.1);
            chart = chart.line(&self.places.legend(line), 2 * colour, points()).dots("", 2 * colour, points());
        }
        let (located, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|own| own.0.located);
        chart = chart.dots("stands out", 1, located.iter().map(|own| own.1));
        for (location, point) in located.iter().chain(&others) {
            chart = chart.label(&location.channel, if location.located { 1 } else { 5 }, *point);
        }
        chart.draw("Where the mode shapes changed")
    }
}
