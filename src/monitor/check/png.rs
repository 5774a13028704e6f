//! Encodes a picture of sixteen colours as a PNG, which is a tenth the size of the same cells in SVG.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

/// `pixel` takes a column and a row, from the top left, and gives an index into the `palette`.
pub fn encode([width, height]: [usize; 2], palette: &[[u8; 3]; 16], pixel: impl Fn(usize, usize) -> u8) -> Vec<u8> {
    const FOUR_BITS_INTO_A_PALETTE: [u8; 5] = [4, 3, 0, 0, 0];
    const NO_FILTER: u8 = 0;
    let mut lines = Vec::new();
    for row in 0..height {
        let pair = |column: usize| pixel(column, row) << 4 | pixel((column + 1).min(width - 1), row);
        lines.extend([NO_FILTER].into_iter().chain((0..width).step_by(2).map(pair)));
    }
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::new(2));
    let packed = packed.write_all(&lines).and_then(|()| packed.finish()).expect("memory takes anything");
    let header =
        [&(width as u32).to_be_bytes()[..], &(height as u32).to_be_bytes(), &FOUR_BITS_INTO_A_PALETTE].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, content) in
        [(b"IHDR", &header[..]), (b"PLTE", palette.as_flattened()), (b"IDAT", &packed), (b"IEND", &[])]
    {
        let body = [kind, content].concat();
        file.extend([&(content.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat());
    }
    file
}
