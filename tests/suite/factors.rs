//! Conversions on random layouts, with factors that are views, at any address and in any memory.

use bytemuck::Pod;
use fastrand::Rng;
use itertools::{Itertools, izip};
use restride::Dtype::{
    self, Bf16, C64, C128, F8E4M3, F8E5M2, F16, F32, F64, I8, I16, I32, U8, U64,
};
use restride::{
    ConvertOptions, Error, Factor, Host, Layout, Number, Tuned, Untyped, View, ViewMut, untyped,
};
use restride_tests::emulator::Emulator;
use restride_tests::machine::{Block, Machine};
use restride_tests::numbers::{Rule, part_of};
use restride_tests::recipe::Recipe;
use restride_tests::{check, noise, on_every_machine, same};

/// A type, and whether its bytes are swapped.
type Format = (Dtype, bool);

#[derive(Clone, Copy)]
enum Kind {
    Absent,
    Constant(f64),
    View(Format),
}

use Kind::{Absent, Constant};

/// Each is many kernels, so the machines that compile take the first few.
const CONVERSIONS: [([Format; 2], [Kind; 3]); 9] = [
    ([(Bf16, false), (F8E4M3, false)], [Absent, Absent, Kind::View((F32, false))]),
    ([(U8, false), (F32, true)], [Kind::View((F16, true)), Kind::View((I8, false)), Constant(3.0)]),
    ([(I16, true), (F16, false)], [Absent; 3]),
    ([(C64, true), (C128, false)], [Constant(0.25), Kind::View((F64, false)), Absent]),
    ([(F32, false), (Bf16, false)], [Absent; 3]),
    ([(F8E5M2, false), (Bf16, false)], [Kind::View((Bf16, false)), Absent, Absent]),
    ([(I32, false), (U64, false)], [Constant(0.25), Constant(3.0), Absent]),
    ([(F64, false), (F64, true)], [Absent; 3]),
    ([(F64, false), (I8, false)], [Absent; 3]),
];

/// Numbers that are noise, on a machine and here.
struct Operand {
    format: Format,
    layout: Layout,
    bytes: Vec<u8>,
    block: Block,
}

impl Operand {
    fn new(
        format: Format,
        layout: Layout,
        rng: &mut Rng,
        put: impl Fn(&[u8], usize) -> Block,
    ) -> Self {
        let (size, bytes) =
            (format.0.size(), noise(rng.u64(..), layout.span().end * format.0.size()));
        let skew = match rng.u8(..16) {
            0 => rng.usize(..32),
            1..4 => size * rng.usize(..8),
            _ => 0,
        };
        Self { format, layout, block: put(&bytes, skew), bytes }
    }

    fn view(&self) -> View<'_, Untyped> {
        let view = View::of_dtype(self.block.buffer(), self.format.0, self.layout.clone()).unwrap();
        if self.format.1 { view.byte_swapped().unwrap() } else { view }
    }

    fn view_mut(&mut self) -> ViewMut<'_, Untyped> {
        let view = ViewMut::of_dtype(self.block.buffer_mut(), self.format.0, self.layout.clone());
        if self.format.1 { view.and_then(ViewMut::byte_swapped) } else { view }.unwrap()
    }

    /// From the order in memory to this machine's, or back.
    fn reorder(&self, number: &mut [u8]) {
        let parts = number.chunks_mut(part_of(self.format.0).size());
        parts.filter(|_| self.format.1).for_each(<[u8]>::reverse);
    }

    /// Where the number of an index starts, if the operand is broadcast to that.
    fn start(&self, index: &[usize]) -> usize {
        let axes = izip!(self.layout.shape().iter().rev(), self.layout.strides().iter().rev());
        let moves = axes
            .zip(index.iter().rev())
            .map(|((&extent, stride), &k)| (k % extent) as isize * stride);
        self.layout.offset().wrapping_add_signed(moves.sum()) * self.format.0.size()
    }

    fn number<const N: usize>(&self, index: &[usize]) -> [u8; N] {
        let (mut number, size) = ([0; N], self.format.0.size());
        number[..size].copy_from_slice(&self.bytes[self.start(index)..][..size]);
        self.reorder(&mut number[..size]);
        number
    }
}

/// One that broadcasts to `shape`, and is in some order, flipped here and there.
fn layout_of_factors(shape: &[usize], rng: &mut Rng) -> Layout {
    let (odds, skipped) = (rng.u8(1..5), rng.usize(..=shape.len()) * rng.usize(..2));
    let shape =
        shape[skipped..].iter().map(|&n| if rng.u8(..odds) == 0 { n } else { 1 }).collect_vec();
    let dense = if rng.bool() { Layout::row_major(&shape) } else { Layout::column_major(&shape) };
    let flipped = (0..shape.len()).filter(|_| rng.u8(..6) == 0);
    flipped.fold(dense.unwrap(), |layout, axis| layout.flip(axis).unwrap())
}

fn check_layouts(
    machine: &dyn Machine,
    recipe: &Recipe,
    kinds: usize,
    seed: u64,
) -> Result<(), String> {
    let (rng, [src, dst]) = (&mut Rng::with_seed(seed), recipe.case().layouts());
    let (([from, to], kinds), shape) = (CONVERSIONS[rng.usize(..kinds)], dst.shape().to_vec());
    // One side may lie across the bus.
    let (far_side, is_pinned) = (rng.u8(..8), rng.bool());
    let put = |side: u8| {
        move |bytes: &[u8], skew| match (side == far_side, is_pinned) {
            (false, _) => machine.upload(bytes, skew),
            (true, false) if side < 2 => Block::on_host(bytes, skew),
            (true, _) => machine.upload_pinned(bytes, skew),
        }
    };
    let (src, mut dst) = (Operand::new(from, src, rng, put(0)), Operand::new(to, dst, rng, put(1)));
    let views = kinds.map(|kind| {
        let Kind::View(format) = kind else { return None };
        Some(Operand::new(format, layout_of_factors(&shape, rng), rng, put(2)))
    });

    let mut options = ConvertOptions::new();
    let setters = [ConvertOptions::scale, ConvertOptions::offset, ConvertOptions::divisor];
    for (set, kind, view) in izip!(setters, kinds, &views) {
        let constant = if let Constant(value) = kind { Some(value.into()) } else { None };
        let factor: Option<Factor<'_>> = view.as_ref().map(|it| it.view().into()).or(constant);
        options = factor.into_iter().fold(options, set);
    }
    let stream = Tuned::new(machine, recipe.policy());
    restride::convert_with(src.view(), dst.view_mut(), &options, &stream)
        .map_err(|e| e.to_string())?;

    let constants = kinds.map(|kind| if let Constant(value) = kind { Some(value) } else { None });
    let (mut rule, mut wanted) = (Rule::new([from.0, to.0], constants), dst.bytes.clone());
    for index in shape.iter().map(|&extent| 0..extent).multi_cartesian_product() {
        for (factor, view) in rule.factors.iter_mut().zip(&views) {
            *factor = view.as_ref().map(|view| (view.format.0, view.number(&index))).or(*factor);
        }
        let target = &mut wanted[dst.start(&index)..][..to.0.size()];
        rule.convert(&src.number::<16>(&index)[..from.0.size()], target);
        dst.reorder(target);
    }
    same(&format!("{from:?} to {to:?}"), &dst.block.download(), &wanted)
}

fn layouts(machine: &dyn Machine, (cases, kinds, max_rank): (u64, usize, usize)) {
    check(cases, |(recipe, seed): &(Recipe, u64)| {
        let (shape, recipe) = (recipe.case().shape, recipe.with_setting("narrow_items=1000000000"));
        let is_quick = shape.len() <= max_rank && shape.iter().product::<usize>() <= 1 << 15;
        if is_quick { check_layouts(machine, &recipe, kinds, *seed) } else { Ok(()) }
    });
}
on_every_machine!(layouts, host: (3000, 9, 64), emulator: (500, 3, 4), gpu: (600, 4, 4));

#[test]
fn factors_of_many_dimensions_on_the_emulator() {
    let emulator = Emulator::new();
    check(80, |(recipe, seed): &(Recipe, u64)| match recipe.case().shape.len() {
        ..=4 => Ok(()),
        _ => check_layouts(&emulator, recipe, 1, *seed),
    });
}

#[test]
fn a_bad_factor_is_named_and_nothing_is_written() {
    let emulator = Emulator::new();
    let (input, mut output) = (emulator.upload(&[1; 24], 0), emulator.upload(&[9; 24], 0));
    let view = |block: &Block, dtype, layout: &str| {
        let start = std::ptr::with_exposed_provenance(block.address() as usize);
        // SAFETY: each block has so many bytes, and outlives the calls.
        let bytes = unsafe { restride::Buffer::from_raw(block.place(), start, 24) };
        View::of_dtype(bytes, dtype, layout.parse().unwrap()).unwrap()
    };
    let on_host = Block::on_host(&[1; 24], 0);
    let factors = [
        (view(&input, F32, "(2)"), "the divisor has shape [2], which does not broadcast"),
        (view(&input, F32, "(1,2,3)"), "the divisor has shape [1, 2, 3]"),
        (view(&input, C64, "(3)"), "the divisor is c64"),
        (view(&on_host, F32, "(3)"), "the divisor is on the host"),
        (view(&output, F32, "(3)+3"), "the divisor may share memory with the destination"),
    ];
    for (factor, message) in factors {
        let (src, options) = (view(&input, F32, "(2,3)"), ConvertOptions::new().divisor(factor));
        let mut dst = ViewMut::of_dtype(output.buffer_mut(), F32, src.layout().clone()).unwrap();
        let converted = restride::convert_with(src.clone(), dst.reborrow(), &options, &emulator);
        assert_eq!(converted, untyped::assign(src, dst, &options, &emulator));
        let refusal = converted.unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
    assert_eq!(output.download::<u8>(), [9; 24]);
}

#[test]
fn a_kept_plan_reads_its_factors_when_it_runs() {
    let (host, mut output) = (Host::new(), [0_f32; 2]);
    let mut scale = |scales: [u8; 2], on: &dyn restride::Stream| -> Result<(), Error> {
        let options = ConvertOptions::new().scale(View::from(&scales));
        restride::convert_with(View::from(&[1_i32, 10]), ViewMut::from(&mut output), &options, on)
    };
    let plans = restride::Plans::new(&restride::Target::host(), |dry| scale([0, 0], dry)).unwrap();
    scale([2, 3], &restride::Planned::new(&host, &plans)).unwrap();
    assert_eq!(output, [2.0, 30.0]);
}

/// What `numbers` become under these options.
fn converted<S: Number + Pod, D: Number + Pod>(
    machine: &dyn Machine,
    numbers: &[S],
    options: ConvertOptions<'_>,
) -> Vec<D> {
    let src = machine.upload(bytemuck::cast_slice(numbers), 0);
    let mut dst = machine.upload(&vec![0; numbers.len() * size_of::<D>()], 0);
    let (from, to) = (View::<S>::from(src.buffer()), ViewMut::<D>::from(dst.buffer_mut()));
    restride::convert_with(from, to, &options, machine).unwrap();
    dst.download()
}

fn scaled_integers_are_the_nearest(machine: &dyn Machine, _: ()) {
    let (numbers, new) = ([0.6_f32, 1.5, 2.5, -0.6, 127.6], ConvertOptions::new);
    assert_eq!(converted::<_, i8>(machine, &numbers, new().divisor(1.0)), [1, 2, 2, -1, 127]);
    assert_eq!(converted::<_, i8>(machine, &numbers, new()), [0, 1, 2, 0, 127]);

    let times = [1_700_000_000_123_456_789_i64, i64::MAX, i64::MIN];
    let since = || new().offset(-1_700_000_000_000_000_001_i64);
    let wanted = times.map(|time| time.saturating_sub(1_700_000_000_000_000_001));
    assert_eq!(converted::<_, i64>(machine, &times, since()), wanted);
    assert_eq!(
        converted::<_, f64>(machine, &times, since()),
        wanted
            .map(|it| it as f64)
            .into_iter()
            .take(2)
            .chain([times[2] as f64 - 1.7e18])
            .collect::<Vec<_>>()
    );
    let odd = [u64::MAX, u64::MAX - 2, (1 << 60) + 1];
    assert_eq!(
        converted::<_, u64>(machine, &odd, new().divisor(2)),
        [1 << 63, (1 << 63) - 2, 1 << 59]
    );
    assert_eq!(converted::<_, u64>(machine, &odd, new().scale(3).divisor(3)), odd);
}
on_every_machine!(scaled_integers_are_the_nearest, host: (), emulator: (), gpu: ());

fn only_finite_numbers_saturate_in_e5m2(machine: &dyn Machine, _: ()) {
    let numbers = [f64::INFINITY, f64::NEG_INFINITY, 1e300, -6e4];
    let codes = converted::<_, restride::F8E5M2>(machine, &numbers, ConvertOptions::new());
    assert_eq!(bytemuck::cast_slice::<_, u8>(&codes), [0x7c, 0xfc, 0x7b, 0xfb]);
}
on_every_machine!(only_finite_numbers_saturate_in_e5m2, host: (), emulator: (), gpu: ());
