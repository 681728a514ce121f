//! Other crates' arrays and numbers.

use half::f16;
use itertools::Itertools;
use ndarray::{Array, Array2, ArrayD, Axis, IxDyn, Slice, s};
use num_complex::Complex;
use restride::functions::{Equal, NonZero, Product, Sum};
use restride::{Host, Scan};
use restride_tests::column::Draw;
use restride_tests::machine::Machine;
use restride_tests::{on_every_machine, seed};

use crate::scan::check_scan;
use crate::select::check_select_if;

/// An array of this shape, with its axes in any order, stepped and flipped.
fn scrambled(rng: &mut fastrand::Rng, shape: &[usize]) -> ArrayD<u16> {
    let mut order = (0..shape.len()).collect_vec();
    rng.shuffle(&mut order);
    let steps = shape.iter().map(|_| rng.choice([1_isize, 1, -1, 2, -3]).unwrap()).collect_vec();
    let stored = order.iter().map(|&k| shape[k] * steps[k].unsigned_abs()).collect_vec();
    let back = (0..shape.len()).sorted_by_key(|&k| order[k]).collect_vec();
    let mut array = Array::from_shape_simple_fn(IxDyn(&stored), || rng.u16(..)).permuted_axes(back);
    array.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.index()]));
    array
}

#[test]
fn ndarray_views_of_any_strides_copy_as_assign_does() {
    let rng = &mut fastrand::Rng::with_seed(seed());
    for rank in (0..5).cycle().take(500) {
        let shape = (0..rank).map(|_| rng.choice([0, 1, 2, 3, 3, 5, 17]).unwrap()).collect_vec();
        let (src, mut dst) = (scrambled(rng, &shape), scrambled(rng, &shape));
        let views = (src.view().try_into().unwrap(), dst.view_mut().try_into().unwrap());
        restride::copy(views.0, views.1, &Host::new()).unwrap();
        assert_eq!(src, dst, "{:?} to {:?}", src.strides(), dst.strides());
    }
}

#[test]
fn interleaved_ndarray_views_are_used_by_several_threads_at_once() {
    let [red, green] =
        [1, 2].map(|k| Array2::from_shape_fn((300, 200), |(y, x)| (k * y + x) as u8));
    let mut image = Array::from_elem((200, 300, 3), 7_u8);
    let (first, second, third) =
        image.multi_slice_mut((s![.., .., 0], s![.., .., 1], s![.., .., 2]));
    let mut blue = Array2::zeros((200, 300));
    let copies = [(red.t(), first), (green.t(), second), (third.view(), blue.view_mut())];
    std::thread::scope(|scope| {
        for (src, mut dst) in copies {
            scope.spawn(move || {
                for _ in 0..50 {
                    let dst = dst.view_mut().try_into().unwrap();
                    restride::copy(src.try_into().unwrap(), dst, &Host::new()).unwrap();
                }
            });
        }
    });
    assert_eq!(image.axis_iter(Axis(2)).collect_vec(), [red.t(), green.t(), blue.view()]);
    assert!(blue.iter().all(|&value| value == 7));
}

#[test]
fn one_part_of_an_ndarray_is_copied_to_another_that_it_interleaves_with() {
    let mut array =
        Array::from_iter((0..8).map(|k| Complex::new(f16::from_f32(k as f32), f16::ONE)));
    let (even, odd) = array.multi_slice_mut((s![..;-2], s![..;2]));
    restride::copy(even.view().try_into().unwrap(), odd.try_into().unwrap(), &Host::new()).unwrap();
    assert_eq!(array.mapv(|z| z.re.to_f32()).to_vec(), [7., 1., 5., 3., 3., 5., 1., 7.]);
}

fn complex_numbers(machine: &dyn Machine, _: ()) {
    macro_rules! check {
        ($($type:ident)*) => {$(
            let draw = &Draw::new(600, 4);
            let keys = (0..600_u32).map(|k| k / 5).collect_vec();
            let mut rng = draw.rng();
            let mut part = move || rng.choice([-2.0, -1.0, 0.5, 3.0]).unwrap();
            let items = (0..600).map(|_| Complex::<$type>::new(part(), part())).collect_vec();
            let sparse = items.iter().map(|z| z - items[0]).collect_vec();
            let keys = Some((&keys[..], Equal));
            let input = (&items[..], Scan::Inclusive);
            let ones = (&[1_u32; 600][..], Scan::Inclusive);
            let outcomes = [
                check_scan(machine, draw, keys, input, (Sum, |a, b| a + b)),
                check_scan(machine, draw, keys, input, (Product, |a, b| a * b)),
                check_scan(machine, draw, Some((&items[..], Equal)), ones, (Sum, |a, b| a + b)),
                check_select_if(machine, draw, &sparse, NonZero, |&z| z != Complex::ZERO),
            ];
            assert_eq!(outcomes, [const { Ok(()) }; 4], stringify!($type));
        )*};
    }
    check!(f32 f64);
}
on_every_machine!(complex_numbers, host: (), emulator: (), gpu: ());
