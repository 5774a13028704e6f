use serde::{Deserialize, Serialize};

use super::{DateOrder, DecimalMark, Format, TimeUnit, TimeZone};

/// Answers for what a file may leave ambiguous. Without one, such a file is refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conventions {
    /// The format of files whose extension does not tell it, such as text, tdms, miniseed, sac or uff.
    pub format: Option<Format>,
    /// The column that holds the time, or `none`; by default it is found by its name or content.
    pub time_column: Option<String>,
    /// The unit of the numbers in the time column: s, ms, us, ns, min, h, d, 's since DATE', or the dates of excel,
    /// matlab or labview.
    pub time_unit: Option<TimeUnit>,
    /// The time zone of timestamps that have no offset, such as Europe/Berlin, UTC or +01:00; they become UTC.
    pub time_zone: Option<TimeZone>,
    /// How to read dates such as 01/02/2024.
    pub date_order: Option<DateOrder>,
    /// The decimal mark of numbers such as 1,234.
    #[serde(rename = "decimal")]
    pub decimal_mark: Option<DecimalMark>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

crate::options::serde_as_text!(DateOrder, DecimalMark, Format, TimeUnit, TimeZone);
