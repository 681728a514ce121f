//! A copy to check and time.

use restride::Layout;

pub struct Case {
    pub name: String,
    pub element: usize,
    pub src: Layout,
    pub dst: Layout,
    /// The bytes by which the source's and the destination's buffers are misaligned.
    pub skews: [usize; 2],
}
