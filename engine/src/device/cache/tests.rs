use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::*;

fn cache_in(folder: &Path) -> Cache {
    Cache { folder: Some(folder.into()), max_bytes: 10_000 }
}

/// Asks for an entry of 1000 bytes, checks them, and tells whether they had to be compiled.
fn compiles(cache: &Cache, name: u8) -> bool {
    let mut compiled = false;
    let cubin = cache.get_or_insert(&key(name), || {
        compiled = true;
        Ok(vec![name; 1000])
    });
    assert_eq!(cubin, Ok(vec![name; 1000]));
    compiled
}

fn key(name: u8) -> Key {
    Key::of([name.to_string().as_str()])
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_missing_folder_is_made_private() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("not/yet");
    let cache = cache_in(&folder);
    assert!(compiles(&cache, 1) && !compiles(&cache, 1));
    assert_eq!((mode(&folder), mode(&cache.path(&key(1)).unwrap())), (0o700, 0o600));
}

#[test]
fn a_damaged_entry_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    assert!(compiles(&cache, 1) && compiles(&cache, 2));
    let path = cache.path(&key(1)).unwrap();
    let whole = fs::read(&path).unwrap();
    let other = fs::read(cache.path(&key(2)).unwrap()).unwrap();
    let mut flipped = whole.clone();
    flipped[500] ^= 1;
    for damaged in [&[][..], &whole[..20], &whole[..1031], &flipped, &other, &whole.repeat(20)] {
        fs::write(&path, damaged).unwrap();
        assert!(compiles(&cache, 1) && !compiles(&cache, 1));
    }
}

#[test]
fn an_entry_that_others_can_write_is_not_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    compiles(&cache, 1);
    fs::set_permissions(cache.path(&key(1)).unwrap(), fs::Permissions::from_mode(0o666)).unwrap();
    assert!(compiles(&cache, 1));
}

#[test]
fn a_folder_that_cannot_be_written_still_gives_kernels() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    compiles(&cache, 1);
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o500)).unwrap();
    assert!(!compiles(&cache, 1) && compiles(&cache, 2));
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700)).unwrap();

    // Not even root can make a folder inside a file.
    let blocked = cache_in(&cache.path(&key(1)).unwrap().join("inside"));
    assert!(compiles(&blocked, 1) && compiles(&blocked, 1));
    assert!(compiles(&Cache { folder: None, max_bytes: 0 }, 1));
}

#[test]
fn eviction_spares_recent_entries_and_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let (cache, notes) = (cache_in(folder.path()), folder.path().join("notes.cubin"));
    fs::write(&notes, [0; 20_000]).unwrap();
    for name in 0..30 {
        compiles(&cache, name);
        let entry = File::open(cache.path(&key(name)).unwrap()).unwrap();
        entry.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(name.into())).unwrap();
        assert!(!compiles(&cache, 0));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 9 + 1);
    assert!(notes.exists() && !compiles(&cache, 29) && compiles(&cache, 1));
}

#[test]
fn racing_processes_see_only_whole_entries() {
    if let Some(folder) = std::env::var_os("RACING_IN") {
        // Twenty entries do not fit, so they are evicted and stored again all the time.
        let cache = cache_in(folder.as_ref());
        return (0..20).cycle().take(400).for_each(|name| _ = compiles(&cache, name));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut racer = Command::new(std::env::current_exe().unwrap());
    racer.arg("racing_processes").env("RACING_IN", folder.path().join("cache"));
    let racers = [(); 6].map(|()| racer.stdout(std::process::Stdio::null()).spawn().unwrap());
    assert!(racers.map(|mut racer| racer.wait().unwrap().success()) == [true; 6]);
    assert!((1..=9 + 6).contains(&fs::read_dir(folder.path().join("cache")).unwrap().count()));
}
