//! Builds a kernel as a shared library of the host.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use restride_kernels::{Buffers, HEADERS, Kernel};

use super::thread::{HARDWARE, Hardware};

const EXPORTS: &str = r#"
extern "C" void run(const Buffers* b, const Kernel::Params* p) { Kernel::run(*b, *p); }
extern "C" void connect(const Hardware* given, u64* params_bytes, u64* max_threads) {
  hardware = given, *params_bytes = sizeof(Kernel::Params), *max_threads = Kernel::MAX_THREADS;
}
"#;
const OPTIONS: [&str; 6] =
    ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-fwrapv"];

/// A kernel that stays loaded.
#[derive(Clone, Copy)]
pub struct Module {
    pub run: unsafe extern "C" fn(*const Buffers, *const u8),
    pub params_bytes: usize,
    pub max_threads: usize,
}

/// The headers by name, and what has been built from them.
pub struct Sources {
    headers: BTreeMap<&'static str, String>,
    modules: RefCell<HashMap<Kernel, Module>>,
}

impl Sources {
    pub fn new() -> Self {
        let ours = [("intrinsics.cuh", include_str!("intrinsics.cuh"))];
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
        let module = self.build(&(kernel.source() + EXPORTS)).map_err(|error| error.to_string())?;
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
            self.headers
                .iter()
                .try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))?;
            fs::write(scratch.path().join("kernel.cpp"), source)?;
            let mut compiler = Command::new("c++");
            compiler.current_dir(&scratch).args(OPTIONS).args(["kernel.cpp", "-o", "kernel.so"]);
            let output = compiler.output().map_err(|error| format!("cannot run c++: {error}"))?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).into());
            }
            fs::rename(scratch.path().join("kernel.so"), &path)?;
        }
        type Connect = unsafe extern "C" fn(*const Hardware, *mut usize, *mut usize);
        // SAFETY: the library was built from `EXPORTS`, and is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path)?));
            let mut module = Module { run: *library.get("run")?, params_bytes: 0, max_threads: 0 };
            library.get::<Connect>("connect")?(
                &HARDWARE,
                &mut module.params_bytes,
                &mut module.max_threads,
            );
            Ok(module)
        }
    }
}
