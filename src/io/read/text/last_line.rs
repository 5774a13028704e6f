//! A last line with no line end may be whole, or one that a logger is still writing.

use super::cell::{self, Cells, DecimalMark, Kind};

/// Rows above the last line that show what form it should have.
pub const ROWS_COMPARED: usize = 64;
/// A few whole numbers may have equally many digits by chance.
const LEAST_ROWS_FOR_A_WIDTH: usize = 8;

/// The digits in each part of a number.
#[derive(Clone, Copy)]
struct Form {
    whole: usize,
    fraction: usize,
    exponent: usize,
}

impl Form {
    fn of(cell: &[u8], mark: DecimalMark) -> Self {
        let digits = |text: &[u8]| text.iter().filter(|byte| byte.is_ascii_digit()).count();
        let split = |text: &[u8], marks: &[u8]| text.iter().position(|byte| marks.contains(byte)).unwrap_or(text.len());
        let (mantissa, exponent) = cell.split_at(split(cell, b"eEdD"));
        let (whole, fraction) =
            mantissa.split_at(split(mantissa, if mark == DecimalMark::Point { b"." } else { b"," }));
        Self { whole: digits(whole), fraction: digits(fraction), exponent: digits(exponent) }
    }
}

/// Whether `line` has fewer cells than the rows `above`, or ends in a cell that is short of their form.
pub fn is_cut_short(line: &[u8], above: &[&[u8]], separator: u8, mark: DecimalMark) -> bool {
    let own: Vec<_> = Cells::new(line, separator).collect();
    let (last, column) = (own[own.len() - 1], own.len() - 1);
    let cells: Vec<_> = above.iter().filter_map(|row| Cells::new(row, separator).nth(column)).collect();
    if above.is_empty() || cells.contains(&last) && cells.len() < above.len() {
        return false;
    }
    if above.iter().all(|row| Cells::new(row, separator).count() > own.len()) {
        return true;
    }
    let numbers: Vec<_> =
        cells.iter().filter_map(|cell| Some((cell::number(cell, mark).filter(|n| n.is_finite())?, *cell))).collect();
    match cell::number(last, mark) {
        _ if cells.contains(&last) => false,
        Some(value) if numbers.len() > 1 => value.is_finite() && breaks_form(value, last, &numbers, mark),
        // A time or a label.
        _ if numbers.is_empty() && !last.is_empty() => {
            let is_longer_time = |cell: &&[u8]| cell.len() > last.len() && cell::kind(cell) != Kind::Text;
            cells.iter().any(|cell| cell.starts_with(last)) || !cells.is_empty() && cells.iter().all(is_longer_time)
        }
        _ => matches!(last, b"" | b"-") && !cells.is_empty(),
    }
}

fn breaks_form(value: f64, cell: &[u8], above: &[(f64, &[u8])], mark: DecimalMark) -> bool {
    let (own, forms) = (Form::of(cell, mark), Vec::from_iter(above.iter().map(|(_, cell)| Form::of(cell, mark))));
    let lacks = |part: fn(&Form) -> usize| {
        forms.iter().all(|form| part(form) > part(&own) && (part(&own) == 0 || part(form) == part(&forms[0])))
    };
    let are_whole = forms.iter().all(|form| form.fraction + form.exponent == 0);
    // Where only small numbers are written with an exponent, one that has lost it is far too large.
    let lost_exponent = forms.iter().any(|form| form.exponent > own.exponent)
        && above.iter().all(|(other, _)| value.abs() > 100.0 * other.abs());
    lacks(|form| form.exponent)
        || own.exponent == 0 && lacks(|form| form.fraction)
        || are_whole && forms.len() >= LEAST_ROWS_FOR_A_WIDTH && lacks(|form| form.whole)
        || lost_exponent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_of_a_line_with_a_fixed_form_shows_and_the_whole_line_does_not() {
        let judge = |line: &str, rows: &[&str]| {
            let rows: Vec<_> = rows.iter().cycle().take(8).map(|row| row.as_bytes()).collect();
            is_cut_short(line.as_bytes(), &rows, b',', DecimalMark::Point)
        };
        for (line, rows) in [
            ("0.3,-9.388160e-05", ["0.1,1.200000e-04", "0.2,-3.100000e-05"]),
            ("0.3,-12.3400", ["0.1,1.2000", "0.2,-0.3100"]),
            ("0.3,32771", ["0.1,32768", "0.2,32701"]),
            ("0.3,-9.38e-05", ["0.1,0.00012", "0.2,-3.1e-05"]),
            ("7,2024-01-01 00:10:20", ["1,2024-01-01 00:10:18", "2,2024-01-01 00:10:19"]),
            ("7,healthy", ["1,healthy", "2,cracked"]),
        ] {
            assert!(!judge(line, &rows), "{line}");
            // A number that ends in its exponent's mark fails to parse.
            for cut in (1..line.len()).map(|end| &line[..end]).filter(|cut| !cut.ends_with('e') && !cut.ends_with("e-"))
            {
                assert!(judge(cut, &rows), "{cut}");
            }
        }
        assert!(!judge("0.3,1.5", &["0.1,1.25", "0.2,7"]) && !judge("0.3,NaN", &["0.1,1.25", "0.2,7.00"]));
    }
}
