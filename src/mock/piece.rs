//! Reading a peer's lines in a way that also notices one that never ends.

use std::time::Duration;

use tokio::io::AsyncRead;

use crate::mcp::framing::Lines;

const PATIENCE: Duration = Duration::from_millis(200);
const SAMPLE_SIZE: usize = 500;

pub enum Piece {
    /// With its ending, unless it is the last of its stream.
    Line(Vec<u8>),
    /// The start of a line that has stalled. It may still come as a whole.
    Stalled(Vec<u8>),
    /// Nothing follows this.
    TooLarge,
}

pub struct Pieces<R> {
    lines: Lines<R>,
    reported_stall: bool,
    out_of_step: bool,
}

impl<R: AsyncRead + Unpin> Pieces<R> {
    pub fn new(stream: R) -> Self {
        Self {
            lines: Lines::new(stream),
            reported_stall: false,
            out_of_step: false,
        }
    }

    pub async fn next(&mut self) -> Option<Piece> {
        while !self.out_of_step {
            if let Ok(line) = tokio::time::timeout(PATIENCE, self.lines.next()).await {
                let line = line?;
                (self.reported_stall, self.out_of_step) = (false, line.is_err());
                return Some(line.map_or(Piece::TooLarge, Piece::Line));
            }
            let start = self.lines.unfinished();
            if !start.is_empty() && !std::mem::replace(&mut self.reported_stall, true) {
                return Some(Piece::Stalled(
                    start[..start.len().min(SAMPLE_SIZE)].to_vec(),
                ));
            }
        }
        None
    }
}
