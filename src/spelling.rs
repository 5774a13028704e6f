//! How messages name an option. The library writes ‹fill_gaps›, and each interface has its own word for that.

use std::ops::Range;

/// Turns the library's name for an option, such as `fill_gaps`, into what the user would type.
/// The default puts the name between backticks.
#[derive(Clone, Copy, Debug)]
pub struct Spelling(pub fn(&str) -> String);

impl Default for Spelling {
    fn default() -> Self {
        Self(|name| format!("`{name}`"))
    }
}

impl Spelling {
    pub(crate) fn apply(self, message: &str) -> String {
        let (mut spelled, mut done) = (String::new(), 0);
        for name in marks(message) {
            spelled.extend([&message[done..name.start - '‹'.len_utf8()], &self.0(&message[name.clone()])]);
            done = name.end + '›'.len_utf8();
        }
        spelled + &message[done..]
    }

    pub(crate) fn apply_to<'a>(self, messages: impl IntoIterator<Item = &'a mut String>) {
        messages.into_iter().for_each(|message| *message = self.apply(message));
    }
}

pub fn options_in(message: &str) -> impl Iterator<Item = &str> {
    marks(message).map(|name| &message[name])
}

fn marks(message: &str) -> impl Iterator<Item = Range<usize>> {
    message.match_indices('‹').filter_map(|(at, mark)| {
        let start = at + mark.len();
        let end = start + message[start..].find(|c: char| !c.is_ascii_lowercase() && c != '_')?;
        (end > start && message[end..].starts_with('›')).then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_names_are_spelled() {
        let message = "in `a --b ‹C›`, ‹fill_gaps› needs ‹rate›‹";
        assert_eq!(Spelling(str::to_uppercase).apply(message), "in `a --b ‹C›`, FILL_GAPS needs RATE‹");
        assert_eq!(Vec::from_iter(options_in(message)), ["fill_gaps", "rate"]);
    }
}
