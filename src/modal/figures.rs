//! What the reports of `modes` and `track` share.

use num_complex::Complex64;

use super::sensors::{AXES, Places};
use crate::compute::stats::extent;
use crate::report::{Axis, Chart, Figure, columns};

pub fn damping_text(ratio: f64) -> String {
    // Adding zero takes the sign off a tone's -0.00.
    if ratio.is_nan() { "–".into() } else { format!("{:.2}%", (1e4 * ratio).round() / 100.0 + 0.0) }
}

/// The real part, with 1 for its largest entry: along the structure if the `places` are known, or else by channel.
pub fn shape_figure(description: &str, shape: &[Complex64], channels: &[String], places: Option<&Places>) -> Figure {
    let largest = extent(shape.iter().map(|entry| entry.re.abs()))[1];
    let values = shape.iter().map(|entry| entry.re / largest);
    let Some(places) = places else {
        return columns(description, &channels.iter().map(String::as_str).zip(values).collect::<Vec<_>>());
    };
    let (values, ends) = (Vec::from_iter(values), extent((0..shape.len()).map(|channel| places.metres(channel))));
    let mut chart =
        Chart::new(Axis::Linear(format!("{} (m)", AXES[places.along])), Axis::Linear("shape".into()), 220.0);
    chart = chart.dashes("", 5, ends.map(|end| [end, 0.0]));
    for (colour, line) in places.lines.iter().enumerate() {
        let points =
            || line.iter().map(|&channel| [places.metres(channel), values[channel]]).filter(|point| !point[1].is_nan());
        chart = chart.line(&places.legend(line), colour, points()).dots("", colour, points());
    }
    chart.draw(description)
}
