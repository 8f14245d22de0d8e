//! Tests of the code cache's size limit, and of which of its files it trusts.
#![expect(unsafe_code, reason = "admits native code")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use scriptlift::aot::Cache;
use scriptlift::{Config, Engine, pxd};

use crate::assemble;
use crate::cli::Folder;

/// Loads the script `number`, one of several of equal size. Returns whether its code came from the cache.
fn is_served(cache: &Cache, number: u32) -> bool {
    let listing = format!(
        ".format pxd | .program p | ldc_string \"{number}\" | iconst_2 | iconst_0 | setint_ply | return"
    );
    let config = Config::new().engine(Engine::Interpreter).cache(cache.clone());
    let module = config.load::<pxd::Program>(&assemble(&listing)).unwrap();
    cache.wait().unwrap();
    module.compile_report().precompiled > 0
}

fn cache_in(folder: &Path, max_bytes: u64) -> Cache {
    // SAFETY: only these tests write there, and they put nothing there that the compiler has not made.
    unsafe { Cache::with_max_bytes(folder, max_bytes) }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Makes every file in a folder seem a day older.
fn age_files_by_a_day(folder: &Path) {
    for path in files_in(folder) {
        let file = File::options().write(true).open(path).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        file.set_modified(modified - Duration::from_secs(24 * 60 * 60)).unwrap();
    }
}

#[test]
fn the_entry_that_was_used_longest_ago_is_evicted() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert!(!is_served(&cache_in(folder, u64::MAX), 1));
    let size = fs::metadata(&files_in(folder)[0]).unwrap().len();
    let (foreign, abandoned) = (folder.join("big.o"), folder.join(".scriptlift-unfinished-abcdef"));
    fs::write(&foreign, vec![0; 10 * size as usize]).unwrap();
    fs::write(&abandoned, "half").unwrap();

    let cache = cache_in(folder, 2 * size + size / 2);
    for (script, is_there) in [(2, false), (1, true), (3, false), (1, true), (3, true), (2, false)]
    {
        age_files_by_a_day(folder);
        assert_eq!(is_served(&cache, script), is_there, "{script}");
    }
    assert!(foreign.exists() && !abandoned.exists());
    assert_eq!(files_in(folder).len(), 3);
}

#[test]
fn the_command_sets_the_size_and_says_why_it_refuses_an_entry() {
    let folder = Folder::new();
    folder.run("run countdown.cde --cache c --cache-size 1", 0);
    assert_eq!(files_in(&folder.path("c")).len(), 0);
    folder.run("run countdown.cde --cache c --cache-size 8G", 0);
    assert!(folder.run("run countdown.cde --cache c", 0).1.contains("ahead of time 3"));

    // Make the cache entry look as if another build of the compiler had written it.
    let path = &files_in(&folder.path("c"))[0];
    let mut entry = fs::read(path).unwrap();
    let stamp = env!("SOURCE_STAMP").as_bytes();
    let at = entry.windows(stamp.len()).position(|window| window == stamp).unwrap();
    entry[at..][..stamp.len()].copy_from_slice(b"0123456789abcdef");
    scriptlift_runtime::object::descriptor::seal(&mut entry, 0..0);
    fs::write(path, &entry).unwrap();
    folder.write("other.o", &entry);

    let cause = "the object file is from another version or build of scriptlift, and must be compiled again";
    assert_eq!(
        folder.run("run countdown.cde --aot other.o", 2).1,
        format!("error: other.o: {cause}\n")
    );
    let (_, err) = folder.run("run countdown.cde --cache c", 0);
    assert!(err.contains(cause) && !err.contains("ahead of time"), "{err}");
    assert!(folder.run("run countdown.cde --cache c", 0).1.contains("ahead of time 3"));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, chown, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::symlink_metadata(path).unwrap().permissions().mode() & 0o7777
    }

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn a_folder_is_made_private_unless_it_has_other_uses() {
        let folder = Folder::new();
        for name in ["empty", "used"] {
            fs::create_dir(folder.path(name)).unwrap();
            set_mode(&folder.path(name), 0o775);
        }
        folder.write("used/notes.txt", "");
        for (name, expected) in [("new/inner", 0o700), ("empty", 0o700), ("used", 0o775)] {
            is_served(&cache_in(&folder.path(name), u64::MAX), 1);
            assert_eq!(mode(&folder.path(name)), expected, "{name}");
        }
        assert_eq!(mode(&files_in(&folder.path("empty"))[0]), 0o600);
    }

    #[test]
    fn a_file_that_another_user_could_have_written_is_not_run() {
        let folder = Folder::new();
        let cache = cache_in(&folder.path("c"), u64::MAX);
        is_served(&cache, 1);
        let (entry, elsewhere) = (&files_in(&folder.path("c"))[0], &folder.path("elsewhere"));
        let assert_replaced = |cause: &str| {
            assert_eq!([is_served(&cache, 1), is_served(&cache, 1)], [false, true], "{cause}");
            let refusals = cache.take_refusals();
            assert!(refusals.len() == 1 && refusals[0].ends_with(cause), "{refusals:?}");
        };

        for writable in [0o620, 0o602] {
            set_mode(entry, writable);
            assert_replaced("other users can write it");
        }

        fs::hard_link(entry, elsewhere).unwrap();
        assert_replaced("it is a hard link");

        set_mode(elsewhere, 0o644);
        fs::remove_file(entry).unwrap();
        symlink(elsewhere, entry).unwrap();
        assert_replaced("it is a link");
        assert_eq!((mode(elsewhere), entry.is_symlink()), (0o644, false));

        fs::remove_file(entry).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(entry).status().unwrap().success());
        assert_replaced("it is not a regular file");

        // Only root can change a file's owner.
        if chown(entry, Some(54321), None).is_ok() {
            assert_replaced("it belongs to another user");
        }
    }
}
