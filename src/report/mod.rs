//! Reports: one page of HTML that needs no network, with its finding first.

pub mod axis;
mod chart;
mod figures;
mod outcome;
mod strips;
pub mod svg;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

pub use axis::Axis;
pub use chart::Chart;
pub use figures::{bars, columns, confusion, correlation_map, dendrogram, mac_map};
pub use outcome::{Outcome, ResultFiles, check_output};
pub use strips::strips;
pub use svg::Figure;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    pub title: String,
    /// The name of the table.
    pub subject: String,
    pub finding: String,
    /// `ok`, `alarm` or `no_data`, which gives the finding its colour.
    pub status: Option<&'static str>,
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
    pub fn new(title: &str, table: &std::path::Path, finding: &str, notes: &[String]) -> Self {
        let subject = table.file_name().unwrap_or_default().to_string_lossy().into();
        Self { title: title.into(), subject, finding: finding.into(), notes: notes.into(), ..Self::default() }
    }

    pub fn section(&mut self, heading: &str, text: impl Into<String>) -> &mut Section {
        self.sections.push(Section { heading: heading.into(), text: text.into(), ..Section::default() });
        self.sections.last_mut().expect("one was just added")
    }

    pub fn html(&self) -> String {
        // The name's extension turns escaping on.
        Environment::new()
            .render_named_str("page.html", include_str!("page.html"), Serde(self))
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
