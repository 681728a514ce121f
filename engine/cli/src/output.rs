//! A file that appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// A path that may be written.
pub struct Output {
    /// Past any symbolic links.
    path: PathBuf,
    /// Those of the file that is replaced.
    permissions: Option<Permissions>,
}

impl Output {
    /// Refuses what a plain write could not replace, since a rename would not ask.
    pub fn check(path: &Path) -> Result<Self> {
        let path = match fs::canonicalize(path) {
            Ok(path) => path,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if let Ok(target) = path.read_link() {
                    bail!("it is a link to {}, which does not exist", target.display());
                }
                let path = std::path::absolute(path)?;
                let folder = path.parent().context("it has no folder")?;
                ensure!(folder.is_dir(), "there is no folder {}", folder.display());
                return Ok(Self { path, permissions: None });
            }
            Err(error) => return Err(error.into()),
        };
        let about = path.metadata()?;
        ensure!(about.is_file(), "it is not a regular file");
        ensure!(!about.permissions().readonly(), "it is read-only; remove it, or make it writable");
        File::options().append(true).open(&path)?;
        Ok(Self { path, permissions: Some(about.permissions()) })
    }

    /// Fills a temporary file beside the path, and renames that.
    pub fn write(self, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let folder = self.path.parent().context("it has no folder")?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| {
            #[cfg(unix)]
            on_signal::remove(path)?;
            File::create_new(path)
        })?;
        if let Some(permissions) = self.permissions {
            file.as_file().set_permissions(permissions)?;
        }
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(self.path)?;
        Ok(())
    }
}

#[cfg(unix)]
mod on_signal {
    use std::ffi::{CString, c_char, c_int};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::sync::atomic::{AtomicPtr, Ordering};

    use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

    static DOOMED: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

    /// Has a signal that ends the process remove this file first.
    pub fn remove(path: &Path) -> std::io::Result<()> {
        DOOMED.store(CString::new(path.as_os_str().as_bytes())?.into_raw(), Ordering::SeqCst);
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGXFSZ, SIGBUS] {
            // SAFETY: zeros are an action, and the handler calls only what a handler may.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                // What `nohup` has made harmless stays so.
                if action.sa_sigaction != SIG_IGN {
                    libc::signal(signal, remove_and_end as extern "C" fn(c_int) as usize);
                }
            }
        }
        Ok(())
    }

    extern "C" fn remove_and_end(signal: c_int) {
        // SAFETY: the path was stored before the handler was set, and is never freed.
        unsafe {
            libc::unlink(DOOMED.load(Ordering::SeqCst));
            libc::signal(signal, SIG_DFL);
            libc::raise(signal);
        }
    }
}
