//! The kernels compile for every architecture, without a GPU.

use half::{bf16, f16};
use num_complex::Complex;
use restride::Error;
use restride::cuda::compile;
use restride::functions::{Compare, Equal, Equality, Min, Operator, Predicate, Product, Sum};
use restride_kernels::blocks::{Pass, Stored};
use restride_kernels::gpu::{Accumulator, Emitter, Function, Marker, Segments, Start};
use restride_kernels::{
    BlockLines, Cast, Copying, Dtype, Duplicates, FactorKind, Format, Kernel, Lanes, Mover, Nibble,
    Precision, Scaler, Sets, Shares, Table, Teams, TileResult, Varies, WinnersPass, Word,
};
use restride_tests::custom::Then;

/// Each marker, emitter and mode at least once.
fn other_kernels() -> Vec<Kernel> {
    let function = |source, item, captures| Function { source, item, captures };
    let equal = function(<Equal as Equality<u8>>::CUDA, 1, 0);
    let compact = |marker, emitter, key, value| Kernel::Compact {
        marker,
        emitter,
        key,
        value,
        per_thread: 12,
    };
    let direct = |source, item| Accumulator { operator: function(source, item, 0), floats: None };
    let floats =
        |source, item, running| Accumulator { floats: Some(running), ..direct(source, item) };
    let (sum, product) = (<Sum as Operator<f16>>::CUDA, <Product as Operator<bf16>>::CUDA);
    let scan = |accumulator, equality: Option<Function>, start| {
        let segments = Segments { accumulator, equality, start };
        Kernel::Scan { segments, per_thread: 5, has_lines: equality.is_none() }
    };
    let row_scan = |accumulator, equality, vector| {
        let segments = Segments { accumulator, equality, start: Start::Exclusive };
        Kernel::RowScan { segments, vector, max_rank: 4 }
    };
    let column_scan = |accumulator, vector| {
        let segments = Segments { accumulator, equality: None, start: Start::InclusiveFrom };
        Kernel::ColumnScan { segments, vector, rows: 4, max_rank: 4 }
    };
    let batch = |checked, per_thread| Kernel::Batch {
        offset: 8,
        length: 4,
        checked,
        per_thread,
        vectors_per_thread: 2,
    };
    let word = |from, to: Dtype, overflows| {
        let cast = Cast { from, to: Format::new(to, false), overflows };
        Word { bytes: 2 * to.size() as u8, copies: 2, cast: Some(cast) }
    };
    let conversion = |from, to, real: Option<Precision>| {
        let word = word(Format::new(from, true), to, false);
        let mover = Mover::Transpose { word, group: 1, pack: 1, staged: true, max_rank: 9 };
        let view = FactorKind::View(Format::new(Dtype::Bf16, false));
        let (kinds, varies) = ([view, FactorKind::Constant, view], Varies::ByPlace);
        Copying { scaler: real.map(|real| Scaler { real, kinds, varies }), ..mover.into() }
    };
    let unaligned = Format::new(Dtype::F64, true).misaligned(1);
    let overflowing = Mover::Strided {
        word: word(unaligned, Dtype::F8E5M2, true),
        index: 8,
        words_per_thread: 2,
        max_rank: 64,
    };
    let kinds = [FactorKind::Absent, FactorKind::Absent, FactorKind::View(unaligned)];
    let narrowing =
        Word { copies: 1, bytes: 2, ..word(Format::new(Dtype::F32, false), Dtype::Bf16, false) };
    let gather = |word, shares, duplicates| Mover::Gather {
        word,
        index: 4,
        words_per_thread: 4,
        shares,
        duplicates,
        max_rank: 4,
    };
    let scaled = |mover: Mover, real, varies| Copying {
        scaler: Some(Scaler { real, kinds, varies }),
        ..mover.into()
    };
    let paged = |copy| Copying { paged: Some(Duplicates::LookedAhead), ..copy };
    let tiles =
        Mover::Transpose { pack: 2, word: Word::kept(2), group: 2, staged: true, max_rank: 4 };
    let dense =
        Mover::Dense { word: narrowing, times: 4, packs_per_thread: 2, evicts_source: true };
    let simple = |scatters| Mover::SimpleTranspose {
        word: narrowing,
        scatters,
        lanes: [4, 2],
        words_per_thread: 16,
    };
    let looking_ahead = gather(narrowing, Shares::Nothing, Duplicates::LookedAhead);
    let copies = [
        paged(tiles.into()),
        scaled(dense, Precision::Single, Varies::Never),
        scaled(simple(true), Precision::Single, Varies::Never),
        simple(false).into(),
        Copying {
            sets: Sets::InParams,
            ..paged(conversion(Dtype::F32, Dtype::F8E4M3, Some(Precision::Single)))
        },
        gather(Word::kept(16), Shares::Columns, Duplicates::JustResolved).into(),
        gather(Word::kept(4), Shares::Line, Duplicates::Ignored).into(),
        Copying {
            sets: Sets::InParams,
            ..scaled(looking_ahead, Precision::Single, Varies::ByPlace)
        },
        Copying {
            sets: Sets::InMemory,
            ..gather(Word::kept(16), Shares::Pair, Duplicates::JustResolved).into()
        },
        scaled(overflowing, Precision::Double, Varies::ByNumber),
        conversion(Dtype::I64, Dtype::U64, Some(Precision::Wide)),
        conversion(Dtype::F8E4M3, Dtype::F8E5M2, None),
        conversion(Dtype::F8E5M2, Dtype::F8E4M3, Some(Precision::Single)),
        conversion(Dtype::C128, Dtype::C64, Some(Precision::Double)),
        conversion(Dtype::U8, Dtype::F16, Some(Precision::Single)),
        conversion(Dtype::I64, Dtype::Bf16, None),
        conversion(Dtype::F8E8M0, Dtype::F8E8M0, Some(Precision::Single)),
        conversion(Dtype::F16, Dtype::I32, Some(Precision::Double)),
        conversion(Dtype::F64, Dtype::Bf16, None),
        conversion(Dtype::Bool, Dtype::Bool, Some(Precision::Single)),
    ];
    let number = |dtype| Stored::Number(Format::new(dtype, false));
    let recode = |src, dst, pass, lanes| Kernel::Recode { src, dst, pass, lanes, index: 4 };
    let fused = |dst, lanes, teams, scatters| Kernel::FusedQuantize {
        src: number(Dtype::Bf16),
        dst,
        lanes,
        held: 2,
        teams,
        scatters,
    };
    let transposed = |dst, lines| TileResult { dst, lines, is_transposed: true };
    let (fp8, nibbles) = (number(Dtype::F8E4M3), Stored::Nibble(Nibble::U4));
    let gather_sum = |src, real, lanes| Kernel::GatherSum {
        src,
        dst: src,
        weight: number(Dtype::F32),
        real,
        lanes,
        batch: 8,
        index: 4,
    };
    let others = [
        compact(Marker::Heads(equal), Emitter::Items, 1, 0),
        compact(Marker::Heads(equal), Emitter::KeysAndLengths(4), 1, 0),
        compact(Marker::LongRunEdges(equal), Emitter::OffsetsAndLengths(8), 1, 0),
        compact(
            Marker::Passing(function(<Compare<i128> as Predicate<i128>>::CUDA, 16, 20)),
            Emitter::Items,
            16,
            0,
        ),
        compact(
            Marker::Passing(function(<Compare<i8> as Predicate<i8>>::CUDA, 1, 20)),
            Emitter::Items,
            1,
            0,
        ),
        compact(Marker::SetBits, Emitter::Values, 0, 3),
        scan(floats(sum, 2, 4), Some(equal), Start::Inclusive),
        scan(direct(<Min as Operator<bf16>>::CUDA, 2), None, Start::Exclusive),
        scan(floats(<Sum as Operator<[f64; 2]>>::CUDA, 16, 16), None, Start::Exclusive),
        scan(floats(<Product as Operator<Complex<f64>>>::CUDA, 16, 24), None, Start::Inclusive),
        scan(direct(Then::CUDA, 12), None, Start::InclusiveFrom),
        row_scan(floats(sum, 2, 4), None, 8),
        column_scan(floats(sum, 2, 4), 2),
        column_scan(direct(Then::CUDA, 12), 1),
        row_scan(direct(Then::CUDA, 12), Some(equal), 1),
        Kernel::Reduce { accumulator: floats(product, 2, 16), equality: equal, per_thread: 8 },
        Kernel::Survey { length: 4, per_thread: 6 },
        Kernel::Expand { key: 3, length: 8, per_thread: 6 },
        Kernel::Expand { key: 1, length: 4, per_thread: 12 },
        Kernel::List { word: Word::kept(1), table: Table::InParams { pieces: 30, shapes: 30 } },
        Kernel::List { word: narrowing, table: Table::InMemory },
        Kernel::Interleave(Word::kept(16)),
        Kernel::Interleave(narrowing),
        Kernel::Winners { pass: WinnersPass::ByTile, entry: 4, max_rank: 4 },
        Kernel::Winners { pass: WinnersPass::Mark, entry: 8, max_rank: 9 },
        Kernel::Winners { pass: WinnersPass::Strike, entry: 4, max_rank: 4 },
        Kernel::Maxima { src: number(Dtype::Bf16), lanes: Lanes::UnalignedInRun, index: 4 },
        Kernel::Maxima { src: Stored::Number(unaligned), lanes: Lanes::Apart, index: 8 },
        Kernel::MakeScales { index: 4 },
        recode(Stored::Nibble(Nibble::U4), Stored::Nibble(Nibble::U4), Pass::Cast, Lanes::Apart),
        recode(number(Dtype::F32), number(Dtype::F8E5M2), Pass::Quantize, Lanes::Dense),
        recode(
            Stored::Nibble(Nibble::E2M1),
            number(Dtype::Bf16),
            Pass::Dequantize,
            Lanes::BlocksInRun,
        ),
        fused(fp8, 16, Teams::Boxes { index: 4 }, true),
        fused(fp8, 8, Teams::UnalignedRows, false),
        recode(nibbles, number(Dtype::F16), Pass::Dequantize, Lanes::UnalignedInRun),
        fused(Stored::Nibble(Nibble::E2M1), 8, Teams::Rows, false),
        fused(Stored::Nibble(Nibble::I4), 2, Teams::Boxes { index: 4 }, false),
        Kernel::BlockTiles {
            src: nibbles,
            first: transposed(nibbles, BlockLines::None),
            second: None,
        },
        Kernel::BlockTiles {
            src: number(Dtype::Bf16),
            first: TileResult { dst: fp8, lines: BlockLines::Rows, is_transposed: false },
            second: Some(transposed(fp8, BlockLines::Columns)),
        },
        gather_sum(number(Dtype::Bf16), Dtype::F32, 8),
        gather_sum(Stored::Number(unaligned), Dtype::F64, 1),
        Kernel::GroupBy { places: false },
        Kernel::GroupBy { places: true },
        Kernel::RaggedIndex { to_padded: true, entry: 4 },
        Kernel::RaggedCopy { to_padded: false, word: 16 },
        compact(Marker::SetBits, Emitter::Coordinates, 0, 1),
        compact(Marker::SetBits, Emitter::Positions, 0, 1),
        batch(true, 4),
        batch(false, 1),
    ];
    copies.map(Kernel::Copy).into_iter().chain(others).collect()
}

/// The plain copies differ only in their sizes, so the architectures share those out.
#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles_for_every_architecture() {
    std::thread::scope(|scope| {
        for (turn, capability) in [(7, 5), (8, 0), (9, 0), (12, 0)].into_iter().enumerate() {
            scope.spawn(move || {
                let copies = crate::copy::every_kernel().skip(turn % 3).step_by(3);
                for kernel in copies.chain(other_kernels()) {
                    let cubin = compile(&kernel.source(), capability);
                    let cubin =
                        cubin.unwrap_or_else(|error| panic!("{kernel}, {capability:?}: {error}"));
                    assert!(cubin.starts_with(b"\x7fELF"));
                    // The driver would reserve gigabytes for the stacks of such a call.
                    let calls_the_system = cubin.windows(14).any(|name| name == b"__cuda_syscall");
                    assert!(!calls_the_system, "{kernel}, {capability:?}");
                }
            });
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn a_mistake_returns_the_compilers_message() {
    let Err(Error::Compile { log, .. }) = compile("int f() { return missing; }", (9, 0)) else {
        panic!("this should not compile");
    };
    assert!(log.contains("\"missing\" is undefined"), "{log}");
}
