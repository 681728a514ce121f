//! The host reads nothing between the elements of a source whose gaps it has not borrowed.
#![cfg(unix)]

use itertools::{Itertools, iproduct};
use restride::{Buffer, Host, Layout, Place, Tuned, View, ViewMut};
use restride_tests::case::Case;
use restride_tests::recipe::Recipe;
use restride_tests::{check, noise, same};

fn page_bytes() -> usize {
    // SAFETY: it only asks.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Noise that is never freed, with a page that cannot be read at each of these offsets.
fn fenced(bytes: usize, fences: impl IntoIterator<Item = usize>) -> *const u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and the fences are in it.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0).cast::<u8>();
        start.copy_from(noise(1, bytes).as_ptr(), bytes);
        for offset in fences {
            assert_eq!(libc::mprotect(start.add(offset).cast(), page_bytes(), libc::PROT_NONE), 0);
        }
        start
    }
}

/// Copies a source of which only the elements are lent, to a destination of its own.
fn check_raw(case: &Case, source: *const u8, settings: &str) -> Result<(), String> {
    let ([src, dst], elem) = (case.layouts(), case.elem);
    let (mut got, mut wanted) = (vec![0; dst.span().end * elem], vec![0; dst.span().end * elem]);
    // SAFETY: the source holds the elements.
    let from = unsafe {
        case.for_each_move(&mut |src, dst| {
            source.add(src * elem).copy_to(wanted[dst * elem..].as_mut_ptr(), elem)
        });
        Buffer::from_raw(Place::Host, source, src.span().end * elem)
    };
    let (src, dst) = (View::untyped(from, elem, src), ViewMut::untyped(&mut got, elem, dst));
    let stream = Tuned::new(Host::new(), settings.parse().unwrap());
    restride::copy(src.unwrap(), dst.unwrap(), &stream).unwrap();
    same("the destination", &got, &wanted)
}

#[test]
fn rows_may_end_at_a_page_that_cannot_be_read() {
    let page = page_bytes();
    let start = fenced(128 * page, (1..128).step_by(2).map(|k| k * page));
    let ways = ["", "host_small_bytes=0", "host_small_bytes=0,host_stream_bytes=0"];
    for (elem, pixels, channels, step) in
        iproduct!([1, 2, 4], [1, 5, 67], [1, 3, 4], [1, -1, 2_isize])
    {
        let strides = [(2 * page / elem) as isize, step * channels as isize, 1];
        let rows = Layout::strided([64, pixels, channels], strides).unwrap();
        let offset = page / elem - rows.select(0, 0).unwrap().span().len() + rows.offset();
        for axes in (0..3).permutations(3) {
            let src = rows.permute(axes).unwrap();
            let case = Case {
                name: String::new(),
                elem,
                shape: src.shape().into(),
                src_strides: src.strides().into(),
                dst_strides: Layout::row_major(src.shape()).unwrap().strides().into(),
                src_offset: offset,
                dst_offset: 0,
                src_skew: 0,
                dst_skew: 0,
            };
            for (simd, way) in iproduct!(["portable", "simd128", "avx2", "avx512"], ways) {
                let settings = format!("host_simd={simd},{way}");
                assert_eq!(check_raw(&case, start, &settings), Ok(()), "{case:?} {settings}");
            }
        }
    }
}

#[test]
fn any_part_of_any_layout_may_end_there() {
    const ROOM: usize = 1 << 20;
    let (page, start) = (page_bytes(), fenced(3 * ROOM, [ROOM]));
    check(3000, |(recipe, pick): &(Recipe, usize)| {
        let mut case = recipe.case();
        let Some(axis) = pick.checked_rem(case.shape.len()) else { return Ok(()) };
        // The first index of one axis ends at the page, and the others lie past it.
        let Ok(first) = case.layouts()[0].select(axis, 0) else { return Ok(()) };
        let (first_bytes, pitch) = (first.span().end * case.elem, first.span().len() + page);
        case.src_strides[axis] = pitch as isize;
        if first_bytes > ROOM || case.layouts()[0].span().end * case.elem > 2 * ROOM {
            return Ok(());
        }
        ["simd128", "avx2", "avx512"].into_iter().try_for_each(|simd| {
            let settings = recipe.with_setting(&format!("host_simd={simd}")).policy().to_string();
            check_raw(&case, start.wrapping_add(ROOM - first_bytes), &settings)
        })
    });
}
