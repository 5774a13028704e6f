//! Charts with two axes. However long a series is, it is drawn with a few points for each pixel.

use std::collections::BTreeSet;

use super::axis::{Axis, Scale};
use super::svg::{Anchor, COLOURS, Canvas, FAINT, Figure, INK, WIDTH, shortened, shortened_to, stroke, width};
use crate::compute::stats::extent;

const LEFT: f64 = 68.0;
const RIGHT: f64 = WIDTH - 28.0;
const TOP: f64 = 34.0;
const SPAN_COLOUR: &str = "#fbdcc8";

type Point = [f64; 2];

enum Mark {
    Line,
    Dashes,
    /// Upright dashed lines, which are not thinned.
    Rules,
    Dots,
    /// Between the points and these upper values.
    Band(Vec<f64>),
    /// Each point is the start and end of a stretch of the horizontal axis.
    Spans,
}

pub struct Chart {
    axes: [Axis; 2],
    height: f64,
    title: String,
    layers: Vec<(String, &'static str, Mark, Vec<Point>)>,
    labels: Vec<(String, &'static str, Point)>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis, height: f64) -> Self {
        Self { axes: [x, y], height, title: String::new(), layers: Vec::new(), labels: Vec::new() }
    }

    /// It stands before the legend.
    pub fn titled(self, title: &str) -> Self {
        Self { title: shortened_to(title, 64), ..self }
    }

    fn layer(mut self, name: &str, colour: &'static str, mark: Mark, points: impl IntoIterator<Item = Point>) -> Self {
        self.layers.push((shortened(name), colour, mark, points.into_iter().collect()));
        self
    }

    /// NaN breaks it. A layer with no name is left out of the legend.
    pub fn line(self, name: &str, colour: usize, points: impl IntoIterator<Item = Point>) -> Self {
        self.layer(name, COLOURS[colour % COLOURS.len()], Mark::Line, points)
    }

    pub fn dashes(self, name: &str, colour: usize, points: impl IntoIterator<Item = Point>) -> Self {
        self.layer(name, COLOURS[colour], Mark::Dashes, points)
    }

    /// An upright line at each place, between two heights.
    pub fn rules(self, name: &str, colour: usize, places: impl Iterator<Item = f64>, heights: Point) -> Self {
        let points = places.flat_map(|x| [[x, heights[0]], [x, heights[1]], [f64::NAN; 2]]);
        self.layer(name, COLOURS[colour], Mark::Rules, points)
    }

    pub fn dots(self, name: &str, colour: usize, points: impl IntoIterator<Item = Point>) -> Self {
        self.layer(name, COLOURS[colour % COLOURS.len()], Mark::Dots, points)
    }

    /// Text above and to the right of a point. It is left out if it would cover an earlier label.
    pub fn label(mut self, text: &str, colour: usize, point: Point) -> Self {
        self.labels.push((shortened(text), COLOURS[colour % COLOURS.len()], point));
        self
    }

    /// Each item is a place, and the lower and upper value there.
    pub fn band(self, name: &str, items: impl IntoIterator<Item = [f64; 3]>) -> Self {
        let (lower, upper): (Vec<_>, _) = items
            .into_iter()
            .filter(|item| item.iter().all(|value| value.is_finite()))
            .map(|[x, low, high]| ([x, low], high))
            .unzip();
        self.layer(name, "#cfe2f0", Mark::Band(upper), lower)
    }

    pub fn spans(self, name: &str, spans: impl IntoIterator<Item = Point>) -> Self {
        self.layer(name, SPAN_COLOUR, Mark::Spans, spans)
    }

    fn scale(&self, axis: usize, pixels: [f64; 2]) -> Scale<'_> {
        let values =
            self.layers.iter().filter(|layer| !matches!(layer.2, Mark::Spans)).flat_map(|(_, _, mark, points)| {
                let upper = if let (Mark::Band(upper), 1) = (mark, axis) { &upper[..] } else { &[] };
                points.iter().map(move |point| point[axis]).chain(upper.iter().copied())
            });
        let kind = &self.axes[axis];
        let [low, high] = extent(values.map(|value| kind.forward(value)).filter(|value| value.is_finite()));
        let [low, high] = if low > high { [0.0, 1.0] } else { [low, high] };
        let margin = if high > low { (high - low) * [0.01, 0.05][axis] } else { (low.abs() * 1e-3).max(0.5) };
        Scale { axis: kind, range: [low - margin, high + margin], pixels }
    }

    /// No line is drawn across a long time without rows.
    fn with_breaks(&self, mut pixels: Vec<Point>) -> Vec<Point> {
        let longest = (20.0 * (RIGHT - LEFT) / pixels.len() as f64).max(12.0);
        for at in (1..pixels.len()).rev().filter(|_| self.axes[0] == Axis::Dates) {
            if pixels[at][0] - pixels[at - 1][0] > longest {
                pixels.insert(at, [f64::NAN; 2]);
            }
        }
        pixels
    }

    pub fn draw(&self, description: &str) -> Figure {
        let bottom = self.height - if self.axes[0] == Axis::Dates { 26.0 } else { 44.0 };
        let (x, y) = (self.scale(0, [LEFT, RIGHT]), self.scale(1, [bottom, TOP]));
        let mut canvas = Canvas::new(self.height, description);
        let place = |point: &Point| [x.pixel(point[0]), y.pixel(point[1])];
        let (behind, before): (Vec<_>, Vec<_>) =
            self.layers.iter().partition(|layer| matches!(layer.2, Mark::Spans | Mark::Band(_)));
        for (_, colour, mark, points) in behind {
            if let Mark::Band(upper) = mark {
                let upper = points.iter().zip(upper).map(|(point, &high)| place(&[point[0], high]));
                let outline = thinned(points.iter().map(place)).into_iter().chain(thinned(upper).into_iter().rev());
                canvas.path(outline, &format!(r#"fill="{colour}""#));
            } else {
                let pixels: BTreeSet<_> =
                    points.iter().map(|span| span.map(|end| x.pixel(end).clamp(LEFT, RIGHT) as i32)).collect();
                pixels.iter().for_each(|&[from, to]| {
                    canvas.rectangle([from.into(), TOP], [f64::from(to - from + 2), bottom - TOP], colour)
                });
            }
        }
        for (value, label) in y.ticks(((bottom - TOP) / 36.0).max(5.0)) {
            canvas.line([[LEFT, y.pixel(value)], [RIGHT, y.pixel(value)]], FAINT, 1.0);
            canvas.text([LEFT - 6.0, y.pixel(value)], Anchor::End, INK, &label);
        }
        x.draw_below(&mut canvas, bottom);
        canvas.text(
            [9.0, TOP.midpoint(bottom)],
            Anchor::Upright,
            INK,
            &shortened_to(self.axes[1].title(), (self.height / 11.0) as usize),
        );
        for (_, colour, mark, points) in before {
            let pixels = points.iter().map(place);
            match mark {
                Mark::Dots => {
                    let cells: BTreeSet<_> = pixels
                        .filter(|pixel| pixel.iter().all(|at| at.is_finite()))
                        .map(|pixel| pixel.map(|at| (at / 1.5).round() as i32))
                        .collect();
                    let width = if cells.len() < 6 { 8.0 } else { 3.5 };
                    let dots = cells.iter().step_by(cells.len().div_ceil(4000).max(1));
                    canvas.line(
                        dots.flat_map(|cell| [cell.map(|at| 1.5 * f64::from(at)), [f64::NAN; 2]]),
                        colour,
                        width,
                    );
                }
                Mark::Rules => canvas.path(pixels, &(stroke(colour, 0.8) + r#" stroke-dasharray="3 4""#)),
                Mark::Dashes => canvas.path(thinned(pixels), &(stroke(colour, 1.3) + r#" stroke-dasharray="5 5""#)),
                _ => canvas.line(
                    thinned(self.with_breaks(pixels.collect()).into_iter()),
                    colour,
                    if points.len() > 400 { 1.0 } else { 2.0 },
                ),
            }
        }
        let mut taken: Vec<[f64; 3]> = Vec::new();
        for (text, colour, point) in &self.labels {
            let [x, y] = place(point);
            let x = x.min(WIDTH - 3.0 - width(text));
            let is_clear =
                |&[from, to, height]: &[f64; 3]| x > to || x + width(text) < from || (y - height).abs() > 11.0;
            if (x + y).is_finite() && taken.iter().all(is_clear) {
                canvas.text([x + 3.0, y - 11.0], Anchor::Start, colour, text);
                taken.push([x, x + width(text), y]);
            }
        }
        canvas.text([LEFT, 14.0], Anchor::Start, INK, &self.title);
        let mut left = LEFT + if self.title.is_empty() { 0.0 } else { width(&self.title) + 24.0 };
        for (name, colour, mark, _) in self.layers.iter().filter(|layer| !layer.0.is_empty() && !layer.3.is_empty()) {
            match mark {
                Mark::Line => canvas.line([[left, 14.0], [left + 12.0, 14.0]], colour, 2.5),
                Mark::Dashes | Mark::Rules => canvas.line(
                    [[left, 14.0], [left + 4.0, 14.0], [f64::NAN; 2], [left + 9.0, 14.0], [left + 13.0, 14.0]],
                    colour,
                    1.5,
                ),
                Mark::Dots => canvas.line([[left + 7.0, 14.0]], colour, 7.0),
                Mark::Band(_) | Mark::Spans => canvas.rectangle([left, 9.0], [12.0, 10.0], colour),
            }
            canvas.text([left + 17.0, 14.0], Anchor::Start, INK, name);
            left += 32.0 + width(name);
        }
        canvas.finish()
    }
}

/// Of each run of points in one column of pixels, the highest and the lowest, in their order.
fn thinned(pixels: impl Iterator<Item = Point>) -> Vec<Point> {
    let pixels: Vec<_> = pixels.collect();
    let extremes = |run: &[Point]| {
        let drawn = || run.iter().filter(|pixel| pixel[1].is_finite());
        let ends = [drawn().min_by(|a, b| a[1].total_cmp(&b[1])), drawn().max_by(|a, b| a[1].total_cmp(&b[1]))];
        let mut ends: Vec<_> = ends.into_iter().map(|end| *end.unwrap_or(&run[0])).collect();
        ends.sort_by(|a, b| a[0].total_cmp(&b[0]));
        ends.dedup();
        ends
    };
    pixels.chunk_by(|a, b| a[0].floor() == b[0].floor()).flat_map(extremes).collect()
}
