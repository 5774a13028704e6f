//! Sorts a text's columns by their clock. Only LabVIEW's files can have more than one.

use super::lvm;
use super::roles::Sample;
use super::rows::Role;
use crate::read::columns::TimeChoice;
use crate::read::{Conventions, Reading};

/// Columns that share a clock.
pub struct Group {
    pub roles: Vec<Role>,
    pub rate: Option<f64>,
    pub epoch: Option<i64>,
    pub lvm: Option<Segments>,
}

/// An LVM file's latest segment header.
pub struct Segments {
    pub header: lvm::Header,
    /// The column whose header values apply.
    pub column: usize,
    /// The next row is a segment's first.
    pub starting: bool,
}

impl Group {
    pub fn plain(roles: Vec<Role>) -> Self {
        let dated = roles
            .iter()
            .any(|role| matches!(role, Role::Date(_)) || matches!(role, Role::Elapsed(scale) if scale.dated));
        Self { roles, rate: None, epoch: dated.then_some(0), lvm: None }
    }
}

/// Each X column starts a group. Without X values, channels are grouped by their stated rate.
pub fn lvm_groups(sample: &Sample, preamble: &[&[u8]], conventions: &Conventions) -> Reading<Vec<Group>> {
    let mut header = lvm::Header::new(sample.layout.separator);
    preamble.iter().for_each(|line| header.read(line));
    let (names, signals) = (&sample.layout.names, sample.signals());
    let has_x = header.value("X_Columns", 1) != Some("No")
        && !matches!(TimeChoice::among(names, conventions)?, TimeChoice::None);
    let mut groups: Vec<(usize, Group)> = Vec::new();
    let mut x_column = 0;
    for (column, &role) in signals.iter().enumerate() {
        match names.get(column).map(String::as_str) {
            Some("X_Value") => x_column = column,
            Some("Comment") => {}
            _ if role.is_signal() && header.value("Samples", column) != Some("0") => {
                let (rate, start) = (header.rate(column), header.start(column));
                let alike = |(_, group): &(usize, Group)| {
                    group
                        .lvm
                        .as_ref()
                        .is_some_and(|lvm| (lvm.header.rate(lvm.column), lvm.header.start(lvm.column)) == (rate, start))
                };
                let at = groups.iter().position(|group| (has_x && group.0 == x_column) || alike(group)).unwrap_or_else(
                    || {
                        let mut roles = vec![Role::Ignored; signals.len()];
                        if has_x {
                            roles[x_column] = sample.elapsed(x_column);
                        }
                        let epoch = if has_x { header.date(column) } else { start.map(|_| 0) };
                        let lvm = Some(Segments { header: header.clone(), column, starting: true });
                        groups.push((x_column, Group { roles, rate: rate.filter(|_| !has_x), epoch, lvm }));
                        groups.len() - 1
                    },
                );
                groups[at].1.roles[column] = role;
            }
            _ => {}
        }
    }
    Ok(groups.into_iter().map(|(_, group)| group).collect())
}
