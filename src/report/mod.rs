//! Reports: one page of HTML that needs no network, with its finding first.

mod chart;
mod figures;
mod svg;

use minijinja::Environment;
use serde::Serialize;

pub use chart::{Axis, Chart};
pub use figures::{bars, confusion, correlation_map, dendrogram};
pub use svg::Figure;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    pub title: &'static str,
    /// The name of the table.
    pub subject: String,
    pub finding: String,
    /// What limits the finding.
    pub notes: Vec<String>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Section {
    heading: String,
    text: String,
    /// The first row is the header.
    pub table: Vec<Vec<String>>,
    figures: Vec<Figure>,
}

impl Page {
    pub fn new(title: &'static str, table: &std::path::Path, finding: &str, notes: &[String]) -> Self {
        let subject = table.file_name().unwrap_or_default().to_string_lossy().into();
        Self { title, subject, finding: finding.into(), notes: notes.into(), sections: Vec::new() }
    }

    pub fn section(&mut self, heading: &str, text: impl Into<String>) -> &mut Section {
        self.sections.push(Section { heading: heading.into(), text: text.into(), ..Section::default() });
        self.sections.last_mut().expect("one was just added")
    }

    pub fn html(&self) -> String {
        // The name's extension turns escaping on.
        Environment::new()
            .render_named_str("page.html", include_str!("page.html"), self)
            .expect("the template is tested")
    }
}

impl Section {
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        self.table = std::iter::once(header.map(String::from)).chain(rows).map(Vec::from).collect();
        self
    }

    pub fn figure(&mut self, figure: Figure) -> &mut Self {
        self.figures.push(figure);
        self
    }
}

/// `93.4%` of 0.934.
pub fn percent(share: f64) -> String {
    if share.is_nan() { "–".into() } else { format!("{:.1}%", 100.0 * share) }
}

/// To three significant digits.
pub fn rounded(value: f64) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 => "0".into(),
        _ if !value.is_finite() => "–".into(),
        power @ -4.0..6.0 => format!("{value:.*}", (2.0 - power).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}

/// `1 file`, `30,000 files`
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = if number == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(number))
}
