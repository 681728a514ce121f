//! Arbitrary integers and text: nothing panics, and what is accepted keeps the invariant.

mod support;

use itertools::Itertools;
use restride_layout::{Layout, LayoutError, Pair, Slice};
use support::{Seed, check};

fn integer(rng: &mut fastrand::Rng) -> isize {
    let power = 1_isize << rng.u32(..64);
    match rng.u8(..5) {
        0 => power.wrapping_add(rng.isize(-1..=1)),
        1 => power.wrapping_neg().wrapping_add(rng.isize(-1..=1)),
        _ => rng.isize(-1..5),
    }
}

fn integers(rng: &mut fastrand::Rng, count: usize) -> (Vec<usize>, Vec<isize>) {
    (0..count).map(|_| (integer(rng) as usize, integer(rng))).unzip()
}

/// The span in 128-bit arithmetic must be the one that buffers are checked against.
fn assert_sound(layout: &Layout) {
    layout.overlap();
    layout.is_contiguous();
    if layout.is_empty() {
        return assert_eq!(layout.span(), 0..0);
    }
    let reaches =
        layout.shape().iter().zip(layout.strides()).map(|(&n, &s)| (n as i128 - 1) * s as i128);
    let low = layout.offset() as i128 + reaches.clone().map(|reach| reach.min(0)).sum::<i128>();
    let high = layout.offset() as i128 + reaches.map(|reach| reach.max(0)).sum::<i128>();
    assert_eq!((layout.span().start as i128, layout.span().end as i128), (low, high + 1));
}

#[test]
fn views_of_any_integers_stay_inside_their_parent() {
    check(|seed: Seed| {
        let mut rng = seed.rng();
        for rank in (0..4).cycle().take(40) {
            let (shape, strides) = integers(&mut rng, rank);
            Layout::row_major(&shape).iter().for_each(assert_sound);
            Layout::column_major(&shape).iter().for_each(assert_sound);
            if let Ok(lowest) = Layout::strided(&shape, &strides) {
                assert_sound(&lowest);
                assert_eq!(lowest.span().start, 0);
            }
            let Ok(layout) = Layout::new(shape, strides, integer(&mut rng) as usize) else {
                continue;
            };
            assert_sound(&layout);

            let (n, i) = integers(&mut rng, 3);
            let axis = rng.usize(..4);
            let views = [
                layout.permute(&n),
                layout.slice(axis, Slice::new(Some(i[0]), Some(i[1])).step(i[2])),
                layout.slice(axis, n[0]..n[1]),
                layout.select(axis, n[0]),
                layout.flip(axis),
                layout.broadcast(&n),
                layout.squeeze(n[0]),
                layout.unsqueeze(n[0]),
                layout.split(axis, &n[..2]),
                layout.diagonal(axis, n[0]),
                layout.reshape(&n[..2]),
            ];
            for view in views.into_iter().flatten() {
                assert_sound(&view);
                let (inner, outer) = (view.span(), layout.span());
                assert!(view.is_empty() || (outer.start <= inner.start && inner.end <= outer.end));
                if let Ok(pair) = Pair::new(&layout, &view, n[2]) {
                    assert_eq!(pair.normalize().bytes(), view.len() * n[2]);
                }
            }
        }
    });
}

#[test]
fn damaged_text_is_refused_or_sound() {
    check(|(seed, noise): (Seed, String)| {
        let mut rng = seed.rng();
        let (shape, strides) = integers(&mut rng, 2);
        let text = format!(
            "({}):({})+{}",
            shape.iter().join(","),
            strides.iter().join(","),
            integer(&mut rng)
        );
        let mut text = text.chars().collect_vec();
        for symbol in noise.chars().chain("():,+- ".chars()) {
            text.iter().collect::<String>().parse::<Layout>().iter().for_each(assert_sound);
            let place = rng.usize(..text.len());
            text[place] = symbol;
        }
        assert!(noise.contains(':') || noise.parse::<Slice>().is_err());
    });
}

#[test]
fn text_is_read_as_people_type_it() {
    let wanted = Layout::new([25, 70], [1, 25], 80);
    for text in ["(25,70):(1,25)+80", " (25, 70) : (1, 25) + 80 ", "[25,70,]:[1,25,]+80"] {
        assert_eq!(text.parse(), wanted);
    }
    assert_eq!("(2,3)".parse(), Layout::row_major([2, 3]));
    assert_eq!("():()".parse(), Layout::row_major([]));
    for text in ["", "25,70", "(25,70):(1,25", "(2,,3)", "(-2):(1)", "(2):(1)-1", "(2):(1)+x"] {
        assert!(matches!(text.parse::<Layout>(), Err(LayoutError::Syntax { .. })), "{text}");
    }
}

#[test]
fn limits_are_typed_errors() {
    assert!(Layout::row_major([1; 64]).is_ok());
    assert!(matches!(Layout::row_major([1; 65]), Err(LayoutError::RankTooHigh { rank: 65, .. })));
    assert!(matches!(Layout::row_major([1 << 32; 2]), Err(LayoutError::Overflow { .. })));
    assert!(matches!(Layout::new([4], [-2], 1), Err(LayoutError::NegativeAddress { by: 5, .. })));
    assert!(matches!(Layout::new([4], [], 0), Err(LayoutError::Shape { .. })));
}
