//! Grouping, weighted sums, ragged batches and masks of any rank, on random layouts against plain loops.

use itertools::{Itertools, iproduct};
use restride::Dtype::{Bf16, F32, F64, I16, I32, I64, U8, U32, U64};
use restride::untyped::{self, Selection};
use restride::{
    Counter, Dtype, Error, Groups, Host, Layout, PadSide, Skipping, View, ViewMut, from_padded,
    gather_sum, group_by, to_padded,
};
use restride_tests::codes::Coded;
use restride_tests::codes::Kind::{self, Number};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Block, Machine};
use restride_tests::scene::{Element, Scene, Seed, Tensor, indices};
use restride_tests::{check, noise, on_every_machine, same};

fn integers(scene: &mut Scene<'_>, dtype: Dtype, shape: &[usize], values: &[i64]) -> Tensor {
    let items =
        values.iter().map(|value| value.to_le_bytes()[..dtype.size()].to_vec()).collect_vec();
    scene.holding(shape, Element { size: dtype.size(), dtype: Some(dtype) }, &items)
}

/// A tensor whose first items should come to be these.
fn output(scene: &mut Scene<'_>, dtype: Dtype, shape: &[usize], wanted: &[i64]) -> Tensor {
    let tensor = Coded::new(scene, Number(dtype), (shape, 0), None).words;
    for (index, value) in indices(shape).zip(wanted) {
        scene.want(&tensor, &index, &value.to_le_bytes()[..dtype.size()]);
    }
    tensor
}

/// Entries for so many rows, of which some may be padding or bad.
struct Drawn {
    entries: Vec<i64>,
    skips_negative: bool,
    /// The place of the count of bad ones, and their number.
    skipped: Option<(Block, u64)>,
}

impl Drawn {
    fn new(scene: &mut Scene<'_>, machine: &dyn Machine, count: usize, rows: usize) -> Self {
        let (skips_negative, counts) = (scene.rng.bool(), rows == 0 || scene.rng.u8(..4) == 0);
        // Some draws favour a few rows, or one.
        let (least, end) = (
            -i64::from(skips_negative || counts),
            scene.pick(&[1, 3, rows, rows]).min(rows) as i64,
        );
        let mut draw = |_| {
            if counts && scene.rng.u8(..9) == 0 { rows as i64 } else { scene.rng.i64(least..end) }
        };
        let entries = (0..count).map(&mut draw).collect_vec();
        let bad =
            entries.iter().filter(|&&it| it == rows as i64 || (it < 0 && !skips_negative)).count();
        Self {
            entries,
            skips_negative,
            skipped: counts.then(|| (machine.upload(&[9; 8], 0), bad as u64)),
        }
    }

    fn skipping(&mut self) -> Skipping<'_> {
        let skipping = Skipping::new().skip_negative(self.skips_negative);
        self.skipped
            .iter_mut()
            .fold(skipping, |skipping, (count, _)| skipping.skipped(count.buffer_mut::<u64>()))
    }

    fn check_count(&self) -> Result<(), String> {
        self.skipped
            .iter()
            .try_for_each(|(count, bad)| same("the count", &count.download(), &[*bad]))
    }
}

fn random_keys(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (rank, groups) =
            (scene.rng.usize(..3), scene.pick(&[0, 1, 2, 7, 8, 33, 256, 256, 4096]));
        let (shape, align) =
            (scene.shape(rank, 3000), if groups > 256 { 1 } else { scene.pick(&[1, 1, 3, 4, 40]) });
        let mut drawn = Drawn::new(&mut scene, machine, shape.iter().product(), groups);
        let dtype = scene.pick(&[I16, I32, I64, I64]);
        let keys = integers(&mut scene, dtype, &shape, &drawn.entries);

        let (mut order, mut places, mut offsets) =
            (Vec::new(), vec![-1; drawn.entries.len()], vec![0]);
        let members = (0..).zip(&drawn.entries).map(|(entry, &key)| (key, entry)).into_group_map();
        for group in 0..groups as i64 {
            for &entry in members.get(&group).into_iter().flatten() {
                places[entry as usize] = order.len() as i64;
                order.push(entry);
            }
            order.resize(order.len().next_multiple_of(align), -1);
            offsets.push(order.len() as i64);
        }
        order.resize(places.len() + groups * (align - 1), -1);
        let outputs = [(&[order.len()][..], &order), (&shape, &places), (&[groups + 1], &offsets)]
            .map(|(shape, wanted)| output(&mut scene, I32, shape, wanted));
        scene.check(|scene, on| {
            let [order, places, offsets] = outputs.each_ref().map(|it| scene.view_mut(it));
            group_by(
                scene.view(&keys),
                groups,
                align,
                Groups { order, places, offsets },
                drawn.skipping(),
                on,
            )
        })?;
        drawn.check_count()
    });
}
on_every_machine!(random_keys, host: 400, emulator: 60, gpu: 1000);

fn random_sums(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let [from, to, of_weights] =
            scene.pick(&[[Bf16, Bf16, F32], [F32, F32, F32], [F64, F32, Bf16]]).map(Number);
        let [leading_rank, row_rank, rows, terms] =
            [3, 3, 12, 11].map(|end| scene.rng.usize(..end));
        let (leading, mut row) = (scene.shape(leading_rank, 20), scene.shape(row_rank, 12));
        row.last_mut().into_iter().for_each(|extent| *extent *= scene.pick(&[1, 8]));
        let (shape, width) = ([&leading[..], &[terms]].concat(), row.iter().product::<usize>());
        let mut drawn = Drawn::new(&mut scene, machine, shape.iter().product(), rows);
        let dtype = scene.pick(&[I32, I64]);
        let index = integers(&mut scene, dtype, &shape, &drawn.entries);

        let mut floats = |kind: Kind, shape: &[usize]| {
            let mut draw = |_| kind.bits((scene.rng.f64() - 0.5) * scene.pick(&[1.0, 1e4]));
            let bits = (0..shape.iter().product()).map(&mut draw).collect_vec();
            (
                Coded::new(&mut scene, kind, (shape, 0), Some(&bits)),
                bits.iter().map(|&it| kind.value(it)).collect_vec(),
            )
        };
        let ((src, numbers), weights) =
            (floats(from, &[&[rows], &row[..]].concat()), floats(of_weights, &shape));
        let weights = Some(weights).filter(|_| scene.rng.u8(..4) > 0);
        let dst = Coded::new(&mut scene, to, (&[&leading[..], &row[..]].concat(), 0), None);
        let rounded =
            |number: f64| if from == Number(F64) { number } else { f64::from(number as f32) };
        let sum = |(token, column): (usize, usize)| {
            let named = (token * terms..(token + 1) * terms)
                .filter(|&k| (0..rows as i64).contains(&drawn.entries[k]));
            to.bits(named.fold(0.0, |sum, k| {
                let weight = weights.as_ref().map_or(1.0, |(_, all)| all[k]);
                rounded(sum + rounded(weight * numbers[drawn.entries[k] as usize * width + column]))
            }))
        };
        dst.want(
            &mut scene,
            indices(&dst.shape).zip_eq(iproduct!(0..leading.iter().product(), 0..width).map(sum)),
        );
        scene.check(|scene, on| {
            let (src, weights) =
                (scene.view(&src.words), weights.as_ref().map(|(it, _)| scene.view(&it.words)));
            gather_sum(
                src,
                scene.view(&index),
                weights,
                scene.view_mut(&dst.words),
                drawn.skipping(),
                on,
            )
        })?;
        drawn.check_count()
    });
}
on_every_machine!(random_sums, host: 800, emulator: 100, gpu: 1500);

fn ragged_batches(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let [batch, length, row_rank, first, spare] =
            [9, 12, 3, 3, 3].map(|end| scene.rng.usize(..end));
        let (row, [from, to]) = (scene.shape(row_rank, 40), scene.elements());
        let sizes = (0..batch).map(|_| scene.rng.usize(..=length)).collect_vec();
        let offsets =
            (0..=batch).map(|k| (first + sizes[..k].iter().sum::<usize>()) as i64).collect_vec();
        let dtype = scene.pick(&[U8, I32, U32, I64]);
        let given = integers(&mut scene, dtype, &[batch + 1], &offsets);
        let (pads, side) = (scene.rng.bool(), scene.pick(&[PadSide::Left, PadSide::Right]));

        let shapes = [&[offsets[batch] as usize + spare][..], &[batch, length]]
            .map(|it| [it, &row].concat());
        let src = scene.source(&shapes[usize::from(!pads)], from);
        let dst = scene.tensor(&shapes[usize::from(pads)], to);
        let value = if pads { noise(seed.0, to.size) } else { vec![0; to.size] };
        indices(dst.layout.shape()).for_each(|index| scene.want(&dst, &index, &value));
        for (sequence, within) in iproduct!(0..batch, indices(&row).collect_vec()) {
            for k in 0..sizes[sequence] {
                let place = if side == PadSide::Left { length - sizes[sequence] + k } else { k };
                let both = [&[offsets[sequence] as usize + k][..], &[sequence, place]]
                    .map(|it| [it, &within].concat());
                scene
                    .want_copy((&src, &both[usize::from(!pads)]), (&dst, &both[usize::from(pads)]));
            }
        }
        scene.check(|scene, on| {
            let (src, offsets, dst) = (scene.view(&src), scene.view(&given), scene.view_mut(&dst));
            if pads {
                untyped::to_padded(src, offsets, dst, &value, side, on)
            } else {
                from_padded(src, offsets, dst, side, on)
            }
        })
    });
}
on_every_machine!(ragged_batches, host: 800, emulator: 100, gpu: 800);

fn masks_of_any_rank(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (finds_coordinates, row_rank) = (scene.rng.bool(), scene.rng.usize(..3));
        let rank = scene.rng.usize(usize::from(!finds_coordinates)..4);
        let (shape, row) = (scene.shape(rank, 600), scene.shape(row_rank, 20));
        let values = indices(&shape).map(|_| scene.pick(&[0, 0, 1, 64])).collect_vec();
        let flags = integers(&mut scene, U8, &shape, &values);
        let set = indices(&shape)
            .zip(values)
            .filter(|&(_, flag)| flag != 0)
            .map(|(index, _)| index)
            .collect_vec();
        let room = scene.pick(&[set.len(), set.len() / 2, set.len() + 700]);
        let mut count = machine.upload(&[9; 8], 0);
        let counter = Counter::from(count.buffer_mut::<u64>());

        if finds_coordinates {
            let (wanted, dtype) =
                (set.iter().flatten().map(|&k| k as i64).collect_vec(), scene.pick(&[I64, U64]));
            let dst = output(&mut scene, dtype, &[room, rank], &wanted);
            scene.check(|scene, on| {
                untyped::nonzero(scene.view(&flags), scene.view_mut(&dst), counter, on)
            })?;
        } else {
            let element = Element { size: scene.pick(&[2, 12]), dtype: None };
            let src = scene.source(&[&shape[..], &row].concat(), element);
            let dst = scene.tensor(&[&[room], &row[..]].concat(), element);
            for ((k, index), within) in
                iproduct!(set.iter().take(room).enumerate(), indices(&row).collect_vec())
            {
                scene.want_copy(
                    (&src, &[&index[..], &within].concat()),
                    (&dst, &[&[k], &within[..]].concat()),
                );
            }
            scene.check(|scene, on| {
                let items = (scene.view(&src), scene.view_mut(&dst)).into();
                untyped::select(items, Selection::Flagged(scene.view(&flags)), counter, on)
            })?;
        }
        same("the count", &count.download(), &[set.len() as u64])
    });
}
on_every_machine!(masks_of_any_rank, host: 600, emulator: 50, gpu: 800);

#[test]
fn a_bad_key_entry_or_offset_is_an_error_on_the_host_and_an_assertion_in_a_kernel() {
    let machines: [&dyn Machine; 2] = [&Host::new(), &Emulator::new()];
    for (machine, bad) in iproduct!(machines, [7, -1]) {
        let entries = machine.upload(bytemuck::cast_slice(&[0, bad]), 0);
        let (entries, src) = (|| View::from(entries.buffer::<i32>()), machine.upload(&[0; 8], 0));
        let [mut order, mut places, mut offsets] = [(); 3].map(|()| machine.upload(&[0; 8], 0));
        let outputs = Groups {
            order: order.buffer_mut::<i32>().into(),
            places: places.buffer_mut().into(),
            offsets: offsets.buffer_mut().into(),
        };
        let grouping = group_by(entries(), 1, 1, outputs, Skipping::new(), machine);
        let (src, sum) =
            (|| View::from(src.buffer::<f32>()), ViewMut::from(order.buffer_mut::<f32>()));
        let summing =
            gather_sum(src(), entries(), None, sum.select(0, 0).unwrap(), Skipping::new(), machine);
        for message in [grouping, summing].map(|outcome| outcome.unwrap_err().to_string()) {
            let parts = [&format!(" {bad}, but"), "skip_negative", "skipped"];
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
        let batch = ViewMut::from(order.buffer_mut::<f32>()).reshape([1, 2]).unwrap();
        let message = to_padded(src(), entries(), batch, 0.0, PadSide::Right, machine)
            .unwrap_err()
            .to_string();
        assert!(message.contains("offset 1 is "), "{message}");
    }
}

#[test]
fn a_negative_length_of_a_run_is_refused() {
    let machines: [&dyn Machine; 2] = [&Host::new(), &Emulator::new()];
    for (machine, dtype) in iproduct!(machines, [I32, I64]) {
        let mut scene = Scene::new(machine, Seed(1));
        let lengths = integers(&mut scene, dtype, &[3], &[2, -1, 1]);
        let [keys, items] =
            [3, 5].map(|len| scene.tensor(&[len], Element { size: 4, dtype: None }));
        let mut count = machine.upload(&[0; 8], 0);
        let (keys, lengths, items) =
            (scene.view(&keys), scene.view(&lengths), scene.view_mut(&items));
        let outcome = untyped::run_length_decode(
            keys,
            lengths,
            items,
            count.buffer_mut::<u64>().into(),
            machine,
        );
        assert!(outcome.unwrap_err().to_string().contains("has a negative length"));
    }
}

#[test]
fn bad_offsets_are_named_and_nothing_is_written() {
    for (offsets, part) in [
        ([0, 2, 1], "offset 2 is 1, but the one before is 2"),
        ([2, 4, 5], "offset 2 is 5, but there are 4 packed rows"),
        ([-1, 0, 1], "offset 0 is -1"),
        ([0, 3, 4], "offset 1 is 3, but its sequence of 3 rows is over the length of 2"),
    ] {
        let (mut room, batch, host) = ([9; 4], || Layout::row_major([2, 2]).unwrap(), Host::new());
        let (padded, offsets) = (ViewMut::new(&mut room, batch()).unwrap(), View::from(&offsets));
        let padding =
            to_padded(View::from(&[1; 4]), offsets.clone(), padded, 0, PadSide::Right, &host);
        let padded = View::new(&[1; 4], batch()).unwrap();
        let unpadding =
            from_padded(padded, offsets, ViewMut::from(&mut room), PadSide::Left, &host);
        for error in [padding.unwrap_err(), unpadding.unwrap_err()] {
            assert!(
                matches!(error, Error::BadIndex { .. }) && error.to_string().contains(part),
                "{error}"
            );
        }
        assert_eq!(room, [9; 4]);
    }
}
