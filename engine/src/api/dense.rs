//! A view's elements in row-major order, in a buffer of the caller's or a new one.

use std::sync::Arc;

use bytemuck::{NoUninit, Pod, Zeroable};
use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr};

use super::copy::copy;
use crate::base::error::Error;
use crate::device::buffer::unwritten;
use crate::exec::stream::Stream;
use crate::memory::buffer::BufferMut;
use crate::memory::view::{View, ViewMut};

impl<T> View<'_, T> {
    /// [Copies](copy) the elements in row-major order to a buffer that has just as many.
    ///
    /// ```
    /// use restride::{Host, View};
    ///
    /// let mut reversed = [0; 3];
    /// View::from(&[1, 2, 3]).flip(0)?.copy_to(&mut reversed, &Host::new())?;
    /// assert_eq!(reversed, [3, 2, 1]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn copy_to<'d>(
        &self,
        dst: impl Into<BufferMut<'d, T>>,
        stream: &(impl Stream + ?Sized),
    ) -> Result<(), Error>
    where
        T: 'd,
    {
        copy(self.reborrow(), ViewMut::from_shape(dst, self.shape())?, stream)
    }

    /// The elements in row-major order. For a view of a GPU's memory, pass that GPU's stream: the call
    /// then waits for the download.
    pub fn to_vec(&self, stream: &(impl Stream + ?Sized)) -> Result<Vec<T>, Error>
    where
        T: NoUninit + Zeroable,
    {
        let mut items =
            bytemuck::allocation::try_zeroed_vec(self.len()).map_err(|()| Error::OutOfMemory)?;
        self.copy_to(&mut items, stream).map(|()| items)
    }

    /// The elements in row-major order, in a new buffer on the stream's GPU. The view may be of the host's
    /// memory.
    pub fn to_device(&self, stream: &Arc<CudaStream>) -> Result<CudaSlice<T>, Error>
    where
        T: Pod + DeviceRepr + Send + Sync,
    {
        let mut items = unwritten(stream, self.len())?;
        self.copy_to(&mut items, stream).map(|()| items)
    }
}
