//! Which bytes each piece of a list reads and writes, in little memory.

use indexmap::IndexSet;
use restride_layout::{Claim, Layout};
use rustc_hash::FxBuildHasher;

use super::footprint::Footprint;
use crate::base::error::Error;

/// What a search for a clash takes for each claim, besides the claim.
const SEARCH_BYTES: usize = 64;

/// The footprints of a list's pieces, which outlive their views.
#[derive(Default)]
pub struct Ledger {
    /// Each layout, at its least offset, with the size of its element. Most pieces share theirs.
    forms: IndexSet<(Layout, usize), FxBuildHasher>,
    entries: Vec<Entry>,
}

struct Entry {
    /// The address from which its form counts.
    base: u64,
    form: u32,
    piece: u32,
    is_written: bool,
}

impl Ledger {
    pub fn add(
        &mut self,
        piece: usize,
        footprint: Footprint<'_>,
        is_written: bool,
    ) -> Result<(), Error> {
        let Some(claim) = footprint.claim() else { return Ok(()) };
        let layout = Layout::strided(footprint.layout.shape(), footprint.layout.strides())?;
        self.forms.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.entries.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        let form = self.forms.insert_full((layout, footprint.element)).0 as u32;
        self.entries.push(Entry {
            base: claim.span().start,
            form,
            piece: piece as u32,
            is_written,
        });
        Ok(())
    }

    /// See [`check_apart`].
    pub fn check_apart(self) -> Result<(), Error> {
        let mut claims = Vec::new();
        claims.try_reserve_exact(self.entries.len()).map_err(|_| Error::OutOfMemory)?;
        claims.extend(self.entries.into_iter().map(|Entry { base, form, piece, is_written }| {
            let (layout, element) = &self.forms[form as usize];
            Claim::new(layout, *element, base).of(piece as usize, is_written)
        }));
        check_room(claims.len() * SEARCH_BYTES)?;
        check_apart(&claims)
    }
}

/// Refuses a destination that may meet either side of another piece. A claim's owner is its piece.
pub fn check_apart(claims: &[Claim<'_>]) -> Result<(), Error> {
    let Some(clash) = Claim::find_clash(claims) else { return Ok(()) };
    let ([(writer, true), (other, is_written)] | [(other, is_written), (writer, _)]) =
        clash.places.map(|place| (claims[place].owner(), claims[place].is_written()));
    let side = if is_written { "destination" } else { "source" };
    Err(Error::PiecesOverlap { writer, other, side, is_certain: clash.is_certain })
}

/// Rust aborts where an ordinary allocation fails. So work that makes many first asks for their total,
/// and gives it back.
pub fn check_room(bytes: usize) -> Result<(), Error> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory)?;
    std::hint::black_box(&mut room);
    Ok(())
}
