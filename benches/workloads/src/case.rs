//! A copy to check and time.

use restride::{Dtype, Layout};

#[derive(Clone)]
pub struct Case {
    pub name: String,
    /// The size of the source's elements.
    pub element: usize,
    /// The source's type and the destination's, if it converts.
    pub dtypes: Option<[Dtype; 2]>,
    pub src: Layout,
    pub dst: Layout,
    /// The bytes by which the source's and the destination's buffers are misaligned.
    pub skews: [usize; 2],
}

impl Case {
    /// The size of each side's elements.
    pub fn elements(&self) -> [usize; 2] {
        [self.element, self.dtypes.map_or(self.element, |[_, to]| to.size())]
    }

    /// The bytes that must be read, and those that must be written. A repeat is read once.
    pub fn payload(&self) -> [usize; 2] {
        let moving =
            self.src.shape().iter().zip(self.src.strides()).filter(|(_, stride)| **stride != 0);
        let read = if self.src.is_empty() { 0 } else { moving.map(|(extent, _)| extent).product() };
        [read * self.element, self.dst.len() * self.elements()[1]]
    }
}
