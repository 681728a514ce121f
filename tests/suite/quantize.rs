//! Quantisation and 4-bit numbers, on random layouts against plain arithmetic.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use restride::Dtype::{Bf16, F8E4M3, F8E5M2, F8E8M0, F16, F32, F64, I8, I32, I64, U8};
use restride::Nibble::{E2M1, I4, U4};
use restride::{
    Buffer, BufferMut, CopyKernel, DequantizeOptions, Dtype, Error, Host, Indexing, Layout,
    Pattern, Place, QuantizeOptions, Quantized, ScaleRounding, Target, View, ViewMut, WHOLE_AXIS,
    abs_max, convert_packed, dequantize, explain, quantize, quantize_many, rearrange_packed,
    scales_shape,
};
use restride_tests::codes::Kind::{self, Number, Packed};
use restride_tests::codes::{self, Coded, Scheme};
use restride_tests::machine::Machine;
use restride_tests::scene::{Scene, Seed, indices};
use restride_tests::{check, on_every_machine, same};

const SCALES: [Dtype; 5] = [F32, Bf16, F16, F8E8M0, F8E4M3];
/// Each pair is some kernels for the emulator to compile.
const QUANTISED: [[Kind; 2]; 6] = [
    [Number(Bf16), Number(F8E4M3)],
    [Number(Bf16), Packed(E2M1)],
    [Number(F32), Number(I8)],
    [Number(F16), Number(F8E5M2)],
    [Number(F64), Packed(I4)],
    [Packed(E2M1), Number(F8E4M3)],
];

/// A shape whose last axis is even if `is_even`, and often whole words.
fn shape(scene: &mut Scene<'_>, is_even: bool) -> Vec<usize> {
    let rank = scene.rng.usize(..3);
    let mut shape = scene.shape(rank, 150);
    let unit = scene.pick(&[1 + usize::from(is_even), 2, 8, 8, 8, 32]);
    shape.push(
        unit * scene.rng.usize(..=(4000 / shape.iter().product::<usize>().max(10)).div_ceil(unit)),
    );
    shape
}

fn block(scene: &mut Scene<'_>, rank: usize) -> Vec<usize> {
    let mut block =
        (1..rank).map(|_| scene.pick(&[1, 1, 1, 1, 2, 5, 128, WHOLE_AXIS])).collect_vec();
    block.push(scene.pick(&[1, 3, 8, 16, 32, 32, 40, 128, WHOLE_AXIS, WHOLE_AXIS]));
    block
}

fn block_of(index: &[usize], block: &[usize]) -> Vec<usize> {
    izip!(index, block).map(|(index, length)| index / length).collect()
}

/// Stretches of zero, tiny, huge and ordinary numbers, with ties of e2m1 and a few that are not finite.
fn numbers(scene: &mut Scene<'_>, kind: Kind, count: usize) -> Vec<u64> {
    let (mut size, mut has_ties, is_finite) = (1.0, false, scene.rng.u8(..4) > 0);
    let mut draw = |_| {
        if scene.rng.u8(..60) == 0 {
            (size, has_ties) = (
                scene.pick(&[0.0, 1e-42, 1e-20, 1e-3, 1.0, 1.0, 4.0, 1e4, 5e37]),
                scene.rng.bool(),
            );
        }
        match scene.rng.u16(..300) {
            0 if !is_finite => kind.bits(scene.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY])),
            _ if has_ties => kind.bits(size * f64::from(scene.rng.i8(-24..=24)) / 4.0),
            _ => kind.bits(size * (12.0 * scene.rng.f64() - 6.0)),
        }
    };
    (0..count).map(&mut draw).collect()
}

/// A tensor of such numbers, and each of them by its index.
fn source(
    scene: &mut Scene<'_>,
    kind: Kind,
    shape: &[usize],
) -> (Coded, BTreeMap<Vec<usize>, u64>) {
    let bits = numbers(scene, kind, shape.iter().product());
    (Coded::new(scene, kind, (shape, 0), Some(&bits)), indices(shape).zip(bits).collect())
}

/// The numbers of each block.
fn blocks(
    numbers: &BTreeMap<Vec<usize>, u64>,
    kind: Kind,
    shape: &[usize],
    block: &[usize],
) -> BTreeMap<Vec<usize>, Vec<f32>> {
    let all = indices(&scales_shape(shape, block, false).unwrap()).collect_vec();
    let mut blocks: BTreeMap<_, _> = all.into_iter().map(|index| (index, Vec::new())).collect();
    for (index, &bits) in numbers {
        blocks.get_mut(&block_of(index, block)).unwrap().push(kind.value(bits) as f32);
    }
    blocks
}

/// A flat array of these scales, which come in row-major order, in cuBLAS's tiles.
fn tiled(scales: &[u64], columns: usize) -> Vec<u64> {
    let (rows, across) = (scales.len().checked_div(columns).unwrap_or(0), columns.div_ceil(4));
    let shape = [rows.div_ceil(128), across, 32, 4, 4];
    let scale = |index: Vec<usize>| {
        let (row, column) = (128 * index[0] + 32 * index[3] + index[2], 4 * index[1] + index[4]);
        if row < rows && column < columns { scales[row * columns + column] } else { 0 }
    };
    indices(&shape).map(scale).collect()
}

/// The options of a scheme, with its global scale as a number or in a tensor.
fn scheme(scene: &mut Scene<'_>, codes: Kind) -> (Scheme, Option<Coded>) {
    let scheme = Scheme {
        codes,
        scales: scene.pick(&SCALES),
        floor: scene.pick(&[0.0, 0.0, 1e-10, 2.0]),
        rounding: scene.pick(&[None, None, Some(ScaleRounding::Up), Some(ScaleRounding::Ocp)]),
        global_scale: scene.pick(&[1.0, 1.0, 0.003, 7.0]),
    };
    let kind = scene.pick(&[None, None, Some(Number(F32)), Some(Number(F64))]);
    let of_kind = |kind: Kind| {
        Coded::new(scene, kind, (&[1], 0), Some(&[kind.bits(scheme.global_scale.into())]))
    };
    (scheme, kind.map(of_kind))
}

fn options<'a>(
    scene: &'a Scene<'_>,
    (scheme, global_scale): &(Scheme, Option<Coded>),
) -> QuantizeOptions<'a> {
    let options =
        scheme.rounding.into_iter().fold(QuantizeOptions::new(), QuantizeOptions::scale_rounding);
    match global_scale {
        Some(tensor) => options.global_scale(scene.view(&tensor.words)),
        None => options.global_scale(scheme.global_scale),
    }
    .floor(scheme.floor)
}

/// Quantises random numbers to one or two results, whose blocks and codes `result` draws.
fn check_results(
    mut scene: Scene<'_>,
    ([from, to], shape): ([Kind; 2], &[usize]),
    count: usize,
    result: impl Fn(&mut Scene<'_>) -> (Vec<usize>, Coded),
) -> Result<(), String> {
    let ((src, numbers), given @ (scheme, _)) =
        (source(&mut scene, from, shape), &scheme(&mut scene, to));
    let (are_tiled, mut results) = (scene.rng.u8(..4) == 0, Vec::new());
    for _ in 0..count {
        let (block, dst) = result(&mut scene);
        let by_block: BTreeMap<_, _> = blocks(&numbers, from, shape, &block)
            .into_iter()
            .map(|(k, all)| (k, scheme.scale(&all)))
            .collect();
        let code = |(index, &bits): (&Vec<_>, _)| {
            (
                index.clone(),
                scheme.code(from.value(bits) as f32, by_block[&block_of(index, &block)]),
            )
        };
        dst.want(&mut scene, numbers.iter().map(code));

        let [grid, own] = [false, are_tiled].map(|it| scales_shape(shape, &block, it).unwrap());
        let scales = Coded::new(&mut scene, Number(scheme.scales), (&own, 0), None);
        let wanted = by_block.into_values().collect_vec();
        let wanted = if are_tiled { tiled(&wanted, grid[grid.len() - 1]) } else { wanted };
        scales.want(&mut scene, indices(&own).zip_eq(wanted));
        results.push((dst, block, scales));
    }
    let outcome = scene.check(|scene, on| {
        let results = results.iter().map(|(dst, block, scales)| {
            Quantized::new(dst.view_mut(scene), block, scene.view_mut(&scales.words))
        });
        quantize_many(
            src.view(scene),
            &mut results.collect_vec(),
            options(scene, given).tiled(are_tiled),
            on,
        )
    });
    outcome.map_err(|problem| format!("{problem}: {scheme:?} from {src:?} to {results:?}"))
}

fn random_blocks(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let kinds @ [from, to] = scene.pick(&QUANTISED);
        let shape = shape(&mut scene, matches!((from, to), (Packed(_), _) | (_, Packed(_))));
        let count = scene.pick(&[1, 1, 1, 2]);
        check_results(scene, (kinds, &shape), count, |scene| {
            (block(scene, shape.len()), Coded::new(scene, to, (&shape, 0), None))
        })
    });
}
on_every_machine!(random_blocks, host: 1500, emulator: 250, gpu: 3000);

/// Blocks that start and end anywhere within a word of the destination.
fn odd_rows(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let kinds @ [_, to] = scene.pick(&[QUANTISED[0], QUANTISED[2]]);
        let shape = [scene.rng.usize(1..10), scene.rng.usize(60..700)];
        check_results(scene, (kinds, &shape), 1, |scene| {
            let block =
                [scene.pick(&[1, 1, 1, WHOLE_AXIS]), scene.pick(&[64, 77, 128, WHOLE_AXIS])];
            (block.to_vec(), Coded::new(scene, to, (&shape, 1), None))
        })
    });
}
on_every_machine!(odd_rows, host: 100, emulator: 150, gpu: 1500);

/// One or two matrices of whole patches. Some have several tiles along one axis.
fn matrices(scene: &mut Scene<'_>) -> Vec<usize> {
    let most = scene.pick(&[[4, 4], [36, 3], [3, 36], [17, 17]]);
    let mut shape = most.map(|patches| 8 * scene.rng.usize(1..=patches)).to_vec();
    if most[0] * most[1] < 200 && scene.rng.u8(..4) == 0 {
        shape.insert(0, 2);
    }
    shape
}

/// A destination that is mostly dense down the columns.
fn by_columns(scene: &mut Scene<'_>, kind: Kind, shape: &[usize]) -> Coded {
    let (mut swapped, last) = (shape.to_vec(), shape.len() - 1);
    swapped.swap(last - 1, last);
    Coded::new(scene, kind, (&swapped, last), None).transposed()
}

fn blocks_in_tiles(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (kinds @ [_, to], shape) = (scene.pick(&QUANTISED[..2]), matrices(&mut scene));
        let count = if to == Packed(E2M1) { 1 } else { scene.rng.usize(1..=2) };
        check_results(scene, (kinds, &shape), count, |scene| {
            let mut block =
                [scene.pick(&[1, 1, 1, 2, 16, 64, 128]), scene.pick(&[8, 32, 128, WHOLE_AXIS])];
            scene.rng.shuffle(&mut block);
            let dst = match scene.rng.bool() {
                true => by_columns(scene, to, &shape),
                false => Coded::new(scene, to, (&shape, shape.len() - 1), None),
            };
            ([&vec![1; shape.len() - 2], &block[..]].concat(), dst)
        })
    });
}
on_every_machine!(blocks_in_tiles, host: 40, emulator: 80, gpu: 1000);

fn nibbles_are_transposed(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let ([from, to], shape) =
            (scene.pick(&[[Packed(I4); 2], [Number(Bf16), Packed(E2M1)]]), matrices(&mut scene));
        let ((src, numbers), dst) =
            (source(&mut scene, from, &shape), by_columns(&mut scene, to, &shape));
        dst.want(
            &mut scene,
            numbers.into_iter().map(|(index, bits)| (index, to.bits(from.value(bits)))),
        );
        scene.check(|scene, on| convert_packed(src.view(scene), dst.view_mut(scene), on))
    });
}
on_every_machine!(nibbles_are_transposed, host: 20, emulator: 40, gpu: 500);

fn rows_to_slots(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let [from, to] = scene.pick(&QUANTISED[..2]);
        let (tokens, choices, slots) =
            (scene.rng.usize(..9), scene.rng.usize(1..4), scene.rng.usize(1..30));
        let (length, width) = (scene.pick(&[16, 32, WHOLE_AXIS]), 8 * scene.rng.usize(1..12));
        let own_rows = scene.pick(&[1, 1, choices]);
        let (shape, block) = ([tokens, own_rows, width], [1, 1, length]);
        let ((src, numbers), given @ (scheme, _)) =
            (source(&mut scene, from, &shape), &scheme(&mut scene, to));
        let counts = scene.rng.bool();
        let named = -1..slots as i64 + 3 * i64::from(counts);
        let entries =
            (0..tokens * choices).map(|_| scene.rng.i64(named.clone()) as u64).collect_vec();
        let is_disjoint = entries.iter().all_unique() && scene.rng.bool();
        let bad = entries.iter().filter(|&&entry| entry as i64 >= slots as i64).count();
        let mut skipped = machine.upload(&[9; 8], 0);
        let index = Coded::new(&mut scene, Number(I64), (&[tokens, choices], 0), Some(&entries));

        let dst = Coded::new(&mut scene, to, (&[slots, width], 1), None);
        let scales = Coded::new(
            &mut scene,
            Number(scheme.scales),
            (&[slots, width.div_ceil(length)], 0),
            None,
        );
        let blocks = blocks(&numbers, from, &shape, &block);
        for (pair, &slot) in entries.iter().enumerate().filter(|(_, entry)| **entry < slots as u64)
        {
            let (slot, token, row) = (slot as usize, pair / choices, pair % own_rows);
            let of_row = (0..scales.shape[1])
                .map(|k| scheme.scale(&blocks[&vec![token, row, k]]))
                .collect_vec();
            let code = |k: usize| {
                scheme.code(from.value(numbers[&vec![token, row, k]]) as f32, of_row[k / length])
            };
            dst.want(&mut scene, (0..width).map(|k| (vec![slot, k], code(k))));
            scales.want(
                &mut scene,
                of_row.iter().enumerate().map(|(k, &bits)| (vec![slot, k], bits)),
            );
        }
        scene.check(|scene, on| {
            let slots = Indexing::new()
                .dst(scene.view(&index.words), 1)
                .skip_negative(true)
                .disjoint(is_disjoint);
            let slots = if counts { slots.skipped(skipped.buffer_mut::<u64>()) } else { slots };
            let (options, scales) =
                (options(scene, given).indexing(slots), scene.view_mut(&scales.words));
            quantize(src.view(scene), dst.view_mut(scene), &block, scales, options, on)
        })?;
        if counts { same("the count", &skipped.download(), &[bad as u64]) } else { Ok(()) }
    });
}
on_every_machine!(rows_to_slots, host: 300, emulator: 100, gpu: 1000);

fn random_codes(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let [from, to] = scene.pick(&[
            [Number(F8E4M3), Number(Bf16)],
            [Packed(E2M1), Number(F32)],
            [Packed(U4), Number(F16)],
        ]);
        let shape = shape(&mut scene, matches!(from, Packed(_)));
        let (block, (src, codes)) =
            (block(&mut scene, shape.len()), source(&mut scene, from, &shape));
        let (grid, are_tiled) =
            (scales_shape(&shape, &block, false).unwrap(), scene.rng.u8(..4) == 0);
        let (of_scales, global_scale) =
            (Number(scene.pick(&SCALES)), scene.pick(&[1.0_f32, 0.003]));
        let bits = numbers(&mut scene, of_scales, grid.iter().product());
        let stored = if are_tiled { tiled(&bits, grid[grid.len() - 1]) } else { bits.clone() };
        let own = scales_shape(&shape, &block, are_tiled).unwrap();
        let scales = Coded::new(&mut scene, of_scales, (&own, 0), Some(&stored));
        let by_block: BTreeMap<_, _> = indices(&grid).zip(bits).collect();
        let of_zeros =
            if grid[grid.len() - 1].is_multiple_of(2) { Packed(U4) } else { Number(F64) };
        let zero_points = scene.rng.bool().then(|| source(&mut scene, of_zeros, &grid));

        let dst = Coded::new(&mut scene, to, (&shape, 0), None);
        let decoded = |(index, &code): (&Vec<_>, _)| {
            let own = block_of(index, &block);
            let zero =
                zero_points.as_ref().map_or(0.0, |(_, all)| of_zeros.value(all[&own]) as f32);
            let scale = of_scales.value(by_block[&own]) as f32 * global_scale;
            (index.clone(), to.bits(((from.value(code) as f32 - zero) * scale).into()))
        };
        dst.want(&mut scene, codes.iter().map(decoded));
        scene.check(|scene, on| {
            let options = DequantizeOptions::new().global_scale(global_scale).tiled(are_tiled);
            let options =
                zero_points.iter().fold(options, |all, (it, _)| all.zero_points(it.view(scene)));
            dequantize(
                src.view(scene),
                scene.view(&scales.words),
                &block,
                dst.view_mut(scene),
                &options,
                on,
            )
        })
    });
}
on_every_machine!(random_codes, host: 800, emulator: 100, gpu: 1500);

fn largest_magnitudes(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let (from, shape) = (Number(scene.pick(&[Bf16, F32])), shape(&mut scene, false));
        let (block, (src, numbers)) =
            (block(&mut scene, shape.len()), source(&mut scene, from, &shape));
        let dst = Coded::new(
            &mut scene,
            Number(F32),
            (&scales_shape(&shape, &block, false).unwrap(), 0),
            None,
        );
        let largest =
            |all: Vec<f32>| all.iter().map(|it| it.abs()).max_by(f32::total_cmp).unwrap_or(0.0);
        let blocks = blocks(&numbers, from, &shape, &block).into_iter();
        dst.want(
            &mut scene,
            blocks.map(|(index, all)| (index, Number(F32).bits(largest(all).into()))),
        );
        scene.check(|scene, on| abs_max(src.view(scene), &block, dst.view_mut(scene), on))
    });
}
on_every_machine!(largest_magnitudes, host: 400, emulator: 40, gpu: 400);

fn packed_casts(machine: &dyn Machine, cases: u64) {
    check(cases, |&seed: &Seed| {
        let mut scene = Scene::new(machine, seed);
        let [from, to] = scene.pick(&[
            [Packed(E2M1), Packed(E2M1)],
            [Packed(I4), Packed(E2M1)],
            [Packed(E2M1), Packed(U4)],
            [Packed(I4), Number(U8)],
            [Packed(E2M1), Number(Bf16)],
            [Number(F64), Packed(E2M1)],
            [Number(F32), Packed(I4)],
            [Number(I32), Packed(U4)],
        ]);
        // The pattern cuts each side's last axis elsewhere than between words.
        let [a, b, c] =
            [scene.rng.usize(1..12), scene.pick(&[2, 4, 6, 8, 16]), scene.pick(&[1, 1, 3, 4, 8])];
        let rearranges = scene.rng.bool();
        let shapes = match rearranges {
            true => [vec![a, b * c], vec![c, a * b]],
            false => [(); 2].map({
                let shape = shape(&mut scene, true);
                move |()| shape.clone()
            }),
        };
        let ((src, numbers), dst) = (
            source(&mut scene, from, &shapes[0]),
            Coded::new(&mut scene, to, (&shapes[1], 0), None),
        );
        let cast = |(index, &bits): (&Vec<usize>, _)| {
            let index = if rearranges {
                vec![index[1] % c, index[1] / c * a + index[0]]
            } else {
                index.clone()
            };
            let wrapped =
                from.value(bits) as i64 as u64 & if matches!(to, Packed(_)) { 15 } else { 255 };
            (
                index,
                if from.is_whole() && to.is_whole() { wrapped } else { to.bits(from.value(bits)) },
            )
        };
        dst.want(&mut scene, numbers.iter().map(cast));
        let pattern = Pattern::new("a (b c) -> c (b a)").and_then(|it| it.with("c", c)).unwrap();
        scene.check(|scene, on| match rearranges {
            true => rearrange_packed(src.view(scene), &pattern, dst.view_mut(scene), on),
            false => convert_packed(src.view(scene), dst.view_mut(scene), on),
        })
    });
}
on_every_machine!(packed_casts, host: 1000, emulator: 100, gpu: 1500);

fn each_midpoint_of_e2m1_rounds_once(machine: &dyn Machine, _: ()) {
    let mut scene = Scene::new(machine, Seed(1));
    let midpoints = codes::E2M1.iter().tuple_windows().map(|(low, high)| low.midpoint(*high));
    let near = midpoints.chain(codes::E2M1).flat_map(|it| [it.next_down(), it, it.next_up()]);
    let numbers =
        near.chain([7.0, 1e300, f64::INFINITY, f64::NAN]).flat_map(|it| [it, -it]).collect_vec();
    let (bits, shape) = (numbers.iter().map(|it| it.to_bits()).collect_vec(), [numbers.len()]);
    let src = Coded::new(&mut scene, Number(F64), (&shape, 0), Some(&bits));
    let dst = Coded::new(&mut scene, Packed(E2M1), (&shape, 0), None);
    dst.want(&mut scene, indices(&shape).zip(numbers.iter().map(|&it| Packed(E2M1).bits(it))));
    assert_eq!(
        scene.check(|scene, on| convert_packed(src.view(scene), dst.view_mut(scene), on)),
        Ok(())
    );
}
on_every_machine!(each_midpoint_of_e2m1_rounds_once, host: (), emulator: (), gpu: ());

/// The kernels that quantise bf16 of this layout on an H100, to codes of these layouts and blocks. Any index
/// has this shape.
fn kernels(src: &str, results: &[(&str, &[usize])], index: Option<&[usize]>) -> Vec<CopyKernel> {
    const PLACE: Place = Place::Gpu(0);
    let plan = explain(&Target::h100(), |on| {
        let src = View::<half::bf16>::new(Buffer::placeholder(PLACE, 1 << 30), src.parse()?)?;
        let result = |&(dst, block): &(&str, &[usize])| {
            let dst = ViewMut::<i8>::new(BufferMut::placeholder(PLACE, 1 << 30), dst.parse()?)?;
            let of_dst = &block[block.len() - dst.shape().len()..];
            let scales = Layout::column_major(scales_shape(dst.shape(), of_dst, false)?)?;
            let scales = ViewMut::<f32>::new(BufferMut::placeholder(PLACE, 1 << 30), scales)?;
            Ok::<_, Error>(Quantized::new(dst, block, scales))
        };
        let mut options = QuantizeOptions::new();
        if let Some(shape) = index {
            let index =
                View::<i32>::new(Buffer::placeholder(PLACE, 1 << 30), Layout::row_major(shape)?)?;
            options = options.indexing(Indexing::new().dst(index, 1));
        }
        quantize_many(
            src,
            &mut results.iter().map(result).try_collect::<_, Vec<_>, _>()?,
            options,
            on,
        )
    });
    plan.unwrap().steps().iter().map(|step| step.kernel()).collect()
}

#[test]
fn the_common_jobs_read_their_source_once() {
    use CopyKernel::{Maxima, Quantize, Recode, Transpose, Winners};
    let [rows, columns, odd] = ["(4096,7168)", "(4096,7168):(1,4096)", "(4095,7167)"];
    for block in [[1, WHOLE_AXIS], [1, 128], [128, 128], [1, 32], [1, 16]] {
        for layout in [rows, odd] {
            assert_eq!(
                kernels(layout, &[(layout, &block)], None),
                [Quantize],
                "{layout}, {block:?}"
            );
        }
    }
    for (dst, block) in
        [(columns, [1, 128]), (columns, [128, 128]), (columns, [128, 1]), (rows, [32, 1])]
    {
        assert_eq!(kernels(rows, &[(dst, &block)], None), [Quantize], "{dst}, {block:?}");
    }
    assert_eq!(kernels(columns, &[(rows, &[1, 128])], None), [Quantize]);
    assert_eq!(kernels(rows, &[(rows, &[1, 128]), (columns, &[128, 1])], None), [Quantize]);
    assert_eq!(kernels("(16,7168)", &[(rows, &[1, 128])], Some(&[16])), [Quantize]);
    let dispatch = kernels("(512,1,7168)", &[(rows, &[1, 1, 128])], Some(&[512, 8]));
    assert_eq!(dispatch, [Winners, Quantize]);

    assert_eq!(kernels(rows, &[(rows, &[WHOLE_AXIS; 2])], None), [Maxima, Maxima, Recode]);
    assert_eq!(kernels(rows, &[(columns, &[1, WHOLE_AXIS])], None), [Quantize, Transpose]);
}

#[test]
fn a_mistake_names_the_right_shape_and_nothing_is_written() {
    let refusal = |block: &[usize], scales: &[usize], options: QuantizeOptions<'_>| {
        let (mut codes, mut room) = ([9_i8; 12], [9.0_f32; 512]);
        let src = View::new(&[1.0_f32; 12], Layout::row_major([2, 6]).unwrap()).unwrap();
        let dst = ViewMut::new(&mut codes, Layout::row_major([2, 6]).unwrap()).unwrap();
        let scales = ViewMut::new(&mut room, Layout::row_major(scales).unwrap()).unwrap();
        let error: Error = quantize(src, dst, block, scales, options, &Host::new()).unwrap_err();
        assert_eq!((codes, room), ([9; 12], [9.0; 512]));
        error.to_string()
    };
    let (plain, by) = (QuantizeOptions::new, |index| {
        QuantizeOptions::new().indexing(Indexing::new().dst(index, 1))
    });
    for (message, part) in [
        (refusal(&[1, 4], &[2, 1], plain()), "the scales is [2, 1], but must be [2, 2]"),
        (refusal(&[1, 4], &[2, 2], plain().tiled(true)), "but must be [512]"),
        (refusal(&[4], &[2, 2], plain()), "for each axis of the shape [2, 6]"),
        (refusal(&[1, 0], &[2, 2], plain()), "at least 1"),
        (refusal(&[1, 4], &[2, 2], plain().floor(-1.0)), "the floor must be"),
        (refusal(&[1, 4], &[2, 2], plain().global_scale(0.0)), "must be a positive f32"),
        (refusal(&[2, 4], &[2, 2], by(&[1, 0])), "a block must lie within a row"),
        (refusal(&[1, 4], &[2, 2], by(&[1, 2])), "has the entry 2, but there are 2 rows"),
    ] {
        assert!(message.contains(part), "{message}");
    }
}
