//! Makes a copy of the project's source that has the faults planted in it.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use libtest_mimic::Failed;
use walkdir::WalkDir;

/// A deliberate mistake in the compiler or in a heap.
pub struct Fault {
    /// The value of the variable `SCRIPTLIFT_PLANTED` that switches the fault on.
    pub name: &'static str,
    /// The path of the source file, from the project's root.
    pub file: &'static str,
    /// Some code that the file has exactly once. Any white space matches any other.
    pub correct: &'static str,
    /// The code that replaces `correct`. In it, `FAULT` is an expression that is true if the fault is switched on.
    pub faulty: &'static str,
}

/// The function that `FAULT` calls. It is appended to the root of the runtime crate.
const SWITCH: &str = r#"
/// Whether the fault of this name is switched on.
pub fn planted(name: &str) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("SCRIPTLIFT_PLANTED").ok());
    CHOSEN.as_deref() == Some(name)
}
"#;

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

impl Fault {
    /// Returns the text of the fault's file with the fault in it. It fails unless the correct code is there once.
    pub fn plant(&self, source: &str) -> Result<String, Failed> {
        let starts = source.char_indices().map(|(start, _)| start);
        let matches: Vec<_> = starts.filter_map(|start| self.match_at(source, start)).collect();
        let [found] = &matches[..] else {
            let (file, count) = (self.file, matches.len());
            return Err(format!("{file} has this {count} times: {}", self.correct).into());
        };
        let switch = format!("scriptlift_runtime::planted({:?})", self.name);
        let mut planted = source.to_owned();
        planted.replace_range(found.clone(), &self.faulty.replace("FAULT", &switch));
        Ok(planted)
    }

    /// Returns the range of the correct code, if that starts at an offset in the source.
    fn match_at(&self, source: &str, start: usize) -> Option<Range<usize>> {
        let mut words = self.correct.split_whitespace();
        let mut rest = source[start..].strip_prefix(words.next()?)?;
        for word in words {
            rest = rest.trim_start().strip_prefix(word)?;
        }
        Some(start..source.len() - rest.len())
    }
}

/// Copies the project to a folder, and plants the faults there. A file that has not changed since the last copy is not
/// written, so that Cargo need not compile it again.
pub fn copy_with_faults(faults: &[&Fault], copy: &Path) -> Result<(), Failed> {
    for file in project_files()? {
        let mut contents = fs::read(project_root().join(&file))?;
        for fault in faults.iter().filter(|fault| file == Path::new(fault.file)) {
            contents = fault.plant(str::from_utf8(&contents)?)?.into_bytes();
        }
        if file == Path::new("runtime/src/lib.rs") {
            contents.extend_from_slice(SWITCH.as_bytes());
        }
        let target = copy.join(file);
        if !fs::read(&target).is_ok_and(|old| old == contents) {
            fs::create_dir_all(target.parent().expect("it is in the copy"))?;
            fs::write(target, contents)?;
        }
    }
    Ok(())
}

/// The paths of the project's files from its root, without hidden files and build output.
fn project_files() -> Result<Vec<PathBuf>, Failed> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_build_output = entry.path().join("CACHEDIR.TAG").exists() || name == "target";
        !name.starts_with('.') && !is_build_output
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(project_root()).min_depth(1).into_iter().filter_entry(is_source) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(project_root())?.to_owned());
        }
    }
    Ok(files)
}
