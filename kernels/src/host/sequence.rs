//! Select, scan and run-length coding on the host. Each gives the count that it needed.

use super::Items;
use crate::sequence::Start;

/// Where selected items go: a column, or a pair of them.
pub trait Sink<T>: Copy {
    /// Writes an item, if there is room.
    fn put(self, index: usize, item: T);
}

impl<T: Copy> Sink<T> for Items<T> {
    fn put(self, index: usize, item: T) {
        Items::put(self, index, item);
    }
}

impl<K: Copy, V: Copy> Sink<(K, V)> for (Items<K>, Items<V>) {
    fn put(self, index: usize, (key, value): (K, V)) {
        self.0.put(index, key);
        self.1.put(index, value);
    }
}

/// Writes the items that are marked.
pub fn select<T>(items: impl Iterator<Item = (T, bool)>, output: impl Sink<T>) -> u64 {
    let kept = items.filter(|&(_, is_kept)| is_kept).enumerate();
    kept.map(|(index, (item, _))| output.put(index, item)).count() as u64
}

/// Scans items that say whether they start a segment. `initial` is needed unless `Inclusive`.
pub fn scan<T: Copy>(
    items: impl Iterator<Item = (T, bool)>,
    (start, initial): (Start, Option<T>),
    combine: impl Fn(T, T) -> T,
    output: Items<T>,
) {
    items.enumerate().fold(None, |running, (index, (item, is_head))| {
        let before = if is_head { initial } else { running };
        let after = before.map_or(item, |before| combine(before, item));
        output.put(index, before.filter(|_| start == Start::Exclusive).unwrap_or(after));
        Some(after)
    });
}

/// The first key, the offset and the length of each run.
pub fn runs<K: Copy>(
    keys: Items<K>,
    equal: impl Fn(K, K) -> bool,
) -> impl Iterator<Item = (K, usize, usize)> {
    let mut heads = keys.with_heads(equal).enumerate().filter(|(_, (_, is_head))| *is_head);
    let mut next = heads.next();
    std::iter::from_fn(move || {
        let (offset, (key, _)) = std::mem::replace(&mut next, heads.next())?;
        Some((key, offset, next.map_or(keys.len(), |(end, _)| end) - offset))
    })
}

/// Repeats each key.
pub fn decode<K: Copy>(runs: impl Iterator<Item = (K, u64)>, output: Items<K>) -> u64 {
    runs.fold(0_u64, |start, (key, length)| {
        let end = start.saturating_add(length);
        (start..end.min(output.len() as u64)).for_each(|index| output.put(index as usize, key));
        end
    })
}
