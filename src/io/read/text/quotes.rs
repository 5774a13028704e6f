//! A quoted cell may hold line breaks. They become spaces, so that each row is one line.

use super::cell::{SEPARATORS, closing_quote};

/// The most that a spreadsheet's cell holds. A quote that is not closed within it is plain text.
const LONGEST_CELL: usize = 1 << 15;

/// Joins the lines of the cells from the byte `from`, and returns how far it came. That is the end if the text has
/// `ended`, and otherwise perhaps the start of a cell whose end is still to come.
pub fn join_cells(text: &mut [u8], mut from: usize, ended: bool) -> usize {
    let is_border = |byte: &u8| SEPARATORS.contains(byte) || b"\r\n".contains(byte);
    while let Some(start) = memchr::memchr(b'"', &text[from..]).map(|at| from + at) {
        from = start + 1;
        if !text[..start].iter().rfind(|&&byte| byte != b' ').is_none_or(is_border) {
            continue;
        }
        let cell = &text[start..text.len().min(start + LONGEST_CELL)];
        let end = closing_quote(cell).map(|at| start + at);
        if !ended && cell.len() < LONGEST_CELL && end.is_none_or(|end| end + 1 == text.len()) {
            return start;
        }
        // If a line is cut short within a cell, the next quote opens another, and no border follows it.
        if let Some(end) = end.filter(|end| text.get(end + 1).is_none_or(is_border)) {
            if memchr::memchr2(b'\n', b'\r', &text[start..end]).is_some() {
                text[start..end].iter_mut().filter(|byte| b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
            }
            from = end + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_quoted_cells_are_joined_wherever_the_text_is_cut() {
        let given = "1,\"a\r\n\"\"b\"\"\n\",2\n3,5\" bolt,4\n5,6\",7\n\"2024-0\n\"2024-01\",\"x\ny\"";
        let joined = "1,\"a  \"\"b\"\" \",2\n3,5\" bolt,4\n5,6\",7\n\"2024-0\n\"2024-01\",\"x y\"";
        for cut in 0..given.len() {
            let mut text = given.as_bytes().to_vec();
            let from = super::join_cells(&mut text[..cut], 0, false);
            assert_eq!(super::join_cells(&mut text, from, true), text.len());
            assert_eq!(String::from_utf8(text).unwrap(), joined, "{cut}");
        }
    }
}
