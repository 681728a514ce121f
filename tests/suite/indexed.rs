//! Copies under indices, against a loop over their elements.

use itertools::{Itertools, izip};
use restride::{
    Buffer, BufferMut, ConvertOptions, Dtype, Error, Host, Indexing, Layout, Place, Target,
};
use restride::{View, ViewMut, convert_indexed, copy_indexed, copy_indexed_within, explain};
use restride_tests::emulator::Emulator;
use restride_tests::machine::Machine;
use restride_tests::scene::{Element, Scene, Seed, Tensor, indices};
use restride_tests::{check, on_every_machine, same};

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
        let entry = |k: usize| match scene.rng.usize(..30) {
            kind @ 0..3 => hostile[kind],
            3 => rows as i64,
            _ if is_unique => all[k],
            _ => all[scene.rng.usize(..rows)],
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

/// What `x * scale` is as `to`.
fn scaled(number: &[u8], [from, to]: [Dtype; 2], scale: &[u8]) -> Vec<u8> {
    let (mut bytes, scalar) = (vec![0; to.size()], || Layout::row_major([]).unwrap());
    let scale = f32::from_le_bytes(scale.try_into().unwrap());
    let src = View::of_dtype(number, from, scalar()).unwrap();
    let dst = ViewMut::of_dtype(&mut bytes, to, scalar()).unwrap();
    restride::convert_with(src, dst, &ConvertOptions::new().scale(scale), &Host::new()).unwrap();
    bytes
}

fn random_indices(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (rank, row_rank) = (scene.pick(&[0, 1, 1, 1, 2, 3]), scene.rng.usize(..=3));
        let (pairs, room) = (scene.shape(rank, 70), scene.pick(&[8, 100, 400]));
        let (row, [from, to]) = (scene.shape(row_rank, room), scene.elements());
        let [has_src, has_dst] = scene.pick(&[[true, false], [false, true], [true, true]]);
        let sides = [
            Side::new(&mut scene, &pairs, has_src, false),
            Side::new(&mut scene, &pairs, has_dst, true),
        ];
        let (count, is_scaled) =
            (scene.pick(&[1, 1, 1, 2, 3]), from.dtype.is_some() && scene.rng.bool());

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
                bad += u64::from(sides.iter().all(|side| side.entries[pair] >= 0));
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
                let bytes = scaled(scene.element(src, &read), dtypes, scene.element(&scale, &read));
                scene.want(dst, &written, &bytes);
            }
        }

        let (mut skipped, max_sms) =
            (machine.upload(&[9; 8], 0), scene.pick(&[1, 3, 999, 0, 0, 0, 0, 0]));
        scene.check(|scene, stream| {
            let srcs = arrays.iter().map(|(src, ..)| scene.view(src)).collect_vec();
            let mut dsts = arrays.iter().map(|(_, dst, _)| scene.view_mut(dst)).collect_vec();
            let scales = arrays.iter().filter(|_| is_scaled).map(|(.., scale)| scene.view(scale));
            let options = scales.map(|scale| ConvertOptions::new().scale(scale)).collect_vec();
            let indexing = indexing(scene, &sides).skipped(skipped.buffer_mut());
            let indexing = if max_sms > 0 { indexing.max_sms(max_sms) } else { indexing };
            convert_indexed(&srcs, &mut dsts, indexing, &options, stream)
        })?;
        same("the count", &skipped.download(), &[bad])
    });
}
on_every_machine!(random_indices, host: 600, emulator: 60, gpu: 400);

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

#[test]
fn the_random_cases_reach_each_kernel() {
    let emulator = Emulator::new();
    random_indices(&emulator, 60);
    layers_within_their_caches(&emulator, 20);
    columns_and_caps(&emulator, 30);
    let launched = emulator.launched().iter().map(ToString::to_string).collect_vec();
    for part in [
        "Scaled<Gather",
        "Shares::Pair",
        "Shares::Line",
        "Paged<",
        "Repeated<Gather",
        ">, true>",
        "Repeated<Strided",
    ] {
        assert!(launched.iter().any(|name| name.contains(part)), "no {part} in {launched:?}");
    }
}

#[test]
fn the_layers_of_a_model_share_one_launch_of_few_blocks() {
    let layout = Layout::row_major([1000, 16, 8, 128]).unwrap();
    let on_gpu = || {
        View::new(Buffer::<u16>::placeholder(Place::Gpu(0), layout.len()), layout.clone()).unwrap()
    };
    let pinned = || {
        ViewMut::new(BufferMut::placeholder(Place::Pinned, layout.len()), layout.clone()).unwrap()
    };
    let (srcs, mut dsts): (Vec<_>, Vec<_>) = (0..160).map(|_| (on_gpu(), pinned())).unzip();
    let blocks = || Buffer::<i64>::placeholder(Place::Gpu(0), 256);
    let indexing = Indexing::new().src(blocks(), 1).dst(blocks(), 1).max_sms(4);
    let plan =
        explain(&Target::h100(), |dry| copy_indexed(&srcs, &mut dsts, indexing, dry)).unwrap();
    assert_eq!(plan.steps().iter().map(|step| step.geometry().unwrap().blocks).collect_vec(), [4]);
}

#[test]
fn the_host_refuses_an_entry_past_the_end_before_it_writes() {
    let (host, mut output) = (Host::new(), [0; 3]);
    let mut gather = |entries: &[i32; 3]| {
        copy_indexed(
            &[b"abc".into()],
            &mut [(&mut output).into()],
            Indexing::new().src(entries, 1),
            &host,
        )
    };
    let refusal = gather(&[0, -1, 3]).unwrap_err();
    assert!(matches!(refusal, Error::NoSuchRow { side: "source", entry: 3, rows: 3, .. }));
    gather(&[-1, 2, -9]).unwrap();
    assert_eq!(&output, b"\0c\0");
}

#[test]
fn bad_arguments_are_refused_with_nothing_written() {
    let (host, mut output) = (Host::new(), [7_u8; 4]);
    let mut refusal = |indexing: Indexing<'_>| {
        copy_indexed(&[b"abcd".into()], &mut [(&mut output).into()], indexing, &host)
            .unwrap_err()
            .to_string()
    };
    let messages = [
        refusal(Indexing::new().src(&[0_u32; 3], 1)),
        refusal(Indexing::new().src(&[0_u32; 4], 2)),
        refusal(Indexing::new().src(&[0_f32; 4], 1)),
        refusal(Indexing::new().src(&[0_u32; 2], 1).dst(&[0_u32; 3], 1)),
        refusal(Indexing::new().max_sms(0)),
    ];
    let starts = [
        "the destination has shape [4], but without an index it must start with",
        "the source has shape [4], but its index spans 2 axes",
        "an index must be integers of 32 or 64 bits, not f32",
        "shape [2] does not broadcast to [3]",
        "the call needs 1 multiprocessor, over the limit of 0",
    ];
    izip!(messages, starts)
        .for_each(|(message, start)| assert!(message.starts_with(start), "{message}"));
    assert_eq!(output, [7; 4]);
}
