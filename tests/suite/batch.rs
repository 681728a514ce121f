//! Batched copies against plain loops, with guard bytes between destinations.

use bytemuck::Pod;
use fastrand::Rng;
use itertools::Itertools;
use restride::{Descriptors, Host, Tuned, Unsigned, View, ViewMut, untyped};
use restride_tests::column::{Draw, counted};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{AllPinned, Machine, gpu};
use restride_tests::{check, noise, on_every_machine, same};

/// Places ranges of these lengths, in order or shuffled, packed or apart. Gives the room they take.
fn place(rng: &mut Rng, lengths: &[usize]) -> (Vec<usize>, usize) {
    let mut order = (0..lengths.len()).collect_vec();
    let gap = rng.choice([0, 3, 40]).unwrap();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let (mut offsets, mut end) = (vec![0; lengths.len()], 0);
    for k in order {
        offsets[k] = end + rng.usize(..=gap);
        end = offsets[k] + lengths[k];
    }
    (offsets, end)
}

fn check_buffers<const ELEM: usize, O, L>(machine: &dyn Machine, draw: &Draw) -> Result<(), String>
where
    O: Unsigned + Pod + TryFrom<u64>,
    L: Unsigned + Pod + TryFrom<u64>,
{
    let rng = &mut draw.rng();
    let longest = draw.longest.saturating_mul(3).min(200_000 / ELEM / (draw.len + 1) + 1);
    let mut lengths = (0..draw.len).map(|_| rng.usize(..=longest)).collect_vec();
    if let Some(k) = rng.choice(0..draw.len).filter(|_| rng.u8(..3) == 0) {
        lengths[k] = rng.usize(..150_000 / ELEM);
    }
    let (mut from, src_len) = place(rng, &lengths);
    let (to, dst_len) = place(rng, &lengths);
    from.iter_mut().filter(|_| rng.u8(..20) == 0).for_each(|aliased| *aliased /= 2);
    let mut buffers = itertools::izip!(from, to, lengths)
        .map(|b| [b.0, b.1, b.2].map(|n| n as u64))
        .collect_vec();

    let (source, mut wanted) = (noise(1, src_len * ELEM), noise(2, dst_len * ELEM));
    let mut skew = || if draw.tidy { 0 } else { rng.usize(..32) };
    let src = machine.upload(&source, skew());
    let mut dst = machine.upload(&wanted, skew());
    let (is_raw, mut skipped) = (size_of::<O>() == 8 && rng.bool(), 0);
    for [from, to, length] in &mut buffers {
        if !is_raw && *length > 0 && rng.u8(..50) == 0 {
            let (field, past) =
                [(from, src_len), (to, dst_len)].into_iter().nth(rng.usize(..2)).unwrap();
            *field = if rng.bool() {
                past as u64 - *length + 1
            } else {
                u64::MAX >> (64 - 8 * size_of::<O>())
            };
            skipped += 1;
            continue;
        }
        let [s, d, n] = [*from, *to, *length].map(|n| n as usize * ELEM);
        wanted[d..][..n].copy_from_slice(&source[s..][..n]);
        if is_raw {
            [*from, *to, *length] = [src.address() + s as u64, dst.address() + d as u64, n as u64];
        }
    }

    let (heavy, piece) =
        rng.choice([(32, 64), (1024, 512), (4096, 8192), (1 << 17, 1 << 15)]).unwrap();
    let tiles = rng.choice([1, 1, 4, 32]).unwrap();
    let mean = rng.choice([0, 48, 256]).unwrap();
    let piece = piece.max((dst_len * ELEM / 40).next_power_of_two());
    let policy = format!(
        "batch_heavy_bytes={heavy},batch_piece_bytes={piece},batch_tiles={tiles},\
         batch_helpers=2,batch_byte_mean={mean},{}",
        draw.settings
    );
    let stream = Tuned::new(machine, policy.parse().unwrap());
    let lengths = draw.column(
        machine,
        rng,
        &buffers.iter().map(|b| L::try_from(b[2]).ok().unwrap()).collect_vec(),
    );
    if is_raw {
        let [from, to] =
            [0, 1].map(|k| draw.column(machine, rng, &buffers.iter().map(|b| b[k]).collect_vec()));
        // SAFETY: every buffer lies in its block.
        unsafe {
            restride::copy_buffers_raw(
                Descriptors::new(from.view(), to.view(), lengths.view()),
                &stream,
            )
        }
        .map_err(|error| error.to_string())?;
    } else {
        let offsets =
            |k: usize| buffers.iter().map(|b| O::try_from(b[k]).ok().unwrap()).collect_vec();
        let [from, to] = [0, 1].map(|k| draw.column(machine, rng, &offsets(k)));
        counted(machine, skipped, |count| {
            let descriptors = Descriptors::new(from.view(), to.view(), lengths.view());
            restride::copy_buffers(
                src.buffer::<[u8; ELEM]>(),
                dst.buffer_mut(),
                descriptors,
                count,
                &stream,
            )
        })?;
    }
    same("the destination", &dst.download(), &wanted)
}

fn buffers(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| match draw.rng().u64(..) % 4 {
        0 => check_buffers::<1, u32, u32>(machine, draw),
        1 => check_buffers::<1, u64, u64>(machine, draw),
        2 => check_buffers::<4, u64, u32>(machine, draw),
        _ => check_buffers::<3, u32, u64>(machine, draw),
    });
}
on_every_machine!(buffers, host: 1000, emulator: 150, gpu: 3000);

fn overlapping_destinations_hold_their_sources(machine: &dyn Machine, _: ()) {
    let (draw, rng) = (Draw::new(0, 1), &mut Rng::with_seed(0));
    let src = machine.upload(&[[1; 5000], [2; 5000]].concat(), 0);
    let mut dst = machine.upload(&[0; 7000], 0);
    let [from, to, lengths] =
        [[0_u32, 5000], [0, 2000], [5000, 5000]].map(|list| draw.column(machine, rng, &list));
    let descriptors = Descriptors::new(from.view(), to.view(), lengths.view());
    counted(machine, 0, |count| {
        restride::copy_buffers(src.buffer::<u8>(), dst.buffer_mut(), descriptors, count, machine)
    })
    .unwrap();
    let allowed = |k| [&[1][..], &[1, 2], &[2]][usize::from(k >= 2000) + usize::from(k >= 5000)];
    assert!(dst.download::<u8>().iter().enumerate().all(|(k, byte)| allowed(k).contains(byte)));
}
on_every_machine!(overlapping_destinations_hold_their_sources, host: (), emulator: (), gpu: ());

fn a_bad_buffer_is_an_error_unless_it_is_counted(machine: &dyn Machine, words: &str) {
    let (from, mut to) = (machine.upload(b"abc", 0), machine.upload(b"___", 0));
    let lists =
        [[0_u32, 2], [0, 1], [1, 2]].map(|list| machine.upload(bytemuck::bytes_of(&list), 0));
    let lists = lists.each_ref().map(|list| View::<u32>::from(list.buffer()).into_untyped());
    let (src, dst) = (View::<u8>::from(from.buffer()), ViewMut::<u8>::from(to.buffer_mut()));
    let outcome =
        untyped::copy_buffers(src.into_untyped(), dst.into_untyped(), lists, None, machine);
    assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(words)), "{outcome:?}");
    // An assertion ends the context, whatever other blocks have written by then.
    assert!(words.starts_with("assertion") || to.download::<u8>() == b"___");
}

#[test]
fn a_bad_buffer_is_refused_on_the_host_and_fails_an_assertion_in_a_kernel() {
    a_bad_buffer_is_an_error_unless_it_is_counted(&Host::new(), "1 of the buffers reaches outside");
    let kernel = "assertion: buffer 1 reaches outside";
    a_bad_buffer_is_an_error_unless_it_is_counted(&Emulator::new(), kernel);
}

#[test]
fn pinned_memory_on_the_emulator() {
    buffers(&AllPinned(Emulator::new()), 20);
}

#[test]
#[ignore = "needs a GPU"]
fn pinned_memory_on_the_gpu() {
    buffers(&AllPinned(gpu()), 100);
}
