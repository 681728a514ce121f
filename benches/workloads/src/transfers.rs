//! The workloads of copies between the host and a GPU. Their yardstick is the driver's dense copy
//! of as many bytes, to or from pinned memory.

use anyhow::bail;
use cudarc::driver::{DevicePtr, result};
use itertools::{Itertools, iproduct};
use restride::{Buffer, BufferMut, Layout, Policy, View, ViewMut};

use crate::device::Device;
use crate::timing::{Bench, median_seconds};
use crate::workload::{Group, Workload};

/// The host's side, in `u32`. The GPU's is row-major.
const LAYOUTS: [(&str, &str); 5] = [
    ("dense", "(4096,4096)"),
    ("half_rows", "(4096,4096):(8192,1)"),
    ("half_short_rows", "(131072,128):(256,1)"),
    ("transpose", "(4096,4096):(1,4096)"),
    ("transpose_odd", "(4095,4097):(1,4095)"),
];

pub fn groups() -> Vec<Group> {
    let group = |(memory, is_pinned)| {
        let cases = iproduct!(LAYOUTS, [("up", true), ("down", false)]);
        let workloads = cases.map(|((name, layout), (way, is_upload))| {
            transfer(format!("{memory}_{name}_{way}"), layout, is_pinned, is_upload)
        });
        Group { name: format!("transfer, {memory}"), workloads: workloads.collect() }
    };
    [("pinned", true), ("pageable", false)].map(group).into()
}

fn transfer(
    name: String,
    layout: &'static str,
    is_pinned: bool,
    is_upload: bool,
) -> Box<dyn Workload> {
    Box::new((name, move |device: &Device, policies: &[Policy]| {
        let Device::Cuda(cuda) = device else { bail!("a transfer needs a GPU") };
        let on_host: Layout = layout.parse()?;
        let on_gpu = Layout::row_major(on_host.shape())?;
        let &[rows, columns] = on_host.shape() else { bail!("it is no matrix") };
        // Each element holds its address on the host, counted from 1.
        let strides = on_host.strides();
        let dense = iproduct!(0..rows as isize, 0..columns as isize)
            .map(|(i, j)| (1 + i * strides[0] + j * strides[1]) as u32)
            .collect_vec();
        let mut spread = vec![0; on_host.span().end];
        dense.iter().for_each(|&item| spread[item as usize - 1] = item);
        // SAFETY: the memory is filled before it is read.
        let mut pinned = unsafe { cuda.context().alloc_pinned_with_flags(spread.len(), 0) }?;
        let mut gpu = cuda.clone_htod(&dense)?;

        let items = &mut pinned.as_mut_slice()?[..dense.len()];
        items.fill(0);
        let address = gpu.device_ptr(cuda).0;
        // SAFETY: both hold the items, and outlive the timing, which waits for the stream.
        let memcpy_seconds = median_seconds(device, || unsafe {
            Ok(match is_upload {
                true => result::memcpy_htod_async(address, items, cuda.cu_stream()),
                false => result::memcpy_dtoh_async(items, address, cuda.cu_stream()),
            }?)
        })?;

        let bench = Bench::with_yardstick(device, "transfer", 4 * dense.len(), memcpy_seconds);
        bench.each(policies, |stream| {
            let mut pageable = if is_upload { spread.clone() } else { vec![0; spread.len()] };
            pinned.as_mut_slice()?.copy_from_slice(&pageable);
            if is_upload {
                cuda.memset_zeros(&mut gpu)
            } else {
                cuda.memcpy_htod(&dense, &mut gpu)
            }?;
            let seconds = bench.time(|| {
                let (src, dst) = if is_upload {
                    let from: Buffer<_> =
                        if is_pinned { (&pinned).into() } else { (&pageable).into() };
                    (View::new(from, on_host.clone())?, ViewMut::new(&mut gpu, on_gpu.clone())?)
                } else {
                    let to: BufferMut<_> =
                        if is_pinned { (&mut pinned).into() } else { (&mut pageable).into() };
                    (View::new(&gpu, on_gpu.clone())?, ViewMut::new(to, on_host.clone())?)
                };
                Ok(restride::copy(src, dst, stream)?)
            })?;
            let host = if is_pinned { pinned.as_slice()? } else { &pageable };
            Ok((seconds, cuda.clone_dtoh(&gpu)? == dense && spread == host))
        })
    }))
}
