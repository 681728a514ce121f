//! Copies under indices, against a loop over their elements.

use itertools::{Itertools, izip};
use restride::{ConvertOptions, Dtype, Factor, Host, Indexing, Layout, Tuned, View, ViewMut};
use restride::{convert_indexed, copy_indexed, copy_indexed_within};
use restride_tests::column::Draw;
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;
use restride_tests::recipe::Recipe;
use restride_tests::scene::{Element, Scene, Seed, Tensor, indices};
use restride_tests::{check, noise, on_every_machine, same};

fn of(dtype: Dtype) -> Element {
    Element { size: dtype.size(), dtype: Some(dtype) }
}

/// One side's leading axes, and the row that each pair names in them.
struct Side {
    leading: Vec<usize>,
    index: Option<Tensor>,
    entries: Vec<i64>,
}

impl Side {
    /// No row is named twice if `is_unique`. Entries that name none are as hostile as they can be.
    fn new(scene: &mut Scene<'_>, pairs: &[usize], is_indexed: bool, is_unique: bool) -> Self {
        let count: usize = pairs.iter().product();
        if !is_indexed {
            return Self {
                leading: pairs.into(),
                index: None,
                entries: (0..count as i64).collect(),
            };
        }
        let mut leading = scene.pick(&[&[][..], &[], &[3], &[4], &[2, 3]]).to_vec();
        let inner: usize = leading.iter().product();
        leading.insert(0, count.div_ceil(inner) + scene.rng.usize(..3));
        let rows = leading[0] * inner;
        let mut all = (0..rows as i64).collect_vec();
        scene.rng.shuffle(&mut all);

        let dtype = scene.pick(&[Dtype::I32, Dtype::I64, Dtype::I64, Dtype::U32, Dtype::U64]);
        let hostile = match dtype {
            Dtype::I32 => [-1, i32::MIN.into(), i32::MAX.into()],
            Dtype::I64 => [-1, i64::MIN, 1 << 32],
            Dtype::U32 => [u32::MAX.into(), 1 << 31, 1 << 30],
            _ => [i64::MAX, 1 << 62, 1 << 32],
        };
        let few = scene.pick(&[2, usize::MAX]);
        let entry = |k: usize| match scene.rng.usize(..30) {
            kind @ 0..3 => hostile[kind],
            3 => rows as i64,
            _ if is_unique => all[k],
            _ => all[scene.rng.usize(..rows.min(few))],
        };
        let entries = (0..count).map(entry).collect_vec();
        let items = entries.iter().map(|entry| entry.to_le_bytes()[..dtype.size()].to_vec());
        Self {
            leading,
            index: Some(scene.holding(pairs, of(dtype), &items.collect_vec())),
            entries,
        }
    }

    fn row(&self, pair: usize) -> Option<Vec<usize>> {
        indices(&self.leading).nth(self.entries[pair].try_into().ok()?)
    }
}

fn indexing<'a>(scene: &'a Scene<'_>, [src, dst]: &[Side; 2]) -> Indexing<'a> {
    let mut indexing = Indexing::new();
    if let Some(index) = &src.index {
        indexing = indexing.src(scene.view(index), src.leading.len());
    }
    if let Some(index) = &dst.index {
        indexing = indexing.dst(scene.view(index), dst.leading.len());
    }
    indexing
}

/// A tensor whose row axes may lie outside its leading ones, as a matrix's rows do for its columns.
fn array(scene: &mut Scene<'_>, leading: &[usize], row: &[usize], element: Element) -> Tensor {
    let outer = if scene.rng.u8(..3) == 0 { scene.rng.usize(..=row.len()) } else { 0 };
    let stored = scene.tensor(&[&row[..outer], leading, &row[outer..]].concat(), element);
    let (middle, rank) = (outer + leading.len(), leading.len() + row.len());
    let axes = (outer..middle).chain(0..outer).chain(middle..rank).collect_vec();
    stored.with(stored.layout.permute(axes).unwrap())
}

/// Options with one factor: the scale, the offset or the divisor.
fn with_factor<'a>(step: usize, factor: impl Into<Factor<'a>>) -> ConvertOptions<'a> {
    let set = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor][step];
    set(ConvertOptions::new(), factor)
}

/// What a number is as `to`, after such a step.
fn scaled(number: &[u8], [from, to]: [Dtype; 2], step: usize, scale: &[u8]) -> Vec<u8> {
    let (mut bytes, scalar) = (vec![0; to.size()], || Layout::row_major([]).unwrap());
    let scale = f32::from_le_bytes(scale.try_into().unwrap());
    let src = View::of_dtype(number, from, scalar()).unwrap();
    let dst = ViewMut::of_dtype(&mut bytes, to, scalar()).unwrap();
    restride::convert_with(src, dst, &with_factor(step, scale), &Host::new()).unwrap();
    bytes
}

fn random_indices(machine: &dyn Machine, cases: u64) {
    check_indices(machine, cases, false);
}
on_every_machine!(random_indices, host: 600, emulator: 60, gpu: 400);

fn scaled_rows_through_tiles(machine: &dyn Machine, cases: u64) {
    check_indices(machine, cases, true);
}
on_every_machine!(scaled_rows_through_tiles, host: 100, emulator: 40, gpu: 200);

fn check_indices(machine: &dyn Machine, cases: u64, in_scaled_tiles: bool) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (rank, row_rank) = (scene.pick(&[0, 1, 1, 1, 2, 3]), scene.rng.usize(..=3));
        let (pairs, room) = (scene.shape(rank, 70), scene.pick(&[8, 100, 400]));
        let (mut row, [mut from, mut to]) = (scene.shape(row_rank, room), scene.elements());
        if in_scaled_tiles {
            row = [scene.shape(row_rank.min(2), 30), vec![scene.rng.usize(2..9)]].concat();
            [from, to] =
                scene.pick(&[[Dtype::F32, Dtype::F8E4M3], [Dtype::U8, Dtype::F32]]).map(of);
        }
        let step = seed.0 as usize % 3;
        let [has_src, has_dst] = scene.pick(&[[true, false], [false, true], [true, true]]);
        let [is_disjoint, skips_negative] = [scene.rng.u8(..4) == 0, scene.rng.bool()];
        let sides = [
            Side::new(&mut scene, &pairs, has_src, false),
            Side::new(&mut scene, &pairs, has_dst, is_disjoint),
        ];
        let (count, is_scaled) = (
            scene.pick(&[1, 1, 1, 2, 3]),
            from.dtype.is_some() && (scene.rng.bool() || in_scaled_tiles),
        );

        let arrays = (0..count).map(|_| {
            let src = array(&mut scene, &sides[0].leading, &row, from);
            let dst = array(&mut scene, &sides[1].leading, &row, to);
            let own = src
                .layout
                .shape()
                .iter()
                .map(|&n| if scene.rng.bool() { 1 } else { n })
                .collect_vec();
            (src, dst, scene.tensor(&own, of(Dtype::F32)))
        });
        let (arrays, mut bad) = (arrays.collect_vec(), 0);
        for pair in 0..sides[0].entries.len() {
            let Some((read, written)) = sides[0].row(pair).zip(sides[1].row(pair)) else {
                bad +=
                    u64::from(!skips_negative || sides.iter().all(|side| side.entries[pair] >= 0));
                continue;
            };
            for ((src, dst, scale), place) in
                arrays.iter().cartesian_product(indices(&row).collect_vec())
            {
                let [read, written] = [&read, &written].map(|row| [&row[..], &place].concat());
                if !is_scaled {
                    scene.want_copy((src, &read), (dst, &written));
                    continue;
                }
                let scale = scale.with(scale.layout.broadcast(src.layout.shape()).unwrap());
                let dtypes = [from, to].map(|element| element.dtype.unwrap());
                let bytes =
                    scaled(scene.element(src, &read), dtypes, step, scene.element(&scale, &read));
                scene.want(dst, &written, &bytes);
            }
        }

        let (mut skipped, max_sms) =
            (machine.upload(&[9; 8], 0), scene.pick(&[1, 3, 999, 0, 0, 0, 0, 0]));
        scene.check(|scene, stream| {
            let srcs = arrays.iter().map(|(src, ..)| scene.view(src)).collect_vec();
            let mut dsts = arrays.iter().map(|(_, dst, _)| scene.view_mut(dst)).collect_vec();
            let scales = arrays.iter().filter(|_| is_scaled).map(|(.., scale)| scene.view(scale));
            let options = scales.map(|scale| with_factor(step, scale)).collect_vec();
            let indexing = indexing(scene, &sides).skipped(skipped.buffer_mut());
            let indexing = indexing.disjoint(is_disjoint).skip_negative(skips_negative);
            let indexing = if max_sms > 0 { indexing.max_sms(max_sms) } else { indexing };
            let tiling = Tuned::new(stream, "copy_kernel=transpose".parse()?);
            let stream = if in_scaled_tiles { &tiling } else { stream };
            convert_indexed(&srcs, &mut dsts, indexing, &options, stream)
        })?;
        same("the count", &skipped.download(), &[bad])
    });
}

/// Any rows of an array go to any others of it, as if all were read first.
fn random_indices_within(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (rank, row_rank, size) =
            (scene.pick(&[1, 1, 2]), scene.rng.usize(..=2), scene.pick(&[1, 2, 3, 16]));
        let (pairs, row) = (scene.shape(rank, 40), scene.shape(row_rank, 200));
        let count: usize = pairs.iter().product();
        // Both sides are one view, so the entries of each count through axes of the pairs' shape.
        let sides = scene.pick(&[[true, false], [false, true], [true, true]]).map(|is_indexed| {
            let mut side = Side::new(&mut scene, &pairs, false, false);
            if is_indexed {
                side.entries = (0..count).map(|_| scene.rng.i64(-1..=count as i64)).collect();
                let items = side.entries.iter().map(|entry| entry.to_le_bytes().to_vec());
                side.index = Some(scene.holding(&pairs, of(Dtype::I64), &items.collect_vec()));
            }
            side
        });
        let layers = scene.pick(&[1, 1, 2, 4]);
        let caches =
            (0..layers).map(|_| array(&mut scene, &pairs, &row, Element { size, dtype: None }));
        let (caches, mut bad) = (caches.collect_vec(), 0_u64);
        for pair in 0..count {
            let Some((read, written)) = sides[0].row(pair).zip(sides[1].row(pair)) else {
                bad += 1;
                continue;
            };
            for (cache, place) in caches.iter().cartesian_product(indices(&row).collect_vec()) {
                let [read, written] = [&read, &written].map(|row| [&row[..], &place].concat());
                scene.want_copy((cache, &read), (cache, &written));
            }
        }
        let mut skipped = machine.upload(&[9; 8], 0);
        scene.check(|scene, stream| {
            let mut caches = caches.iter().map(|cache| scene.view_mut(cache)).collect_vec();
            let indexing = indexing(scene, &sides).skipped(skipped.buffer_mut());
            copy_indexed_within(&mut caches, indexing, stream)
        })?;
        same("the count", &skipped.download(), &[bad])
    });
}
on_every_machine!(random_indices_within, host: 600, emulator: 60, gpu: 400);

/// Indices that take several tiles, and the two launches for long ones, into few rows and into many.
fn the_last_of_many_entries_wins(machine: &dyn Machine, most: usize) {
    let mut rng = fastrand::Rng::with_seed(restride_tests::seed());
    for (pairs, spread, policy) in itertools::iproduct!(
        [200, most / 7, most],
        [1, 30, 5000],
        ["", "indexed_tiled_pairs=0,indexed_lookahead_pairs=0"]
    ) {
        let rows = (pairs * spread / 20).min(1 << 24);
        let entries = (0..pairs).map(|_| rng.i64(-1..rows as i64)).collect_vec();
        let (numbers, mut wanted) = ((1..=pairs as u32).collect_vec(), vec![0_u32; rows]);
        for (&entry, &number) in entries.iter().zip(&numbers).filter(|(entry, _)| **entry >= 0) {
            wanted[entry as usize] = number;
        }
        let (src, index) = (bytemuck::cast_slice(&numbers), bytemuck::cast_slice(&entries));
        let [src, index, mut dst] =
            [src, index, &vec![0; 4 * rows]].map(|it| machine.upload(it, 0));
        let indexing = Indexing::new().dst(index.buffer::<i64>(), 1).skip_negative(true);
        let (srcs, stream) =
            ([src.buffer::<u32>().into()], Tuned::new(machine, policy.parse().unwrap()));
        copy_indexed(&srcs, &mut [dst.buffer_mut().into()], indexing, &stream).unwrap();
        assert_eq!(same(policy, &dst.download(), &wanted), Ok(()), "{pairs} into {rows}");
    }
}
on_every_machine!(the_last_of_many_entries_wins, host: 300_000, emulator: 2500, gpu: 200_000);

/// The first half of the shuffled rows is read, and the second written. One stays where it is.
fn layers_within_their_caches(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (pairs, layers, size) =
            (scene.rng.usize(1..20), scene.pick(&[1, 2, 5]), scene.pick(&[2, 3, 16]));
        let (row, mut blocks) = (scene.shape(2, 300), (0..2 * pairs as u32).collect_vec());
        scene.rng.shuffle(&mut blocks);
        blocks[pairs] = blocks[0];
        let all = array(&mut scene, &[layers, 2 * pairs], &row, Element { size, dtype: None });
        let caches = (0..layers).map(|k| all.with(all.layout.select(0, k).unwrap())).collect_vec();
        for (cache, (&from, &to)) in
            caches.iter().cartesian_product(izip!(&blocks[..pairs], &blocks[pairs..]))
        {
            let [src, dst] =
                [from, to].map(|block| cache.with(cache.layout.select(0, block as usize).unwrap()));
            scene.want_all(&src, &dst);
        }
        let [from, to] = [&blocks[..pairs], &blocks[pairs..]]
            .map(|list| machine.upload(bytemuck::cast_slice(list), 0));
        scene.check(|scene, stream| {
            let indexing = Indexing::new().src(from.buffer::<u32>(), 1).dst(to.buffer::<u32>(), 1);
            let indexing = indexing.disjoint(true);
            copy_indexed_within(
                &mut caches.iter().map(|cache| scene.view_mut(cache)).collect_vec(),
                indexing,
                stream,
            )
        })
    });
}
on_every_machine!(layers_within_their_caches, host: 200, emulator: 20, gpu: 200);

/// Lines of a matrix through shared memory, and plain copies under a cap.
fn columns_and_caps(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (lines, width, element) =
            (scene.rng.usize(2..9), scene.rng.usize(1..1500), of(Dtype::F32));
        let [src, dst] = [(); 2].map(|()| scene.tensor(&[lines, width], element));
        let [src, dst] =
            [src, dst].map(|tensor| tensor.with(tensor.layout.permute([1, 0]).unwrap()));
        let is_indexed = scene.rng.bool();
        let picks =
            (0..width).map(|k| if is_indexed { scene.rng.usize(..width) } else { k }).collect_vec();
        for index in indices(&[width, lines]) {
            scene.want_copy((&src, &[picks[index[0]], index[1]]), (&dst, &index));
        }
        let picks = machine.upload(bytemuck::cast_slice(&picks), 0);
        scene.check(|scene, stream| {
            let indexing = Indexing::new();
            let indexing = if is_indexed {
                indexing.src(picks.buffer::<u64>(), 1)
            } else {
                indexing.max_sms(1)
            };
            copy_indexed(&[scene.view(&src)], &mut [scene.view_mut(&dst)], indexing, stream)
        })
    });
}
on_every_machine!(columns_and_caps, host: 50, emulator: 30, gpu: 200);

/// Any random copy serves as a row.
fn any_layout_of_a_row(machine: &dyn Machine, cases: u64) {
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
        dst_pages.extend((0..3).map(|_| rng.u32(..=counts[1] as u32)));
        rng.shuffle(&mut dst_pages);
        dst_pages.truncate(rng.usize(..=dst_pages.len()));
        let mut lists =
            [dst_pages.iter().map(|_| rng.u32(..=counts[0] as u32)).collect_vec(), dst_pages];
        let unlisted = rng.usize(..4);
        if let Some(&count) = counts.get(unlisted) {
            lists.iter_mut().for_each(|list| list.truncate(count));
        }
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
        let [src, dst] = [0, 1].map(|k| {
            let strides = [&[pitches[k] as isize], layouts[k].strides()].concat();
            let count = if k == unlisted { lists[k].len() } else { counts[k] };
            Layout::new([&[count], &case.shape[..]].concat(), strides, layouts[k].offset()).unwrap()
        });
        let src = View::untyped(from.buffer(), elem, src);
        let dst = ViewMut::untyped(to.buffer_mut(), elem, dst);
        let columns = lists.each_ref().map(|list| draw.column(machine, rng, list));
        let mut indexing = Indexing::new();
        if unlisted != 0 {
            indexing = indexing.src(columns[0].view(), 1);
        }
        if unlisted != 1 {
            indexing = indexing.dst(columns[1].view(), 1);
        }
        let mut count = machine.upload(&[9; 8], 0);
        let indexing = indexing.skipped(count.buffer_mut());
        copy_indexed(&[src.unwrap()], &mut [dst.unwrap()], indexing, &stream)
            .map_err(|error| error.to_string())?;
        same("the count", &count.download(), &[lists[0].len() - valid.len()])?;
        same("the destination", &to.download(), &wanted)
    });
}
on_every_machine!(any_layout_of_a_row, host: 1000, emulator: 300, gpu: 3000);

#[test]
fn the_random_cases_reach_each_kernel() {
    let emulator = Emulator::new();
    random_indices(&emulator, 60);
    scaled_rows_through_tiles(&emulator, 10);
    random_indices_within(&emulator, 10);
    layers_within_their_caches(&emulator, 20);
    columns_and_caps(&emulator, 30);
    let launched = emulator.launched().iter().map(ToString::to_string).collect_vec();
    for part in [
        "Scaled<Gather",
        "Shares::Pair",
        "Shares::Line",
        "Shares::Columns",
        "Paged<",
        "Paged<Scaled<Transpose",
        "Repeated<Gather",
        ">, true>",
        "Repeated<Strided",
        "Duplicates::LookedAhead",
        "Duplicates::JustResolved",
        "WinnersByTile",
        "WinnersByMarks",
    ] {
        assert!(launched.iter().any(|name| name.contains(part)), "no {part} in {launched:?}");
    }
}
