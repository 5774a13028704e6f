//! A table's columns of text as classes and as groups.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use crate::Result;
use crate::dataset::{Categories, Dataset};
use crate::prose::listed;

const MOST_CLASSES: usize = 500;

pub struct Classes {
    /// Those that have a label.
    pub rows: Vec<usize>,
    pub labels: Vec<u32>,
    /// In the order of their numbers, or else of their letters.
    pub names: Vec<String>,
    pub note: Option<String>,
}

/// A word is the same in any case and with a full stop. `A` and `a` may well be two.
pub fn plain(name: &str) -> String {
    // Accents and wide letters can be encoded in several ways.
    let name: String = name.nfkc().collect();
    if name.chars().count() > 2 { name.trim_end_matches('.').to_lowercase() } else { name }
}

/// Of the `usable` rows.
pub fn classes(table: &Dataset, column: &str, usable: impl Fn(usize) -> bool) -> Result<Classes> {
    let text = table.text(column)?;
    let labelled: Vec<_> =
        (0..table.rows).filter(|&row| usable(row)).filter_map(|row| Some((row, text.codes[row]? as usize))).collect();
    let mut counts = vec![0_usize; text.names.len()];
    labelled.iter().for_each(|&(_, code)| counts[code] += 1);
    let mut spellings = BTreeMap::<_, Vec<_>>::new();
    (0..counts.len())
        .filter(|&code| counts[code] > 0)
        .for_each(|code| spellings.entry(plain(&text.names[code])).or_default().push(code));
    let mut classes: Vec<_> = spellings.into_values().collect();
    classes.iter_mut().for_each(|codes| codes.sort_by_key(|&code| std::cmp::Reverse(counts[code])));
    let name = |codes: &Vec<usize>| &text.names[codes[0]];
    let number = |codes: &Vec<usize>| name(codes).parse::<f64>().ok();
    classes.sort_by_key(name);
    if classes.iter().all(|codes| number(codes).is_some()) {
        classes.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    }
    let problem = match &classes[..] {
        [] if table.windows.is_some() => "no labels; extract with ‹labels› or ‹label_from›".into(),
        [] => "no labels".into(),
        [only] => format!("only one class, `{}`; for a healthy structure alone there is `detect`", name(only)),
        _ if classes.len() > MOST_CLASSES.min(labelled.len() / 2).max(2) => {
            format!(
                "{} different labels in {} rows, too many for classes; for amounts there is `regress`",
                classes.len(),
                labelled.len()
            )
        }
        _ => {
            let class_of: BTreeMap<_, _> = classes
                .iter()
                .zip(0..)
                .flat_map(|(codes, class)| codes.iter().map(move |&code| (code, class)))
                .collect();
            let others = classes.iter().flat_map(|codes| {
                codes[1..].iter().map(|&code| format!("`{}` as `{}`", text.names[code], name(codes)))
            });
            let others: Vec<_> = others.collect();
            let note = (!others.is_empty()).then(|| {
                format!("Labels that were merged with another spelling of the same label: {}.", listed(&others))
            });
            let (rows, labels) = labelled.into_iter().map(|(row, code)| (row, class_of[&code])).unzip::<_, u32, _, _>();
            return Ok(Classes { rows, labels, names: classes.iter().map(name).cloned().collect(), note });
        }
    };
    Err(table.error(format!("the column `{column}` has {problem}")))
}

/// Numbered as they first occur. A row with no group is one of its own.
pub fn groups(column: Option<&Categories>, rows: &[usize]) -> Vec<u32> {
    let mut firsts = BTreeMap::new();
    let group = |(&row, place): (&usize, u32)| {
        column.and_then(|column| column.codes[row]).map_or(place, |code: u32| *firsts.entry(code).or_insert(place))
    };
    rows.iter().zip(0..).map(group).collect()
}
