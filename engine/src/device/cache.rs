//! The user's cache of compiled kernels.
//!
//! Any entry that cannot be trusted is a miss, and a failure to store one is only logged.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use etcetera::BaseStrategy;

use super::entry::{Key, SUFFIX};
use crate::base::error::Error;

/// Past this the entries that were used least recently go.
const MAX_BYTES: u64 = 256 << 20;

pub(super) struct Cache {
    folder: Option<PathBuf>,
    max_bytes: u64,
}

impl Cache {
    pub fn of_user() -> Self {
        let given = std::env::var_os("RESTRIDE_CACHE").filter(|folder| !folder.is_empty());
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("restride"));
        Self { folder: given.map(PathBuf::from).or_else(usual), max_bytes: MAX_BYTES }
    }

    pub fn get_or_insert(
        &self,
        key: &Key,
        compile: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<Vec<u8>, Error> {
        if let Some(cubin) = self.read(key) {
            tracing::debug!("found a kernel in the disk cache");
            return Ok(cubin);
        }
        let cubin = compile()?;
        tracing::debug!(bytes = cubin.len(), "compiled a kernel");
        if let Err(error) = self.write(key, &cubin).and_then(|()| self.evict()) {
            tracing::warn!(%error, folder = ?self.folder, "could not store a kernel");
        }
        Ok(cubin)
    }

    fn folder(&self) -> io::Result<&PathBuf> {
        self.folder.as_ref().ok_or_else(|| io::Error::other("the user has no cache folder"))
    }

    fn path(&self, key: &Key) -> io::Result<PathBuf> {
        Ok(self.folder()?.join(key.file_name()))
    }

    fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let file = File::open(self.path(key).ok()?).ok()?;
        file.metadata().ok().filter(is_private)?;
        // This only orders eviction, and fails in a cache that is read-only.
        file.set_modified(SystemTime::now()).ok();
        key.read(file)
    }

    fn write(&self, key: &Key, cubin: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(self.folder()?)?;
        key.write(self.folder()?, cubin).map(drop)
    }

    fn evict(&self) -> io::Result<()> {
        let entries = fs::read_dir(self.folder()?)?.flatten();
        let entries = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        // Another process may remove an entry at any time.
        let mut entries: Vec<_> = entries
            .filter_map(|entry| {
                let about = entry.metadata().ok()?;
                Some((about.modified().ok()?, about.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            kept += bytes;
            if kept > self.max_bytes {
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

/// A cubin is code, so it must be one that only this user can have written.
#[cfg(unix)]
fn is_private(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

#[cfg(all(test, unix))]
mod tests;
