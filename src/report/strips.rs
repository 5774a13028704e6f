//! A strip over time for each of several things, coloured by how much of it was there.

use super::axis::{Axis, Scale};
use super::svg::{Anchor, COLOURS, Canvas, Figure, INK, WIDTH, label_width, shortened};
use crate::compute::stats::{extent, mean, median};
use crate::prose::percent;

const ROW: f64 = 18.0;
/// For shares of under a third, of under 90%, and of more.
const SHADES: [&str; 3] = [COLOURS[1], "#f0c9a8", "#8dbbdc"];
/// A period that is so many times as long as usual is mostly time without rows.
const LONG_PERIOD: f64 = 3.0;

/// Each of the `rows` is a name and a share from 0 to 1 for each period. `ends` are where those end on the axis.
pub fn strips(description: &str, axis: &Axis, ends: &[f64], rows: &[(String, Vec<f64>)]) -> Figure {
    let usual = median(&mut Vec::from_iter(ends.windows(2).map(|pair| pair[1] - pair[0]))).max(1.0);
    let start = |at: usize| {
        let before = at.checked_sub(1).map(|before| ends[before]);
        before.filter(|before| (0.0..LONG_PERIOD * usual).contains(&(ends[at] - before))).unwrap_or(ends[at] - usual)
    };
    let (left, [first, last]) =
        (label_width(rows.iter().map(|row| row.0.as_str())).max(68.0), extent(ends.iter().copied()));
    let (scale, bottom) =
        (Scale { axis, range: [first - usual, last], pixels: [left, WIDTH - 60.0] }, ROW * rows.len() as f64 + 4.0);
    let mut canvas = Canvas::new(bottom + 44.0, description);
    for (row, (name, shares)) in rows.iter().enumerate() {
        let middle = ROW * (row as f64 + 0.5);
        canvas.text([left - 8.0, middle], Anchor::End, INK, &shortened(name));
        canvas.text([WIDTH - 54.0, middle], Anchor::Start, INK, &percent(mean(shares.iter().copied())));
        let shade = |at: usize| usize::from(shares[at] >= 1.0 / 3.0) + usize::from(shares[at] >= 0.9);
        let places = Vec::from_iter(0..ends.len());
        let runs = Vec::from_iter(places.chunk_by(|&a, &b| shade(a) == shade(b) && start(b) == ends[a]));
        for (own, colour) in SHADES.iter().enumerate().rev() {
            let strokes = runs.iter().filter(|run| shade(run[0]) == own).flat_map(|run| {
                let from = scale.pixel(start(run[0]));
                [[from, middle], [scale.pixel(ends[run[run.len() - 1]]).max(from + 1.0), middle], [f64::NAN; 2]]
            });
            canvas.path(strokes, &format!(r#"stroke="{colour}" stroke-width="{}""#, ROW - 4.0));
        }
    }
    scale.draw_below(&mut canvas, bottom);
    canvas.finish()
}
