//! The kernels compile for every architecture, without a GPU.

use restride::Error;
use restride::cuda::compile;

#[test]
#[ignore = "needs NVRTC"]
fn every_kernel_compiles_for_every_architecture() {
    std::thread::scope(|scope| {
        for capability in [(7, 5), (8, 0), (9, 0), (12, 0)] {
            scope.spawn(move || {
                for kernel in crate::copy::every_kernel() {
                    let cubin = compile(&kernel.source(), capability);
                    let cubin =
                        cubin.unwrap_or_else(|error| panic!("{kernel}, {capability:?}: {error}"));
                    assert!(cubin.starts_with(b"\x7fELF"));
                }
            });
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn a_mistake_returns_the_compilers_message() {
    let Err(Error::Compile { log, .. }) = compile("int f() { return missing; }", (9, 0)) else {
        panic!("this should not compile");
    };
    assert!(log.contains("\"missing\" is undefined"), "{log}");
}
