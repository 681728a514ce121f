//! Each method against candle's own operation.

use candle_core::{D, DType, Device, Result, Tensor, Var};
use restride::PadSide;
use restride_candle::Restride;

#[track_caller]
fn assert_same(ours: Result<Tensor>, theirs: Result<Tensor>) {
    let [ours, theirs] = [ours, theirs].map(|tensor| {
        let tensor = tensor.unwrap();
        let numbers = tensor.to_dtype(DType::F32).and_then(|it| it.flatten_all()?.to_vec1::<f32>());
        (tensor.dims().to_vec(), tensor.dtype(), numbers.unwrap())
    });
    assert_eq!(ours, theirs);
}

fn numbers(shape: &[usize], device: &Device) -> Result<Tensor> {
    let items = (0..shape.iter().product()).map(|k: usize| (k * 7 % 5) as f32);
    Tensor::from_iter(items, device)?.reshape(shape)
}

fn every_method(device: &Device) -> Result<()> {
    let (whole, floats) =
        (numbers(&[4, 9, 6], device)?, [DType::BF16, DType::F16, DType::F32, DType::F64]);
    for dtype in floats.into_iter().chain([DType::U8, DType::U32, DType::I64]) {
        let whole = whole.to_dtype(dtype)?;
        let views = [
            whole.clone(),
            whole.narrow(1, 2, 5)?.permute((2, 0, 1))?,
            whole.narrow(0, 1, 1)?.expand((3, 9, 6))?,
        ];
        for (view, dim) in views.iter().flat_map(|view| (0..3).map(move |dim| (view, dim))) {
            assert!(view.fast_contiguous()?.is_contiguous());
            assert_same(view.fast_contiguous(), view.contiguous());
            // On a GPU candle lacks some casts.
            let on_cpu = view.to_device(&Device::Cpu)?;
            assert_same(view.fast_to_dtype(floats[dim]), on_cpu.to_dtype(floats[dim]));
            let parts = [view.clone(), view.narrow(dim, 1, 2)?];
            assert_same(Tensor::fast_cat(&parts, dim), Tensor::cat(&parts, dim));
            assert_same(view.fast_pad_with_zeros(dim, 2, 1), view.pad_with_zeros(dim, 2, 1));
            assert_same(view.fast_pad_with_same(dim, 0, 3), view.pad_with_same(dim, 0, 3));
            // On a GPU candle's own takes only the last axis of a contiguous tensor.
            let lines = view.to_dtype(DType::F32)?.transpose(dim, 2)?.contiguous()?;
            let sums = lines.cumsum(2)?.transpose(dim, 2)?.to_dtype(dtype);
            assert_same(view.fast_cumsum(dim), sums);
        }
    }

    // A cache of [blocks, heads, places, dim], in slots of a block and a place.
    let cache = Tensor::zeros((3, 2, 4, 5), DType::BF16, device)?.transpose(1, 2)?;
    let (slots, rows) = (Tensor::new(&[7_u32, 0, 2], device)?, numbers(&[3, 2, 5], device)?);
    cache.write_slots(&slots, 2, &rows)?;
    let by_slot = || cache.reshape((12, 2, 5));
    let zeros = Tensor::zeros((12, 2, 5), DType::BF16, device)?;
    assert_same(by_slot(), zeros.index_add(&slots, &rows.to_dtype(DType::BF16)?, 0));
    assert_same(cache.read_slots(&slots, 2), by_slot()?.index_select(&slots, 0));
    assert_same(cache.read_slots(&Tensor::new(&[-1_i64], device)?, 2), zeros.narrow(0, 0, 1));
    cache.copy_slots(&Tensor::new(&[0_u32], device)?, &Tensor::new(&[2_u32], device)?, 1)?;
    assert_same(cache.get(2), cache.get(0));

    let rows = Tensor::new(&[[448.0_f32, -1.0], [2.0, -1792.0]], device)?;
    let (codes, scales) = rows.quantize_fp8(&[1, restride::WHOLE_AXIS])?;
    assert_eq!(scales.to_vec2::<f32>()?, [[1.0], [4.0]]);
    assert_same(codes.dequantize_blocks(&scales, &[1, 2], DType::F32), Ok(rows));
    routing(device)
}

fn routing(device: &Device) -> Result<()> {
    let (rows, keys) = (numbers(&[3, 2], device)?, Tensor::new(&[[2_i64, -1], [0, 2]], device)?);
    let [order, places, offsets] = keys.group_by(3, 1)?;
    assert_eq!([order.to_vec1::<i32>()?, offsets.to_vec1()?], [[2, 0, 3, -1], [0, 1, 1, 3]]);
    let weights = Tensor::new(&[[2.0_f32, 9.0], [1.0, 10.0]], device)?;
    assert_eq!(
        rows.gather_sum(&places, Some(&weights))?.to_vec2::<f32>()?,
        [[8.0, 2.0], [30.0, 2.0]]
    );

    let padded = rows.to_padded(&offsets, 2, PadSide::Left)?;
    assert_same(padded.get(0), rows.narrow(0, 0, 1)?.pad_with_zeros(0, 1, 0));
    assert_same(padded.to_packed(&offsets, 3, PadSide::Left), Ok(rows.clone()));
    assert_same(rows.select_flagged(&Tensor::new(&[0_u8, 1, 1], device)?), rows.narrow(0, 1, 2));
    assert_eq!(keys.nonzero()?.to_vec2::<i64>()?, [[0, 0], [0, 1], [1, 1]]);
    Ok(())
}

#[test]
fn on_the_cpu() -> Result<()> {
    every_method(&Device::Cpu)
}

#[test]
#[ignore = "needs a GPU, and the feature cuda"]
fn on_a_gpu() -> Result<()> {
    every_method(&Device::new_cuda(0)?)
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    let (tensor, slots) = (numbers(&[3, 2], &Device::Cpu)?, Tensor::new(&[3_u32], &Device::Cpu)?);
    for (error, words) in [
        (Var::from_tensor(&tensor)?.fast_cumsum(D::Minus1).err(), "no gradients"),
        (Tensor::fast_cat(&[&tensor, &tensor.t()?], 0).err(), "piece 1"),
        (tensor.fast_pad_with_zeros(0, usize::MAX, 1).err(), "overflows"),
        (tensor.read_slots(&slots, 1).err(), "there are 3 rows"),
        (tensor.write_slots(&slots, 1, &tensor.narrow(0, 0, 1)?).err(), "shares its storage"),
    ] {
        assert!(error.as_ref().is_some_and(|it| it.to_string().contains(words)), "{error:?}");
    }
    Ok(())
}
