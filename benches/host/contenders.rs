//! One copy, as each library is best asked for it.

use bytemuck::Pod;
use ndarray::{ArrayView, ArrayViewMut, Dimension, IxDyn, ShapeBuilder, Zip};
use rayon::ThreadPool;
use rayon::prelude::*;
use restride::{Host, Layout, Tuned, View, ViewMut};
use strided_view::{StridedView, StridedViewMut};
use threadteam::{Exec, Pool};

use crate::record::Row;

type Buffers<'a> = (&'a [u128], &'a mut [u128]);
type Runners<'a> = (&'a Tuned<Host>, &'a ThreadPool);

#[derive(serde::Deserialize)]
pub struct Case {
    pub name: String,
    elem: usize,
    shape: Vec<usize>,
    src_strides: Vec<isize>,
    dst_strides: Vec<isize>,
    src_offset: usize,
    dst_offset: usize,
    src_dtype: Option<String>,
    dst_dtype: Option<String>,
}

impl Case {
    fn layouts(&self) -> [Layout; 2] {
        [(&self.src_strides, self.src_offset), (&self.dst_strides, self.dst_offset)]
            .map(|(strides, offset)| Layout::new(&self.shape, strides, offset).expect("a layout"))
    }

    pub fn converts(&self) -> bool {
        self.src_dtype != self.dst_dtype
    }

    pub fn bytes(&self) -> usize {
        self.elem * self.shape.iter().product::<usize>()
    }

    pub fn buffer_bytes(&self) -> usize {
        let [src, dst] = self.layouts().map(|layout| self.elem * layout.span().end);
        src.max(dst).max(self.bytes())
    }

    pub fn contend(&self, buffers: Buffers<'_>, on: Runners<'_>, row: &mut Row<'_>) {
        match self.elem {
            1 => self.contend_as::<u8>(buffers, on, row),
            2 => self.contend_as::<u16>(buffers, on, row),
            4 => self.contend_as::<u32>(buffers, on, row),
            8 => self.contend_as::<u64>(buffers, on, row),
            16 => self.contend_as::<u128>(buffers, on, row),
            other => panic!("no type of {other} bytes"),
        }
    }

    fn contend_as<T: Pod + Send + Sync>(
        &self,
        (src, dst): Buffers<'_>,
        (host, pool): Runners<'_>,
        row: &mut Row<'_>,
    ) {
        let (src, dst): (&[T], &mut [T]) =
            (bytemuck::cast_slice(src), bytemuck::cast_slice_mut(dst));
        let [from, to] = &self.layouts();
        let threads = pool.current_num_threads();

        let part = to.len().div_ceil(threads);
        row.time("memcpy", pool, &mut || {
            let parts = dst[..to.len()].par_chunks_mut(part).zip(src[..to.len()].par_chunks(part));
            parts.for_each(|(dst, src)| dst.copy_from_slice(src));
        });

        row.time("restride", pool, &mut || {
            let src = View::new(src, from.clone()).expect("a view");
            let dst = ViewMut::new(&mut *dst, to.clone()).expect("a view");
            restride::copy(src, dst, host).expect("a copy");
        });

        // ndarray is much faster when the rank is part of the type.
        let ndarray = match self.shape.len() {
            1 => ndarray::<T, ndarray::Ix1>,
            2 => ndarray::<T, ndarray::Ix2>,
            3 => ndarray::<T, ndarray::Ix3>,
            4 => ndarray::<T, ndarray::Ix4>,
            5 => ndarray::<T, ndarray::Ix5>,
            6 => ndarray::<T, ndarray::Ix6>,
            _ => ndarray::<T, IxDyn>,
        };
        ndarray((src, from), (dst, to), pool, row);

        let team = Pool::builder().threads(threads).build().expect("a pool");
        row.time("strided-perm", pool, &mut || {
            let exec = if threads == 1 {
                Exec::serial()
            } else {
                Exec::new(&team, threads).expect("a team")
            };
            let src = StridedView::new(src, from.shape(), from.strides(), from.offset() as isize);
            let dst = StridedViewMut::new(dst, to.shape(), to.strides(), to.offset() as isize);
            strided_perm::copy_into(&mut dst.expect("a view"), &src.expect("a view"), exec)
                .expect("a copy");
        });
    }
}

fn ndarray<T: Pod + Send + Sync, D: Dimension>(
    (src, from): (&[T], &Layout),
    (dst, to): (&mut [T], &Layout),
    pool: &ThreadPool,
    row: &mut Row<'_>,
) {
    let shape = |layout: &Layout| {
        let strides: Vec<_> = layout.strides().iter().map(|&stride| stride as usize).collect();
        IxDyn(layout.shape()).strides(IxDyn(&strides))
    };
    let src = ArrayView::from_shape(shape(from), &src[from.span()]);
    let src = src.and_then(ArrayView::into_dimensionality::<D>).expect("a view");
    let dst = ArrayViewMut::from_shape(shape(to), &mut dst[to.span()]);
    let mut dst = dst.and_then(ArrayViewMut::into_dimensionality::<D>).expect("a view");
    row.time("ndarray", pool, &mut || match pool.current_num_threads() {
        1 => dst.assign(&src),
        _ => Zip::from(&mut dst).and(&src).par_for_each(|dst, &src| *dst = src),
    });
}
