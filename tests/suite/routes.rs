//! Copies that reshape, that stay within a buffer, and that cross between the host and a GPU.

use std::cell::RefCell;
use std::collections::HashSet;

use itertools::Itertools;
use restride::{
    Buffer, BufferMut, Dtype, Error, Host, Layout, Place, Route, Slice, Stream, Target, Tuned,
    View, ViewMut, WithScratch,
};
use restride_tests::case::Case;
use restride_tests::machine::{Block, Machine};
use restride_tests::recipe::Recipe;
use restride_tests::{check, noise, numbers, on_every_machine, same};

/// The routes that a test's calls took.
#[derive(Default)]
struct Routes(RefCell<HashSet<Route>>);

impl Routes {
    /// Explains a call, and then makes it with exactly the scratch that it asked for, or with none.
    fn run(
        &self,
        machine: &dyn Machine,
        recipe: &Recipe,
        mut call: impl FnMut(&dyn Stream) -> Result<(), Error>,
    ) -> Result<(), String> {
        let stream = Tuned::new(machine, recipe.policy());
        let explanation = restride::explain(&Target::of(&stream).unwrap(), &mut call)
            .map_err(|error| error.to_string())?;
        self.0.borrow_mut().insert(explanation.route());
        let mut scratch = machine.upload(&noise(4, explanation.scratch_bytes()), 3);
        let lends = recipe.case().elem.is_multiple_of(2);
        if lends { call(&WithScratch::new(stream, scratch.buffer_mut())) } else { call(&stream) }
            .map_err(|error| error.to_string())
    }

    #[track_caller]
    fn include(self, wanted: &[Route]) {
        assert!(wanted.iter().all(|route| self.0.borrow().contains(route)), "{:?}", self.0);
    }
}

fn addresses(case: &Case) -> (Vec<usize>, Vec<usize>) {
    let mut moves = Vec::new();
    case.for_each_move(&mut |src, dst| moves.push((src, dst)));
    moves.into_iter().unzip()
}

fn apply(moves: (Vec<usize>, Vec<usize>), elem: usize, source: &[u8], target: &mut [u8]) {
    for (src, dst) in moves.0.into_iter().zip_eq(moves.1) {
        target[dst * elem..][..elem].copy_from_slice(&source[src * elem..][..elem]);
    }
}

/// The destination has its axes rotated, which keeps the count and changes the shape.
fn reshapes(machine: &dyn Machine, cases: u64) {
    let routes = Routes::default();
    check(cases, |(recipe, turns): &(Recipe, usize)| {
        let (case, mut turned) = (recipe.case(), recipe.case());
        let turns = turns % case.shape.len().max(1);
        turned.shape.rotate_left(turns);
        turned.src_strides.rotate_left(turns);
        turned.dst_strides.rotate_left(turns);
        let ([src, _], [_, dst], elem) = (case.layouts(), turned.layouts(), case.elem);
        let source = noise(1, src.span().end * elem);
        let mut wanted = noise(2, dst.span().end * elem);
        let from = machine.upload(&source, case.src_skew);
        let mut to = machine.upload(&wanted, case.dst_skew);
        routes.run(machine, recipe, |stream| {
            restride::copy_reshaped(
                View::untyped(from.buffer(), elem, src.clone())?,
                ViewMut::untyped(to.buffer_mut(), elem, dst.clone())?,
                stream,
            )
        })?;
        apply((addresses(&case).0, addresses(&turned).1), elem, &source, &mut wanted);
        same("the destination", &to.download(), &wanted)
    });
    routes.include(&[Route::Direct, Route::Scratch]);
}
on_every_machine!(reshapes, host: 2000, emulator: 300, gpu: 2000);

fn within_one_buffer(machine: &dyn Machine, cases: u64) {
    let routes = Routes::default();
    check(cases, |(recipe, way, shift): &(Recipe, u8, u8)| {
        let mut case = recipe.case();
        // Each chunk is two launches, which take milliseconds under a sanitizer.
        let least_chunk =
            (case.shape.iter().product::<usize>() * case.elem / 64).next_power_of_two();
        let chunk = least_chunk.max(16 << (way / 4 % 8));
        let recipe = &recipe.with_setting(&format!("overlap_chunk_bytes={chunk}"));
        if way % 4 == 1 {
            // The same layout, a little up or down.
            case.src_strides.clone_from(&case.dst_strides);
            case.src_offset = case.dst_offset + usize::from(shift % 32);
            case.dst_offset += 16;
        } else if way % 4 == 2 {
            case.src_strides
                .iter_mut()
                .chain(&mut case.dst_strides)
                .for_each(|stride| *stride *= 2);
            (case.src_offset, case.dst_offset) = (2 * case.src_offset, 2 * case.dst_offset + 1);
        }
        let (layouts, elem) = (case.layouts(), case.elem);
        let before = noise(1, layouts[0].span().end.max(layouts[1].span().end) * elem);
        let mut block = machine.upload(&before, case.dst_skew);
        let mut wanted = before.clone();
        let [src, dst] = layouts.map(|layout| {
            let strides = layout
                .strides()
                .iter()
                .map(|stride| stride * elem as isize)
                .chain([1])
                .collect_vec();
            Layout::new([layout.shape(), &[elem]].concat(), strides, layout.offset() * elem)
                .unwrap()
        });
        routes.run(machine, recipe, |stream| {
            restride::copy_within(block.buffer_mut::<u8>(), &src, &dst, stream)
        })?;
        apply(addresses(&case), elem, &before, &mut wanted);
        same("the buffer", &block.download(), &wanted)
    });
    routes.include(&[Route::Direct, Route::Scratch]);
}
on_every_machine!(within_one_buffer, host: 2000, emulator: 300, gpu: 2000);

#[test]
fn the_host_takes_scratch_only_where_no_order_would_do() {
    let mut grid = vec![0_f32; 1024 * 1024];
    let rows = Layout::row_major([1024, 1024]).unwrap();
    let part = |axis, text: &str| rows.slice(axis, text.parse::<Slice>().unwrap()).unwrap();
    for (src, dst, elements) in [
        (part(1, "::2"), part(1, "1::2"), 0),
        (part(1, "3:6"), part(1, "-3:"), 0),
        (part(0, ":-1"), part(0, "1:"), 0),
        (part(1, "3::2"), part(1, "1:-2:2"), 0),
        (rows.permute([1, 0]).unwrap(), rows.clone(), 1024 * 1024),
        (rows.select(0, 5).unwrap(), rows.clone(), 1024),
    ] {
        let bytes = restride::scratch_bytes(&Host::new(), |dry| {
            restride::copy_within(&mut grid, &src, &dst, dry)
        });
        assert_eq!(bytes, Ok(if elements == 0 { 0 } else { 4 * elements + 128 }), "{src} -> {dst}");
    }
}

/// Rows move up, close their gaps and open them, and each of some matrices is transposed.
fn chunks_bound_the_scratch_of_an_overlap(machine: &dyn Machine, _: ()) {
    let stream = Tuned::new(machine, "overlap_chunk_bytes=1024".parse().unwrap());
    for [src, dst] in [
        ["(99,50)+50", "(99,50):(50,-1)+49"],
        ["(100,30):(50,1)", "(100,30)"],
        ["(100,30)", "(100,30):(50,1)"],
        ["(50,10,10):(100,1,10)", "(50,10,10)"],
    ] {
        let [src, dst] = [src, dst].map(|text| text.parse::<Layout>().unwrap());
        let mut wanted = (0..5000_u32).collect_vec();
        let mut block = machine.upload(bytemuck::cast_slice(&wanted), 0);
        let mut call =
            |on: &dyn Stream| restride::copy_within(block.buffer_mut::<u32>(), &src, &dst, on);
        assert!(
            restride::scratch_bytes(&stream, &mut call).unwrap() <= 1024 + 128,
            "{src} -> {dst}"
        );
        call(&stream).unwrap();
        let [from, to] = [&src, &dst].map(restride_tests::column::addresses);
        from.into_iter().zip(to).for_each(|(from, to)| wanted[to] = from as u32);
        same("the buffer", &block.download(), &wanted).unwrap();
    }
}
on_every_machine!(chunks_bound_the_scratch_of_an_overlap, host: (), emulator: (), gpu: ());

fn assign_converts_in_place(machine: &dyn Machine, _: ()) {
    let mut block = machine.upload(&(0..4000).map(|k| k as u8).collect_vec(), 0);
    let place = block.place();
    let start = block.address() as *mut u8;
    let layout = Layout::row_major([1000]).unwrap();
    // SAFETY: the block holds both, and only the call uses it.
    let src =
        View::of_dtype(unsafe { Buffer::from_raw(place, start, 4000) }, Dtype::U8, layout.clone());
    restride::assign(
        src.unwrap(),
        ViewMut::of_dtype(block.buffer_mut(), Dtype::F32, layout).unwrap(),
        machine,
    )
    .unwrap();
    assert_eq!(block.download::<f32>(), (0..1000).map(|k| (k % 256) as f32).collect_vec());
}
on_every_machine!(assign_converts_in_place, host: (), emulator: (), gpu: ());

fn across_the_bus(machine: &dyn Machine, (cases, wanted): (u64, &[Route])) {
    let routes = Routes::default();
    check(cases, |(recipe, kind): &(Recipe, u8)| {
        let case = recipe.case();
        let converts = kind / 5 % 4 == 0 && recipe.case().shape.len() <= 4;
        let layouts = case.layouts();
        let sizes = if converts { [1, 4] } else { [case.elem; 2] };
        let source = noise(1, layouts[0].span().end * sizes[0]);
        let mut wanted = noise(2, layouts[1].span().end * sizes[1]);
        let upload = |memory, bytes, skew| match memory {
            'g' => machine.upload(bytes, skew),
            'p' => machine.upload_pinned(bytes, skew),
            _ => Block::on_host(bytes, skew),
        };
        let (from, to) =
            [('h', 'g'), ('g', 'h'), ('p', 'g'), ('g', 'p'), ('p', 'p')][usize::from(kind % 5)];
        let from = upload(from, &source, case.src_skew);
        let mut to = upload(to, &wanted, if converts { 4 } else { 1 } * case.dst_skew);
        routes.run(machine, recipe, |stream| {
            let [src, dst] = layouts.clone();
            match converts {
                true => restride::convert(
                    View::<u8>::new(from.buffer(), src)?,
                    ViewMut::<f32>::new(to.buffer_mut(), dst)?,
                    None,
                    stream,
                ),
                false => restride::copy(
                    View::untyped(from.buffer(), case.elem, src)?,
                    ViewMut::untyped(to.buffer_mut(), case.elem, dst)?,
                    stream,
                ),
            }
        })?;
        match converts {
            true => case.for_each_move(&mut |src, dst| {
                let rule = numbers::Rule::new([Dtype::U8, Dtype::F32], [None; 3]);
                rule.convert(&source[src..=src], &mut wanted[4 * dst..][..4]);
            }),
            false => apply(addresses(&case), case.elem, &source, &mut wanted),
        }
        same("the destination", &to.download(), &wanted)
    });
    routes.include(wanted);
}
const BUS: &[Route] = &[Route::Dma, Route::Mapped, Route::Relayed, Route::Staged];
on_every_machine!(
    across_the_bus,
    host: (200, &[restride::Route::Direct]),
    emulator: (600, super::BUS),
    gpu: (1500, super::BUS)
);

#[test]
fn a_stream_refuses_memory_that_is_not_its_own() {
    for (src, dst, wanted) in [
        (Place::Gpu(0), Place::Gpu(1), "from GPU 0 to GPU 1 is not supported"),
        (Place::Gpu(1), Place::Host, "on GPU 1 but the stream runs on GPU 0"),
        (Place::Host, Place::Host, "on the host but the stream runs on GPU 0"),
        (Place::Pinned, Place::Host, "on the host but the stream runs on GPU 0"),
    ] {
        // SAFETY: the call is only explained.
        let (from, to) = unsafe {
            (Buffer::from_raw(src, 64 as *const u8, 8), BufferMut::from_raw(dst, 128 as *mut u8, 8))
        };
        let refused =
            restride::explain(&Target::h100(), |dry| restride::copy(from.into(), to.into(), dry));
        assert!(
            refused.as_ref().is_err_and(|error| error.to_string().contains(wanted)),
            "{refused:?}"
        );
    }
}

#[test]
fn a_reshape_needs_as_many_elements() {
    let mut output = [0; 5];
    let refused =
        restride::copy_reshaped(View::from(&[1; 6]), ViewMut::from(&mut output), &Host::new());
    assert!(refused.unwrap_err().to_string().contains("element counts differ"));
    assert_eq!(output, [0; 5]);
}
