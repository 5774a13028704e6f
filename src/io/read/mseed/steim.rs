//! Steim's two compressions: differences between samples, packed into words as tightly as they fit.

use crate::io::read::{Reading, fault};

const FRAME_BYTES: usize = 64;

/// The count and the width in bits of a word's differences, by its code and its own first two bits.
fn packing(second_kind: bool, code: usize, first_bits: usize) -> Option<(usize, u32)> {
    Some(match (second_kind, code, first_bits) {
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
    let packings: [_; 16] = std::array::from_fn(|bits| packing(second_kind, bits / 4, bits % 4));
    let (mut sample, mut done) = (first, 0);
    let mut differences = [0; 128 + 8];
    for frame in frames {
        let (words, mut count) = (frame.as_chunks().0, 0);
        let mut codes = read(words[0]);
        for &bytes in &words[1..] {
            codes <<= 2;
            let Some((held, bits)) = packings[(codes >> 30 << 2 | read(bytes) >> 30) as usize] else {
                if done + count >= out.len() { break } else { fault!("its samples are damaged") }
            };
            // Differences of whole bytes are in the order of memory, whichever end comes first.
            let word = match bits {
                8 => u32::from_be_bytes(bytes),
                16 if !big_endian => read(bytes).rotate_left(16),
                _ => read(bytes),
            };
            let mut packed = word.wrapping_shl(32 - held as u32 * bits);
            // Unpacking too many does no harm, and saves a branch that is hard to predict.
            let mut unpack =
                |slot: &mut i32| (*slot, packed) = (packed as i32 >> (32 - bits), packed.wrapping_shl(bits));
            let (usual, rare) = differences[count % 128..][..7].split_at_mut(4);
            usual.iter_mut().for_each(&mut unpack);
            if held > 4 {
                rare.iter_mut().for_each(&mut unpack);
            }
            count += held;
        }
        if done == 0 {
            // The first difference leads from the record before.
            differences[0] = 0;
        }
        for (slot, &difference) in out[done..].iter_mut().zip(&differences[..count]) {
            sample = sample.wrapping_add(difference);
            *slot = sample.into();
        }
        done += count;
        if done >= out.len() {
            // The record states its last sample, as a check on the sum.
            return if sample == last {
                Ok(())
            } else {
                fault!("its samples do not add up to the last one that it states")
            };
        }
    }
    fault!("it holds {done} samples, not the {} that it claims", out.len())
}
