//! Builds a kernel as a shared library of the host.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use restride_kernels::{HEADERS, Kernel};

use super::thread::{HARDWARE, Hardware};

const EXPORTS: &str = r#"
extern "C" void run(const Kernel::Operands* at, const Kernel::Params* p) { Kernel::run(*at, *p); }
extern "C" void connect(const Hardware* given, u64* argument_bytes, u64* max_threads) {
  hardware = given, *max_threads = Kernel::MAX_THREADS;
  argument_bytes[0] = sizeof(Kernel::Operands), argument_bytes[1] = sizeof(Kernel::Params);
}
"#;
const OPTIONS: [&str; 7] = [
    "-std=c++17",
    "-Wno-invalid-offsetof",
    "-O1",
    "-shared",
    "-fPIC",
    "-fno-strict-aliasing",
    "-fwrapv",
];

/// A kernel that stays loaded.
#[derive(Clone, Copy)]
pub struct Module {
    pub run: unsafe extern "C" fn(*const u64, *const u8),
    /// The sizes of its operands and its parameters.
    pub argument_bytes: [usize; 2],
    pub max_threads: usize,
}

/// The headers by name, and what has been built from them.
pub struct Sources {
    headers: BTreeMap<&'static str, String>,
    modules: RefCell<HashMap<Kernel, Module>>,
}

impl Sources {
    pub fn new() -> Self {
        let ours = [("core/intrinsics.cuh", include_str!("intrinsics.cuh"))];
        let headers =
            HEADERS.iter().chain(&ours).map(|&(name, text)| (name, text.into())).collect();
        Self { headers, modules: RefCell::default() }
    }

    pub fn replace(&mut self, header: &str, from: &str, to: &str) {
        let text = self.headers.get_mut(header).expect("a header of the kernels");
        assert_eq!(text.matches(from).count(), 1, "{from:?} should occur once in {header}");
        *text = text.replace(from, to);
    }

    pub fn module(&self, kernel: &Kernel) -> Result<Module, String> {
        if let Some(&module) = self.modules.borrow().get(kernel) {
            return Ok(module);
        }
        let source = kernel.source() + &kernel.twin_assertions() + EXPORTS;
        let module = self.build(&source).map_err(|error| error.to_string())?;
        self.modules.borrow_mut().insert(*kernel, module);
        Ok(module)
    }

    /// Libraries are kept beside the test binary, under a hash of all that went into them.
    fn build(&self, source: &str) -> Result<Module, Box<dyn std::error::Error>> {
        let folder = std::env::current_exe()?.with_file_name("emulated");
        let hash = blake3::hash(format!("{source}{:?}{OPTIONS:?}", self.headers).as_bytes());
        let path = folder.join(format!("{hash}.so"));
        if !path.exists() {
            fs::create_dir_all(&folder)?;
            let scratch = tempfile::tempdir_in(&folder)?;
            for (name, text) in &self.headers {
                let header = scratch.path().join(name);
                fs::create_dir_all(header.parent().expect("it is in a folder"))?;
                fs::write(header, text)?;
            }
            fs::write(scratch.path().join("kernel.cpp"), source)?;
            let mut compiler = Command::new("c++");
            compiler.current_dir(&scratch).args(OPTIONS).args([
                "-I.",
                "kernel.cpp",
                "-o",
                "kernel.so",
            ]);
            let output = compiler.output().map_err(|error| format!("cannot run c++: {error}"))?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).into());
            }
            fs::rename(scratch.path().join("kernel.so"), &path)?;
        }
        type Connect = unsafe extern "C" fn(*const Hardware, *mut [usize; 2], *mut usize);
        // SAFETY: the library was built from `EXPORTS`, and is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path)?));
            let mut module =
                Module { run: *library.get("run")?, argument_bytes: [0; 2], max_threads: 0 };
            library.get::<Connect>("connect")?(
                &HARDWARE,
                &mut module.argument_bytes,
                &mut module.max_threads,
            );
            Ok(module)
        }
    }
}
