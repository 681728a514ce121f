//! The workloads of grouping by key, dispatch, weighted sums, ragged batches and masks.

use half::bf16;
use itertools::{Itertools, iproduct};
use restride::{Count, Groups, Indexing, PadSide, Policy, Skipping};

use crate::data::{Array, Number, noise};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

const EXPERTS: usize = 256;
const CHOSEN: usize = 8;
/// The numbers of a token.
const WIDTH: usize = 7168;
/// The numbers of a padded batch, or of the rows under a mask.
const NUMBERS: usize = 1 << 27;

pub fn groups() -> Vec<Group> {
    let tokens = [32, 512, 8192];
    let sorts = iproduct!(tokens, [EXPERTS, 1]).map(|(tokens, used)| group_by(tokens, used));
    let batches = iproduct!([true, false], [2048, 64], [1, 8])
        .map(|(pads, width, tail)| ragged(pads, width, tail));
    vec![
        Group::of(
            "experts",
            [sorts.collect(), tokens.map(dispatch).into(), tokens.map(gather_sum).into()],
        ),
        Group::of("ragged batches", [batches.collect()]),
        Group::of("masks", [vec![rows_by_mask(2048), rows_by_mask(8), nonzero()]]),
    ]
}

fn numbers(len: usize) -> Vec<bf16> {
    (0..len).map(|k| bf16::from_small(noise(k))).collect()
}

/// The keys name `used` of the experts.
fn group_by(tokens: usize, used: usize) -> Box<dyn Workload> {
    Box::new((
        format!("group_by_{tokens}_into_{used}"),
        move |device: &Device, policies: &[Policy]| {
            let (len, mut rng) = (tokens * CHOSEN, fastrand::Rng::with_seed(1));
            let keys = (0..len).map(|_| rng.i32(0..used as i32)).collect_vec();
            let sorted = (0..len as i32).sorted_by_key(|&k| keys[k as usize]).collect_vec();
            let inverse = (0..len as i32).sorted_by_key(|&row| sorted[row as usize]).collect_vec();
            let keys = Array::from_slice(device, &keys)?;

            let bench = Bench::new(device, "group_by", 3 * keys.bytes())?;
            bench.each(policies, |stream| {
                let (mut order, mut places) =
                    (Array::zeroed(device, len)?, Array::zeroed(device, len)?);
                let mut offsets = Array::zeroed(device, EXPERTS + 1)?;
                let timing = bench.time(|| {
                    let outputs =
                        Groups::new(order.buffer_mut(), places.buffer_mut(), offsets.buffer_mut());
                    Ok(restride::group_by(
                        keys.buffer(),
                        EXPERTS,
                        1,
                        outputs,
                        Skipping::new(),
                        stream,
                    )?)
                })?;
                Ok((timing, order.repeats(&sorted)? && places.repeats(&inverse)?))
            })
        },
    ))
}

/// A row for each expert of each token.
fn shuffled_places(tokens: usize) -> Vec<i32> {
    let mut places = (0..(tokens * CHOSEN) as i32).collect_vec();
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    places
}

/// Each token goes to its places. All tokens are alike.
fn dispatch(tokens: usize) -> Box<dyn Workload> {
    Box::new((format!("dispatch_{tokens}"), move |device: &Device, policies: &[Policy]| {
        let (places, row) = (Array::from_slice(device, &shuffled_places(tokens))?, numbers(WIDTH));
        let src = Array::cycled(device, &row, tokens * WIDTH)?;
        let bench = Bench::new(device, "dispatch", (1 + CHOSEN) * src.bytes())?;
        bench.each(policies, |stream| {
            let mut rows = Array::zeroed(device, places.len * WIDTH)?;
            let timing = bench.time(|| {
                let (src, dst) =
                    (src.view(&[tokens, 1, WIDTH])?, rows.view_mut(&[places.len, WIDTH])?);
                let indexing = Indexing::new().dst(places.view(&[tokens, CHOSEN])?, 1);
                Ok(restride::copy_indexed(&[src], &mut [dst], indexing, stream)?)
            })?;
            Ok((timing, rows.repeats(&row)?))
        })
    }))
}

/// All rows are alike, and each token's weights add up to one.
fn gather_sum(tokens: usize) -> Box<dyn Workload> {
    Box::new((format!("gather_sum_{tokens}"), move |device: &Device, policies: &[Policy]| {
        let (terms, row) = ([tokens, CHOSEN], numbers(WIDTH));
        let places = Array::from_slice(device, &shuffled_places(tokens))?;
        let rows = Array::cycled(device, &row, places.len * WIDTH)?;
        let weights = Array::cycled(device, &[0.1875_f32, 0.0625], places.len)?;

        let bench = Bench::new(device, "gather_sum", rows.bytes() + rows.bytes() / CHOSEN)?;
        bench.each(policies, |stream| {
            let mut sums = Array::zeroed(device, tokens * WIDTH)?;
            let timing = bench.time(|| {
                let (src, dst) =
                    (rows.view(&[places.len, WIDTH])?, sums.view_mut(&[tokens, WIDTH])?);
                let weights = Some(weights.view(&terms)?.into_untyped());
                Ok(restride::gather_sum(
                    src,
                    places.view(&terms)?,
                    weights,
                    dst,
                    Skipping::new(),
                    stream,
                )?)
            })?;
            Ok((timing, sums.repeats(&row)?))
        })
    }))
}

/// A sequence's share of the padded length is a uniform number to the power `tail`.
fn ragged(pads: bool, width: usize, tail: i32) -> Box<dyn Workload> {
    const LENGTH: usize = 512;
    let verb = if pads { "to_padded" } else { "from_padded" };
    Box::new((format!("{verb}_{width}_tail{tail}"), move |device: &Device, policies: &[Policy]| {
        let (batch, mut rng) = (NUMBERS / LENGTH / width, fastrand::Rng::with_seed(1));
        let (mut offsets, mut padded, mut packed) = (vec![0], numbers(NUMBERS), Vec::new());
        for sequence in padded.chunks_mut(LENGTH * width) {
            let (own, padding) =
                sequence.split_at_mut((rng.f64().powi(tail) * LENGTH as f64) as usize * width);
            packed.extend_from_slice(own);
            padding.fill(bf16::ONE);
            offsets.push(packed.len() / width);
        }
        let mut sides =
            [(&packed, &[offsets[batch], width][..]), (&padded, &[batch, LENGTH, width])];
        sides.rotate_left(usize::from(!pads));
        let [(given, from), (wanted, to)] = sides;
        let (src, offsets) =
            (Array::from_slice(device, given)?, Array::from_slice(device, &offsets)?);

        let bench = Bench::new(device, verb, size_of_val(&packed[..]) + size_of_val(&wanted[..]))?;
        bench.each(policies, |stream| {
            let mut output = Array::zeroed(device, wanted.len())?;
            let timing = bench.time(|| {
                let (src, offsets, dst) = (src.view(from)?, offsets.buffer(), output.view_mut(to)?);
                Ok(match pads {
                    true => {
                        restride::to_padded(src, offsets, dst, bf16::ONE, PadSide::Right, stream)
                    }
                    false => restride::from_padded(src, offsets, dst, PadSide::Right, stream),
                }?)
            })?;
            Ok((timing, output.repeats(wanted)?))
        })
    }))
}

/// One in `sparsity` is set.
fn flags(len: usize, sparsity: u8) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| u8::from(rng.u8(..sparsity) == 0)).collect()
}

fn rows_by_mask(width: usize) -> Box<dyn Workload> {
    Box::new((format!("rows_by_mask_{width}"), move |device: &Device, policies: &[Policy]| {
        let (rows, mask) = (numbers(NUMBERS), flags(NUMBERS / width, 2));
        let kept =
            rows.chunks(width).zip(&mask).filter(|&(_, &flag)| flag != 0).flat_map(|(row, _)| row);
        let wanted = kept.copied().collect_vec();
        let (rows, mask) = (Array::from_slice(device, &rows)?, Array::from_slice(device, &mask)?);

        let bench = Bench::new(device, "select", mask.bytes() + 2 * size_of_val(&wanted[..]))?;
        bench.each(policies, |stream| {
            let (mut output, mut count) =
                (Array::zeroed(device, wanted.len())?, Count::new(stream)?);
            let timing = bench.time(|| {
                let sides = (
                    rows.view(&[mask.len, width])?,
                    output.view_mut(&[wanted.len() / width, width])?,
                );
                Ok(restride::select_flagged::<_, u8>(sides, mask.buffer(), &mut count, stream)?)
            })?;
            Ok((
                timing,
                count.get(stream)? == (wanted.len() / width) as u64 && output.repeats(&wanted)?,
            ))
        })
    }))
}

fn nonzero() -> Box<dyn Workload> {
    Box::new(("nonzero".to_owned(), move |device: &Device, policies: &[Policy]| {
        let (shape, mask) = ([64, 1024, 1024], flags(1 << 26, 10));
        let coordinates = |k: usize| [k >> 20, k >> 10 & 1023, k & 1023].map(|it| it as i64);
        let wanted = mask.iter().positions(|&flag| flag != 0).flat_map(coordinates).collect_vec();
        let (mask, found) = (Array::from_slice(device, &mask)?, wanted.len() / shape.len());

        let bench = Bench::new(device, "nonzero", mask.bytes() + size_of_val(&wanted[..]))?;
        bench.each(policies, |stream| {
            let (mut output, mut count) =
                (Array::zeroed(device, wanted.len())?, Count::new(stream)?);
            let timing = bench.time(|| {
                Ok(restride::nonzero::<u8>(
                    mask.view(&shape)?,
                    output.view_mut(&[found, shape.len()])?,
                    &mut count,
                    stream,
                )?)
            })?;
            Ok((timing, count.get(stream)? == found as u64 && output.repeats(&wanted)?))
        })
    }))
}
