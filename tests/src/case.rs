//! A copy as a line of a case file, and the naive reference that it is checked against.

use restride::{Layout, Policy, Tuned, View, ViewMut};
use serde::{Deserialize, Serialize};

use crate::machine::Machine;
use crate::{noise, same};

/// A line that `layout-planner bench` accepts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of the file format")]
pub struct Case {
    pub name: String,
    pub elem: usize,
    pub shape: Vec<usize>,
    pub src_strides: Vec<isize>,
    pub dst_strides: Vec<isize>,
    pub src_offset: usize,
    pub dst_offset: usize,
    #[serde(default)]
    pub src_skew: usize,
    #[serde(default)]
    pub dst_skew: usize,
}

impl Case {
    /// The cases of a file.
    pub fn parse_all(text: &str) -> impl Iterator<Item = Self> {
        text.lines().map(|line| serde_json::from_str(line).expect("a case"))
    }

    /// The source and the destination.
    pub fn layouts(&self) -> [Layout; 2] {
        [(&self.src_strides, self.src_offset), (&self.dst_strides, self.dst_offset)]
            .map(|(strides, offset)| Layout::new(&self.shape, strides, offset).expect("a layout"))
    }

    /// Calls `visit` with the source and destination address of every element.
    pub fn for_each_move(&self, visit: &mut impl FnMut(usize, usize)) {
        self.visit_axis(0, self.src_offset as isize, self.dst_offset as isize, visit);
    }

    fn visit_axis(&self, k: usize, src: isize, dst: isize, visit: &mut impl FnMut(usize, usize)) {
        let Some(&extent) = self.shape.get(k) else { return visit(src as usize, dst as usize) };
        for i in 0..extent as isize {
            self.visit_axis(
                k + 1,
                src + i * self.src_strides[k],
                dst + i * self.dst_strides[k],
                visit,
            );
        }
    }

    /// Copies between exactly sized buffers, and compares every byte with the reference's.
    pub fn check(&self, machine: &dyn Machine, policy: &Policy) -> Result<(), String> {
        let ([src, dst], elem) = (self.layouts(), self.elem);
        let source = noise(1, src.span().end * elem);
        let mut wanted = noise(2, dst.span().end * elem);
        let from = machine.upload(&source, self.src_skew);
        let mut to = machine.upload(&wanted, self.dst_skew);

        let src = View::untyped(from.buffer(), elem, src).expect("a source");
        let dst = ViewMut::untyped(to.buffer_mut(), elem, dst).expect("a destination");
        restride::copy(src, dst, &Tuned::new(machine, policy.clone()))
            .map_err(|e| e.to_string())?;

        self.for_each_move(&mut |src, dst| {
            wanted[dst * elem..][..elem].copy_from_slice(&source[src * elem..][..elem]);
        });
        same("the destination", &to.download(), &wanted)?;
        let Some((from, to)) = machine.written(&from).zip(machine.written(&to)) else {
            return Ok(());
        };
        let mut elements = vec![false; wanted.len()];
        self.for_each_move(&mut |_, dst| elements[dst * elem..][..elem].fill(true));
        same("the map of stores to the source", &from, &vec![false; source.len()])?;
        same("the map of stores to the destination", &to, &elements)
    }
}
