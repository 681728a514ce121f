//! The workloads of copies between the host and a GPU. Their yardstick is the driver's dense copy
//! of as many bytes, to or from pinned memory.

use anyhow::bail;
use cudarc::driver::{DevicePtr, result};
use itertools::{Itertools, iproduct};
use restride::{Layout, Policy, View, ViewMut};

use super::timing::{Bench, median_seconds};
use super::{Group, Workload};
use crate::device::Device;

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
        let (on_gpu, &[rows, columns]) = (Layout::row_major(on_host.shape())?, on_host.shape())
        else {
            bail!("it is no matrix")
        };
        // Each element holds its address on the host, counted from 1.
        let strides = on_host.strides();
        let dense = iproduct!(0..rows as isize, 0..columns as isize)
            .map(|(i, j)| (1 + i * strides[0] + j * strides[1]) as u32)
            .collect_vec();
        let mut spread = vec![0; on_host.span().end];
        dense.iter().for_each(|&item| spread[item as usize - 1] = item);
        // SAFETY: the memory is filled before it is read.
        let (mut pinned, mut gpu) = (
            unsafe { cuda.context().alloc_pinned_with_flags(spread.len(), 0) }?,
            cuda.clone_htod(&dense)?,
        );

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

        Bench::with_yardstick(device, "transfer", 4 * dense.len(), memcpy_seconds).each(
            policies,
            |stream| {
                let mut pageable = if is_upload { spread.clone() } else { vec![0; spread.len()] };
                pinned.as_mut_slice()?.copy_from_slice(&pageable);
                if is_upload {
                    cuda.memset_zeros(&mut gpu)
                } else {
                    cuda.memcpy_htod(&dense, &mut gpu)
                }?;
                let mut call = || {
                    let (host, device) = (on_host.clone(), on_gpu.clone());
                    let (src, dst) = match (is_upload, is_pinned) {
                        (true, true) => {
                            (View::new(&pinned, host)?, ViewMut::new(&mut gpu, device)?)
                        }
                        (true, false) => {
                            (View::new(&pageable, host)?, ViewMut::new(&mut gpu, device)?)
                        }
                        (false, true) => {
                            (View::new(&gpu, device)?, ViewMut::new(&mut pinned, host)?)
                        }
                        (false, false) => {
                            (View::new(&gpu, device)?, ViewMut::new(&mut pageable, host)?)
                        }
                    };
                    Ok(restride::copy(src, dst, stream)?)
                };
                call()?;
                let seconds = median_seconds(device, call)?;
                Ok((
                    seconds,
                    cuda.clone_dtoh(&gpu)? == dense
                        && spread == if is_pinned { pinned.as_slice()? } else { &pageable },
                ))
            },
        )
    }))
}
