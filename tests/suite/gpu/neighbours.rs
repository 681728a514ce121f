//! What other libraries' kernels see of a call.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::{CudaStream, result, sys};
use itertools::Itertools;
use restride::{Indexing, Layout, View, ViewMut, copy_indexed};
use restride_tests::machine::{Block, Machine, gpu};

use super::capture;

const ROW: usize = 1024;

/// It counts the zeros of an array before it waits for the kernel ahead of it, as an attention kernel
/// may read the older part of a cache. It starts from the end, which a copy writes last.
const EAGER_READER: &str = r#"
extern "C" __global__ void entry(const volatile unsigned* items, size_t len, unsigned* zeros) {
  for (size_t k = blockIdx.x * blockDim.x + threadIdx.x; k < len; k += gridDim.x * blockDim.x)
    if (items[len - 1 - k] == 0) atomicAdd(zeros, 1);
  asm volatile("griddepcontrol.wait;" ::: "memory");
}"#;

fn append(rows: &Block, index: &Block, cache: &mut Block, count: usize, stream: &CudaStream) {
    let layout = Layout::row_major([count, ROW]).unwrap();
    let src = View::<u32>::new(rows.buffer(), layout.clone()).unwrap();
    let dst = ViewMut::new(cache.buffer_mut(), layout).unwrap();
    copy_indexed(&[src], &mut [dst], Indexing::new().dst(index.buffer::<i32>(), 1), stream)
        .unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_starts_early_finds_no_store_missing() {
    let stream = gpu();
    let (major, minor) = stream.context().compute_capability().unwrap();
    if major < 9 {
        return println!("before sm_90 no kernel starts early");
    }
    let cubin = restride::cuda::compile(EAGER_READER, (major as u32, minor as u32)).unwrap();
    // SAFETY: the cubin is whole, and has this function.
    let reader = unsafe {
        let module = result::module::load_data(cubin.as_ptr().cast()).unwrap();
        result::module::get_function(module, c"entry".into()).unwrap()
    };
    for count in [100, 400, 4000] {
        let rows = stream.upload(&vec![1; 4 * count * ROW], 0);
        let index = stream.upload(bytemuck::cast_slice(&(0..count as i32).collect_vec()), 0);
        let (mut cache, zeros) =
            (stream.upload(&vec![0; 4 * count * ROW], 0), stream.upload(&[0; 4], 0));
        let graph = capture(&stream, || {
            append(&rows, &index, &mut cache, count, &stream);
            let values = [cache.address(), (count * ROW) as u64, zeros.address()];
            let mut arguments =
                values.each_ref().map(|it| std::ptr::from_ref(it).cast_mut().cast::<c_void>());
            let mut early = sys::CUlaunchAttribute {
                id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                pad: [0; 4],
                value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
            };
            let config = sys::CUlaunchConfig {
                gridDimX: 64,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: 256,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: 0,
                hStream: stream.cu_stream(),
                attrs: &mut early,
                numAttrs: 1,
            };
            // SAFETY: the arguments are the kernel's, and their blocks outlive the graph.
            unsafe { sys::cuLaunchKernelEx(&config, reader, arguments.as_mut_ptr(), null_mut()) }
                .result()
                .unwrap();
        });
        for _ in 0..20 {
            cache.overwrite(&vec![0; 4 * count * ROW]);
            graph.launch().unwrap();
        }
        assert_eq!(zeros.download::<u32>(), [0], "after {count} rows");
    }
}
