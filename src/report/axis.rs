//! From values to pixels, and the round values that are marked.

use chrono::{DateTime, Datelike, NaiveDate};

use super::svg::{Anchor, Canvas, INK, WIDTH, width};
use crate::io::read::calendar::{DAY, midnight};

#[derive(Clone, PartialEq)]
pub enum Axis {
    Linear(String),
    Logarithmic(String),
    /// Nanoseconds since 1970.
    Dates,
}

impl Axis {
    pub fn forward(&self, value: f64) -> f64 {
        if matches!(self, Self::Logarithmic(_)) { value.log10() } else { value }
    }

    pub fn title(&self) -> &str {
        if let Self::Linear(title) | Self::Logarithmic(title) = self { title } else { "" }
    }
}

pub struct Scale<'a> {
    pub axis: &'a Axis,
    pub range: [f64; 2],
    pub pixels: [f64; 2],
}

impl Scale<'_> {
    pub fn pixel(&self, value: f64) -> f64 {
        let share = (self.axis.forward(value) - self.range[0]) / (self.range[1] - self.range[0]);
        self.pixels[0] + share * (self.pixels[1] - self.pixels[0])
    }

    /// Draws it as the horizontal axis at this height. Labels at its ends move inwards, so that none is cut off.
    pub fn draw_below(&self, canvas: &mut Canvas, height: f64) {
        for (value, label) in self.ticks(8.0) {
            let (at, half) = (self.pixel(value), width(&label) / 2.0);
            canvas.line([[at, height], [at, height + 4.0]], INK, 1.0);
            canvas.text([at.min(WIDTH - half).max(half), height + 15.0], Anchor::Middle, INK, &label);
        }
        canvas.line(self.pixels.map(|end| [end, height]), INK, 1.0);
        canvas.text([self.pixels[0].midpoint(self.pixels[1]), height + 34.0], Anchor::Middle, INK, self.axis.title());
    }

    /// Round values, up to about `most` of them.
    pub fn ticks(&self, most: f64) -> Vec<(f64, String)> {
        let [low, high] = self.range;
        let multiples = |step: f64| {
            ((low / step).ceil() as i64..=(high / step).floor() as i64).take(40).map(move |count| count as f64 * step)
        };
        let least_step = (high - low) / most;
        let power = 10_f64.powf(least_step.log10().floor());
        let round_step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * power)
            .find(|&step| step >= least_step)
            .unwrap_or(10.0 * power);
        match self.axis {
            Axis::Linear(_) => {
                let digits = (-round_step.log10().floor()).max(0.0) as usize;
                let label = |value: f64| {
                    if digits > 5 || value.abs() >= 1e7 {
                        format!("{value:.*e}", (value.abs() / round_step).log10().max(0.0).ceil() as usize)
                    } else {
                        format!("{:.digits$}", value + 0.0)
                    }
                };
                multiples(round_step).map(|value| (value, label(value))).collect()
            }
            Axis::Logarithmic(_) => {
                let factors: &[f64] = if high - low > most / 2.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
                let powers = (low.floor() as i32..=high as i32).step_by(least_step.ceil().max(1.0) as usize);
                let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * 10_f64.powi(power)));
                let label = |value: f64| {
                    if (1e-3..1e6).contains(&value) { (value as f32).to_string() } else { format!("{value:.0e}") }
                };
                values
                    .filter(|value| (low..=high).contains(&value.log10()))
                    .map(|value| (value, label(value)))
                    .collect()
            }
            Axis::Dates => {
                const MINUTES: [i64; 13] = [1, 5, 15, 30, 60, 180, 360, 720, 1440, 2880, 7200, 10_080, 20_160];
                let date = |time: f64| DateTime::from_timestamp_nanos(time as i64);
                if let Some(step) =
                    MINUTES.map(|minutes| minutes as f64 * 60e9).into_iter().find(|&step| step >= least_step)
                {
                    let format = if step < DAY as f64 { "%-d %b %H:%M" } else { "%-d %b %Y" };
                    return multiples(step).map(|time| (time, date(time + 1e6).format(format).to_string())).collect();
                }
                let months = [1, 2, 3, 6, 12, 24, 60, 120]
                    .into_iter()
                    .find(|&months| f64::from(months) * 30.5 * DAY as f64 >= least_step)
                    .unwrap_or(600);
                let all = (12 * date(low).year()..12 * (date(high).year() + 1)).filter(|month| month % months == 0);
                let firsts = all.filter_map(|month| NaiveDate::from_ymd_opt(month / 12, month as u32 % 12 + 1, 1));
                let format = if months < 12 { "%b %Y" } else { "%Y" };
                let ticks =
                    firsts.filter_map(|first| Some((midnight(first)? as f64, first.format(format).to_string())));
                ticks.filter(|tick| (low..=high).contains(&tick.0)).collect()
            }
        }
    }
}
