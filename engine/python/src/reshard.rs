//! A tensor that is spread over ranks.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::layout::{Placement, Region};

use crate::array::Array;
use crate::call::{Call, Object};
use crate::error::raise;
use crate::lists::taken_whole;

/// The offsets of a box, and its shape.
type Shard = (Vec<isize>, Vec<isize>);

fn regions(boxes: Vec<Shard>) -> PyResult<Vec<Region>> {
    let region = |(rank, (offsets, shape)): (usize, Shard)| {
        if offsets.len() != shape.len() || offsets.iter().chain(&shape).any(|&it| it < 0) {
            return Err(PyValueError::new_err(format!(
                "the box of rank {rank} has offsets {offsets:?} and shape {shape:?}; give one of each \
                 for every axis, and none that is negative"
            )));
        }
        let range = |(&start, &extent)| start as usize..start as usize + extent as usize;
        Ok(Region::new(offsets.iter().zip(&shape).map(range)))
    };
    boxes.into_iter().enumerate().map(region).collect()
}

/// A placement is the axis that is cut, or `None`.
#[pyfunction]
#[pyo3(signature = (shape, mesh, placements, /))]
pub fn mesh_boxes(
    shape: Vec<usize>,
    mesh: Vec<usize>,
    placements: Vec<Option<usize>>,
) -> PyResult<Vec<(Vec<usize>, Vec<usize>)>> {
    let placements: Vec<_> =
        placements.iter().map(|it| it.map_or(Placement::Replicate, Placement::Shard)).collect();
    let boxes = Region::of_mesh(&shape, &mesh, &placements).map_err(raise)?;
    Ok(boxes
        .iter()
        .map(|it| it.ranges().iter().map(|range| (range.start, range.len())).unzip())
        .collect())
}

#[pyclass(frozen)]
pub struct Reshard(restride::Reshard);

#[pymethods]
impl Reshard {
    #[new]
    #[pyo3(signature = (src_boxes, dst_boxes, rank, /))]
    fn new(src_boxes: Vec<Shard>, dst_boxes: Vec<Shard>, rank: usize) -> PyResult<Self> {
        restride::Reshard::new(&regions(src_boxes)?, &regions(dst_boxes)?, rank)
            .map(Self)
            .map_err(raise)
    }

    fn counts(&self) -> (Vec<usize>, Vec<usize>) {
        (self.0.send_counts(), self.0.recv_counts())
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }

    #[pyo3(signature = (src, send, stream, /))]
    fn pack<'py>(
        &self,
        src: Object<'py>,
        send: Object<'py>,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let mut call = Call::new(src.py(), stream)?;
        let (from, to) = call.reads_and_writes(&src, &send)?;
        let (src, send) = from.views_to(&to)?;
        call.run(|on| self.0.pack(src, send, on))
    }

    /// If it `only_checks`, it raises what the call would, and writes nothing.
    #[pyo3(signature = (src, recv, dst, stream, only_checks, /))]
    fn unpack<'py>(
        &self,
        src: Object<'py>,
        recv: Object<'py>,
        dst: Object<'py>,
        stream: Option<&Object<'py>>,
        only_checks: bool,
    ) -> PyResult<()> {
        let mut call = Call::new(src.py(), stream)?;
        let (mut to, mut own, mut received) =
            (call.writes(&dst)?, call.reads(&src)?, call.reads(&recv)?);
        for (object, array) in [(&dst, &mut to), (&src, &mut own), (&recv, &mut received)] {
            call.find_pinning(object, array)?;
        }
        let taken = |part: &Array<'_>| part.taken_to(&to).map(|[taken, _]| taken);
        let (src, recv) = (own.view_as(&taken(&own)?)?, received.view_as(&taken(&received)?)?);
        let dst = to.view_mut_as(&taken_whole(&to))?;
        let unpack = |on: &dyn restride::Stream| self.0.unpack(src, recv, dst, on);
        if only_checks { call.explain(unpack).map(drop) } else { call.run(unpack) }
    }
}
