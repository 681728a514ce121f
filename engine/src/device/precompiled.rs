//! Folders of kernels that were compiled ahead, so that using them needs neither NVRTC nor its time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use itertools::{Itertools, iproduct};

use super::compile::{compile_anew, key};
use super::entry::Key;
use super::nvrtc::{self, Architecture};
use crate::base::error::Error;

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Looks for kernels in `folder` before compiling them, as in `RESTRIDE_KERNELS`. See [`precompile`].
///
/// The folder holds code, so trust it as you would a library.
pub fn use_precompiled(folder: impl Into<PathBuf>) {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).push(folder.into());
}

/// Compiles a kernel's [source](crate::Geometry::source) into `folder`, unless it is there already, and
/// gives the size of its cubin. It needs NVRTC, and no GPU.
///
/// The entry serves this version of restride, on GPUs of this compute capability and the later ones of its
/// generation, under drivers of NVRTC's major version or a later one.
pub fn precompile(source: &str, (major, minor): (u32, u32), folder: &Path) -> Result<usize, Error> {
    let nvrtc = nvrtc::find()?;
    let architecture = nvrtc.exactly((major, minor))?;
    let key = key_of(source, architecture, nvrtc.major());
    if let Some(cubin) = read(folder, &key) {
        return Ok(cubin.len());
    }
    let cubin = compile_anew(source, architecture)?;
    let store = || {
        fs::create_dir_all(folder)?;
        let _entry = key.write(folder, &cubin)?;
        // Unlike the cache, such a folder is shared and packaged.
        #[cfg(unix)]
        _entry.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        std::io::Result::Ok(cubin.len())
    };
    store().map_err(|error| {
        Error::invalid(format_args!("cannot write to {}: {error}", folder.display()))
    })
}

/// A cubin for this GPU, under a driver of this major version, and what it was compiled for.
pub(super) fn find(
    source: &str,
    capability: (u32, u32),
    driver: u32,
) -> Option<(Vec<u8>, Architecture)> {
    let given = std::env::var_os("RESTRIDE_KERNELS").filter(|folder| !folder.is_empty());
    let added = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let folders = given.map(PathBuf::from).into_iter().chain(added).collect_vec();
    let mut candidates =
        iproduct!(architectures(source, capability), (12..=driver).rev(), &folders);
    let found = candidates.find_map(|(architecture, cuda, folder)| {
        Some((read(folder, &key_of(source, architecture, cuda))?, architecture))
    });
    found.inspect(|_| tracing::debug!("found a precompiled kernel"))
}

/// Those whose cubin of this source runs on a GPU as well as the GPU's own would.
fn architectures(source: &str, (major, minor): (u32, u32)) -> Vec<Architecture> {
    let own = 10 * major + minor;
    let is_tegra = matches!(own, 87 | 101 | 110);
    let loses_fp8_instructions = own == 89 && source.contains("f8e");
    let generation = (!is_tegra && !loses_fp8_instructions).then_some(10 * major);
    [own].into_iter().chain(generation).dedup().map(Architecture::Real).collect()
}

fn key_of(source: &str, architecture: Architecture, cuda: u32) -> Key {
    key(source, architecture, &format!("CUDA {cuda}"))
}

fn read(folder: &Path, key: &Key) -> Option<Vec<u8>> {
    key.read(File::open(folder.join(key.file_name())).ok()?)
}
