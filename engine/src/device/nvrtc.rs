//! Finds NVRTC and compiles with it.
//!
//! cudarc's binding looks only on the loader's path, panics if it finds nothing, and gives no
//! cubin.

use std::env::var_os;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::OnceLock;

use itertools::{Itertools, iproduct};
use libloading::Library;
use restride_kernels::HEADERS;

use crate::base::error::Error;

/// Where the library may lie under a given folder: a toolkit, a wheel, or a wheel's parent.
const SUBFOLDERS: [&str; 7] =
    ["", "lib64", "lib", "cu13/lib", "cuda_nvrtc/lib", "nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"];

static NVRTC: OnceLock<Nvrtc> = OnceLock::new();

type Program = *mut c_void;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;
type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
/// The calls that give the size of an output, and its bytes.
type Output = (
    unsafe extern "C" fn(Program, *mut usize) -> c_int,
    unsafe extern "C" fn(Program, *mut u8) -> c_int,
);

/// Fills a number, or a list of them.
type Numbers = unsafe extern "C" fn(*mut c_int) -> c_int;

/// What code is compiled for, by a number such as 90 for compute capability 9.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Architecture {
    /// A cubin, which also runs on later GPUs of its generation.
    Real(u32),
    /// PTX, which the driver compiles for any later GPU.
    Virtual(u32),
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(number) => write!(f, "sm_{number}"),
            Self::Virtual(number) => write!(f, "compute_{number}"),
        }
    }
}

pub(super) struct Nvrtc {
    create: Create,
    compile: Compile,
    destroy: Destroy,
    log: Output,
    cubin: Output,
    ptx: Output,
    architectures: Vec<u32>,
    major: u32,
    version: String,
    _libraries: (Library, Option<Library>),
}

/// Uses the NVRTC in `folder`, unless one is in use already.
///
/// The folder may be a CUDA toolkit, its library folder, or a `site-packages` that holds the
/// `nvidia-cuda-nvrtc` wheel. Without this call restride looks in `RESTRIDE_NVRTC` if that is set,
/// and otherwise on the loader's path, in `CUDA_HOME`, `CUDA_PATH` and `/usr/local/cuda`.
pub fn load_nvrtc(folder: impl AsRef<Path>) -> Result<(), Error> {
    search(&[folder.as_ref().into()]).map(|_| ())
}

pub(super) fn find() -> Result<&'static Nvrtc, Error> {
    if let Some(folder) = var_os("RESTRIDE_NVRTC").filter(|folder| !folder.is_empty()) {
        return search(&[folder.into()]);
    }
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(var_os).map(PathBuf::from);
    search(
        &[PathBuf::new()]
            .into_iter()
            .chain(toolkits)
            .chain(["/usr/local/cuda".into()])
            .collect_vec(),
    )
}

/// An empty path stands for the loader's.
fn search(folders: &[PathBuf]) -> Result<&'static Nvrtc, Error> {
    if let Some(nvrtc) = NVRTC.get() {
        return Ok(nvrtc);
    }
    // A driver runs what its own generation compiled, or an older one.
    let newest = super::context::version().map_or(13, |(major, _)| major);
    let found = iproduct!(folders, (12..=newest).rev(), SUBFOLDERS)
        // A relative subfolder would load code from the working directory.
        .filter(|(folder, _, sub)| sub.is_empty() || !folder.as_os_str().is_empty())
        .find_map(|(folder, major, sub)| Nvrtc::open(&folder.join(sub), major));
    let nvrtc = found.ok_or_else(|| {
        let name = |folder: &PathBuf| match folder.as_os_str().is_empty() {
            true => "the loader's path".into(),
            false => folder.display().to_string(),
        };
        let places = folders.iter().map(name).join(", ");
        Error::NoNvrtc {
            cause: format!("no libnvrtc.so.{newest} or older in {places}"),
            wheel: if newest == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" },
        }
    })?;
    Ok(NVRTC.get_or_init(|| nvrtc))
}

impl Nvrtc {
    fn open(folder: &Path, major: u32) -> Option<Self> {
        // SAFETY: a library of this name is NVRTC, and the types are those of `nvrtc.h`.
        unsafe {
            let library = Library::new(folder.join(format!("libnvrtc.so.{major}"))).ok()?;
            let mut version = (0, 0);
            library.get::<Version>("nvrtcVersion").ok()?(&mut version.0, &mut version.1);
            let version = format!("{}.{}", version.0, version.1);
            // NVRTC opens this by its bare name, which finds a wheel's only if it is loaded
            // already.
            let builtins =
                Library::new(folder.join(format!("libnvrtc-builtins.so.{version}"))).ok();
            let output = |name: &str| -> Option<Output> {
                Some((*library.get(format!("{name}Size")).ok()?, *library.get(name).ok()?))
            };
            let mut count = 0;
            library.get::<Numbers>("nvrtcGetNumSupportedArchs").ok()?(&mut count);
            let mut architectures = vec![0_u32; count as usize];
            library.get::<Numbers>("nvrtcGetSupportedArchs").ok()?(
                architectures.as_mut_ptr().cast(),
            );
            Some(Self {
                create: *library.get("nvrtcCreateProgram").ok()?,
                compile: *library.get("nvrtcCompileProgram").ok()?,
                destroy: *library.get("nvrtcDestroyProgram").ok()?,
                log: output("nvrtcGetProgramLog")?,
                cubin: output("nvrtcGetCUBIN")?,
                ptx: output("nvrtcGetPTX")?,
                architectures,
                major,
                version,
                _libraries: (library, builtins),
            })
        }
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn major(&self) -> u32 {
        self.major
    }

    /// That of cubins for just this compute capability.
    pub fn exactly(&self, (major, minor): (u32, u32)) -> Result<Architecture, Error> {
        let known = self.architectures.iter().filter(|&&number| number >= 75);
        let own = known.clone().find(|&number| (number / 10, number % 10) == (major, minor));
        own.map(|&number| Architecture::Real(number)).ok_or_else(|| {
            Error::invalid(format_args!(
                "NVRTC {} cannot compile restride for sm_{major}{minor}, only for sm_{}",
                self.version,
                known.format(", sm_")
            ))
        })
    }

    /// The best that it can compile for a GPU of this compute capability.
    pub fn architecture(&self, (major, minor): (u32, u32)) -> Architecture {
        // Later PTX has instructions that some GPUs only emulate.
        const PORTABLE: u32 = 80;
        let generation = major.saturating_mul(10);
        let own = generation.saturating_add(minor);
        // Those between the two may be Tegra's, whose cubins run nowhere else.
        match [own, generation].into_iter().find(|number| self.architectures.contains(number)) {
            Some(number) => Architecture::Real(number),
            None if own > PORTABLE => Architecture::Virtual(PORTABLE),
            None => Architecture::Real(own),
        }
    }

    /// The options must name the architecture.
    pub fn compile(
        &self,
        source: &str,
        architecture: Architecture,
        options: &[&str],
    ) -> Result<Vec<u8>, Error> {
        let source = CStrings::new([source])?;
        let names = CStrings::new(HEADERS.iter().map(|&(name, _)| name))?;
        let headers = CStrings::new(HEADERS.iter().map(|&(_, text)| text))?;
        let options = CStrings::new(options.iter().copied())?;
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, and each output has the size that NVRTC gave.
        // Its calls refuse the null program that a failure to create one leaves.
        unsafe {
            let (source, name) = (source.pointers[0], c"kernel.cu".as_ptr());
            (self.create)(&mut program, source, name, names.count(), headers.all(), names.all());
            let status = (self.compile)(program, options.count(), options.all());
            let (get_size, get_bytes) = match (status, architecture) {
                (0, Architecture::Real(_)) => self.cubin,
                (0, Architecture::Virtual(_)) => self.ptx,
                _ => self.log,
            };
            let mut size = 0;
            get_size(program, &mut size);
            let mut bytes = vec![0; size];
            get_bytes(program, bytes.as_mut_ptr());
            (self.destroy)(&mut program);
            match (status, String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n'])) {
                (0, _) => Ok(bytes),
                (_, "") => Err(Error::Compile { log: format!("NVRTC returned status {status}") }),
                (_, log) => Err(Error::Compile { log: log.into() }),
            }
        }
    }
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let owners: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owners = owners.map_err(|error| Error::Compile { log: error.to_string() })?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn all(&self) -> Texts {
        self.pointers.as_ptr()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_without_nvrtc_says_how_to_get_it() {
        let folder = tempfile::tempdir().unwrap();
        let message = super::load_nvrtc(&folder).unwrap_err().to_string();
        assert!(message.contains(folder.path().to_str().unwrap()), "{message}");
        assert!(message.contains("pip install --target FOLDER nvidia-cuda-nvrtc"), "{message}");
    }
}
