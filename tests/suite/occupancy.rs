//! No common kernel may come to fit fewer times on a multiprocessor, or to spill more.
//!
//! An edit to a shared header can cost any kernel registers, which no other test would see. To accept
//! a change, run this with `RESTRIDE_UPDATE=1`, and read the difference in `occupancy.txt`.

use std::collections::BTreeMap;

use itertools::Itertools;
use object::{Object, ObjectSection};
use rayon::prelude::*;
use restride::Geometry;

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/suite/occupancy.txt");
const HEADING: &str = "blocks stack registers threads kernel";

/// What a cubin's attributes say of its most demanding function.
struct Resources {
    registers: usize,
    /// Bytes of local memory for each thread. Spilled registers go there.
    stack: usize,
}

impl Resources {
    fn of(cubin: &[u8]) -> Self {
        const REGISTERS: u8 = 0x2f;
        const STACK: u8 = 0x12;
        /// The format of an attribute that has a size, and then so many bytes.
        const SIZED: u8 = 4;
        let file = object::File::parse(cubin).unwrap();
        let mut rest = file.section_by_name(".nv.info").unwrap().data().unwrap();
        let mut most = Self { registers: 0, stack: 0 };
        while let Some(&[format, attribute, low, high]) = rest.split_off(..4) {
            let size = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
            let payload = rest.split_off(..usize::from(size)).unwrap();
            // The function's symbol comes first.
            let value = || u32::from_le_bytes(payload[4..].try_into().unwrap()) as usize;
            match attribute {
                REGISTERS => most.registers = most.registers.max(value()),
                STACK => most.stack = most.stack.max(value()),
                _ => {}
            }
        }
        assert!(most.registers > 0, "the cubin names no registers");
        most
    }

    /// On a multiprocessor of an H100. Each of its four quarters has 512 registers for each lane, which
    /// go to warps in eights.
    fn resident_blocks(&self, launch: &Geometry) -> usize {
        let warps = (4 * (512 / self.registers.next_multiple_of(8))).min(64);
        let by_shared_memory = (228 << 10) / (launch.shared_bytes + (1 << 10));
        (warps / launch.threads.div_ceil(32)).min(by_shared_memory).min(32)
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn no_common_kernel_loses_occupancy_or_spills_more() {
    let fills_the_gpu = |launch: &Geometry| launch.blocks >= 132;
    let launches = crate::snapshots::common_launches().into_iter().filter(fills_the_gpu);
    let launches = launches.unique_by(|launch| launch.instance.clone()).collect_vec();
    let measure = |launch: &Geometry| {
        let used = Resources::of(&restride::cuda::compile(&launch.source, (9, 0)).unwrap());
        (
            launch.instance.clone(),
            [used.resident_blocks(launch), used.stack, used.registers, launch.threads],
        )
    };
    let found: BTreeMap<_, _> = launches.par_iter().map(measure).collect();
    if std::env::var_os("RESTRIDE_UPDATE").is_some() {
        let lines = found.iter().map(|(kernel, [blocks, stack, registers, threads])| {
            format!("{blocks:6} {stack:5} {registers:9} {threads:7} {kernel}\n")
        });
        std::fs::write(RECORD, format!("{HEADING}\n{}", lines.format(""))).unwrap();
    }

    let record = std::fs::read_to_string(RECORD).unwrap();
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let numbers = [(); 4].map(|()| words.next().unwrap().parse::<usize>().unwrap());
        (words.join(" "), numbers)
    };
    let recorded: BTreeMap<_, _> = record.lines().skip(1).map(parse).collect();
    let worse = found.iter().filter(|(kernel, [blocks, stack, ..])| {
        recorded.get(*kernel).is_none_or(|before| *blocks < before[0] || *stack > before[1])
    });
    let report =
        worse.map(|(kernel, now)| format!("{kernel}: {now:?}, and was {:?}", recorded.get(kernel)));
    assert_eq!(report.collect_vec(), [""; 0], "{HEADING}");
}
