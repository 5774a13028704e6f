//! Looks at files before any is computed, to learn when each of their recordings lies.

use super::discover::Source;
use super::file::{Context, FileSummary, Wanted, channel_names, open_wanted, rate_of};
use super::fingerprint::{Digester, KnownLengths};
use crate::io::read::Reading;
use crate::io::table::stamp::{Extent, TraceStamp, digest};
use crate::signal::{Lengths, RowCounts, Timeline, duration};

const GLANCE_BYTES: usize = 1 << 15;
const BLOCK_BYTES: usize = 1 << 20;
/// A copy is known by this many of its first samples.
const HEAD_SAMPLES: usize = 512;

/// The file's channels, and its recordings as their first rows show them. It has none if they cannot join any others:
/// if they have no dates, unless `joins_undated` ones within a file.
pub fn glance(
    Context { job, labeller, .. }: Context,
    source: &Source,
    joins_undated: bool,
) -> Reading<(Vec<String>, Vec<TraceStamp>)> {
    let (recordings, _) = open_wanted(job, source)?;
    let channels = channel_names(&recordings);
    if recordings.iter().all(|(recording, _)| recording.epoch.is_none()) && !(joins_undated && recordings.len() > 1) {
        return Ok((channels, Vec::new()));
    }
    let (labels, mut first_channel) = (labeller.of(&source.name, source.folder.as_deref())?.class(), 0);
    let trace = |(recording, wanted): Wanted| {
        let (epoch, length, own) = (recording.epoch, recording.length, first_channel..first_channel + wanted.len());
        first_channel = own.end;
        let mut timeline = Timeline::glance(recording, vec![wanted[0]], GLANCE_BYTES, job.rate)?;
        let (rate, start) = (timeline.rate.unwrap_or(0.0), timeline.first_time().saturating_add(epoch.unwrap_or(0)));
        let mut head = Vec::new();
        while let Some(piece) = (head.len() < HEAD_SAMPLES).then(|| timeline.next()).transpose()?.flatten() {
            piece.block.columns[0].append_to(&mut head);
        }
        head.truncate(HEAD_SAMPLES);
        // Dead sensors start alike, and are no copies.
        let varies = head.iter().any(|sample| sample.to_bits() != head[0].to_bits());
        Ok(TraceStamp {
            channels: own,
            rate,
            dated: epoch.is_some(),
            labels,
            nominal_span: [start, start.saturating_add(if rate > 0.0 { duration(length as f64, rate) } else { 0 })],
            head: varies.then(|| digest(0, bytemuck::cast_slice(&head))),
            extent: None,
        })
    };
    // What is wrong with its samples is reported when it is read.
    Ok((channels, recordings.into_iter().map(trace).collect::<Reading<_>>().unwrap_or_default()))
}

/// Reads all of a file, for its fingerprint and the extent of each recording. No window is cut.
pub fn survey(context: Context, source: &Source, known: &KnownLengths) -> Reading<(FileSummary, Vec<Extent>)> {
    let (mut summary, recordings, _) = FileSummary::open(context, source)?;
    let (mut extents, mut first_channel) = (Vec::new(), 0);
    for (recording, wanted) in recordings {
        let (epoch, utc, names) = (recording.epoch, recording.utc, summary.names.clone());
        let channels = &names.channels[first_channel..][..wanted.len()];
        first_channel += wanted.len();
        let mut timeline = Timeline::open(recording, wanted, BLOCK_BYTES, context.job.rate)?;
        let rate = rate_of(&timeline, channels)?;
        let lengths = context.job.shape(context.analysis, rate).ok().map(Lengths::in_file);
        let label_shift = names.labels.shift(epoch, utc, timeline.first_time())?;
        let (mut digester, mut counts) = (Digester::new(channels, rate, epoch, known), RowCounts::default());
        let longest_step = duration(lengths.map_or(0, |lengths| lengths.fill) as f64 + 1.5, rate);
        let mut stretches = Vec::<[i64; 2]>::new();
        while let Some(piece) = timeline.next()? {
            digester.push(&piece, &mut summary.fingerprint);
            counts.add(&piece);
            let span = piece.span.map(|time| time.saturating_add(epoch.unwrap_or(0)));
            let is_bridged = |step: i64| step > duration(1.5, rate) && step <= longest_step;
            match stretches.last_mut().filter(|_| piece.step_before.is_none_or(is_bridged)) {
                Some(stretch) => stretch[1] = span[1],
                None => stretches.push(span),
            }
        }
        digester.finish(&mut summary.fingerprint);
        summary.notes.extend(timeline.notes());
        summary.cover(&counts, label_shift);
        summary.samples += channels.len() as u64 * counts.rows;
        // One wild stamp is a stretch of one row.
        stretches.retain(|[first, last]| first < last);
        let span = stretches.iter().fold([i64::MAX, i64::MIN], |all, own| [all[0].min(own[0]), all[1].max(own[1])]);
        let shortest = lengths.map_or(i64::MAX, |lengths| duration(lengths.shortest() as f64 - 2.0, rate));
        stretches.retain(|[first, last]| last - first >= shortest);
        extents.push(Extent { span, stretches });
    }
    Ok((summary, extents))
}
