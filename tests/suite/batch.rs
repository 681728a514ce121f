//! Batched copies against plain loops, with guard bytes between destinations.

use bytemuck::Pod;
use fastrand::Rng;
use itertools::Itertools;
use restride::{Descriptors, Layout, Tuned, Unsigned, View, ViewMut};
use restride_tests::column::{Draw, counted};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{AllPinned, Machine, gpu};
use restride_tests::recipe::Recipe;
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

/// Any random copy serves as a page.
fn pages(machine: &dyn Machine, cases: u64) {
    check(cases, |(recipe, draw): &(Recipe, Draw)| {
        let (case, rng) = (recipe.case(), &mut draw.rng());
        let (layouts, elem) = (case.layouts(), case.elem);
        if case.shape.len() > 8 || layouts[1].is_empty() {
            return Ok(());
        }
        let pitches =
            [0, 1].map(|k| layouts[k].span().end.next_multiple_of(rng.choice([1, 3, 32]).unwrap()));
        let most = (300_000 / elem / pitches[0].max(pitches[1])).clamp(2, 200);
        let counts = [(); 2].map(|()| rng.usize(..=most));
        let source = noise(1, counts[0] * pitches[0] * elem);
        let mut wanted = noise(2, counts[1] * pitches[1] * elem);
        let from = machine.upload(&source, case.src_skew);
        let mut to = machine.upload(&wanted, case.dst_skew);

        let mut dst_pages = (0..counts[1] as u32 + 2).chain([u32::MAX]).collect_vec();
        rng.shuffle(&mut dst_pages);
        dst_pages.truncate(rng.usize(..=dst_pages.len()));
        let mut lists =
            [dst_pages.iter().map(|_| rng.u32(..=counts[0] as u32)).collect_vec(), dst_pages];
        let (unlisted, is_raw) = (rng.usize(..4), rng.u8(..4) == 0);
        lists
            .get_mut(unlisted)
            .into_iter()
            .for_each(|list| *list = (0..list.len() as u32).collect());
        let pairs = lists[0].iter().zip(&lists[1]).map(|(&src, &dst)| [src as usize, dst as usize]);
        let valid = pairs.filter(|pair| pair[0] < counts[0] && pair[1] < counts[1]).collect_vec();
        for [src_page, dst_page] in &valid {
            case.for_each_move(&mut |src, dst| {
                let src = (src_page * pitches[0] + src) * elem;
                let dst = (dst_page * pitches[1] + dst) * elem;
                wanted[dst..][..elem].copy_from_slice(&source[src..][..elem]);
            });
        }

        let stream = Tuned::new(machine, recipe.policy());
        if is_raw {
            let starts = [from.address(), to.address()];
            let addresses = [0, 1].map(|k| {
                valid.iter().map(|p| starts[k] + (p[k] * pitches[k] * elem) as u64).collect_vec()
            });
            let alignment = 1
                << addresses
                    .iter()
                    .flatten()
                    .fold(256, |bits, address| bits | address)
                    .trailing_zeros();
            let [src, dst] = addresses.map(|list| draw.column(machine, rng, &list));
            // SAFETY: every page lies in its block.
            unsafe {
                restride::copy_pages_raw(
                    (&layouts[0], src.view()),
                    (&layouts[1], dst.view()),
                    elem,
                    alignment,
                    &stream,
                )
            }
            .map_err(|error| error.to_string())?;
        } else {
            let [src, dst] = [0, 1].map(|k| {
                let strides = [&[pitches[k] as isize], layouts[k].strides()].concat();
                Layout::new([&[counts[k]], &case.shape[..]].concat(), strides, layouts[k].offset())
                    .unwrap()
            });
            let src = View::untyped(from.buffer(), elem, src);
            let dst = ViewMut::untyped(to.buffer_mut(), elem, dst);
            let columns = lists.each_ref().map(|list| draw.column(machine, rng, list));
            let [src_pages, dst_pages] = [0, 1].map(|k| (k != unlisted).then(|| columns[k].view()));
            counted(machine, (lists[0].len() - valid.len()) as u64, |count| {
                restride::copy_pages(src?, src_pages, dst?, dst_pages, count, &stream)
            })?;
        }
        same("the destination", &to.download(), &wanted)
    });
}
on_every_machine!(pages, host: 1000, emulator: 300, gpu: 3000);

fn missing_pages_are_counted_even_if_pages_are_empty(machine: &dyn Machine, _: ()) {
    let (from, mut to) = (machine.upload(&[], 0), machine.upload(&[], 0));
    let list = machine.upload(bytemuck::cast_slice(&[0_u32, 3, 2, 9, 1, 1]), 0);
    for (has_list, pages, wanted) in [(true, 5, 3), (false, 5, 2), (false, 1 << 50, (1 << 50) - 3)]
    {
        let src = View::<u8>::new(from.buffer(), Layout::row_major([3, 0]).unwrap()).unwrap();
        let dst = ViewMut::new(to.buffer_mut(), Layout::row_major([pages, 0]).unwrap()).unwrap();
        let list = has_list.then(|| View::<u32>::from(list.buffer()));
        let outcome = counted(machine, wanted, |count| {
            restride::copy_pages(src, list, dst, None, count, machine)
        });
        assert_eq!(outcome, Ok(()));
    }
}
on_every_machine!(missing_pages_are_counted_even_if_pages_are_empty, host: (), emulator: (), gpu: ());

fn pages_that_cannot_exist_take_no_time(machine: &dyn Machine, _: ()) {
    let from = machine.upload(b"ab", 0);
    for pages in [0, 2] {
        let mut to = machine.upload(b"____", 0);
        let src = View::<u8>::new(from.buffer(), Layout::new([1 << 60, 2], [0, 1], 0).unwrap());
        let dst = ViewMut::new(to.buffer_mut(), Layout::row_major([pages, 2]).unwrap());
        let outcome = counted(machine, (1 << 60) - pages as u64, |count| {
            restride::copy_pages::<_, u32>(src?, None, dst?, None, count, machine)
        });
        assert_eq!(
            (outcome, &to.download::<u8>()[..]),
            (Ok(()), &[b"____", b"abab"][pages / 2][..])
        );
    }
}
on_every_machine!(pages_that_cannot_exist_take_no_time, host: (), emulator: (), gpu: ());

#[test]
fn pinned_memory_on_the_emulator() {
    let machine = AllPinned(Emulator::new());
    buffers(&machine, 20);
    pages(&machine, 20);
}

#[test]
#[ignore = "needs a GPU"]
fn pinned_memory_on_the_gpu() {
    buffers(&AllPinned(gpu()), 100);
    pages(&AllPinned(gpu()), 100);
}
