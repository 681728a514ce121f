//! The caller's scratch, and the errors of the operations that use scratch.

use itertools::Itertools;
use restride::functions::{Equal, Sum};
use restride::{
    Buffer, Error, Host, Layout, Place, Scan, View, WithScratch, in_place, scratch_bytes,
};
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;
use restride_tests::{noise, on_every_machine};

fn lent_scratch_is_enough_at_any_alignment(machine: &dyn Machine, needs_some: bool) {
    let mut items = machine.upload(bytemuck::cast_slice(&vec![1_u32; 50_000]), 0);
    let mut scan = |stream: &dyn restride::Stream| {
        restride::scan(in_place(items.buffer_mut::<u32>()), Sum, Scan::Inclusive, stream)
    };
    let bytes = scratch_bytes(machine, &mut scan).unwrap();
    assert_eq!(bytes > 0, needs_some);
    if needs_some {
        let mut short = machine.upload(&noise(0, bytes - 1), 0);
        let refused = scan(&WithScratch::new(machine, short.buffer_mut()));
        assert!(matches!(refused, Err(Error::ScratchTooSmall { needed, .. }) if needed == bytes));
    }
    let mut scratch = machine.upload(&noise(0, bytes), 1);
    let stream = WithScratch::new(machine, scratch.buffer_mut());
    scan(&stream).and_then(|()| scan(&stream)).unwrap();
    assert_eq!(items.download::<u32>(), (1..=50_000_u32).map(|n| n * (n + 1) / 2).collect_vec());
}
on_every_machine!(lent_scratch_is_enough_at_any_alignment, host: false, emulator: true, gpu: true);

#[test]
fn bad_columns_are_refused_before_anything_is_written() {
    let host = &Host::new();
    let mut output = [0_u8; 4];
    let mut lengths = [0_u32; 4];
    let mut count = [9_u64];
    let square = View::new(&[1_u8; 4], Layout::row_major([2, 2]).unwrap()).unwrap();
    let endless = || View::new(&[1_u8], Layout::new([1 << 32], [0], 0).unwrap()).unwrap();
    // SAFETY: the call is refused for its place before it reads.
    let elsewhere = unsafe { Buffer::from_raw(Place::Gpu(0), std::ptr::dangling::<u8>(), 4) };
    let results = [
        (
            restride::unique((square, &mut output), Equal, &mut count, host),
            "the source has shape [2, 2], but must have one dimension",
        ),
        (
            restride::unique((&[1; 4], &mut output), Equal, &mut [], host),
            "a count needs a buffer of 1",
        ),
        (restride::unique((elsewhere, &mut output), Equal, &mut count, host), "on GPU 0"),
        (
            restride::scan((&[1; 5], &mut output), Sum, Scan::Inclusive, host),
            "5 inputs but 4 outputs",
        ),
        (
            restride::select_flagged((&[1; 4], &mut output), &[true; 3], &mut count, host),
            "4 items but 3 flags",
        ),
        (
            restride::select_masked((&[1; 4], &mut output), &[255], 5, &mut count, host),
            "4 bits from bit 5",
        ),
        (
            restride::select_masked(in_place(&mut [[0_u8; 257]]), &[1], 0, &mut count, host),
            "257 bytes for an item",
        ),
        (
            restride::run_length_encode(
                endless(),
                Equal,
                &mut output,
                &mut lengths,
                &mut count,
                host,
            ),
            "overflow u32",
        ),
        (
            restride::non_trivial_runs(
                endless(),
                Equal,
                &mut [0_u32],
                &mut lengths,
                &mut count,
                host,
            ),
            "overflow u32",
        ),
    ];
    for (result, wanted) in results {
        assert!(
            result.as_ref().is_err_and(|error| error.to_string().contains(wanted)),
            "{result:?}"
        );
    }
    assert_eq!((output, lengths, count), ([0; 4], [0; 4], [9]));
}

#[test]
fn nothing_is_written_if_the_second_kernel_does_not_compile() {
    let right = "struct Expand {";
    let wrong = "struct Expand { static_assert(KEY_BYTES == 0);";
    let emulator = Emulator::new().with_bug("scan/decode.cuh", right, wrong);
    let ones = emulator.upload(&1_u32.to_ne_bytes(), 0);
    let [mut items, mut count] = [(); 2].map(|()| emulator.upload(&[9; 8], 0));
    let (keys, lengths) = (ones.buffer::<u32>(), ones.buffer::<u32>());
    let result = restride::run_length_decode(
        keys,
        lengths,
        items.buffer_mut(),
        count.buffer_mut(),
        &emulator,
    );
    assert!(result.is_err_and(|error| error.to_string().contains("static assert")));
    assert_eq!([items.download::<u8>(), count.download()], [[9; 8]; 2]);
}
