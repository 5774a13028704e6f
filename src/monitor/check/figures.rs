//! The two figures that only this report has: the sensors' states over time, and a long-term spectrogram.

use super::archive::Archive;
use super::pictures::Pictures;
use super::png;
use super::rules::FaultKind;
use crate::compute::stats::median;
use crate::io::read::calendar::SECOND;
use crate::options::Words;
use crate::report::axis::Scale;
use crate::report::svg::{Anchor, COLOURS, Canvas, INK, WIDTH, label_width, shortened, width};
use crate::report::{Axis, Figure};

/// As in the charts, so that their times line up.
const LEFT: f64 = 68.0;
const RIGHT: f64 = WIDTH - 28.0;
const SOUND_COLOUR: &str = "#cfe2f0";
/// The spectrogram's colours run through these, from the floor to the peaks. White is for no data.
const SHADES: [[f64; 3]; 4] = [[232.0, 241.0, 248.0], [140.0, 190.0, 222.0], [11.0, 106.0, 168.0], [8.0, 20.0, 50.0]];

/// What a sensor did in one column of time.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unrecorded,
    Sound,
    Faulty(FaultKind),
}

impl FaultKind {
    fn colour(self) -> &'static str {
        match self {
            Self::Missing => COLOURS[5],
            Self::Dead => "#000",
            Self::Stuck => COLOURS[3],
            Self::Spikes => COLOURS[4],
            Self::Clipped => COLOURS[0],
            Self::Noisy => COLOURS[1],
            Self::Drift => COLOURS[2],
        }
    }
}

impl Archive {
    /// The axis of time, and the nanoseconds in its unit.
    pub fn axis(&self) -> (Axis, f64) {
        let units = [(3600, "hours of recording"), (60, "minutes of recording")];
        let long = units.into_iter().find(|(seconds, _)| self.span[1] >= 3 * seconds * SECOND);
        let (seconds, title) = long.unwrap_or((1, "seconds of recording"));
        if self.dated { (Axis::Dates, 1.0) } else { (Axis::Linear(title.into()), (seconds * SECOND) as f64) }
    }

    fn draw_axis(&self, canvas: &mut Canvas, left: f64, bottom: f64) {
        let (axis, unit) = self.axis();
        let scale = Scale { axis: &axis, range: self.span.map(|time| time as f64 / unit), pixels: [left, RIGHT] };
        for (value, label) in scale.ticks(7.0) {
            let x = scale.pixel(value);
            canvas.line([[x, bottom], [x, bottom + 4.0]], INK, 1.0);
            canvas.text([x.min(WIDTH - width(&label) / 2.0), bottom + 15.0], Anchor::Middle, INK, &label);
        }
        canvas.text([left.midpoint(RIGHT), bottom + 34.0], Anchor::Middle, INK, axis.title());
    }
}

/// A strip for each sensor.
pub fn states(archive: &Archive, sensors: &[(&str, Vec<State>)]) -> Figure {
    const TOP: f64 = 30.0;
    const ROW: f64 = 18.0;
    let (left, bottom) = (label_width(sensors.iter().map(|own| own.0)).max(LEFT), TOP + ROW * sensors.len() as f64);
    let mut canvas = Canvas::new(bottom + 44.0, "The state of each sensor over time");
    let faults = FaultKind::ALL.iter().map(|&fault| (State::Faulty(fault), fault.word(), fault.colour()));
    let mut legend = LEFT;
    for (state, name, colour) in [(State::Sound, "no fault", SOUND_COLOUR)].into_iter().chain(faults) {
        let mut strokes = Vec::new();
        for (row, (_, states)) in sensors.iter().enumerate() {
            let (step, y, mut x) = ((RIGHT - left) / states.len() as f64, TOP + ROW * (row as f64 + 0.5), left);
            for run in states.chunk_by(State::eq) {
                let end = x + step * run.len() as f64;
                strokes.extend((run[0] == state).then_some([[x, y], [end, y], [f64::NAN; 2]]).into_iter().flatten());
                x = end;
            }
        }
        if !strokes.is_empty() {
            canvas.path(strokes, &format!(r#"stroke="{colour}" stroke-width="{}""#, ROW - 4.0));
            canvas.rectangle([legend, 9.0], [12.0, 10.0], colour);
            canvas.text([legend + 17.0, 14.0], Anchor::Start, INK, name);
            legend += 32.0 + width(name);
        }
    }
    for (row, (name, _)) in sensors.iter().enumerate() {
        canvas.text([left - 8.0, TOP + ROW * (row as f64 + 0.5)], Anchor::End, INK, &shortened(name));
    }
    archive.draw_axis(&mut canvas, left, bottom);
    canvas.finish()
}

fn palette() -> [[u8; 3]; 16] {
    std::array::from_fn(|index| {
        let Some(shade) = index.checked_sub(1) else { return [255; 3] };
        let place = shade as f64 / 14.0 * (SHADES.len() - 1) as f64;
        let below = (place as usize).min(SHADES.len() - 2);
        let [from, to] = [SHADES[below], SHADES[below + 1]];
        std::array::from_fn(|colour| (from[colour] + (to[colour] - from[colour]) * (place - below as f64)) as u8)
    })
}

/// With up to `rows` rows of pixels, or fewer if the image would take over `bytes`.
/// Each column is drawn against its own median, so that heavy traffic does not hide the modes.
pub fn spectrogram(archive: &Archive, pictures: &Pictures, rows: usize, bytes: usize) -> Figure {
    const TOP: f64 = 10.0;
    let (mut spectra, bins) = (pictures.spectra(), pictures.grid.2);
    for spectrum in &mut spectra {
        let centre = median(&mut Vec::from_iter(spectrum.iter().step_by(bins.div_ceil(64)).copied()));
        spectrum.iter_mut().for_each(|density| *density -= centre);
    }
    let mut peaks = Vec::from_iter(spectra.iter().filter_map(|own| own.iter().copied().reduce(f64::max)));
    let highest = median(&mut peaks).max(10.0);
    let image = |merged: usize| {
        let pixel = |column: usize, row: usize| {
            let first = (bins.div_ceil(merged) - 1 - row) * merged;
            let density = spectra[column].iter().skip(first).take(merged).copied().reduce(f64::max);
            density.map_or(0, |density| 1 + (14.0 * density / highest).clamp(0.0, 14.0).round() as u8)
        };
        png::encode([spectra.len(), bins.div_ceil(merged)], &palette(), pixel)
    };
    let mut merged = bins.div_ceil(rows);
    let mut png = image(merged);
    while png.len() > bytes && merged < bins {
        merged *= 2;
        png = image(merged);
    }

    let bottom = TOP + rows as f64;
    let mut canvas = Canvas::new(bottom + if archive.dated { 26.0 } else { 44.0 }, "Long-term spectrogram");
    canvas.image([LEFT, TOP], [RIGHT - LEFT, rows as f64], &png);
    let range = [0, bins.next_multiple_of(merged)].map(|bin| pictures.frequency(bin) - pictures.grid.1 / 2.0);
    let scale = Scale { axis: &Axis::Linear(String::new()), range, pixels: [bottom, TOP] };
    for (value, label) in scale.ticks(rows as f64 / 32.0) {
        canvas.line([[LEFT - 4.0, scale.pixel(value)], [LEFT, scale.pixel(value)]], INK, 1.0);
        canvas.text([LEFT - 7.0, scale.pixel(value)], Anchor::End, INK, &label);
    }
    canvas.text([9.0, TOP.midpoint(bottom)], Anchor::Upright, INK, "frequency, Hz");
    archive.draw_axis(&mut canvas, LEFT, bottom);
    canvas.finish()
}
