//! Views that are cloned, sliced and split.

use itertools::Itertools;
use restride::{Error, Host, Layout, LayoutError, Slice, View, ViewMut, copy};
use restride_tests::machine::Machine;
use restride_tests::on_every_machine;

fn operations_on_a_view_are_those_on_its_layout(machine: &dyn Machine, _: ()) {
    let from = machine.upload(&(0..24).collect_vec(), 0);
    let mut to = machine.upload(&[99; 12], 0);
    let mut run = || {
        let src = View::<u8>::new(from.buffer(), Layout::row_major([2, 3, 4])?)?;
        let plane = src.clone().select(0, 1)?.slice(1, Slice::from(..).step(2))?.flip(0)?;
        let dst = ViewMut::from(to.buffer_mut()).reshape([4, 3])?.permute([1, 0])?;
        let (left, right) = dst.split_at(1, 2)?;
        copy(plane, left, machine)?;
        copy(src.reshape([24])?.slice(0, 5..6)?.broadcast([3, 1])?, right.slice(1, 1..)?, machine)
    };
    assert_eq!(run(), Ok(()));
    assert_eq!(to.download::<u8>(), [20, 16, 12, 22, 18, 14, 99, 99, 99, 5, 5, 5]);
}
on_every_machine!(operations_on_a_view_are_those_on_its_layout, host: (), emulator: (), gpu: ());

fn one_part_is_copied_to_the_other(machine: &dyn Machine, _: ()) {
    let mut block = machine.upload(&(0..12).collect_vec(), 0);
    let whole = ViewMut::<u8>::new(block.buffer_mut(), Layout::row_major([3, 4]).unwrap()).unwrap();
    let (left, right) = whole.split_at(1, 2).unwrap();
    copy(left.view().flip(0).unwrap(), right, machine).unwrap();
    assert_eq!(block.download::<u8>(), [0, 1, 8, 9, 4, 5, 4, 5, 8, 9, 0, 1]);
}
on_every_machine!(one_part_is_copied_to_the_other, host: (), emulator: (), gpu: ());

#[test]
fn parts_that_interleave_are_written_by_threads_at_once() {
    const ROWS: usize = 5000;
    let mut pixels = vec![0_u8; 4 * ROWS];
    let mut rest = ViewMut::new(&mut pixels, Layout::row_major([ROWS, 4]).unwrap()).unwrap();
    std::thread::scope(|scope| {
        for value in 1..=4 {
            let channel;
            (channel, rest) = rest.split_at(1, 1).unwrap();
            scope.spawn(move || copy(View::from(&[value]), channel, &Host::new()).unwrap());
        }
        assert!(rest.layout().is_empty());
    });
    assert_eq!(pixels, [1, 2, 3, 4].repeat(ROWS));
}

#[test]
fn a_split_outside_the_view_is_refused() {
    let split = |axis, index| ViewMut::from(&mut [0; 4]).split_at(axis, index).map(drop);
    assert_eq!([split(0, 0), split(0, 4)], [Ok(()), Ok(())]);
    assert!(matches!(split(0, 5), Err(Error::Layout(LayoutError::NoSuchIndex { .. }))));
    assert!(matches!(split(1, 0), Err(Error::Layout(LayoutError::NoSuchAxis { .. }))));
}
