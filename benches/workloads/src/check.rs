//! Checks a copy by a method that shares nothing with the planner.
//!
//! Both allocations are filled with noise that is a function of the address. Each byte of the
//! destination is compared with its source, and then put back to its noise. If the whole allocation
//! is noise again, no other byte was changed.

use std::sync::Arc;

use anyhow::Result;
use bytemuck::Pod;
use cudarc::driver::{CudaModule, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use crate::case::Case;
use crate::data::Array;
use crate::device::{Device, Memory, capability};

const SOURCE_SEED: u64 = 1 << 60;
const DESTINATION_SEED: u64 = 2 << 60;
const GRID: LaunchConfig =
    LaunchConfig { grid_dim: (4096, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };

/// An extent, and the two strides in bytes modulo 2^64.
type Axis = [u64; 3];

/// Has the kernels of `check.cu`, if it is on a GPU.
pub struct Checker(Option<Arc<CudaModule>>);

fn noise(seed: u64, word: u64) -> u64 {
    let x = (word + seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    x ^ x >> 32
}

impl Checker {
    pub fn new(device: &Device) -> Result<Self> {
        let Device::Cuda(stream) = device else { return Ok(Self(None)) };
        let cubin = restride::cuda::compile(include_str!("check.cu"), capability(stream)?)?;
        Ok(Self(Some(stream.context().load_module(Ptx::from_binary(cubin))?)))
    }

    pub fn fill_source(&self, memory: &mut Memory) -> Result<()> {
        self.fill(memory, SOURCE_SEED)
    }

    pub fn fill_destination(&self, memory: &mut Memory) -> Result<()> {
        self.fill(memory, DESTINATION_SEED)
    }

    fn kernel(&self, name: &str) -> Result<cudarc::driver::CudaFunction> {
        Ok(self.0.as_ref().expect("device memory has a device's checker").load_function(name)?)
    }

    fn fill(&self, memory: &mut Memory, seed: u64) -> Result<()> {
        match memory {
            Memory::Host(words) => {
                let words = bytemuck::cast_slice_mut::<_, u64>(words).iter_mut();
                words.zip(0..).for_each(|(word, i)| *word = noise(seed, i).to_le());
            }
            Memory::Cuda(slice) => {
                let stream = slice.stream().clone();
                let fill = self.kernel("fill")?;
                let count = slice.len() / 8;
                // SAFETY: the arguments are the kernel's, and the count is the slice's.
                unsafe {
                    stream.launch_builder(&fill).arg(slice).arg(&count).arg(&seed).launch(GRID)?
                };
            }
        }
        Ok(())
    }

    /// Whether `to`, which was filled as a destination, now holds the copy and nothing else new.
    pub fn is_copy(&self, case: &Case, from: &Memory, to: &mut Memory) -> Result<bool> {
        let (axes, seed) = (axes(case), DESTINATION_SEED);
        match (from, to) {
            (Memory::Host(from), Memory::Host(to)) => {
                let (from, [bytes, src, dst]) = (bytemuck::cast_slice(from), axes[0]);
                let same = bytes == 0
                    || compare_and_restore(
                        &axes[1..],
                        from,
                        bytemuck::cast_slice_mut(to),
                        src,
                        dst,
                    );
                let mut words = bytemuck::cast_slice::<_, u64>(to).iter().zip(0..);
                Ok(same && words.all(|(&word, i)| word == noise(seed, i).to_le()))
            }
            (Memory::Cuda(from), Memory::Cuda(to)) => {
                let stream = from.stream();
                let (length, count) = (axes.len(), to.len() / 8);
                let axes = stream.clone_htod(axes.as_flattened())?;
                let mut wrong = stream.alloc_zeros::<u8>(1)?;
                let elements = self.kernel("compare_and_restore")?;
                let gaps = self.kernel("compare_fill")?;
                // SAFETY: the arguments are the kernels', and the case's layouts fit the slices.
                unsafe {
                    let mut launch = stream.launch_builder(&elements);
                    launch
                        .arg(from)
                        .arg(&mut *to)
                        .arg(&axes)
                        .arg(&length)
                        .arg(&seed)
                        .arg(&mut wrong)
                        .launch(GRID)?;
                    stream
                        .launch_builder(&gaps)
                        .arg(&*to)
                        .arg(&count)
                        .arg(&seed)
                        .arg(&mut wrong)
                        .launch(GRID)?;
                }
                Ok(stream.clone_dtoh(&wrong)? == [0])
            }
            _ => unreachable!("both are on one device"),
        }
    }

    /// Whether each buffer of `[source offsets, destination offsets, lengths]` has arrived.
    pub fn holds_buffers<T: Pod>(
        &self,
        src: &Array<T>,
        dst: &Array<T>,
        lists: &[Array<u32>; 3],
    ) -> Result<bool> {
        let (count, element) = (lists[2].len, size_of::<T>());
        match [&src.memory, &dst.memory, &lists[0].memory, &lists[1].memory, &lists[2].memory] {
            [
                Memory::Host(src),
                Memory::Host(dst),
                Memory::Host(from),
                Memory::Host(to),
                Memory::Host(lengths),
            ] => {
                let [src, dst] = [src, dst].map(|words| bytemuck::cast_slice::<_, u8>(words));
                let lists = [from, to, lengths].map(|words| bytemuck::cast_slice::<_, u32>(words));
                let mut buffers = (0..count).map(|k| lists.map(|list| list[k] as usize * element));
                Ok(buffers.all(|[from, to, bytes]| src[from..][..bytes] == dst[to..][..bytes]))
            }
            [
                Memory::Cuda(src),
                Memory::Cuda(dst),
                Memory::Cuda(from),
                Memory::Cuda(to),
                Memory::Cuda(lengths),
            ] => {
                let (stream, kernel) = (src.stream(), self.kernel("compare_buffers")?);
                let team = (src.len() / count).clamp(1, 1024);
                let mut wrong = stream.alloc_zeros::<u8>(1)?;
                let mut launch = stream.launch_builder(&kernel);
                launch.arg(src).arg(dst).arg(from).arg(to).arg(lengths);
                // SAFETY: the arguments are the kernel's, and a workload's buffers fit its arrays.
                unsafe {
                    launch.arg(&count).arg(&element).arg(&team).arg(&mut wrong).launch(GRID)?
                };
                Ok(stream.clone_dtoh(&wrong)? == [0])
            }
            _ => unreachable!("all are on one device"),
        }
    }
}

/// The count of bytes with the two origins, and then the axes, from the bytes of an element out.
fn axes(case: &Case) -> Vec<Axis> {
    let (src, dst, element) = (&case.src, &case.dst, case.element);
    let bytes = |elements: usize| elements.wrapping_mul(element) as u64;
    let origin = |offset, skew| bytes(offset).wrapping_add(skew as u64);
    let first = [
        bytes(dst.len()),
        origin(src.offset(), case.skews[0]),
        origin(dst.offset(), case.skews[1]),
    ];
    let mut axes: Vec<Axis> = itertools::izip!(dst.shape(), src.strides(), dst.strides())
        .map(|(&extent, &src, &dst)| [extent as u64, bytes(src as usize), bytes(dst as usize)])
        .collect();
    axes.sort_by_key(|axis| (axis[2] as i64).unsigned_abs());
    [first, [element as u64, 1, 1]].into_iter().chain(axes).collect()
}

fn compare_and_restore(axes: &[Axis], from: &[u8], to: &mut [u8], src: u64, dst: u64) -> bool {
    let Some((&[extent, src_stride, dst_stride], inner)) = axes.split_last() else { return true };
    (0..extent).all(|i| {
        let src = src.wrapping_add(i.wrapping_mul(src_stride));
        let dst = dst.wrapping_add(i.wrapping_mul(dst_stride));
        if !inner.is_empty() {
            return compare_and_restore(inner, from, to, src, dst);
        }
        let original = (noise(DESTINATION_SEED, dst / 8) >> (dst % 8 * 8)) as u8;
        std::mem::replace(&mut to[dst as usize], original) == from[src as usize]
    })
}

#[cfg(test)]
mod tests {
    use restride::{View, ViewMut};

    use super::*;

    fn notices_any_wrong_byte(device: &Device) {
        let checker = Checker::new(device).unwrap();
        let src = "(3,4):(-1,3)+2".parse().unwrap();
        let dst = "(3,4):(5,1)+1".parse().unwrap();
        let case = Case { name: String::new(), element: 3, dtypes: None, src, dst, skews: [0, 0] };
        let [mut from, mut to] = device.allocate([48, 64]).unwrap();
        checker.fill_source(&mut from).unwrap();
        for damage in [None].into_iter().chain((0..64).map(Some)) {
            checker.fill_destination(&mut to).unwrap();
            let src = View::untyped(from.buffer(0..48), 3, case.src.clone()).unwrap();
            let dst = ViewMut::untyped(to.buffer_mut(0..64), 3, case.dst.clone()).unwrap();
            restride::copy(src, dst, device.stream()).unwrap();
            let mut bytes = to.read(0..64, |bytes| Ok(bytes.to_vec())).unwrap();
            damage.into_iter().for_each(|at| bytes[at] ^= 1);
            to.upload(&bytes).unwrap();
            assert_eq!(checker.is_copy(&case, &from, &mut to).unwrap(), damage.is_none());
        }
    }

    #[test]
    fn notices_any_wrong_byte_on_the_host() {
        notices_any_wrong_byte(&Device::host());
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn notices_any_wrong_byte_on_the_gpu() {
        notices_any_wrong_byte(&Device::cuda().unwrap());
    }
}
