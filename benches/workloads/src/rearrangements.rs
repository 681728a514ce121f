//! The workloads of reshapes, and of copies within one buffer.

use anyhow::Result;
use rayon::prelude::*;
use restride::{Layout, Policy, Stream, View, ViewMut, copy_reshaped, copy_within};

use crate::data::{Array, address};
use crate::device::Device;
use crate::timing::Bench;
use crate::workload::{Group, Workload};

/// Takes a buffer and a layout for each side. The buffers start with the same items.
type Operation = fn((&Array<u32>, &Layout), (&mut Array<u32>, &Layout), &dyn Stream) -> Result<()>;

pub fn reshape_groups() -> Vec<Group> {
    let cases = [
        ("flatten_transposed", "(4096,8192):(1,4096)", "(33554432)"),
        ("merge_heads", "(8,1024,32,128):(4194304,128,131072,1)", "(8192,4096):(4160,1)"),
        ("unrefined_small", "(1023,1025):(1,1023)", "(1025,1023):(1,1025)"),
        ("unrefined", "(4095,8192):(1,4095)", "(8192,4095):(1,8192)"),
    ];
    group("reshape", &cases, |(input, src), (output, dst), stream| {
        let src = View::new(input.buffer(), src.clone())?;
        Ok(copy_reshaped(src, ViewMut::new(output.buffer_mut(), dst.clone())?, stream)?)
    })
}

pub fn within_groups() -> Vec<Group> {
    let cases = [
        ("half_rows", "(4096,4096):(8192,1)", "(4096,4096):(8192,1)+4096"),
        ("shift_rows", "(4095,8192)+8192", "(4095,8192)"),
        ("transpose_small", "(1024,1024):(1,1024)", "(1024,1024)"),
        ("transpose", "(4096,8192):(1,4096)", "(4096,8192)"),
    ];
    group("within", &cases, |(_, src), (buffer, dst), stream| {
        Ok(copy_within(buffer.buffer_mut(), src, dst, stream)?)
    })
}

fn group(
    name: &'static str,
    cases: &[(&str, &'static str, &'static str)],
    operation: Operation,
) -> Vec<Group> {
    let workload = |&(case, src, dst): &(&str, &'static str, &'static str)| -> Box<dyn Workload> {
        Box::new((format!("{name}_{case}"), move |device: &Device, policies: &[Policy]| {
            let (src, dst): (Layout, Layout) = (src.parse()?, dst.parse()?);
            // Each item is its own address.
            let mut items: Vec<u32> = (0..src.span().end.max(dst.span().end) as u32).collect();
            let input = Array::from_slice(device, &items)?;
            let moves = (0..dst.len())
                .into_par_iter()
                .map(|k| [&src, &dst].map(|side| address(side, k) as u32));
            for [from, to] in moves.collect::<Vec<_>>() {
                items[to as usize] = from;
            }
            let bench = Bench::new(device, name, 2 * dst.len() * size_of::<u32>())?;
            bench.each(policies, |stream| {
                let mut output = Array::zeroed(device, input.len)?;
                output.memory.memcpy(&input.memory, input.bytes())?;
                operation((&input, &src), (&mut output, &dst), stream)?;
                let verified = output.starts_with(items.len(), &items, None)?;
                let call = || operation((&input, &src), (&mut output, &dst), stream);
                Ok((bench.time(call)?, verified))
            })
        }))
    };
    vec![Group { name: name.into(), workloads: cases.iter().map(workload).collect() }]
}
