//! The classes of calls whose kernels are compiled ahead.

use restride::Dtype::{self, *};
use restride::untyped::{self, Comparison, Operation, Selection};
use restride::{
    CodesMut, ConvertOptions, DequantizeOptions, Error, Groups, Indexing, Nibble, PadSide, Padding,
    QuantizeOptions, Quantized, Scan, Skipping, Stream, WHOLE_AXIS,
};

use super::draw::{Draw, count, dense, dense_mut};

type Outcome = Result<(), Error>;
type Call = fn(&mut Draw, &dyn Stream) -> Outcome;

pub struct Class {
    pub name: &'static str,
    pub call: Call,
    pub dtypes: [Dtype; 2],
    /// Of its launches, those that should find their kernel.
    pub share: f64,
}

const HALVES_AND_SINGLES: [[Dtype; 2]; 2] = [[Bf16; 2], [F32; 2]];
const FLOATS: [[Dtype; 2]; 3] = [[Bf16; 2], [F16; 2], [F32; 2]];
const BYTES_AND_LONGS: [[Dtype; 2]; 2] = [[U8; 2], [I64; 2]];
const AUTOCASTS: [[Dtype; 2]; 4] = [[F32, Bf16], [Bf16, F32], [F32, F16], [F16, F32]];
const TO_FP8: [[Dtype; 2]; 2] = [[Bf16, F8E4M3], [F16, F8E4M3]];
const SEQUENCES: [[Dtype; 2]; 3] = [[F32; 2], [I32; 2], [I64; 2]];

pub fn all() -> Vec<Class> {
    let images_and_masks =
        [[U8, F32], [Bool, F32], [Bool, Bf16], [Bool, I64], [I64, F32], [I64, I32], [I32, I64]];
    let table: [(_, Call, &[[Dtype; 2]], _); _] = [
        ("copies", copy, &HALVES_AND_SINGLES, 0.999),
        ("copies", copy, &BYTES_AND_LONGS, 0.97),
        ("copies", copy, &AUTOCASTS, 0.97),
        ("dense casts", dense_cast, &AUTOCASTS, 1.0),
        ("dense casts", dense_cast, &images_and_masks, 0.99),
        (
            "dense casts",
            dense_cast,
            &[[Bf16, F16], [F16, Bf16], [Bf16, F8E4M3], [F8E4M3, Bf16]],
            0.99,
        ),
        ("joins and splits", join_or_split, &HALVES_AND_SINGLES, 0.99),
        ("joins and splits", join_or_split, &AUTOCASTS, 0.9),
        ("batches of buffers", buffers, &[[U8; 2]], 0.99),
        ("pads, rolls and fills", remap, &HALVES_AND_SINGLES, 0.99),
        ("gathers and scatters", indexed, &HALVES_AND_SINGLES, 0.999),
        ("scaled appends", scaled_append, &TO_FP8, 0.99),
        ("quantisation", quantize, &[[Bf16, F8E4M3], [F16, F8E4M3], [Bf16, I8], [Bf16, U8]], 0.99),
        ("quantisation for training", quantize_both_ways, &[[Bf16, F8E4M3]], 0.99),
        ("quantisation into slots", quantize_into_slots, &[[Bf16, F8E4M3]], 0.99),
        ("dequantisation", dequantize, &[[F8E4M3, Bf16], [F8E4M3, F16]], 0.99),
        ("routing", route, &FLOATS, 0.99),
        ("ragged batches", ragged, &[[Bf16; 2], [F32; 2], [I64; 2]], 0.98),
        ("scans", scan, &SEQUENCES, 0.99),
        ("selections and runs", select, &SEQUENCES, 0.99),
    ];
    let classes = |(name, call, pairs, share): (_, _, &[[Dtype; 2]], _)| {
        pairs.iter().map(|&dtypes| Class { name, call, dtypes, share }).collect::<Vec<_>>()
    };
    table.into_iter().flat_map(classes).collect()
}

fn copy(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let shape = draw.shape();
    restride::assign(draw.any_source(&shape)?, draw.any_destination(&shape)?, on)
}

fn dense_cast(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let shape = draw.shape();
    restride::assign(draw.source(&shape)?, draw.destination(&shape)?, on)
}

fn join_or_split(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (mut whole, pieces) = (draw.shape(), draw.pick(&[2, 2, 2, 3, 3, 4, 12, 40]));
    let axis = draw.rng.usize(..whole.len());
    let mut shapes = vec![whole.clone(); pieces];
    shapes[0][axis] = draw.pick(&[1, whole[axis], 2 * whole[axis]]);
    whole[axis] = shapes.iter().map(|shape| shape[axis]).sum();
    if draw.rng.u8(..3) == 0 {
        let mut dsts: Vec<_> =
            shapes.iter().map(|it| draw.destination(it)).collect::<Result<_, _>>()?;
        return restride::split(draw.source(&whole)?, &mut dsts, axis, on);
    }
    let are_views = draw.rng.u8(..3) == 0;
    let piece =
        |shape: &Vec<_>| if are_views { draw.any_source(shape) } else { draw.source(shape) };
    let srcs: Vec<_> = shapes.iter().map(piece).collect::<Result<_, _>>()?;
    restride::concat(&srcs, draw.destination(&whole)?, axis, on)
}

fn remap(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (shape, width, zero) =
        (draw.shape(), draw.pick(&[1, 3, 4]), vec![0; draw.dtypes[1].size()]);
    let first = draw.rng.usize(..shape.len());
    let axes: Vec<_> = (first..shape.len()).take(draw.pick(&[1, 2])).collect();
    let before: Vec<_> =
        (0..shape.len()).map(|axis| if axes.contains(&axis) { width } else { 0 }).collect();
    let padded: Vec<_> =
        shape.iter().zip(&before).map(|(extent, width)| extent + 2 * width).collect();
    let (src, padding) =
        (draw.source(&shape)?, draw.pick(&[Padding::Constant(&zero[..]), Padding::Reflect]));
    match draw.rng.u8(..3) {
        0 => restride::roll(
            src,
            draw.destination(&shape)?,
            &vec![width as isize; axes.len()],
            &axes,
            on,
        ),
        1 => untyped::pad(src, draw.destination(&padded)?, &before, padding, on),
        _ => untyped::fill(draw.any_destination(&shape)?, &zero, on),
    }
}

fn buffers(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (bytes, buffers) = ([draw.size(30)], [draw.size(20)]);
    let list = draw.index(&buffers)?;
    let lists = [list.clone(), list.clone(), list];
    untyped::copy_buffers(draw.source(&bytes)?, draw.destination(&bytes)?, lists, None, on)
}

fn indexed(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let ([tokens, width], arrays) = (draw.tokens(), draw.pick(&[1, 1, 2]));
    let (index, mut shapes) = (draw.index(&[tokens])?, [[1 << 16, width], [tokens, width]]);
    let indexing = Indexing::new().disjoint(draw.rng.bool());
    let indexing = match draw.rng.bool() {
        true => indexing.src(index, 1),
        false => {
            shapes.reverse();
            indexing.dst(index, 1)
        }
    };
    let srcs: Vec<_> = (0..arrays).map(|_| draw.source(&shapes[0])).collect::<Result<_, _>>()?;
    let mut dsts: Vec<_> =
        (0..arrays).map(|_| draw.destination(&shapes[1])).collect::<Result<_, _>>()?;
    restride::copy_indexed(&srcs, &mut dsts, indexing, on)
}

fn scaled_append(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let [tokens, width] = draw.tokens();
    let (slots, scale) = (Indexing::new().dst(draw.index(&[tokens])?, 1), dense(F32, &[])?);
    let (src, cache) = (draw.source(&[tokens, width])?, draw.destination(&[1 << 16, width])?);
    restride::convert_indexed(
        &[src],
        &mut [cache],
        slots,
        &[ConvertOptions::new().divisor(scale)],
        on,
    )
}

/// A block of fp8 or int8 codes, and the type of its scale.
fn block(draw: &mut Draw) -> ([usize; 2], Dtype) {
    draw.pick(&[
        ([1, WHOLE_AXIS], F32),
        ([1, 128], F32),
        ([128, 128], F32),
        ([WHOLE_AXIS; 2], F32),
        ([1, 32], F8E8M0),
    ])
}

/// A destination of `U8` stands for packed e2m1.
fn quantize(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let shape @ [tokens, width] = draw.tokens();
    let (codes, (block, scale)): (CodesMut<'_>, _) = match draw.dtypes[1] {
        U8 => (
            draw.destination(&[tokens, width / 2])?.packed(Nibble::E2M1, 1)?,
            draw.pick(&[([1, 32], F8E8M0), ([1, 16], F8E4M3)]),
        ),
        _ => (draw.destination(&shape)?.into(), block(draw)),
    };
    let scales = dense_mut(scale, &restride::scales_shape(&shape, &block, false)?)?;
    restride::quantize(draw.source(&shape)?, codes, &block, scales, QuantizeOptions::new(), on)
}

/// The result by columns is transposed, and may come with the one by rows.
fn quantize_both_ways(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let ([tokens, width], length) = (draw.tokens(), draw.pick(&[32, 128]));
    let shape = [tokens.next_multiple_of(length), width];
    let result = |block: [usize; 2], order: [usize; 2]| {
        let codes = draw.destination(&order.map(|k| shape[k]))?.permute(order)?;
        let scales = dense_mut(F32, &restride::scales_shape(&shape, &block, false)?)?;
        Ok::<_, Error>(Quantized::new(codes, &block, scales))
    };
    let mut results = [result([1, length], [0, 1])?, result([length, 1], [1, 0])?];
    let first = draw.rng.usize(..2);
    restride::quantize_many(draw.source(&shape)?, &mut results[first..], QuantizeOptions::new(), on)
}

/// An append to a cache, or a dispatch to experts.
fn quantize_into_slots(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let ([tokens, width], chosen) = (draw.tokens(), draw.pick(&[1, 2, 8]));
    let (slots, length) = ([tokens * chosen, width], draw.pick(&[128, WHOLE_AXIS]));
    let scales = dense_mut(F32, &restride::scales_shape(&slots, &[1, length], false)?)?;
    let options =
        QuantizeOptions::new().indexing(Indexing::new().dst(draw.index(&[tokens, chosen])?, 1));
    let (src, dst) = (draw.source(&[tokens, 1, width])?, draw.destination(&slots)?);
    restride::quantize(src, dst, &[1, 1, length], scales, options, on)
}

fn dequantize(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (shape, (block, scale)) = (draw.tokens(), block(draw));
    let scales = dense(scale, &restride::scales_shape(&shape, &block, false)?)?;
    restride::dequantize(
        draw.source(&shape)?,
        scales,
        &block,
        draw.destination(&shape)?,
        &DequantizeOptions::new(),
        on,
    )
}

fn route(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let ([tokens, width], (chosen, experts)) = (draw.tokens(), draw.pick(&[(2, 8), (8, 256)]));
    let (choices, rows) = ([tokens, chosen], tokens * chosen);
    let [order, places, offsets] =
        [&[rows][..], &choices, &[experts + 1]].map(|shape| dense_mut(I32, shape));
    let groups = Groups { order: order?, places: places?, offsets: offsets? };
    restride::group_by(draw.index(&choices)?, experts, 1, groups, Skipping::new(), on)?;
    let weights = Some(dense(draw.pick(&[F32, draw.dtypes[0]]), &choices)?);
    let (src, dst) = (draw.source(&[rows, width])?, draw.destination(&[tokens, width])?);
    restride::gather_sum(src, dense(I32, &choices)?, weights, dst, Skipping::new(), on)
}

fn ragged(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (batch, length, width) = (draw.size(7), draw.size(11), draw.pick(&[1, 64, 1024, 4096]));
    let (offsets, zero) = (draw.index(&[batch + 1])?, vec![0; draw.dtypes[1].size()]);
    let (packed, padded) = ([batch * length / 2, width], [batch, length, width]);
    untyped::to_padded(
        draw.source(&packed)?,
        offsets.clone(),
        draw.destination(&padded)?,
        &zero,
        PadSide::Right,
        on,
    )?;
    restride::from_padded(
        draw.source(&padded)?,
        offsets,
        draw.destination(&packed)?,
        PadSide::Right,
        on,
    )
}

fn scan(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let shape = [if draw.rng.bool() { 1 } else { draw.size(9) }, draw.size(18)];
    let items = (draw.source(&shape)?, draw.destination(&shape)?).into();
    untyped::scan(items, 1.into(), Operation::Sum, Scan::Inclusive, None, on)
}

fn select(draw: &mut Draw, on: &dyn Stream) -> Outcome {
    let (shape, zero) = ([draw.size(26)], vec![0; draw.dtypes[0].size()]);
    let (src, dst, flags) = (draw.source(&shape)?, draw.destination(&shape)?, dense(Bool, &shape)?);
    match draw.rng.u8(..7) {
        0 => untyped::select((src, dst).into(), Selection::Flagged(flags), count(), on),
        1 => untyped::select(
            (src, dst).into(),
            Selection::If(Comparison::Greater, &zero),
            count(),
            on,
        ),
        2 => untyped::unique((src, dst).into(), None, count(), on),
        3 => untyped::run_length_encode(src, dst, dense_mut(I64, &shape)?, count(), on),
        4 => untyped::run_length_decode(src, dense(I64, &shape)?, dst, count(), on),
        5 => {
            let keys = (dense(I64, &shape)?, dense_mut(I64, &shape)?).into();
            untyped::reduce_by_key(keys, (src, dst).into(), Operation::Sum, count(), on)
        }
        _ => untyped::nonzero(flags.unsqueeze(0)?, dense_mut(I64, &[shape[0], 2])?, count(), on),
    }
}
