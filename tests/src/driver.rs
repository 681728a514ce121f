//! Runs a test against the fake driver of `tests/driver/`, which plays two GPUs.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;

const CHILD: &str = "RESTRIDE_FAKE_DRIVER";

/// A piece of work that was queued on a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Work(i32);

/// The fake driver, once it is loaded.
pub struct Driver(Library);

/// Runs the calling test again in a process that has the fake driver, once for each environment.
pub fn with_fake_driver(environments: &[&[(&str, &str)]], test: impl FnOnce(&Driver)) {
    static FOLDER: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        let folder = std::env::current_exe().expect("a path").with_file_name("fake-driver");
        std::fs::create_dir_all(&folder).expect("a folder");
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("driver/build.sh");
        assert!(Command::new(script).arg(&folder).status().expect("a shell").success());
        folder
    });
    if std::env::var_os(CHILD).is_some() {
        // SAFETY: it runs no code when it is loaded.
        return test(&Driver(unsafe { Library::new("libcuda.so.1") }.expect("the fake driver")));
    }
    let name = std::thread::current().name().expect("a test's thread has its name").to_owned();
    for &environment in environments {
        let mut child = Command::new(std::env::current_exe().expect("a path"));
        for variable in [CHILD, "LD_LIBRARY_PATH", "RESTRIDE_NVRTC", "RESTRIDE_CACHE"] {
            child.env(variable, &*FOLDER);
        }
        child.args(["--exact", &name]).envs(environment.iter().copied());
        let output = child.output().expect("a process");
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "{environment:?}: {}\n{report}", output.status);
    }
}

impl Driver {
    /// # Safety
    ///
    /// `F` must be the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the caller answers for the type.
        *unsafe { self.0.get(name) }.expect("a function of the fake driver")
    }

    /// Makes the next call of a function of the driver return this status.
    pub fn fail_once(&self, function: &str, status: i32) {
        let name = CString::new(function).expect("a name");
        // SAFETY: that is its type.
        let fail = unsafe { self.function::<extern "C" fn(*const c_char, i32)>("fake_fail_once") };
        fail(name.as_ptr(), status);
    }

    /// How often a function of the driver was called.
    pub fn calls(&self, function: &str) -> i32 {
        let name = CString::new(function).expect("a name");
        // SAFETY: that is its type.
        (unsafe { self.function::<extern "C" fn(*const c_char) -> i32>("fake_calls") })(
            name.as_ptr(),
        )
    }
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        impl Driver {$(
            $(#[$doc])*
            pub fn $name(&self, $($argument: $type),*) -> $answer {
                type Function = extern "C" fn($($type),*) -> $answer;
                let name = concat!("fake_", stringify!($name));
                // SAFETY: that is its type.
                (unsafe { self.function::<Function>(name) })($($argument),*)
            }
        )*}
    };
}

questions! {
    /// What was queued last, on any stream.
    last_work() -> Work;
    /// What was queued so many before that.
    work_before_last(back: i32) -> Work;
    /// Whether one piece of work cannot start before another has ended.
    follows(later: Work, earlier: Work) -> bool;
    /// Whether the host has waited for it.
    host_has_seen(work: Work) -> bool;
    /// Whether the last kernel was allowed to start before the one ahead of it ended.
    started_early() -> bool;
    /// The allocations that have not been freed.
    live_blocks() -> i32;
}
