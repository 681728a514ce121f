//! Scans along an axis, and what they promise of floats.

use bytemuck::Pod;
use fastrand::Rng;
use half::{bf16, f16};
use itertools::Itertools;
use num_complex::Complex;
use restride::functions::{Equal, Max, Operator, Product, Sum};
use restride::{
    Along, Dtype, Error, Host, Item, Layout, LayoutError, Scan, Tuned, View, ViewMut, in_place,
    scan_along, scan_by_key_along, widened,
};
use restride_tests::column::{Columns, Draw, addresses};
use restride_tests::custom::{Affine, Then};
use restride_tests::machine::Machine;
use restride_tests::{check, on_every_machine, reference};

use crate::scan::kind;

/// A shape, and how it is scanned.
struct Axes {
    shape: Vec<usize>,
    axis: usize,
    is_reversed: bool,
    /// That of the axes in memory.
    order: Vec<usize>,
}

impl Axes {
    /// The axis has the draw's length, and the others as many lines as keep the whole small.
    fn new(draw: &Draw, rng: &mut Rng) -> Self {
        let (mut shape, mut room) = (vec![], 60_000 / draw.len.max(100));
        for _ in 0..rng.usize(..4) {
            let extent = rng.choice([1, 2, 3, 8, 16, 24, 37, 64, 304]).unwrap().min(room.max(1));
            shape.push(extent);
            room /= extent;
        }
        let axis = rng.usize(..=shape.len());
        shape.insert(axis, draw.len);
        let mut order = (0..shape.len()).collect_vec();
        rng.shuffle(&mut order);
        Self { shape, axis, is_reversed: rng.u8(..4) == 0, order }
    }

    fn along(&self) -> Along {
        if self.is_reversed { Along::reversed(self.axis) } else { self.axis.into() }
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The row-major places of each line's items, in the order of the scan.
    fn lines(&self) -> Vec<Vec<usize>> {
        let places = Layout::row_major(&self.shape).unwrap();
        let places = if self.is_reversed { places.flip(self.axis).unwrap() } else { places };
        let last = (0..self.shape.len()).filter(|&k| k != self.axis).chain([self.axis]);
        let places = addresses(&places.permute(last.collect_vec()).unwrap());
        places.chunks(self.shape[self.axis].max(1)).map(Vec::from).collect()
    }

    /// In place, or with an output that mostly has the input's order.
    fn columns<T: Pod>(
        &self,
        machine: &dyn Machine,
        draw: &Draw,
        rng: &mut Rng,
        items: &[T],
    ) -> Columns<T> {
        let layout = draw.layout(rng, &self.shape, &self.order);
        let input = draw.laid_out(machine, rng, layout, items);
        let mut order = self.order.clone();
        if rng.u8(..4) == 0 {
            rng.shuffle(&mut order);
        }
        let layout = draw.layout(rng, &self.shape, &order);
        Columns(input, rng.bool().then(|| draw.laid_out(machine, rng, layout, &[])))
    }

    /// What a scan without keys gives for each line.
    fn results<T: Item + Pod>(
        &self,
        (machine, draw): (&dyn Machine, &Draw),
        items: &[T],
        operator: impl Operator<T>,
    ) -> Vec<Vec<(T, T)>> {
        let mut columns = self.columns(machine, draw, &mut draw.rng(), items);
        let stream = Tuned::new(machine, draw.policy());
        scan_along(columns.in_out(), self.along(), operator, Scan::Inclusive, &stream).unwrap();
        let results = columns.1.unwrap_or(columns.0).items();
        self.lines()
            .iter()
            .map(|line| line.iter().map(|&k| (items[k], results[k])).collect())
            .collect()
    }
}

/// `operator` must be exact on what `item` makes.
fn check_exactly<T: Item + Pod>(
    (machine, draw): (&dyn Machine, &Draw),
    item: fn(&mut Rng) -> T,
    (operator, combine): (impl Operator<T>, fn(T, T) -> T),
    kind: Scan<T>,
) -> Result<(), String> {
    let (rng, stream) = (&mut draw.rng(), Tuned::new(machine, draw.policy()));
    let axes = Axes::new(draw, rng);
    let items = (0..axes.len()).map(|_| item(rng)).collect_vec();
    let mut columns = axes.columns(machine, draw, rng, &items);

    let mut keys = vec![0_u16; items.len()];
    let outcome = if rng.bool() {
        let shape = axes.shape.iter().map(|&extent| if rng.u8(..3) == 0 { 1 } else { extent });
        let own = Layout::row_major(shape.collect_vec()).unwrap();
        let few = (0..own.len()).map(|_| u16::from(rng.usize(..=draw.longest) == 0)).collect_vec();
        keys = addresses(&own.broadcast(&axes.shape).unwrap()).iter().map(|&k| few[k]).collect();
        let layout = draw.layout(rng, own.shape(), &axes.order);
        let by = draw.laid_out(machine, rng, layout, &few);
        scan_by_key_along(by.view(), Equal, columns.in_out(), axes.along(), operator, kind, &stream)
    } else {
        scan_along(columns.in_out(), axes.along(), operator, kind, &stream)
    };
    outcome.map_err(|error| error.to_string())?;

    let mut wanted = items.clone();
    for line in axes.lines() {
        let segments = reference::runs(&line, |a, b| keys[a] == keys[b]);
        let own = line.iter().map(|&k| items[k]).collect_vec();
        let results = reference::scan(&own, &segments, kind, combine);
        line.iter().zip(results).for_each(|(&k, result)| wanted[k] = result);
    }
    columns.hold(&format!("the scan of {:?} along {:?}", axes.shape, axes.along()), &wanted)
}

fn an_operator_that_does_not_commute(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let kind = Scan::InclusiveFrom(Affine::random(&mut draw.rng()));
        check_exactly((machine, draw), Affine::random, (Then, |a, b| Then.combine(a, b)), kind)
    });
}
on_every_machine!(an_operator_that_does_not_commute, host: 300, emulator: 60, gpu: 1000);

fn narrow_integers(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        check_exactly(
            (machine, draw),
            |rng| rng.u16(..),
            (Sum, u16::wrapping_add),
            Scan::Exclusive(7),
        )
    });
}
on_every_machine!(narrow_integers, host: 300, emulator: 60, gpu: 1000);

/// Neighbouring lines go as one word only if that is aligned, counted from the last of them.
fn lines_that_run_backwards(machine: &dyn Machine, skews: [usize; 2]) {
    let layout = Layout::row_major([300, 64]).unwrap().flip(1).unwrap();
    for skew in skews {
        let mut items = machine.upload(bytemuck::cast_slice(&vec![1_u16; layout.len()]), skew);
        let matrix = ViewMut::new(items.buffer_mut::<u16>(), layout.clone()).unwrap();
        scan_along(in_place(matrix), 0, Sum, Scan::Exclusive(7), machine).unwrap();
        let wanted = (0..layout.len()).map(|k| 7 + (k / 64) as u16);
        assert!(items.download::<u16>().into_iter().eq(wanted), "at a skew of {skew}");
    }
}
on_every_machine!(lines_that_run_backwards, host: [0, 2], emulator: [0, 2], gpu: [0, 2]);

/// The emulator would compile its kernels again for each kind.
fn floats_that_are_whole(machine: &dyn Machine, (cases, is_varied): (u64, bool)) {
    check(cases, |draw: &Draw| {
        let kind = if is_varied { kind(&mut draw.rng(), 3.0) } else { Scan::Exclusive(3.0) };
        check_exactly((machine, draw), |rng| f32::from(rng.i8(-9..9)), (Sum, |a, b| a + b), kind)
    });
}
on_every_machine!(floats_that_are_whole, host: (600, true), emulator: (60, false), gpu: (1000, true));

fn sums_never_fall_and_zeros_change_nothing(machine: &dyn Machine, cases: u64) {
    check(cases, |draw: &Draw| {
        let rng = &mut draw.rng();
        let axes = Axes::new(draw, rng);
        // Some items are too small to change a sum, so that only rounding could.
        let sizes = [0.0, 0.0, 1e-9, 1e-4, 0.1, 0.1, 3.0];
        let items = (0..axes.len()).map(|_| rng.choice(sizes).unwrap() * rng.f32()).collect_vec();
        axes.results((machine, draw), &items, Sum).iter().try_for_each(|line| is_trustworthy(line))
    });
}
on_every_machine!(sums_never_fall_and_zeros_change_nothing, host: 300, emulator: 80, gpu: 1000);

/// Takes each item of a line with its sum.
fn is_trustworthy(line: &[(f32, f32)]) -> Result<(), String> {
    let mut exact = f64::from(line[0].0);
    for (k, (&(_, before), &(item, after))) in line.iter().tuple_windows().enumerate() {
        exact += f64::from(item);
        let is_near = (f64::from(after) - exact).abs() <= 1e-3 * exact;
        if after < before || (item == 0.0 && after != before) || !is_near {
            return Err(format!("at {k}, {before} + {item} gives {after}, and should be {exact}"));
        }
    }
    Ok(())
}

/// One line, two that interleave, and unless they are very long so many as fill most of a warp. Under
/// these settings each has many groups of tiles.
fn long_lines<T: Item + Pod>(
    (machine, settings): (&dyn Machine, &str),
    line: &[T],
    operator: impl Operator<T> + Copy,
) -> Vec<Vec<(T, T)>> {
    let longest = if settings == SMALL_TILES { 6000 } else { 300_000 };
    let wide = (line.len() <= longest).then_some(80 / size_of::<T>().min(4));
    let mut draw = Draw::new(line.len(), 1);
    draw.settings = settings.into();
    let of_width = |width| {
        let axes =
            Axes { shape: vec![line.len(), width], axis: 0, is_reversed: false, order: vec![0, 1] };
        let items = line.iter().flat_map(|&item| std::iter::repeat_n(item, width)).collect_vec();
        axes.results((machine, &draw), &items, operator)
    };
    [1, 2].into_iter().chain(wide).flat_map(of_width).collect()
}

const SMALL_TILES: &str = "scan_threads=64,scan_thread_bytes=32";

fn long_sums_never_fall(machine: &dyn Machine, (len, settings): (usize, &str)) {
    let line =
        (0..len).map(|k| if k % 16 == 0 { 0.0 } else { 0.1 * (1 + k % 3) as f32 }).collect_vec();
    for line in [&line[..], &line[..len / 20]] {
        let sums = long_lines((machine, settings), line, Sum);
        sums.iter().for_each(|it| is_trustworthy(it).unwrap());
    }
}
on_every_machine!(
    long_sums_never_fall,
    host: (100_000, "host_thread_bytes=4096"),
    emulator: (100_000, super::SMALL_TILES),
    gpu: (4_000_000, "")
);

fn halves_add_up_in_singles(machine: &dyn Machine, settings: &str) {
    for line in long_lines((machine, settings), &[bf16::ONE; 1000], Sum) {
        let wanted = (1..=1000).map(|k| bf16::from_f32(k as f32));
        assert!(line.iter().map(|&(_, sum)| sum).eq(wanted));
    }
    for line in
        long_lines((machine, settings), &[60000.0, 60000.0, -60000.0].map(f16::from_f32), Sum)
    {
        assert_eq!(
            line.iter().map(|(_, sum)| sum.to_f32()).collect_vec(),
            [6e4, f32::INFINITY, 6e4]
        );
    }
}
on_every_machine!(halves_add_up_in_singles, host: "", emulator: super::SMALL_TILES, gpu: "");

fn products_keep_their_exponent_apart(machine: &dyn Machine, (len, settings): (usize, &str)) {
    let on = (machine, settings);
    for zero in [0, len / 2] {
        let line = (0..len).map(|k| if k == zero { 0.0 } else { 1.5_f32 }).collect_vec();
        for results in long_lines(on, &line, Product) {
            assert!(results[zero..].iter().all(|&(_, product)| product == 0.0));
            assert!(results[..zero].iter().all(|&(_, product)| product >= 1.5));
        }
    }
    let there_and_back = [0.25_f32, 4.0].map(|factor| vec![factor; len / 2]).concat();
    assert!(long_lines(on, &there_and_back, Product).iter().all(|line| line[len - 1].1 == 1.0));

    let turning = (0..len).map(|k| if k == 0 { Complex::ZERO } else { Complex::new(3.0_f32, 4.0) });
    let results = long_lines(on, &turning.collect_vec(), Product);
    assert!(results.iter().flatten().all(|&(_, product)| product == Complex::ZERO));
    for line in long_lines(on, &[2.0, 0.0, f32::INFINITY, 1.0], Product) {
        assert!(line[1].1 == 0.0 && line[2].1.is_nan() && line[3].1.is_nan());
    }
}
on_every_machine!(
    products_keep_their_exponent_apart,
    host: (300_000, "host_thread_bytes=4096"),
    emulator: (6000, super::SMALL_TILES),
    gpu: (300_000, "")
);

fn a_wider_output_holds_the_sums(machine: &dyn Machine, _: ()) {
    let (input, mut output) =
        (machine.upload(&[200, 1, 100, 0, 50, 1], 1), machine.upload(&[9; 24], 0));
    let (columns, rows) =
        (Layout::column_major([2, 3]).unwrap(), Layout::row_major([2, 3]).unwrap());
    let input = View::new(input.buffer::<u8>(), columns).unwrap();
    let items = widened(input, ViewMut::new(output.buffer_mut::<u32>(), rows).unwrap());
    scan_along(items, 1, Sum, Scan::Inclusive, machine).unwrap();
    assert_eq!(output.download::<u32>(), [200, 300, 350, 1, 1, 2]);
}
on_every_machine!(a_wider_output_holds_the_sums, host: (), emulator: (), gpu: ());

#[test]
fn a_type_holds_those_that_numpy_casts_to_it_safely() {
    let held = |dtype: Dtype| Dtype::ALL.iter().filter(|&&other| dtype.holds(other)).join(" ");
    assert_eq!(held(Dtype::U16), "u8 u16 bool");
    assert_eq!(held(Dtype::I32), "u8 u16 i8 i16 i32 bool");
    assert_eq!(held(Dtype::Bf16), "u8 i8 bf16 bool f8e4m3 f8e5m2 f8e8m0");
    assert_eq!(held(Dtype::F16), "u8 i8 f16 bool f8e4m3 f8e5m2");
    assert_eq!(held(Dtype::C64), "u8 u16 i8 i16 f16 bf16 f32 bool f8e4m3 f8e5m2 c64 f8e8m0");
    assert_eq!(held(Dtype::Bool), "bool");
    assert!(Dtype::ALL.iter().all(|&it| it.holds(it) && Dtype::F64.holds(it) != it.is_complex()));
}

#[test]
fn bad_input_is_refused_with_nothing_written() {
    let (host, input, mut output) = (&Host::new(), [1_i32; 6], [7_i32; 6]);
    let mut refusal = |shape: [usize; 2], keys: [usize; 2], axis: usize| {
        let view = |shape| View::new(&input, Layout::row_major(shape).unwrap()).unwrap();
        let output = ViewMut::new(&mut output, Layout::row_major([2, 3]).unwrap()).unwrap();
        let items = (view(shape), output);
        match scan_by_key_along(view(keys), Equal, items, axis, Max, Scan::Inclusive, host) {
            Err(Error::Layout(error)) => error,
            other => panic!("{other:?}"),
        }
    };
    assert!(matches!(refusal([2, 3], [1, 3], 2), LayoutError::NoSuchAxis { .. }));
    assert!(matches!(refusal([1, 3], [1, 3], 0), LayoutError::Shape { .. }));
    assert!(matches!(refusal([2, 3], [3, 2], 0), LayoutError::Shape { .. }));
    let narrowed = scan_along(widened(&[1_i64; 6], &mut output), 0, Sum, Scan::Inclusive, host);
    assert!(matches!(narrowed, Err(Error::Dtype { .. })));
    let scalar = ViewMut::new(&mut output, Layout::row_major([]).unwrap()).unwrap();
    assert!(scan_along(in_place(scalar), 0, Sum, Scan::Inclusive, host).is_err());
    assert_eq!(output, [7; 6]);
}

#[test]
fn the_hosts_floats_do_not_depend_on_its_threads() {
    check(40, |draw: &Draw| {
        let rng = &mut draw.rng();
        let mut draw = draw.clone();
        draw.len = rng.usize(60_000..200_000);
        let keys = draw.runs(rng, |rng| rng.u8(..));
        let items = (0..draw.len).map(|_| rng.f32() - 0.3).collect_vec();
        let kind = kind(rng, 0.5);
        let results = [Host::single_threaded(), Host::new()].map(|host| {
            let (host, mut sums) = (Tuned::new(host, draw.policy()), vec![0.0_f32; 3 * draw.len]);
            let (plain, rest) = sums.split_at_mut(draw.len);
            let (keyed, totals) = rest.split_at_mut(draw.len);
            restride::scan((&items, plain), Sum, kind, &host).unwrap();
            restride::scan_by_key(&keys, Equal, (&items, keyed), Sum, kind, &host).unwrap();
            let by = (&keys, &mut [0_u8; 0]);
            restride::reduce_by_key(by, Equal, (&items, totals), Sum, &mut [0], &host).unwrap();
            sums
        });
        restride_tests::same("the sums", &results[0], &results[1])
    });
}

#[test]
fn an_operator_that_panics_stops_every_thread() {
    struct Fails;
    // SAFETY: it never runs on a GPU.
    unsafe impl Operator<u32> for Fails {
        const CUDA: &str = "";

        fn combine(&self, _: u32, later: u32) -> u32 {
            assert_ne!(later, 70_000);
            0
        }
    }
    let mut items = (0..1 << 20).collect_vec();
    let scan = || restride::scan(in_place(&mut items), Fails, Scan::Inclusive, &Host::new());
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(scan)).is_err());
}
