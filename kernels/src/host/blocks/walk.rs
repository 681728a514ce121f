//! Cuts some axes into segments of the first, and shares those among threads.

use std::ops::Range;

use crate::blocks::Axis;
use crate::host::Threads;
use crate::host::threads::part;

/// Some indices of the first axis, at one index of the others.
#[derive(Clone, Copy)]
pub struct Segment {
    /// Those of its first index, in each operand.
    pub places: [isize; 4],
    pub count: usize,
    /// How many of its indices lie in its first block.
    pub head: usize,
    /// The blocks that it has a part of.
    pub blocks: usize,
}

pub struct Walk<'a> {
    pub axes: &'a [Axis],
    /// The most indices of a segment.
    pub length: usize,
    /// Whether a segment is followed by that of the next line, and not by the next of its own. That suits
    /// lines that want the same cache lines, or the same maxima.
    pub goes_down: bool,
}

impl Walk<'_> {
    /// Gives `run` consecutive segments, on each of some threads, until all have had their turn.
    pub fn share(&self, threads: usize, run: impl Fn(&mut dyn Iterator<Item = Segment>) + Sync) {
        let lines: usize = self.axes[1..].iter().map(|axis| axis.extent).product();
        let of_line = self.axes[0].extent.div_ceil(self.length);
        let segment = |number: usize| match self.goes_down {
            true => self.segment(number % lines, number / lines),
            false => self.segment(number / of_line, number % of_line),
        };
        let (run, count) =
            (|numbers: Range<usize>| run(&mut numbers.map(segment)), lines * of_line);
        if threads == 1 {
            return run(0..count);
        }
        // More shares than threads even out their speeds.
        let shares = count.min(4 * threads);
        Threads::for_each(shares, &|share| run(part(count, share, shares)));
    }

    fn segment(&self, mut line: usize, segment: usize) -> Segment {
        let (first, start) = (self.axes[0], segment * self.length);
        let mut places = first.offsets(start);
        for axis in &self.axes[1..] {
            let offsets = axis.offsets(line % axis.extent);
            (places, line) = (std::array::from_fn(|k| places[k] + offsets[k]), line / axis.extent);
        }
        let count = self.length.min(first.extent - start);
        let head = count.min(first.block - start % first.block);
        Segment { places, count, head, blocks: 1 + (count - head).div_ceil(first.block) }
    }
}
