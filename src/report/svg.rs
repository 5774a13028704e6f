//! Drawing in SVG. All text goes in through one method, which escapes it.

use std::fmt::{self, Write};

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use minijinja::HtmlEscape;
use serde::Serialize;

pub const WIDTH: f64 = 860.0;
pub const INK: &str = "#1d2733";
pub const FAINT: &str = "#dde2e8";
/// Told apart with any kind of colour blindness.
pub const COLOURS: [&str; 6] = ["#0b6aa8", "#d55e00", "#00875f", "#b0569a", "#d99100", "#566271"];
const LONGEST_LABEL: usize = 44;

/// A finished drawing.
#[derive(Clone, Debug, Serialize)]
pub struct Figure(String);

pub struct Canvas(String);

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// Reading upwards, with its end at the point.
    Below,
    /// Reading upwards, centred.
    Upright,
}

impl Canvas {
    pub fn new(height: f64, description: &str) -> Self {
        let description = HtmlEscape(description);
        Self(format!(r#"<svg viewBox="0 0 {WIDTH} {height:.0}" role="img" aria-label="{description}">"#))
    }

    fn put(&mut self, markup: fmt::Arguments) {
        self.0.write_fmt(markup).expect("a string takes anything");
    }

    pub fn text(&mut self, [x, y]: [f64; 2], anchor: Anchor, colour: &str, text: &str) {
        if text.is_empty() {
            return;
        }
        let (side, turn) = match anchor {
            Anchor::Start => ("start", ""),
            Anchor::Middle => ("middle", ""),
            Anchor::End => ("end", ""),
            Anchor::Below => ("end", "rotate(-50)"),
            Anchor::Upright => ("middle", "rotate(-90)"),
        };
        let text = HtmlEscape(text);
        self.put(format_args!(r#"<text transform="translate({x:.1} {y:.1}){turn}" dy=".35em" text-anchor="{side}" fill="{colour}">{text}</text>"#));
    }

    pub fn rectangle(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], colour: &str) {
        self.put(format_args!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
        ));
    }

    /// A PNG, stretched over this area.
    pub fn image(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], png: &[u8]) {
        let (area, png) =
            (format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#), BASE64_STANDARD.encode(png));
        let style = r#"preserveAspectRatio="none" style="image-rendering:pixelated""#;
        self.put(format_args!(r#"<image {area} {style} href="data:image/png;base64,{png}"/>"#));
    }

    /// Lifts the pen at each point that is not finite. `style` is the attributes of the path.
    pub fn path(&mut self, points: impl IntoIterator<Item = [f64; 2]>, style: &str) {
        self.0.push_str(r#"<path d=""#);
        let mut drawing = false;
        for [x, y] in points {
            match (x.is_finite() && y.is_finite(), drawing) {
                (true, true) => self.put(format_args!("L{x:.1} {y:.1}")),
                // With round caps, a point on its own shows as a dot.
                (true, false) => self.put(format_args!("M{x:.1} {y:.1}h0")),
                (false, _) => {}
            }
            drawing = x.is_finite() && y.is_finite();
        }
        self.put(format_args!(r#"" {style}/>"#));
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>, colour: &str, width: f64) {
        self.path(points, &stroke(colour, width));
    }

    pub fn finish(self) -> Figure {
        Figure(self.0 + "</svg>")
    }
}

pub fn stroke(colour: &str, width: f64) -> String {
    format!(r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round" stroke-linejoin="round""#)
}

/// A long name loses its middle.
pub fn shortened(name: &str) -> String {
    shortened_to(name, LONGEST_LABEL)
}

pub fn shortened_to(name: &str, most: usize) -> String {
    let letters: Vec<_> = name.chars().collect();
    match letters.len().checked_sub(most + 1) {
        Some(_) => letters[..most / 3].iter().chain(&['…']).chain(&letters[letters.len() - 2 * most / 3..]).collect(),
        None => name.into(),
    }
}

/// The room that the longest of these labels takes.
pub fn label_width<'a>(names: impl IntoIterator<Item = &'a str>) -> f64 {
    names.into_iter().map(|name| width(&shortened(name))).fold(0.0, f64::max) + 12.0
}

/// In a wide font, so that it is enough in any.
pub fn width(text: &str) -> f64 {
    let of = |letter: char| match letter {
        'i' | 'l' | 'j' | 't' | 'f' | 'r' | ' ' | '.' | ',' => 4.9,
        'm' | 'w' | 'M' | 'W' => 11.8,
        'a'..='z' | '0'..='9' | '_' => 7.6,
        _ if letter.is_ascii() => 9.6,
        _ => 12.0,
    };
    text.chars().map(of).sum()
}
