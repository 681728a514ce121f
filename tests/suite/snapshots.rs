//! The plans of the benchmarks' cases and of a sample of every operation.
//!
//! A change to a planner or a policy shows here as the plans that it moves. To accept it, run the
//! tests with `INSTA_UPDATE=always`, and read the difference.

use std::fmt::Write;

use itertools::{Itertools, iproduct};
use restride::functions::{Compare, Equal, Sum};
use restride::{
    Buffer, BufferMut, Descriptors, Dtype, Error, Geometry, Item, Layout, Place, Scaling, Scan,
    Stream, Target, Untyped, View, ViewMut, in_place,
};
use restride_tests::case::Case;

/// The text of a snapshot, as it grows.
struct Record {
    target: Target,
    /// Where the target's own memory lies.
    place: Place,
    text: String,
    launches: Vec<Geometry>,
}

impl Record {
    fn of_h100() -> Self {
        Self {
            target: Target::h100(),
            place: Place::Gpu(0),
            text: String::new(),
            launches: Vec::new(),
        }
    }

    fn of_host(simd: &str) -> Self {
        let policy = format!("host_simd={simd}").parse().unwrap();
        Self {
            target: Target::host().with_policy(policy),
            place: Place::Host,
            text: String::new(),
            launches: Vec::new(),
        }
    }

    fn add(&mut self, name: &str, call: impl Fn(&dyn Stream) -> Result<(), Error>) {
        let (plan, text) = (restride::explain(&self.target, &call).unwrap(), &mut self.text);
        write!(text, "{name}: {}", plan.route()).unwrap();
        for (count, what) in [(plan.chunks(), "chunks"), (plan.scratch_bytes(), "bytes of scratch")]
        {
            if count > 1 {
                write!(text, ", {count} {what}").unwrap();
            }
        }
        for step in plan.steps() {
            write!(text, "\n  {}: {}", step.kernel(), step.reason()).unwrap();
            if let Some(tile) = step.tile() {
                write!(text, "; tile {tile:?}").unwrap();
            }
            if let Some(host) = step.host_method() {
                let stores = if host.streams { "streamed" } else { "cached" };
                write!(text, "; {}, {stores}", host.mover).unwrap();
            }
            if let Some(launch) = step.geometry() {
                let (blocks, threads, shared) =
                    (launch.blocks, launch.threads, launch.shared_bytes);
                write!(text, "\n  {}, {blocks} x {threads}, {shared} shared", launch.instance)
                    .unwrap();
                self.launches.push(launch);
            }
        }
        text.push('\n');
    }

    fn case_file(&mut self, name: &str) {
        let path = format!("{}/../benches/cases/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
        let place = self.place;
        let text = std::fs::read_to_string(path).unwrap();
        for (case, line) in Case::parse_all(&text).zip(text.lines()) {
            let fields: serde_json::Value = serde_json::from_str(line).unwrap();
            let dtype =
                |field: &str| Dtype::ALL.iter().find(|dtype| fields[field] == dtype.to_string());
            self.add(&case.name, |on| {
                let [src, dst] = case.layouts();
                if let Some((&from, &to)) = dtype("src_dtype").zip(dtype("dst_dtype")) {
                    let (src, dst) = (src.to_string(), dst.to_string());
                    return restride::assign(
                        source(place, from, &src),
                        target(place, to, &dst),
                        on,
                    );
                }
                let from = Buffer::placeholder(place, src.span().end * case.elem);
                let to = BufferMut::placeholder(place, dst.span().end * case.elem);
                let src = View::untyped(from, case.elem, src)?;
                restride::copy(src, ViewMut::untyped(to, case.elem, dst)?, on)
            });
        }
    }

    fn conversions(&mut self) {
        use Dtype::*;
        let place = self.place;
        let types = [(F32, F16), (U8, F32), (Bf16, F64), (I64, I32), (Bool, F32)];
        for ((from, to), (src, dst)) in iproduct!(types, COPIES) {
            self.add(&format!("{from} {src} to {to} {dst}"), |on| {
                let scaling = (from == U8).then(|| Scaling::new(0.5, 1.0));
                restride::convert(source(place, from, src), target(place, to, dst), scaling, on)
            });
        }
    }

    fn rearrangements(&mut self) {
        let place = self.place;
        for (src, dst) in
            [("(600,400):(1,600)", "(200,1200)"), ("(600,400):(1,600)", "(400,600):(1,400)")]
        {
            self.add(&format!("reshape {src} to {dst}"), |on| {
                let dst = target(place, Dtype::F32, dst);
                restride::copy_reshaped(source(place, Dtype::F32, src), dst, on)
            });
        }
        for (src, dst) in [
            ("(500,500):(1,500)", "(500,500)"),
            ("(500,250):(500,2)", "(500,250):(500,2)+1"),
            ("(499,500)", "(499,500)+500"),
        ] {
            self.add(&format!("within, {src} to {dst}"), |on| {
                let items = BufferMut::<f32>::placeholder(place, 250_000);
                restride::copy_within(items, &src.parse()?, &dst.parse()?, on)
            });
        }
    }

    fn transfers(&mut self) {
        let gpu = self.place;
        let ways = [Place::Pinned, Place::Host].map(|host| [(host, gpu), (gpu, host)]).concat();
        for ((from, to), (src, dst), dtype) in iproduct!(ways, COPIES, [Dtype::F32, Dtype::F16]) {
            self.add(&format!("f32 {src} on {from} to {dtype} {dst} on {to}"), |on| {
                restride::assign(source(from, Dtype::F32, src), target(to, dtype, dst), on)
            });
        }
    }

    fn pages(&mut self) {
        let place = self.place;
        for (src, dst) in [
            ("(4096,16,8,128)", "(1024,16,8,128)"),
            ("(4096,8,16,128):(16384,128,1024,1)", "(1024,8,16,128)"),
            ("(4096,128,64):(8192,1,128)", "(1024,128,64)"),
            ("(4096,3)", "(1024,3)"),
        ] {
            self.add(&format!("pages {src} to {dst}"), |on| {
                let (src, dst) = (source(place, Dtype::F16, src), target(place, Dtype::F16, dst));
                let list = View::from(Buffer::<u32>::placeholder(place, 1024));
                restride::copy_indexed(
                    &[src],
                    &mut [dst],
                    restride::Indexing::new().src(list, 1),
                    on,
                )
            });
        }
    }

    fn lists(&mut self) {
        let place = self.place;
        let (from, to) = (|of| source(place, Dtype::F32, of), |of| target(place, Dtype::F32, of));
        for (name, piece, count, whole) in [
            ("planes", "(4194304,1)", 3, "(4194304,3)"),
            ("wide blocks", "(4096,1024)", 4, "(4096,4096)"),
            ("vectors", "(1,1000)", 1000, "(1,1000000)"),
        ] {
            self.add(&format!("concat of {name}"), |on| {
                let pieces = (0..count).map(|_| from(piece)).collect_vec();
                restride::concat(&pieces, to(whole), 1, on)
            });
            self.add(&format!("split into {name}"), |on| {
                restride::split(
                    from(whole),
                    &mut (0..count).map(|_| to(piece)).collect_vec(),
                    1,
                    on,
                )
            });
        }
        self.add("copy_many", |on| {
            let (srcs, dsts) = (COPIES.map(|pair| pair.0), COPIES.map(|pair| pair.1));
            restride::copy_many(&srcs.map(from), &mut dsts.map(to), on)
        });
        self.add("roll", |on| {
            restride::roll(from("(999,999)"), to("(999,999)"), &[3, 4], &[0, 1], on)
        });
    }

    fn indexed(&mut self) {
        let place = self.place;
        for (src, dst) in [
            ("(4096,8,128)", "(1024,8,128)"),
            ("(4096,4)", "(1024,4)"),
            ("(4096,4096):(1,4096)", "(1024,4096):(1,1024)"),
        ] {
            self.add(&format!("gather of two {src} to {dst}"), |on| {
                let srcs = [src; 2].map(|layout| source(place, Dtype::F32, layout));
                let mut dsts = [dst; 2].map(|layout| target(place, Dtype::F32, layout));
                let rows =
                    restride::Indexing::new().src(Buffer::<i64>::placeholder(place, 1024), 1);
                restride::convert_indexed(&srcs, &mut dsts, rows, &[], on)
            });
        }
    }

    fn sequences<T: Item + bytemuck::AnyBitPattern + Default>(&mut self, len: usize)
    where
        Equal: restride::functions::Equality<T>,
        Sum: restride::functions::Operator<T>,
        Compare<T>: restride::functions::Predicate<T>,
    {
        let place = self.place;
        let (input, output) =
            (|| Buffer::<T>::placeholder(place, len), || BufferMut::<T>::placeholder(place, len));
        let (lengths, new_lengths) = (
            || Buffer::<u32>::placeholder(place, len),
            || BufferMut::<u32>::placeholder(place, len),
        );
        let (bytes, count) =
            (|| Buffer::<u8>::placeholder(place, len), || BufferMut::placeholder(place, 1));
        let mut add = |name: &str, call: &dyn Fn(&dyn Stream) -> Result<(), Error>| {
            self.add(&format!("{name} of {len} {}", std::any::type_name::<T>()), call);
        };
        let positive = Compare::greater(T::default());
        add("unique", &|on| restride::unique((input(), output()), Equal, count(), on));
        add("unique_by_key", &|on| {
            restride::unique_by_key(in_place(output()), Equal, in_place(new_lengths()), count(), on)
        });
        add("select_if", &|on| restride::select_if(in_place(output()), positive, count(), on));
        add("select_flagged", &|on| {
            restride::select_flagged::<T, u8>(in_place(output()), bytes(), count(), on)
        });
        add("select_masked", &|on| {
            restride::select_masked(in_place(output()), bytes(), 3, count(), on)
        });
        add("scan", &|on| restride::scan((input(), output()), Sum, Scan::Inclusive, on));
        add("scan_by_key", &|on| {
            let kind = Scan::Exclusive(T::default());
            restride::scan_by_key::<u32, T, _>(lengths(), Equal, in_place(output()), Sum, kind, on)
        });
        for (name, shape, axis) in [
            ("rows", [len / 64, 64], 1),
            ("columns", [len / 64, 64], 0),
            ("pairs", [2, len / 2], 0),
        ] {
            add(&format!("scan of {name}"), &|on| {
                let items = in_place(ViewMut::new(output(), Layout::row_major(shape)?)?);
                restride::scan_along(items, axis, Sum, Scan::Inclusive, on)
            });
        }
        add("reduce_by_key", &|on| {
            restride::reduce_by_key(
                in_place(new_lengths()),
                Equal,
                (input(), output()),
                Sum,
                count(),
                on,
            )
        });
        add("run_length_encode", &|on| {
            restride::run_length_encode(input(), Equal, output(), new_lengths(), count(), on)
        });
        add("non_trivial_runs", &|on| {
            restride::non_trivial_runs(input(), Equal, new_lengths(), new_lengths(), count(), on)
        });
        add("run_length_decode", &|on| {
            let items = BufferMut::placeholder(place, 4 * len);
            restride::run_length_decode(input(), lengths(), items, count(), on)
        });
        add("copy_buffers", &|on| {
            let descriptors = Descriptors::new(lengths(), lengths(), lengths());
            restride::copy_buffers(input(), output(), descriptors, count(), on)
        });
    }

    /// Every operation but the plain copy.
    fn operations(&mut self) {
        self.conversions();
        self.rearrangements();
        self.pages();
        for len in [1000, 100_000, 1 << 26] {
            self.sequences::<u8>(len);
            self.sequences::<f32>(len);
            self.sequences::<i64>(len);
        }
        self.lists();
        self.indexed();
    }

    fn assert_unchanged(&mut self, name: &str) {
        let text = std::mem::take(&mut self.text);
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, text);
        });
    }

    fn assert_all_unchanged(mut self, machine: &str) {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/cases"));
        for path in folder.unwrap().map(|entry| entry.unwrap().path()).sorted() {
            let name = path.file_stem().unwrap().to_str().unwrap();
            self.case_file(name);
            self.assert_unchanged(&format!("{machine}_{name}"));
        }
        self.operations();
        self.assert_unchanged(&format!("{machine}_operations"));
    }
}

const COPIES: [(&str, &str); 5] = [
    ("(16777216)", "(16777216)"),
    ("(4096,4000):(4096,1)", "(4096,4000)"),
    ("(4095,4097):(1,4095)", "(4095,4097)"),
    ("(8,3,1080,1920):(6220800,1,5760,3)", "(8,3,1080,1920)"),
    ("(100,100):(1,100)", "(100,100)"),
];

fn source(place: Place, dtype: Dtype, layout: &str) -> View<'static, Untyped> {
    let layout: Layout = layout.parse().unwrap();
    View::of_dtype(Buffer::placeholder(place, layout.span().end * dtype.size()), dtype, layout)
        .unwrap()
}

fn target(place: Place, dtype: Dtype, layout: &str) -> ViewMut<'static, Untyped> {
    let layout: Layout = layout.parse().unwrap();
    ViewMut::of_dtype(
        BufferMut::placeholder(place, layout.span().end * dtype.size()),
        dtype,
        layout,
    )
    .unwrap()
}

/// Those of the typical copies, and of every other operation.
pub fn common_launches() -> Vec<Geometry> {
    let mut record = Record::of_h100();
    record.case_file("workloads");
    record.operations();
    record.launches
}

#[test]
fn on_an_h100() {
    Record::of_h100().assert_all_unchanged("h100");
}

#[test]
#[cfg_attr(not(has_avx2), ignore = "needs AVX2")]
fn on_the_host() {
    Record::of_host("avx2").assert_all_unchanged("host");
}

#[test]
#[cfg_attr(not(has_avx2), ignore = "needs AVX2")]
fn between_the_host_and_an_h100() {
    let target = Target::h100().with_policy("host_simd=avx2".parse().unwrap());
    let mut record = Record { target, ..Record::of_h100() };
    record.transfers();
    record.assert_unchanged("transfers");
}
