//! How the tile of `simple_transpose.cuh` lies in shared memory, and in what vectors each side moves it.

use restride_layout::{Dim, Dimension, Pair, PerDim, ZipDim};

use crate::hardware::{BANK, LINE, SECTOR, VECTOR, alignment};

/// A tile in shared memory.
pub(super) struct Image<'a> {
    matrix: Matrix<'a>,
    /// The bytes of a vector of the image's side.
    vector: usize,
    /// For each dimension of the pair. That of a broadcast is 0, and that of `down` holds within a slab.
    pitches: PerDim<usize>,
    slab_pitch: usize,
    /// The bytes of the banks that each slab has to itself. Its pitch is an odd multiple of them.
    share: usize,
    /// Its size, with the padding.
    pub bytes: usize,
}

/// The vectors in which one side moves a tile.
pub(super) struct Side {
    /// The words of a vector.
    pub lanes: usize,
    /// Its bytes in global memory.
    pub vector: usize,
    /// From one of its words to the next, in the image.
    pub lane_pitch: usize,
    /// The box of the vectors in the order of the threads, with strides in global memory and in the image.
    pub dims: PerDim<ZipDim<2>>,
}

/// A tile in the global memory of one side.
pub(super) struct Global<'a> {
    word: usize,
    /// The tile's dimensions that move this side, as indices into the pair's, innermost first.
    order: PerDim<usize>,
    dims: &'a [Dim],
    /// The tile's, on each of those.
    lengths: &'a [usize],
    is_src: bool,
    /// Every tile starts at a sum of the numbers that are or-ed into this.
    starts: isize,
}

impl<'a> Global<'a> {
    #[inline]
    pub fn src(pair: &'a Pair, order: &[usize], lengths: &'a [usize]) -> Self {
        let first = pair.src_offset() | pair.batch().src;
        Self::new(pair.src_element(), order.iter().copied(), (pair.dims(), lengths), true, first)
    }

    #[inline]
    pub fn dst(pair: &'a Pair, lengths: &'a [usize]) -> Self {
        let first = pair.dst_offset() | pair.batch().dst;
        Self::new(pair.element(), 0..lengths.len(), (pair.dims(), lengths), false, first)
    }

    #[inline(always)]
    fn new(
        word: usize,
        order: impl Iterator<Item = usize>,
        (dims, lengths): (&'a [Dim], &'a [usize]),
        is_src: bool,
        starts: isize,
    ) -> Self {
        let mut side = Self { word, order: PerDim::new(), dims, lengths, is_src, starts };
        for k in order {
            let (length, stride) = (lengths[k], side.stride(k));
            if length > 1 {
                side.order.push(k);
            }
            if length < dims[k].extent {
                let [step, last] = [length, dims[k].extent - length].map(|it| it as isize);
                side.starts |= stride.wrapping_mul(step) | stride.wrapping_mul(last);
            }
        }
        side
    }

    fn stride(&self, k: usize) -> isize {
        if self.is_src { self.dims[k].src } else { self.dims[k].dst }
    }

    /// That of both ends of all contiguous runs, up to a sector.
    pub fn alignment(&self) -> usize {
        self.alignment_within(self.order.len())
    }

    /// The same if a run has only the first `rank` dimensions.
    fn alignment_within(&self, rank: usize) -> usize {
        let (mut run, mut bits, mut is_open) = (self.word as isize, self.starts, true);
        for (place, &k) in self.order.iter().enumerate() {
            let (extent, stride) = (self.length(k), self.stride(k));
            is_open &= place < rank && stride == run;
            if is_open { run *= extent as isize } else { bits |= stride }
        }
        alignment(bits | run, SECTOR)
    }

    fn length(&self, k: usize) -> usize {
        self.lengths[k]
    }

    fn volume<'k>(&self, dims: impl IntoIterator<Item = &'k usize>) -> usize {
        dims.into_iter().map(|&k| self.length(k)).product()
    }

    /// Dimension `k`, with its stride here and its `pitch` in the image.
    fn beside(&self, k: usize, pitch: usize) -> ZipDim<2> {
        ZipDim { extent: self.length(k), strides: [self.stride(k), pitch as isize] }
    }
}

/// The image as a matrix. `own` is the side whose order it has.
#[derive(Clone, Copy)]
struct Matrix<'a> {
    own: &'a Global<'a>,
    other: &'a Global<'a>,
    /// The first dimension that the other side takes sooner, which leads from a row to the next.
    down: usize,
    /// The dimensions of a row, which are the first that the image's side takes before that one.
    row: &'a [usize],
    /// How many of those both sides start with.
    common: usize,
    /// The words of a vector of the other side.
    lanes: usize,
    slab_rows: usize,
}

impl<'a> Matrix<'a> {
    fn new(own: &'a Global<'a>, other: &'a Global<'a>) -> Option<Self> {
        if own.order.len() > other.order.len() {
            return None;
        }
        let in_image = other.order.iter().filter(|k| own.order.contains(k));
        let (common, (&down, _)) =
            in_image.zip(&own.order).enumerate().find(|(_, (a, b))| a != b)?;
        let before_down = &own.order[..own.order.iter().position(|&k| k == down)?];
        let row = &before_down[..Self::row_rank(own, other, before_down, common)];
        // A vector that widens much would take too many registers.
        let most_lanes = if row.contains(&other.order[0]) { 1 } else { 2 * VECTOR / own.word };
        let lanes = (other.alignment_within(1).min(VECTOR) / other.word).clamp(1, most_lanes);
        let slab_rows = if other.order[0] == down { lanes } else { 1 };
        Some(Self { own, other, down, row, common, lanes, slab_rows })
    }

    /// If the other side has a short way down, its warps go on along other dimensions. They would meet in a few
    /// banks on an outer one of a row. So a row ends before the first that they take sooner than its inner one,
    /// unless that parts a vector.
    fn row_rank(
        own: &Global<'_>,
        other: &Global<'_>,
        before_down: &[usize],
        common: usize,
    ) -> usize {
        if other.length(own.order[before_down.len()]) * other.word > LINE / 2 {
            return before_down.len();
        }
        let place = |k: usize| other.order.iter().position(|&it| it == k);
        let ends_with_a_vector = |rank: usize| {
            (own.word * own.volume(&before_down[..rank]))
                .is_multiple_of(own.alignment().min(VECTOR))
        };
        (common + 1..before_down.len())
            .find(|&rank| {
                place(before_down[rank]) < place(before_down[common]) && ends_with_a_vector(rank)
            })
            .unwrap_or(before_down.len())
    }

    fn row_bytes(&self) -> usize {
        self.own.word * self.own.volume(self.row)
    }

    fn slabs(&self) -> usize {
        self.own.length(self.down) / self.slab_rows
    }

    /// The bytes of a vector of the image's side. Padding by one that is much wider than the other side's
    /// would leave that side too few banks.
    fn own_vector(&self) -> usize {
        let widest = (2 * self.lanes * self.other.word).clamp(BANK, VECTOR);
        let in_slab = alignment((self.slab_rows * self.row_bytes()) as isize, widest);
        in_slab.min(self.own.alignment()).max(self.own.word)
    }
}

impl<'a> Image<'a> {
    /// `None` if both sides have the same order, or if it would hold the words of a broadcast twice.
    #[inline(always)]
    pub fn new([src, dst]: [&'a Global<'a>; 2], scatters: bool) -> Option<Self> {
        let matrix = if scatters { Matrix::new(dst, src) } else { Matrix::new(src, dst) }?;
        let Matrix { own, other, down, row, common, slab_rows, .. } = matrix;
        let (vector, row_bytes, slabs) = (matrix.own_vector(), matrix.row_bytes(), matrix.slabs());
        let after_down = other.order.iter().filter(|k| own.order.contains(k)).skip(common + 1);

        // Neighbouring threads of the other side have these slabs, and then go on along their rows.
        let side_by_side = slabs * own.volume(after_down.clone().take_while(|k| !row.contains(k)));
        let in_each = (LINE / side_by_side.next_power_of_two()).min(row_bytes);
        let in_common = (own.word * own.volume(&row[..common])).min(LINE);
        let share = in_each.max(in_common).max(vector).max(BANK).next_power_of_two();
        let slab_pitch = ((slab_rows * row_bytes).div_ceil(share) | 1) * share;

        let (mut pitches, mut bytes) = (PerDim::from_elem(0, own.dims.len()), own.word);
        for &k in row.iter().chain([&down]) {
            (pitches[k], bytes) = (bytes, bytes * own.length(k));
        }
        bytes = slabs * slab_pitch;
        for &k in after_down.filter(|k| !row.contains(k)) {
            (pitches[k], bytes) = (bytes, bytes * own.length(k));
        }
        Some(Self { matrix, vector, pitches, slab_pitch, share, bytes })
    }

    fn across_slabs(&self, side: &Global<'_>) -> ZipDim<2> {
        let stride = side.stride(self.matrix.down) * self.matrix.slab_rows as isize;
        ZipDim { extent: self.matrix.slabs(), strides: [stride, self.slab_pitch as isize] }
    }

    /// The vectors of the side whose order it has.
    #[inline(always)]
    pub fn own_side(&self) -> Side {
        let (Matrix { own, down, slab_rows, .. }, vector) = (self.matrix, self.vector);
        let mut side =
            Side { lanes: vector / own.word, vector, lane_pitch: own.word, dims: PerDim::new() };
        for &k in &own.order {
            let dim = own.beside(k, self.pitches[k]);
            if k == down {
                side.add(ZipDim { extent: slab_rows, ..dim });
                side.add(self.across_slabs(own));
            } else {
                side.add(dim);
            }
        }
        debug_assert!(
            side.dims[0].extent.is_multiple_of(side.lanes),
            "no vector leaves its run or its slab"
        );
        side.dims[0] = side.dims[0].step_by(side.lanes);
        if side.dims[0].extent == 1 {
            side.dims.remove(0);
        }
        side
    }

    #[inline(always)]
    pub fn other_side(&self) -> Side {
        let Matrix { other, down, lanes, .. } = self.matrix;
        let (first, vector) = (other.order[0], lanes * other.word);
        let mut side = Side { lanes, vector, lane_pitch: self.pitches[first], dims: PerDim::new() };
        for &k in &other.order {
            side.add(match k {
                _ if k == down => self.across_slabs(other),
                _ if k == first => other.beside(k, self.pitches[k]).step_by(lanes),
                _ => other.beside(k, self.pitches[k]),
            });
        }
        // More slabs side by side would meet in a bank. So where these make a line of global memory, a warp
        // goes on along the next dimension.
        let in_banks = LINE / self.share;
        if let [slabs, _, ..] = side.dims[..]
            && first == down
            && vector >= self.vector
            && self.share > BANK
            && slabs.extent > in_banks
            && slabs.extent.is_multiple_of(in_banks)
        {
            side.dims.insert(2, slabs.step_by(in_banks));
            side.dims[0].extent = in_banks;
        }
        side
    }
}

impl Side {
    /// Adds an outer dimension, as a part of the last if it continues that.
    #[inline]
    fn add(&mut self, outer: ZipDim<2>) {
        match self.dims.last_mut().and_then(|last| Some((last.merge(outer)?, last))) {
            Some((both, last)) => *last = both,
            None if outer.extent > 1 => self.dims.push(outer),
            None => {}
        }
    }
}
