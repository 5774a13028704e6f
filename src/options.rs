//! What the types of all options share.

/// The type of a hidden field of each struct of options. Callers cannot name it, so they end their literals with
/// `..Default::default()`, and a later release can add options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MoreToCome;

/// An option that is one of a few words.
pub trait Words: Copy + Send + Sync + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;

    /// In any case.
    fn of_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.word().eq_ignore_ascii_case(word))
    }
}

/// Gives an enum its [`Words`], and shows each variant as its word.
macro_rules! words {
    ($type:ty { $($variant:ident: $word:literal),+ $(,)? }) => {
        impl $crate::options::Words for $type {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::options::Words::word(*self))
            }
        }
    };
}
pub(crate) use words;

/// Has serde read and write settings as the text that users write.
macro_rules! serde_as_text {
    ($($setting:ty),+) => {$(
        impl serde::Serialize for $setting {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $setting {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
pub(crate) use serde_as_text;
