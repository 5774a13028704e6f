//! Text from a file, a whole number of lines at a time.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::quotes::join_cells;
use crate::io::read::time_scale::Origin;
use crate::io::read::{Input, Reading, fault};

/// Room for tens of thousands of channels.
const LONGEST_LINE: usize = 4 << 20;

/// Room for a line on each of millions of files.
const LARGEST_LIST: usize = 256 << 20;

pub struct TextSource {
    reader: Box<dyn Read + Send>,
    /// Read and not yet consumed.
    buffer: Vec<u8>,
    /// Up to here, no cell holds a line break.
    joined: usize,
    pub ended: bool,
    pub newline: u8,
    /// Of the whole text; a guess if it is compressed.
    pub size: u64,
    pub origin: Origin,
}

impl TextSource {
    pub fn open(input: &Input) -> Reading<Self> {
        input.stream().and_then(|(bytes, size)| Self::new(bytes, size, Origin::Unknown))
    }

    pub fn new(bytes: impl Read + Send + 'static, size: u64, origin: Origin) -> Reading<Self> {
        let reader = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let mut source = Self { reader, buffer: Vec::new(), joined: 0, ended: false, newline: b'\n', size, origin };
        source.fill(1 << 16)?;
        if source.buffer.iter().take(1024).filter(|&&byte| byte == 0).count() > 1 {
            fault!(
                "it is neither text nor a binary format that spanwise knows by its name or its first bytes; give ‹format›"
            );
        }
        if !source.buffer.contains(&b'\n') && source.buffer.contains(&b'\r') {
            source.newline = b'\r';
        }
        Ok(source)
    }

    fn fill(&mut self, bytes: usize) -> Reading<()> {
        let wanted = bytes.saturating_sub(self.buffer.len());
        if wanted > 0 && !self.ended {
            self.buffer.reserve(wanted.min(self.size as usize + 1));
            self.ended = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
            self.joined = join_cells(&mut self.buffer, self.joined, self.ended);
        }
        Ok(())
    }

    /// The next whole lines, about `bytes` of them. Empty at the end.
    pub fn peek(&mut self, mut bytes: usize) -> Reading<&[u8]> {
        loop {
            self.fill(bytes)?;
            match memchr::memrchr(self.newline, &self.buffer[..self.joined]) {
                _ if self.ended => return Ok(&self.buffer),
                Some(end) => return Ok(&self.buffer[..=end]),
                None if self.buffer.len() > LONGEST_LINE => fault!("a line is longer than {} MB", LONGEST_LINE >> 20),
                None => bytes = 2 * self.buffer.len().max(1),
            }
        }
    }

    /// For lists, which are held in memory.
    pub fn whole(&mut self) -> Reading<&[u8]> {
        self.fill(LARGEST_LIST)?;
        if !self.ended {
            fault!("it is over the limit of {} MB", LARGEST_LIST >> 20);
        }
        Ok(&self.buffer)
    }

    pub fn consume(&mut self, bytes: usize) {
        self.buffer.drain(..bytes);
        self.joined -= bytes;
    }

    pub fn consume_lines(&mut self, count: usize) {
        let ends = memchr::memchr_iter(self.newline, &self.buffer).map(|end| end + 1);
        let bytes = std::iter::once(0).chain(ends).nth(count);
        self.consume(bytes.unwrap_or(self.buffer.len()));
    }
}
