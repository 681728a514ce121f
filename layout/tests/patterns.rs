//! einops' patterns. The Python module's tests compare them with einops itself.

mod support;

use itertools::Itertools;
use restride_layout::{Layout, Pattern};
use support::{Seed, Small, addresses, check};

fn applied(pattern: &str, extents: &[(&str, usize)], layout: &str) -> Result<String, String> {
    let with = |pattern: Pattern, &(axis, extent)| pattern.with(axis, extent);
    let pattern = Pattern::new(pattern).and_then(|pattern| extents.iter().try_fold(pattern, with));
    let result = pattern.and_then(|pattern| pattern.apply(&layout.parse().unwrap()));
    result.map(|(view, shape)| format!("{view} as {shape:?}")).map_err(|error| error.to_string())
}

#[test]
fn it_splits_permutes_and_merges() {
    for (pattern, extents, layout, wanted) in [
        ("h w->w h", &[][..], "(2,3)+4", "(3,2):(1,3)+4 as [3, 2]"),
        ("(a b) c -> b(c a)", &[("b", 2)], "(6,5):(-5,1)+25", "(2,5,3):(-5,1,-10)+25 as [2, 15]"),
        ("a ... c -> c (...) a", &[], "(2,3,4,5)", "(5,3,4,2):(1,20,5,60) as [5, 12, 2]"),
        ("... c -> () c ... 1", &[], "(7)", "(7):(1) as [1, 7, 1]"),
        ("1 (höhe 1) () -> höhe", &[("höhe", 3)], "(1,3,1)", "(3):(1) as [3]"),
        ("(a b) -> b a", &[("a", 4)], "(0)", "(0,4):(1,0) as [0, 4]"),
        ("->", &[], "()", "():() as []"),
    ] {
        assert_eq!(applied(pattern, extents, layout).as_deref(), Ok(wanted), "{pattern}");
    }
}

#[test]
fn an_error_names_the_axis() {
    for (pattern, extents, wanted) in [
        ("a b", &[][..], "must have one ->"),
        ("a b -> a", &[], "axis b is only on the left"),
        ("a b -> a b c", &[], "axis c is only on the right"),
        ("a a -> a", &[], "axis a is twice on the left"),
        ("a b -> ... a b", &[], "axis ... is only on the right"),
        ("a (...) -> a ...", &[], "cannot be in brackets"),
        ("a (b 2) -> a b 2", &[], "axis 2 needs a name"),
        ("a, b -> b a", &[], "a, is not the name"),
        ("a ((b)) -> a b", &[], "cannot nest"),
        ("a (b -> a b", &[], "never closed"),
        ("a b c -> a b c", &[], "has 3 axes, but the source has 2"),
        (
            "a (b c) -> a b c",
            &[],
            "axis 1, (b c), has extent 6, so give the extents of all but one of b, c",
        ),
        ("a (b c) -> a b c", &[("c", 4)], "(b c), has extent 6, which is no multiple of 4"),
        ("a b -> b a", &[("a", 5)], "axis 0, (a), has extent 4, not 5"),
        ("a 1 -> a", &[], "axis 1, (), has extent 6, not 1"),
        ("a b -> b a", &[("z", 5)], "it has no axis z"),
        (&format!("{} -> a", "a ".repeat(100_000)), &[], "more than 64 axes"),
    ] {
        let outcome = applied(pattern, extents, "(4,6)");
        assert!(outcome.as_ref().is_err_and(|message| message.contains(wanted)), "{outcome:?}");
    }
}

#[test]
fn a_pattern_is_a_split_and_a_permutation() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let (mut rng, mut split, mut left, mut given) =
            (seed.rng(), layout.clone(), vec![], vec![]);
        for (k, &extent) in layout.shape().iter().enumerate() {
            let inner = rng.choice((1..=6).filter(|&n| extent % n == 0).collect_vec()).unwrap();
            split = split.split(2 * k, [extent / inner, inner]).unwrap();
            left.push(format!("(x{} x{})", 2 * k, 2 * k + 1));
            given.push((format!("x{}", 2 * k + 1), inner));
        }
        let mut order = (0..split.rank()).collect_vec();
        rng.shuffle(&mut order);
        let right = order.iter().map(|k| format!("x{k}")).join(" ");
        let pattern = Pattern::new(&format!("{} -> ({right})", left.join(" "))).unwrap();
        let pattern =
            given.iter().fold(pattern, |pattern, (axis, n)| pattern.with(axis, *n).unwrap());
        let (view, shape) = pattern.apply(&layout).unwrap();
        assert_eq!(addresses(&view), addresses(&split.permute(order).unwrap()));
        assert_eq!(shape, [layout.len()]);
    });
}

#[test]
fn no_text_or_extent_panics() {
    check(|(Small(layout), seed): (Small, Seed)| {
        let mut rng = seed.rng();
        let words = ["a", "b", "é", "(", ")", " ", " ", "...", "1", "_", "-", "(a b)"];
        let side: String = (0..rng.usize(..7)).map(|_| rng.choice(words).unwrap()).collect();
        let extent = rng.choice([0, 1, 2, 1 << 62, usize::MAX]).unwrap();
        let pattern = Pattern::new(&format!("{side}->{side}"));
        let pattern = pattern.map(|pattern| pattern.clone().with("a", extent).unwrap_or(pattern));
        if let Ok((view, shape)) = pattern.and_then(|pattern| pattern.apply(&layout)) {
            assert_eq!((addresses(&view), &shape[..]), (addresses(&layout), layout.shape()));
            assert!(Layout::row_major(shape).is_ok());
        }
    });
}
