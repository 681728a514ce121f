//! The launches of one list may run side by side, but not beside those of another.

use itertools::Itertools;
use restride::{BufferMut, Layout, Place, Slice, Target, Tuned, View, ViewMut, copy_many, explain};
use restride_tests::machine::{Block, Machine, gpu};

use super::capture;

/// The first is far the longest, so that the launch which has it ends after its siblings.
const LENGTHS: [usize; 2] = [8 << 20, 300];
const PIECES: usize = 400;

/// Moves each piece of `from` to `to`, backwards.
fn reverse_pieces(
    from: &Block,
    to: &Block,
    stream: &dyn restride::Stream,
) -> Result<(), restride::Error> {
    let len = LENGTHS[0] + (PIECES - 1) * LENGTHS[1];
    let whole = Layout::row_major([len])?;
    let seams = [0].into_iter().chain((0..PIECES).map(|k| LENGTHS[0] + k * LENGTHS[1]));
    let (mut srcs, mut dsts) = (Vec::new(), Vec::new());
    for (start, end) in seams.tuple_windows() {
        // SAFETY: the block has these items, and its stream alone uses it.
        let written = unsafe { BufferMut::from_raw(Place::Gpu(0), to.address() as *mut u32, len) };
        srcs.push(View::new(from.buffer::<u32>(), whole.slice(0, start..end)?)?);
        let backwards = whole.slice(0, Slice::from(..).step(-1))?.slice(0, start..end)?;
        dsts.push(ViewMut::new(written, backwards)?);
    }
    copy_many(&srcs, &mut dsts, stream)
}

#[test]
#[ignore = "needs a GPU"]
fn each_list_sees_all_that_the_one_before_wrote() {
    // With a launch for each table of parameters, and with one table in memory.
    relay_under("list_launches=9", 4);
    relay_under("", 1);
}

fn relay_under(policy: &str, launches: usize) {
    let (stream, len) = (gpu(), LENGTHS[0] + (PIECES - 1) * LENGTHS[1]);
    let mut blocks = [(); 4].map(|()| stream.upload(&vec![0; 4 * len], 0));
    let tuned = Tuned::new(&stream, policy.parse().unwrap());
    let plan =
        explain(&Target::of(&tuned).unwrap(), |dry| reverse_pieces(&blocks[0], &blocks[1], dry));
    assert_eq!(plan.unwrap().steps().len(), launches);
    let relay = |blocks: &[Block]| {
        blocks.windows(2).for_each(|two| reverse_pieces(&two[0], &two[1], &tuned).unwrap());
    };
    let graph = capture(&stream, || relay(&blocks));
    for round in 0..20 {
        let mut items = (0..len as u32).map(|k| k * 20 + round).collect_vec();
        blocks[0].overwrite(bytemuck::cast_slice(&items));
        if round % 2 == 0 {
            graph.launch().unwrap()
        } else {
            relay(&blocks)
        }
        items.reverse();
        assert!(blocks[3].download::<u32>() == items, "round {round}");
    }
}
