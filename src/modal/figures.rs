//! What the reports of `modes` and `track` share.

use num_complex::Complex64;

use super::sensors::{AXES, Places, Sensor};
use crate::compute::stats::extent;
use crate::prose::rounded;
use crate::report::{Axis, Chart, Figure, columns};

/// More lines of sensors than this get no legend.
const MOST_NAMED_LINES: usize = 4;

pub fn damping_text(ratio: f64) -> String {
    // Adding zero takes the sign off a tone's -0.00.
    if ratio.is_nan() { "–".into() } else { format!("{:.2}%", (1e4 * ratio).round() / 100.0 + 0.0) }
}

/// The real part, with 1 for its largest entry: along the structure if the `places` are known, or else by channel.
pub fn shape_figure(description: &str, shape: &[Complex64], channels: &[String], places: Option<&Places>) -> Figure {
    let largest = extent(shape.iter().map(|entry| entry.re.abs()))[1];
    let values = shape.iter().map(|entry| entry.re / largest);
    let Some(&Places { ref sensors, along, .. }) = places else {
        return columns(description, &channels.iter().map(String::as_str).zip(values).collect::<Vec<_>>());
    };
    let mut points: Vec<_> =
        sensors.iter().zip(values).filter_map(|(sensor, value)| Some((sensor.as_ref()?, value))).collect();
    // Sensors form a line if they differ only in their place along the structure.
    let varies = |axis: &usize| points.iter().any(|point| point.0.position[*axis] != points[0].0.position[*axis]);
    let across: Vec<_> = (0..AXES.len()).filter(|&axis| axis != along).filter(varies).collect();
    let line = |sensor: &Sensor| {
        let offsets = across.iter().map(|&axis| format!("{} = {} m", AXES[axis], rounded(sensor.position[axis])));
        Vec::from_iter(Some(sensor.direction.clone()).filter(|text| !text.is_empty()).into_iter().chain(offsets))
            .join(", ")
    };
    points.retain(|point| !point.1.is_nan());
    points.sort_by(|a, b| line(a.0).cmp(&line(b.0)).then(a.0.position[along].total_cmp(&b.0.position[along])));
    let lines: Vec<_> = points.chunk_by(|a, b| line(a.0) == line(b.0)).collect();
    let ends = extent(sensors.iter().flatten().map(|sensor| sensor.position[along]));
    let mut chart = Chart::new(Axis::Linear(format!("{} (m)", AXES[along])), Axis::Linear("shape".into()), 220.0);
    chart = chart.dashes("", 5, ends.map(|end| [end, 0.0]));
    for (colour, points) in lines.iter().enumerate() {
        let name = if (2..=MOST_NAMED_LINES).contains(&lines.len()) { line(points[0].0) } else { String::new() };
        let points = || points.iter().map(|(sensor, value)| [sensor.position[along], *value]);
        chart = chart.line(&name, colour, points()).dots("", colour, points());
    }
    chart.draw(description)
}
