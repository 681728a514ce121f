//! The operations on types that are known only at run time.

use restride::untyped::{self, Comparison, Operation, Selection};
use restride::{Dtype, Error, Host, Layout, Scan, Untyped, View, ViewMut, in_place};
use restride_tests::machine::{Block, Machine};
use restride_tests::on_every_machine;

/// Small numbers in a machine's memory, as any type.
struct Numbers {
    block: Block,
    dtype: Dtype,
    len: usize,
}

fn bytes_of(numbers: &[i8], dtype: Dtype) -> Vec<u8> {
    // Numbers that are converted must be aligned.
    let (mut words, row) =
        (vec![0_u64; numbers.len()], Layout::row_major([numbers.len()]).unwrap());
    let src = View::of_dtype(bytemuck::cast_slice(numbers), Dtype::I8, row.clone()).unwrap();
    let dst = ViewMut::of_dtype(bytemuck::cast_slice_mut(&mut words), dtype, row).unwrap();
    restride::assign(src, dst, &Host::new()).unwrap();
    bytemuck::cast_slice(&words)[..numbers.len() * dtype.size()].to_vec()
}

impl Numbers {
    fn new(machine: &dyn Machine, dtype: Dtype, numbers: &[i8]) -> Self {
        Self { block: machine.upload(&bytes_of(numbers, dtype), 0), dtype, len: numbers.len() }
    }

    fn view(&self) -> View<'_, Untyped> {
        View::of_dtype(self.block.buffer(), self.dtype, Layout::row_major([self.len]).unwrap())
            .unwrap()
    }

    fn view_mut(&mut self) -> ViewMut<'_, Untyped> {
        let layout = Layout::row_major([self.len]).unwrap();
        ViewMut::of_dtype(self.block.buffer_mut(), self.dtype, layout).unwrap()
    }

    #[track_caller]
    fn assert_starts(&self, wanted: &[i8]) {
        let wanted = bytes_of(wanted, self.dtype);
        assert_eq!(self.block.download::<u8>()[..wanted.len()], wanted, "{}", self.dtype);
    }
}

/// The emulator compiles a kernel for each type, so it takes only every so many.
fn numbers_of_every_type(machine: &dyn Machine, step: usize) {
    let mut count = machine.upload(&[0; 8], 0);
    let has_operators = |dtype: &&Dtype| {
        !dtype.is_complex()
            && !matches!(dtype, Dtype::Bool | Dtype::F8E4M3 | Dtype::F8E5M2 | Dtype::F8E8M0)
    };
    for &dtype in Dtype::ALL.iter().filter(has_operators).step_by(step) {
        let of = |numbers: &[i8]| Numbers::new(machine, dtype, numbers);
        let (two, keys) = (bytes_of(&[2], dtype), of(&[1, 1, 0, 0]));
        for (operation, kind, keys, wanted) in [
            (Operation::Sum, Scan::Exclusive(&two[..]), None, [2, 5, 6, 10]),
            (Operation::Product, Scan::Inclusive, Some(keys.view()), [3, 3, 4, 8]),
            (Operation::Min, Scan::InclusiveFrom(&two[..]), None, [2, 1, 1, 1]),
            (Operation::Max, Scan::Inclusive, None, [3, 3, 4, 4]),
        ] {
            let mut items = of(&[3, 1, 4, 2]);
            untyped::scan(in_place(items.view_mut()), 0.into(), operation, kind, keys, machine)
                .unwrap();
            items.assert_starts(&wanted);
        }

        let mask = machine.upload(&[0b1_0100], 0);
        for (selection, wanted) in [
            (Selection::If(Comparison::Greater, &two), [3, 4]),
            (Selection::Flagged(keys.view()), [3, 1]),
            (Selection::Masked(mask.buffer(), 1), [1, 2]),
        ] {
            let mut items = of(&[3, 1, 4, 2]);
            let kept = count.buffer_mut().into();
            untyped::select(in_place(items.view_mut()), selection, kept, machine).unwrap();
            items.assert_starts(&wanted);
            assert_eq!(count.download::<u64>(), [2]);
        }

        let (mut runs, mut values) =
            (of(&[5, 5, 7, 5]), Numbers::new(machine, Dtype::I16, &[1, 2, 3, 4]));
        let [mut offsets, mut lengths] =
            [(); 2].map(|()| Numbers::new(machine, Dtype::I64, &[0; 3]));
        let (mut firsts, mut decoded) = (of(&[0; 3]), of(&[0; 4]));
        let mut run = || {
            let mut count = ViewMut::from(count.buffer_mut());
            untyped::non_trivial_runs(
                runs.view(),
                offsets.view_mut(),
                lengths.view_mut(),
                count.reborrow().into(),
                machine,
            )?;
            lengths.assert_starts(&[2, 0]);
            untyped::run_length_encode(
                runs.view(),
                firsts.view_mut(),
                lengths.view_mut(),
                count.reborrow().into(),
                machine,
            )?;
            untyped::run_length_decode(
                firsts.view(),
                lengths.view(),
                decoded.view_mut(),
                count.reborrow().into(),
                machine,
            )?;
            untyped::unique(
                in_place(runs.view_mut()),
                Some(in_place(values.view_mut())),
                count.into(),
                machine,
            )
        };
        assert_eq!(run(), Ok(()));
        lengths.assert_starts(&[2, 1, 1]);
        decoded.assert_starts(&[5, 5, 7, 5]);
        runs.assert_starts(&[5, 7, 5]);
        values.assert_starts(&[1, 3, 4]);
    }
}
on_every_machine!(numbers_of_every_type, host: 1, emulator: 9, gpu: 1);

fn signed_types_compare_by_their_sign_and_bools_by_their_truth(machine: &dyn Machine, _: ()) {
    let mut items = Numbers::new(machine, Dtype::I32, &[1, -2, 3]);
    untyped::scan(
        in_place(items.view_mut()),
        0.into(),
        Operation::Min,
        Scan::Inclusive,
        None,
        machine,
    )
    .unwrap();
    items.assert_starts(&[1, -2, -2]);

    let mut truths =
        Numbers { dtype: Dtype::Bool, ..Numbers::new(machine, Dtype::U8, &[2, 1, 0, 9]) };
    let mut count = machine.upload(&[0; 8], 0);
    untyped::unique(in_place(truths.view_mut()), None, count.buffer_mut().into(), machine).unwrap();
    assert_eq!(truths.block.download::<u8>()[..3], [2, 0, 9]);
    assert_eq!(count.download::<u64>(), [3]);
}
on_every_machine!(signed_types_compare_by_their_sign_and_bools_by_their_truth, host: (), emulator: (), gpu: ());

fn batches_take_signed_lists(machine: &dyn Machine, _: ()) {
    let list = |numbers: &[i8]| Numbers::new(machine, Dtype::I64, numbers);
    let src = Numbers::new(machine, Dtype::F16, &[1, 2, 3, 4]);
    let (mut dst, mut skipped) =
        (Numbers::new(machine, Dtype::F16, &[0; 3]), machine.upload(&[0; 8], 0));
    let lists = [list(&[2, -1]), list(&[0, 2]), list(&[2, 1])];
    let views = lists.each_ref().map(Numbers::view);
    untyped::copy_buffers(
        src.view(),
        dst.view_mut(),
        views,
        Some(skipped.buffer_mut().into()),
        machine,
    )
    .unwrap();
    dst.assert_starts(&[3, 4, 0]);
    assert_eq!(skipped.download::<u64>(), [1]);
}
on_every_machine!(batches_take_signed_lists, host: (), emulator: (), gpu: ());

#[test]
fn types_that_do_not_fit_are_refused_before_anything_is_written() {
    let host = &Host::new();
    let of = |dtype| Numbers::new(host, dtype, &[1, 1, 1, 1]);
    let (floats, narrow, wide) = (of(Dtype::F32), of(Dtype::U32), of(Dtype::U64));
    let [mut output, mut truths, mut bytes] = [Dtype::U32, Dtype::Bool, Dtype::U8].map(of);
    let sum = |items, kind| untyped::scan(items, 0.into(), Operation::Sum, kind, None, host);
    let (mut shapeless, mut count) = ([1_u8; 4], [9]);
    let shapeless = ViewMut::untyped(&mut shapeless, 1, "(4)".parse().unwrap()).unwrap();
    let mut outcomes = vec![
        (sum(in_place(shapeless), Scan::Inclusive), "of_dtype"),
        (sum(in_place(truths.view_mut()), Scan::Inclusive), "not defined for bool"),
        (sum(in_place(bytes.view_mut()), Scan::Exclusive(&[0; 2])), "2 bytes in the value but 1"),
        (sum((floats.view(), output.view_mut()).into(), Scan::Inclusive), "every f32"),
    ];
    let decoded = untyped::run_length_decode(
        narrow.view(),
        floats.view(),
        output.view_mut(),
        (&mut count).into(),
        host,
    );
    outcomes.push((decoded, "lengths must hold integers of 32 or 64 bits, not f32"));
    let mut batch = |src, lists: [&Numbers; 3]| -> Result<(), Error> {
        untyped::copy_buffers(
            src,
            output.view_mut(),
            lists.map(Numbers::view),
            Some((&mut count).into()),
            host,
        )
    };
    outcomes.push((batch(narrow.view().flip(0).unwrap(), [&narrow; 3]), "must have no gaps"));
    outcomes.push((batch(narrow.view(), [&narrow, &wide, &narrow]), "u64"));
    for (outcome, wanted) in outcomes {
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains(wanted)),
            "{outcome:?}"
        );
    }
    [output, truths, bytes].iter().for_each(|numbers| numbers.assert_starts(&[1; 4]));
    assert_eq!(count, [9]);
}
