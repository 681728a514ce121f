//! Compiled kernels on disk.
//!
//! An entry is a checksum and then a cubin, in a file named by the hash of all that went into the
//! cubin. Any entry that cannot be trusted is a miss, and a failure to store one is only logged.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use etcetera::BaseStrategy;

use crate::base::error::Error;

/// Past this the entries that were used least recently go.
const MAX_BYTES: u64 = 256 << 20;
/// Ends the names of entries and of their temporary files. No other file is ever removed.
const SUFFIX: &str = ".restride-cubin";

pub(super) struct Key(blake3::Hash);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Self(hasher.finalize())
    }

    /// Depends on the key, so that a whole entry under the wrong name is a miss too.
    fn checksum(&self, cubin: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), cubin)
    }
}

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
        Ok(self.folder()?.join(format!("{}{SUFFIX}", key.0)))
    }

    fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key).ok()?).ok()?;
        file.metadata().ok().filter(|about| about.len() <= self.max_bytes && is_private(about))?;
        let (mut checksum, mut cubin) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut cubin)).ok()?;
        // This only orders eviction, and fails in a cache that is read-only.
        file.set_modified(SystemTime::now()).ok();
        (key.checksum(&cubin) == checksum).then_some(cubin)
    }

    fn write(&self, key: &Key, cubin: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(self.folder()?)?;
        let mut file = tempfile::NamedTempFile::with_suffix_in(SUFFIX, self.folder()?)?;
        file.write_all(key.checksum(cubin).as_bytes())?;
        file.write_all(cubin)?;
        file.persist(self.path(key)?)?;
        Ok(())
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
