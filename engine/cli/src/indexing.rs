//! Lists, axes and indices, as NumPy's users write them.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use restride::{Layout, Slice};

/// The items of a list as Python would write it, with or without brackets.
pub fn items(text: &str) -> Vec<&str> {
    let text = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
    text.trim().split_terminator(',').map(str::trim).collect()
}

/// Reads a place among `count`, where a negative one counts from the end.
fn place(text: &str, what: &str, count: usize) -> Result<usize> {
    let number: i128 = text.parse().ok().with_context(|| format!("{text:?} is not an {what}"))?;
    let count = count as i128;
    ensure!(
        (-count..count).contains(&number),
        "{what} {number} is out of range: there are {count}"
    );
    Ok(number.rem_euclid(count) as usize)
}

pub fn axes(text: &str, rank: usize) -> Result<Vec<usize>> {
    let axes: Vec<usize> =
        items(text).into_iter().map(|item| place(item, "axis", rank)).try_collect()?;
    ensure!(axes.iter().all_unique(), "{text} names an axis twice");
    Ok(axes)
}

/// NumPy's basic indexing: slices, integers, `None` and one `...`.
pub fn apply_index(mut layout: Layout, index: &str) -> Result<Layout> {
    let index = index.trim();
    ensure!(
        !index.strip_prefix('[').unwrap_or(index).contains('['),
        "a list of indices, as in {index:.80}, is not supported; give a slice such as 0:3:2"
    );
    let items = items(index);
    let named = items.iter().filter(|item| !["...", "None"].contains(item)).count();
    let rank = layout.rank();
    ensure!(named <= rank, "it indexes {named} axes, but the array has {rank}");
    ensure!(items.iter().filter(|&&item| item == "...").count() <= 1, "it has ... twice");
    let mut axis = 0;
    for item in items {
        (layout, axis) = match item {
            "..." => (layout, axis + rank - named),
            "None" => (layout.unsqueeze(axis)?, axis + 1),
            _ if item.contains(':') => (layout.slice(axis, item.parse::<Slice>()?)?, axis + 1),
            _ => (layout.select(axis, place(item, "index", layout.shape()[axis])?)?, axis),
        };
    }
    Ok(layout)
}
