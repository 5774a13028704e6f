//! The report of `track`.

use std::path::Path;

use super::input::StoredMode;
use super::results::{Named, Tracking, Tracks};
use crate::modal::figures::{damping_text, shape_figure};
use crate::modal::sensors::Places;
use crate::prose::{percent, rounded};
use crate::report::{Axis, Chart, Page};

const MOST_DRAWN: usize = 40;

pub fn page(table: &Path, tracks: &Tracks, summary: &Tracking, places: Option<&Places>) -> Page {
    let input = &tracks.input;
    let mut page = Page::new("Tracked modes", table, &summary.finding, &summary.notes);
    let (axis, times): (_, Vec<_>) = match input.is_dated() {
        true => (Axis::Dates, input.windows.iter().map(|window| 1e3 * window.time.unwrap_or(0) as f64).collect()),
        false => (Axis::Linear("window".into()), (0..input.windows.len()).map(|row| row as f64).collect()),
    };
    let points = |named: &Named, value: fn(&StoredMode) -> f64| -> Vec<_> {
        times.iter().zip(named.series(input, value)).map(|(&time, value)| [time, value]).collect()
    };

    let mut all = Chart::new(axis.clone(), Axis::Logarithmic("frequency (Hz)".into()), 460.0);
    for (colour, named) in tracks.named.iter().enumerate() {
        all = all.dots("", colour, points(named, |mode| mode.frequency));
        all = all.label(&named.summary.mode, colour, [times[0], named.summary.frequency]);
    }
    let rows = summary
        .modes
        .iter()
        .map(|mode| [mode.mode.clone(), rounded(mode.frequency), damping_text(mode.damping), percent(mode.presence)]);
    page.section("Modes", "The medians over all windows, and the share of the windows in which each mode was seen.")
        .table(["mode", "frequency (Hz)", "damping", "presence"], rows)
        .figure(all.draw("The frequencies of all modes over time"));

    if !summary.left_out.is_empty() {
        let rows = summary.left_out.iter().map(|track| {
            [track.reason.to_string(), rounded(track.frequency), damping_text(track.damping), percent(track.presence)]
        });
        page.section(
            "Tracks that are left out",
            "A rare track is seen in too few windows. An unsteady one jumps about in frequency. A tone is a harmonic from machinery, and not a mode of the structure.",
        )
        .table(["left out as", "frequency (Hz)", "damping", "presence"], rows);
    }
    for (colour, named) in
        tracks.named.iter().enumerate().filter(|(_, named)| named.summary.presence > 0.0).take(MOST_DRAWN)
    {
        let name = &named.summary.mode;
        let over_time = |title: &str, height: f64, value| {
            let chart = Chart::new(axis.clone(), Axis::Linear(title.into()), height);
            chart.dots("", colour, points(named, value)).draw(&format!("The {title} of {name} over time"))
        };
        page.section(
            &format!("{name}, at {} Hz", rounded(named.summary.frequency)),
            "The mode's mean shape, its frequency and its damping ratio.",
        )
        .figure(shape_figure(&format!("The shape of {name}"), &named.shape, &input.channels, places))
        .figure(over_time("frequency (Hz)", 200.0, |mode| mode.frequency))
        .figure(over_time("damping (%)", 170.0, |mode| 100.0 * mode.damping));
    }
    page
}
