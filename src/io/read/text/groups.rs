//! Sorts a text's columns by their clock. Only LabVIEW's and catman's files can have more than one.

use super::lvm;
use super::roles::Sample;
use super::rows::Role;
use crate::io::read::calendar::SECOND;
use crate::io::read::time_column::Choice;
use crate::io::read::{Block, Conventions, Reading, TimeScale, Times, fault};

/// Columns that share a clock.
pub struct Group {
    pub roles: Vec<Role>,
    pub rate: Option<f64>,
    pub epoch: Option<i64>,
    pub lvm: Option<Segments>,
    /// Its columns may end before the others.
    pub ends_early: bool,
}

/// An LVM file's latest segment header.
pub struct Segments {
    pub header: lvm::Header,
    /// The column whose header values apply.
    pub column: usize,
    /// The next row is a segment's first.
    pub starting: bool,
    first: lvm::Header,
    /// What is added to the X values, and the latest of them.
    shift: Option<i64>,
    last_x: i64,
}

impl Segments {
    /// Gives a block the times that its segment's header says. Those of X values count from the first header's date.
    pub fn place(&mut self, block: &mut Block) -> Reading<()> {
        let (Self { header, first, column, .. }, starting) = (&*self, self.starting);
        let [unit, first_unit] =
            [header, first].map(|header| header.value("Y_Unit_Label", *column).unwrap_or_default());
        match header.rate(*column).zip(first.rate(*column)).filter(|_| starting) {
            Some((now, before)) if (now / before - 1.0).abs() > 1e-3 + 2.0 * first.rounding(*column) => {
                fault!("the rate changes from {before} to {now} Hz between its segments; split it there")
            }
            _ if starting && !crate::io::read::units::same_unit(unit, first_unit) => {
                fault!("the unit changes from {first_unit} to {unit} between its segments; split it there")
            }
            _ => {}
        }
        let start = header.start(*column, first.date(*column)).filter(|_| starting);
        let since_first = start.zip(first.date(*column)).map(|(start, first)| start - first);
        self.starting = false;
        let Times::Each(times) = &block.times else {
            block.times = start.map_or(Times::Following, Times::From);
            return Ok(());
        };
        // X starts again in each segment, or goes on, or counts from 1904 and so has the date in it already.
        let is_anchored = self.shift.map_or(times[0] > 100_000_000 * SECOND, |_| times[0] <= self.last_x);
        let shift =
            since_first.filter(|_| is_anchored).map(|start| start.saturating_sub(times[0])).or(self.shift).unwrap_or(0);
        (self.shift, self.last_x) = (Some(shift), times[times.len() - 1]);
        if shift != 0 {
            block.times =
                Times::Each(times.iter().map(|time| time.saturating_add(shift).clamp(-(1 << 61), 1 << 61)).collect());
        }
        Ok(())
    }
}

impl Group {
    pub fn plain(roles: Vec<Role>) -> Self {
        let dated = roles
            .iter()
            .any(|role| matches!(role, Role::Date(_)) || matches!(role, Role::Elapsed(scale) if scale.dated));
        Self { roles, rate: None, epoch: dated.then_some(0), lvm: None, ends_early: false }
    }
}

/// Each X column starts a group. Without X values, channels are grouped by their stated rate.
pub fn lvm_groups(sample: &Sample, preamble: &[&[u8]], conventions: &Conventions) -> Reading<Vec<Group>> {
    let mut header = lvm::Header::new(sample.layout.separator);
    preamble.iter().for_each(|line| header.read(line));
    let (names, signals) = (&sample.layout.names, sample.signals());
    let has_x = header.value("X_Columns", 1) != Some("No")
        && Choice::among(names.iter().map(String::as_str), conventions)? != Choice::None;
    let mut groups: Vec<(usize, Group)> = Vec::new();
    let mut x_column = 0;
    for (column, &role) in signals.iter().enumerate() {
        match names.get(column).map(String::as_str) {
            Some("X_Value") => x_column = column,
            Some("Comment") => {}
            _ if role.is_signal() && header.value("Samples", column) != Some("0") => {
                let (rate, start) = (header.rate(column), header.start(column, header.date(column)));
                let alike = |(_, group): &(usize, Group)| {
                    group.lvm.as_ref().is_some_and(|lvm| {
                        (lvm.header.rate(lvm.column), lvm.header.start(lvm.column, lvm.header.date(lvm.column)))
                            == (rate, start)
                    })
                };
                let at = groups.iter().position(|group| (has_x && group.0 == x_column) || alike(group)).unwrap_or_else(
                    || {
                        let mut roles = vec![Role::Ignored; signals.len()];
                        if has_x {
                            roles[x_column] = Role::Elapsed(TimeScale::SECONDS);
                        }
                        let epoch = if has_x { header.date(column) } else { start.map(|_| 0) };
                        let lvm = Some(Segments {
                            header: header.clone(),
                            first: header.clone(),
                            column,
                            starting: true,
                            shift: None,
                            last_x: 0,
                        });
                        let rate = header.rate_of_segments(column, sample.rows).or(rate).filter(|_| !has_x);
                        groups.push((x_column, Group { roles, rate, epoch, lvm, ends_early: false }));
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
