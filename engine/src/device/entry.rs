//! A compiled kernel on disk: a checksum and then a cubin, in a file that is named by the hash of all
//! that went into the cubin. So a stale entry is never looked for, and a damaged one is never read.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// Ends the names of entries and of their temporary files. No other file is ever removed.
pub(super) const SUFFIX: &str = ".restride-cubin";
/// No cubin comes near this.
const MAX_BYTES: u64 = 256 << 20;

pub(super) struct Key(blake3::Hash);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
        }
        Self(hasher.finalize())
    }

    pub fn file_name(&self) -> String {
        format!("{}{SUFFIX}", self.0)
    }

    /// Depends on the key, so that a whole entry under the wrong name is a miss too.
    fn checksum(&self, cubin: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), cubin)
    }

    /// The cubin, if the file is this key's whole entry.
    pub fn read(&self, file: File) -> Option<Vec<u8>> {
        let (mut file, mut checksum, mut cubin) =
            (file.take(MAX_BYTES), [0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut cubin)).ok()?;
        (self.checksum(&cubin) == checksum).then_some(cubin)
    }

    /// The entry appears in one step, and only its owner can read it.
    pub fn write(&self, folder: &Path, cubin: &[u8]) -> io::Result<File> {
        let mut file = tempfile::NamedTempFile::with_suffix_in(SUFFIX, folder)?;
        file.write_all(self.checksum(cubin).as_bytes())?;
        file.write_all(cubin)?;
        Ok(file.persist(folder.join(self.file_name()))?)
    }
}
