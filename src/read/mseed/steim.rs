//! Steim's two compressions: differences between samples, packed into words as tightly as they fit.

use crate::read::{Reading, fault};

const FRAME_BYTES: usize = 64;

/// The count and the width in bits of a word's differences.
fn packing(second_kind: bool, code: u32, word: u32) -> Option<(usize, u32)> {
    Some(match (second_kind, code, word >> 30) {
        (_, 0, _) => (0, 1),
        (_, 1, _) => (4, 8),
        (false, 2, _) => (2, 16),
        (false, _, _) => (1, 32),
        (true, 2, 1) => (1, 30),
        (true, 2, 2) => (2, 15),
        (true, 2, 3) => (3, 10),
        (true, 3, 0) => (5, 6),
        (true, 3, 1) => (6, 5),
        (true, 3, 2) => (7, 4),
        _ => return None,
    })
}

/// `out` is not empty.
pub fn decode(data: &[u8], second_kind: bool, big_endian: bool, out: &mut [f64]) -> Reading<()> {
    let read = |bytes: [u8; 4]| if big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
    let frames = data.as_chunks::<FRAME_BYTES>().0;
    let Some([first, last]) = frames.first().map(|frame| [1, 2].map(|word| read(frame.as_chunks().0[word]) as i32))
    else {
        fault!("it holds no samples");
    };
    let (mut sample, mut count) = (first, 0);
    for frame in frames {
        let words = frame.as_chunks().0;
        for (index, &bytes) in words.iter().enumerate().skip(1) {
            let code = read(words[0]) >> (30 - 2 * index) & 3;
            let Some((differences, bits)) = packing(second_kind, code, read(bytes)) else {
                fault!("its samples are damaged")
            };
            // Differences of whole bytes are in the order of memory, whichever end comes first.
            let word = match bits {
                8 => u32::from_be_bytes(bytes),
                16 if !big_endian => read(bytes).rotate_left(16),
                _ => read(bytes),
            };
            let mut packed = (u64::from(word) << 32) << (32 - differences as u32 * bits);
            for slot in out.iter_mut().skip(count).take(differences) {
                // The first difference leads from the record before.
                sample = sample.wrapping_add(if count == 0 { 0 } else { (packed as i64 >> (64 - bits)) as i32 });
                (*slot, count, packed) = (sample.into(), count + 1, packed << bits);
            }
            if count == out.len() {
                // The record states its last sample, as a check on the sum.
                return if sample == last {
                    Ok(())
                } else {
                    fault!("its samples do not add up to the last one that it states")
                };
            }
        }
    }
    fault!("it holds {count} samples, not the {} that it claims", out.len())
}
