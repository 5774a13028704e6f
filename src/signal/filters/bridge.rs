//! Stand-ins for the samples that a filter needs and a recording lacks: in its gaps, and beyond its ends.
//!
//! Zeros or a mirror image would put a step or a corner there, at which the filter rings. So the signal is continued
//! by linear prediction, which carries on its trend and its oscillations, and lets its noise die away.

use std::ops::Range;

use crate::compute::condition::{is_present, power_of_two_below};

/// Gaps up to this long get a straight line.
const SHORT_GAP: usize = 8;
/// The most coefficients of a model, the samples that it is fitted to, and those that it predicts.
const ORDER: usize = 24;
const HISTORY: usize = 512;
const HORIZON: usize = 256;
/// Further on, only the means of so many samples are predicted, in the same way.
const MEAN_OF: usize = 8;

/// Replaces all missing samples, unless there are no others.
pub fn fill(samples: &mut [f64]) {
    let (mut long, mut at) = (Vec::<Range<usize>>::new(), 0);
    while let Some(start) = samples[at..].iter().position(|&sample| !is_present(sample)).map(|found| at + found) {
        at = start + samples[start..].iter().take_while(|&&sample| !is_present(sample)).count();
        if at - start > SHORT_GAP || start == 0 || at == samples.len() {
            long.push(start..at);
            continue;
        }
        let (before, step) = (samples[start - 1], (samples[at] - samples[start - 1]) / (at - start + 1) as f64);
        samples[start..at].iter_mut().zip(1..).for_each(|(sample, steps)| *sample = before + step * f64::from(steps));
    }
    for (number, gap) in long.iter().enumerate() {
        let (count, most) = (gap.len(), HISTORY.max(2 * gap.len()));
        let first = number.checked_sub(1).map_or(0, |before| long[before].end).max(gap.start.saturating_sub(most));
        let end = long.get(number + 1).map_or(samples.len(), |next| next.start).min(gap.end + most);
        let forwards = continued(samples[first..gap.start].iter(), count);
        let backwards = continued(samples[gap.end..end].iter().rev(), count);
        for (at, sample) in samples[gap.clone()].iter_mut().enumerate() {
            *sample = match (forwards.get(at), backwards.get(count - 1 - at)) {
                (Some(a), Some(b)) => b + (a - b) * falling((at + 1) as f64 / (count + 1) as f64),
                (a, b) => a.or(b).copied().unwrap_or(f64::NAN),
            };
        }
    }
}

/// Smoothly from 1 at 0 to 0 at 1.
fn falling(share: f64) -> f64 {
    let share = share.clamp(0.0, 1.0);
    1.0 - share * share * (3.0 - 2.0 * share)
}

/// The next `count` samples, or none if there is no `history`.
fn continued<'a>(history: impl Iterator<Item = &'a f64>, count: usize) -> Vec<f64> {
    let mut history = Vec::from_iter(history.copied());
    let Some(&last) = history.last() else { return history };
    // Squares of the samples as they are could overflow.
    let unit = power_of_two_below(history.iter().fold(1e-300, |most: f64, sample| most.max((sample - last).abs())));
    history.iter_mut().for_each(|sample| *sample = (*sample - last) * (1.0 / unit));
    predict(&history, count).into_iter().map(|value| last + value * unit).collect()
}

/// The slow part is a line, or the prediction of the means. A model of the latest samples adds the rest.
fn predict(history: &[f64], count: usize) -> Vec<f64> {
    let has_means = count > HORIZON && history.len() >= 4 * MEAN_OF;
    let known = HISTORY.min(history.len() - if has_means { 2 * MEAN_OF } else { 0 });
    let latest = &history[history.len() - known..];
    let mut slow = if has_means { through_means(history, known, count) } else { along_line(latest, count) };
    let rest = Vec::from_iter(latest.iter().zip(slow.drain(..known)).map(|(sample, slow)| sample - slow));
    let fast = autoregress(rest, count.min(HORIZON));
    for (at, (value, fast)) in slow.iter_mut().zip(fast).enumerate() {
        *value += fast * falling(2.0 * at as f64 / HORIZON as f64 - 1.0);
    }
    slow
}

/// At the last `known` samples and the next `count`.
fn through_means(history: &[f64], known: usize, count: usize) -> Vec<f64> {
    let groups = history.as_rchunks::<MEAN_OF>().1;
    let mut means = Vec::from_iter(groups.iter().map(|group| group.iter().sum::<f64>() / MEAN_OF as f64));
    means.extend(predict(&means, count / MEAN_OF + 2));
    let end = groups.len() * MEAN_OF;
    let between = |at: usize| {
        // In half samples from the middle of the first group.
        let place = 2 * at + 1 - MEAN_OF;
        let (before, share) = (place / (2 * MEAN_OF), (place % (2 * MEAN_OF)) as f64 / (2 * MEAN_OF) as f64);
        means[before] + share * (means[before + 1] - means[before])
    };
    (end - known..end + count).map(between).collect()
}

/// The line that fits the `history`, along that and `count` more. The taper keeps an oscillation from tilting it.
fn along_line(history: &[f64], count: usize) -> Vec<f64> {
    let (length, mut sums) = (history.len() as f64, [0.0; 4]);
    let middle = (length - 1.0) / 2.0;
    for (at, sample) in history.iter().enumerate() {
        let place = at as f64 - middle;
        let weight = falling(2.0 * place.abs() / length);
        let terms = [1.0, *sample, place * place, place * sample];
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
    }
    let (level, slope) = (sums[1] / sums[0], if history.len() > 1 { sums[3] / sums[2] } else { 0.0 });
    // The slope of a few samples says little about what comes much later, so it levels off.
    let along = |place: f64| place / (1.0 + (place / (12.0 * length)).powi(4)).sqrt().sqrt();
    (0..history.len() + count).map(|at| level + slope * along(at as f64 - middle)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, rest), mut sums) = (a.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + rest.iter().zip(&b[8 * a.len()..]).map(|(a, b)| a * b).sum::<f64>()
}

/// The next `count` values by an autoregressive model, which Burg's method keeps stable.
fn autoregress(mut values: Vec<f64>, count: usize) -> Vec<f64> {
    let (known, energy) = (values.len(), dot(&values, &values));
    let (mut forward, mut backward, mut model) = (values.clone(), values.clone(), Vec::<f64>::new());
    for order in 1..=ORDER.min(known / 3) {
        let (forward, backward) = (&mut forward[order..], &mut backward[..known - order]);
        let left = dot(forward, forward) + dot(backward, backward);
        if left <= 1e-14 * energy {
            break;
        }
        let reflection = 2.0 * dot(forward, backward) / left;
        for (forward, backward) in forward.iter_mut().zip(backward) {
            (*forward, *backward) = (*forward - reflection * *backward, *backward - reflection * *forward);
        }
        // The weights of the values before, with the oldest first.
        let kept = model.iter().zip(model.iter().rev()).map(|(own, mirrored)| own - reflection * mirrored);
        model = [reflection].into_iter().chain(kept).collect();
    }
    // Poles that lie close together can swell before they decay.
    let limit = 3.0 * values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for at in known..known + count {
        values.push(dot(&model, &values[at - model.len()..]).max(-limit).min(limit));
    }
    values.split_off(known)
}
