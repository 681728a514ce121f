//! A one-dimensional view, as kernels take it.

/// Items at a stride. The default is a column that a kernel does not use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Column {
    /// The address of the first item.
    pub origin: u64,
    /// The number of items.
    pub len: usize,
    /// From one item to the next, in bytes.
    pub stride: isize,
    /// The size of an item, in bytes.
    pub item: usize,
}

impl crate::Params {
    /// An `Extent` for each column.
    pub(crate) fn extents<const N: usize>(&mut self, columns: [Column; N]) {
        columns.into_iter().for_each(|column| self.offsets([column.len as isize, column.stride]));
    }
}
