//! Figures whose rows have names: bars, maps and trees.

use super::svg::{Anchor, COLOURS, Canvas, FAINT, Figure, INK, WIDTH, label_width, shortened};

const ROW: f64 = 20.0;
/// A map with more rows shows the means of blocks.
const MOST_CELLS: usize = 72;

/// Each bar has a name, a length and the text at its end.
pub fn bars(description: &str, bars: &[(&str, f64, String)]) -> Figure {
    let left = label_width(bars.iter().map(|bar| bar.0));
    let longest = bars.iter().map(|bar| bar.1).filter(|length| length.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let mut canvas = Canvas::new(ROW * bars.len() as f64 + 4.0, description);
    for (row, (name, length, text)) in bars.iter().enumerate() {
        let (middle, width) =
            (ROW * (row as f64 + 0.5), (length / longest).clamp(0.0, 1.0).max(0.0) * (WIDTH - left - 70.0));
        canvas.text([left - 8.0, middle], Anchor::End, INK, &shortened(name));
        canvas.rectangle([left, middle - 7.0], [width, 14.0], COLOURS[0]);
        canvas.text([left + width + 6.0, middle], Anchor::Start, INK, text);
    }
    canvas.finish()
}

/// Upright bars from -1 to 1, each with its name below if there is room. NaN is marked as missing.
pub fn columns(description: &str, columns: &[(&str, f64)]) -> Figure {
    const HALF_HEIGHT: f64 = 56.0;
    let (longest, middle) = (label_width(columns.iter().map(|column| column.0)), HALF_HEIGHT + 10.0);
    // Slanted names reach to the left of their bars.
    let left = (0.65 * longest).max(68.0);
    let step = ((WIDTH - left - 28.0) / columns.len() as f64).min(90.0);
    let (anchor, room) = if longest <= step { (Anchor::Middle, 14.0) } else { (Anchor::Below, 0.8 * longest) };
    let mut canvas = Canvas::new(2.0 * middle + room + 8.0, description);
    for value in [-1.0, 0.0, 1.0] {
        let height = middle - value * HALF_HEIGHT;
        canvas.line([[left, height], [left + step * columns.len() as f64, height]], FAINT, 1.0);
        canvas.text([left - 6.0, height], Anchor::End, INK, &value.to_string());
    }
    for (index, &(name, value)) in columns.iter().enumerate() {
        let centre = left + step * (index as f64 + 0.5);
        if value.is_nan() {
            canvas.text([centre, middle], Anchor::Middle, COLOURS[1], "×");
        } else {
            let corner = [centre - 0.3 * step, middle - value.max(0.0) * HALF_HEIGHT];
            canvas.rectangle(corner, [0.6 * step, value.abs() * HALF_HEIGHT], COLOURS[0]);
        }
        if index.is_multiple_of((16.0 / step).ceil() as usize) {
            canvas.text([centre, 2.0 * middle + 6.0], anchor, INK, &shortened(name));
        }
    }
    canvas.finish()
}

/// From white to blue at 1, and to orange at -1.
fn shade(value: f64) -> String {
    let full = if value < 0.0 { [213.0, 94.0, 0.0] } else { [11.0, 106.0, 168.0] };
    let [red, green, blue] = full.map(|full: f64| (247.0 + (full - 247.0) * value.abs().min(1.0)) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A square of cells, named along its left and bottom if there is room.
fn map(description: &str, names: &[&str], titles: [&str; 2], value: impl Fn(usize, usize) -> (f64, String)) -> Figure {
    let block = names.len().div_ceil(MOST_CELLS).max(1);
    let cells = names.len().div_ceil(block);
    let named = names.len() <= 45;
    let left = 24.0 + if named { label_width(names.iter().copied()) } else { 130.0 };
    let side = ((WIDTH - left - 10.0).min(580.0) / cells as f64).min(64.0);
    let size = side * cells as f64;
    let height = size + if named { 0.8 * left + 14.0 } else { 26.0 };
    let mut canvas = Canvas::new(height, description);
    let members = |cell: usize| cell * block..names.len().min((cell + 1) * block);
    for (row, column) in (0..cells).flat_map(|row| (0..cells).map(move |column| (row, column))) {
        let mean = crate::compute::stats::mean(
            members(row).flat_map(|i| members(column).map(move |j| (i, j))).map(|(i, j)| value(i, j).0),
        );
        let corner = [left + side * column as f64, side * row as f64];
        canvas.rectangle(corner, [side - 0.5; 2], &shade(mean));
        if let (text, true) = (value(row, column).1, side >= 24.0)
            && !text.is_empty()
        {
            canvas.text(corner.map(|at| at + side / 2.0), Anchor::Middle, if mean > 0.6 { "#fff" } else { INK }, &text);
        }
    }
    for (index, name) in names.iter().enumerate().filter(|_| named) {
        let middle = side * (index as f64 + 0.5);
        canvas.text([left - 6.0, middle], Anchor::End, INK, &shortened(name));
        canvas.text([left + middle, size + 8.0], Anchor::Below, INK, &shortened(name));
    }
    canvas.text([if named { 9.0 } else { left - 14.0 }, size / 2.0], Anchor::Upright, COLOURS[5], titles[0]);
    canvas.text([left + size / 2.0, height - 9.0], Anchor::Middle, COLOURS[5], titles[1]);
    canvas.finish()
}

/// `counts[true][predicted]`, shaded by the share of each true class.
pub fn confusion(classes: &[String], counts: &[Vec<usize>]) -> Figure {
    let totals: Vec<_> = counts.iter().map(|row| row.iter().sum::<usize>().max(1) as f64).collect();
    let cell = |row: usize, column: usize| match counts[row][column] {
        0 => (0.0, String::new()),
        count => (count as f64 / totals[row], count.to_string()),
    };
    map(
        "Confusion matrix",
        &classes.iter().map(String::as_str).collect::<Vec<_>>(),
        ["true state", "predicted state"],
        cell,
    )
}

pub fn correlation_map(names: &[&str], correlation: impl Fn(usize, usize) -> f64) -> Figure {
    map("Correlation map", names, ["features", "features"], |row, column| (correlation(row, column), String::new()))
}

pub fn mac_map(names: &[&str], mac: impl Fn(usize, usize) -> f64) -> Figure {
    let cell = |row, column| {
        let mac = mac(row, column);
        (mac, if names.len() <= 16 && mac >= 0.05 { format!("{mac:.2}") } else { String::new() })
    };
    map("MAC matrix", names, ["mode", "mode"], cell)
}

/// The leaves are numbered from 0 and drawn in `order`.
/// Each merge joins two earlier items at a height, and is the next item.
pub fn dendrogram(names: &[String], order: &[usize], merges: &[([usize; 2], f64)], cut: f64) -> Figure {
    let step = (1100.0 / order.len() as f64).min(15.0);
    let left = if step >= 11.0 { label_width(names.iter().map(String::as_str)) } else { 10.0 };
    let tallest = merges.iter().map(|merge| merge.1).fold(cut, f64::max);
    let across = |height: f64| left + height / tallest * (WIDTH - left - 30.0);
    let bottom = step * order.len() as f64;
    let mut canvas = Canvas::new(bottom + 24.0, "Dendrogram");
    let mut places = vec![[left, 0.0]; order.len()];
    for (row, &leaf) in order.iter().enumerate() {
        places[leaf][1] = step * (row as f64 + 0.5);
        if step >= 11.0 {
            canvas.text([left - 6.0, places[leaf][1]], Anchor::End, INK, &shortened(&names[leaf]));
        }
    }
    let mut strokes = Vec::new();
    for &(pair, height) in merges {
        let ([a, b], x) = (pair.map(|item| places[item]), across(height));
        strokes.extend([a, [x, a[1]], [x, b[1]], b, [f64::NAN; 2]]);
        places.push([x, a[1].midpoint(b[1])]);
    }
    canvas.line(strokes, COLOURS[0], 1.0);
    canvas.line([[across(cut), 0.0], [across(cut), bottom + 4.0]], COLOURS[1], 1.3);
    canvas.text([across(cut), bottom + 14.0], Anchor::Middle, COLOURS[1], "cut");
    canvas.finish()
}
