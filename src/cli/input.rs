//! Finds and loads the scripts that a command names.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use scriptlift::aot::Object;
use scriptlift::tools::{Format, Library, Origin, Registry, Script, is_listing};
use scriptlift::{LoadError, Text};

use super::output::note;
use super::search::{self, Found};
use super::{Error, Status, progress, read, stray};

#[derive(clap::Args)]
pub(super) struct FormatArg {
    /// Read scripts as this format, instead of detecting it
    #[arg(long, value_name = "VM")]
    format: Option<String>,
}

impl FormatArg {
    pub(super) fn resolve<'a>(
        &self,
        registry: &'a Registry,
    ) -> Result<Option<&'a dyn Format>, Error> {
        self.format.as_ref().map(|name| registry.require(name).map_err(Error::Message)).transpose()
    }
}

#[derive(clap::Args, Default)]
pub(super) struct RootArg {
    /// GSC: a folder in which includes are found; later ones are on top
    /// [default: the folder that was named, or else the file's]
    #[arg(long = "root", value_name = "DIR", value_parser = parse_root)]
    roots: Vec<PathBuf>,
}

fn parse_root(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl RootArg {
    /// Names a script, and links it with what it includes. `named` is the path that it was found under.
    pub(super) fn link<'a>(
        &self,
        registry: &Registry,
        mut input: Input<'a>,
        named: &Path,
        library: &mut Library,
    ) -> Result<Input<'a>, Error> {
        let folder = if named.is_dir() { Some(named) } else { named.parent() };
        let default =
            [folder.filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).to_owned()];
        let origin = Origin {
            path: &input.path,
            roots: if self.roots.is_empty() { &default } else { &self.roots },
            limits: registry.limits(),
        };
        if let Some(linked) = input.script.link(origin, library) {
            input.script = linked.map_err(|cause| Error::in_file(&input.path, cause))?;
        }
        input.includes =
            library.opened().map(|(root, path)| (name_under(&root, &path), path)).collect();
        // An include is known by its path under a root, so that comes first.
        let own = input
            .includes
            .iter()
            .find(|(_, path)| path.canonicalize().ok() == input.path.canonicalize().ok());
        input.name = own.map_or_else(|| name_under(named, &input.path), |(name, _)| name.clone());
        Ok(input)
    }
}

/// A path's part under a folder, or else its last part.
fn name_under(folder: &Path, path: &Path) -> String {
    let under = path.strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty());
    let parts = under.or(path.file_name().map(Path::new)).unwrap_or(path).iter();
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// Loads the object file of `--aot`.
pub(super) fn object(path: &Path) -> Result<Object, Error> {
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the user has asked for this file to be run.
    unsafe { Object::open(path) }.map_err(|error| Error::in_file(path, error))
}

/// A script that has been loaded.
pub(super) struct Input<'a> {
    pub(super) path: PathBuf,
    /// Its path under the folder or the archive that was named, with forward slashes.
    pub(super) name: String,
    /// The name and the path of each file that was first opened for it.
    pub(super) includes: Vec<(String, PathBuf)>,
    pub(super) format: &'a dyn Format,
    pub(super) file: Vec<u8>,
    pub(super) script: Box<dyn Script>,
    /// What it was assembled from, if it was a listing.
    #[cfg_attr(not(feature = "fuzz"), expect(dead_code))]
    pub(super) listing: Option<Vec<u8>>,
}

impl<'a> Input<'a> {
    fn new(path: &Path, format: &'a dyn Format, file: Vec<u8>, script: Box<dyn Script>) -> Self {
        Self {
            path: path.into(),
            name: String::new(),
            includes: Vec::new(),
            format,
            file,
            script,
            listing: None,
        }
    }

    /// It as its stand-in host will run it.
    pub(super) fn for_standin(self) -> Self {
        Self { script: self.script.for_standin(), ..self }
    }

    /// Fails unless the object file at `path` was compiled from it.
    pub(super) fn require_in(&self, object: &Object, path: &Path) -> Result<(), Error> {
        let cause = format_args!(
            "{} was not compiled from this script as it is now",
            super::output::shown(path)
        );
        if self.script.is_in(object) { Ok(()) } else { Err(Error::in_file(&self.path, cause)) }
    }

    /// The functions of a name: exactly if there are any, or else in any letter case. A name that
    /// is not ASCII is given with its escapes.
    pub(super) fn functions_named(&self, name: &str) -> Result<Vec<u32>, Error> {
        let program = self.script.bytecode();
        let matching = |matches: fn(&str, &str) -> bool| {
            let is_named = |&function: &u32| {
                matches(&Text::from(program.function_name(function)).to_string(), name)
            };
            let found: Vec<_> = (0..program.function_count()).filter(is_named).collect();
            (!found.is_empty()).then_some(found)
        };
        let found = matching(|a, b| a == b).or_else(|| matching(str::eq_ignore_ascii_case));
        found.ok_or_else(|| {
            Error::in_file(&self.path, format_args!("there is no function {name:?}"))
        })
    }
}

/// Loads a file that was named, which may be a listing.
pub(super) fn load<'a>(
    registry: &'a Registry,
    format: Option<&'a dyn Format>,
    path: &Path,
) -> Result<Input<'a>, Error> {
    if registry.by_pack_extension(path).is_some() && path.is_file() {
        let cause = format!(
            "this is an archive; name one script in it, as in {}",
            path.join("NAME").display()
        );
        return Err(Error::in_file(path, cause));
    }
    let file = search::read_member(registry, path)
        .unwrap_or_else(|| read::script(path, registry.limits()))?;
    if is_listing(&file) {
        let (format, assembled) =
            registry.assemble(&file).map_err(|error| Error::in_file(path, error))?;
        return Ok(Input { listing: Some(file), ..load_as(registry, format, path, assembled)? });
    }
    registry.limits().check_size(file.len() as u64).map_err(|error| Error::in_file(path, error))?;
    let cause = match file.is_empty() {
        true => "the file is empty".into(),
        false => {
            format!("this is not a compiled script of any known format ({})", registry.names())
        }
    };
    match format {
        Some(format) => load_as(registry, format, path, file),
        None => recognise(registry, path, file)
            .unwrap_or_else(|file| Err(refusal(registry, path, &file, &LoadError::new(0, cause)))),
    }
}

/// The error for a file that does not load, with what it seems to be instead.
fn refusal(registry: &Registry, path: &Path, file: &[u8], error: &LoadError) -> Error {
    let is_named = registry.by_extension(path).is_some_and(|format| format.is_source(file));
    match stray::describe(registry, file).filter(|_| !is_named) {
        Some(kind) => Error::in_file(path, format_args!("{error}; it looks like {kind}")),
        None => Error::in_file(path, error),
    }
}

fn load_as<'a>(
    registry: &Registry,
    format: &'a dyn Format,
    path: &Path,
    file: Vec<u8>,
) -> Result<Input<'a>, Error> {
    let script = format.load(&file).map_err(|error| refusal(registry, path, &file, &error))?;
    Ok(Input::new(path, format, file, script))
}

/// Loads a file by its content, or else by its extension. Gives it back if no format claims it.
fn recognise<'a>(
    registry: &'a Registry,
    path: &Path,
    file: Vec<u8>,
) -> Result<Result<Input<'a>, Error>, Vec<u8>> {
    if let Some((format, script)) = registry.detect(&file) {
        return Ok(Ok(Input::new(path, format, file, script)));
    }
    let Some(format) = registry.by_extension(path) else { return Err(file) };
    let script =
        format.load_by_extension(&file).map_err(|error| refusal(registry, path, &file, &error));
    Ok(script.map(|script| Input::new(path, format, file, script)))
}

/// Loads a file that was found in a folder or an archive, unless it is no script or not of the wanted format.
fn load_found<'a>(
    registry: &'a Registry,
    wanted: Option<&'a dyn Format>,
    found: &Found,
) -> Result<Option<Input<'a>>, Error> {
    let (path, claimed) = (&found.path, registry.by_extension(&found.path));
    let Some(file) = found.read(claimed.is_some(), registry.limits())? else {
        return Ok(None);
    };
    if claimed.is_some_and(|format| format.is_source(&file)) {
        return Ok(None);
    }
    let Some(format) = wanted else {
        return recognise(registry, path, file).ok().transpose();
    };
    match format.detect(&file) {
        Some(script) => Ok(Some(Input::new(path, format, file, script))),
        None if claimed.is_some_and(|claimed| claimed.name() == format.name()) => {
            load_as(registry, format, path, file).map(Some)
        }
        None => Ok(None),
    }
}

/// Runs `work` on each script in `paths`. One that cannot be loaded is reported, and the others
/// still get their turn. `work` prints through the progress bar's `suspend`.
pub(super) fn for_each<'a>(
    registry: &'a Registry,
    format: Option<&'a dyn Format>,
    roots: &RootArg,
    paths: &[PathBuf],
    mut work: impl FnMut(Input<'a>, &ProgressBar) -> Result<Status, Error>,
) -> Result<Status, Error> {
    let found: Vec<_> = paths
        .iter()
        .flat_map(|path| {
            search::files_in(registry, format, path).into_iter().map(move |file| (path, file))
        })
        .collect();
    let mut library = Library::default();
    let bar = progress::bar(found.len() as u64);
    let (mut status, mut scripts, mut skipped) = (Status::Success, 0, 0);
    for (named, file) in bar.wrap_iter(found.into_iter()) {
        let input = file.and_then(|found| match found.is_named() {
            true => load(registry, format, &found.path).map(Some),
            false => load_found(registry, format, &found),
        });
        let Some(input) = input.transpose() else {
            skipped += 1;
            continue;
        };
        scripts += 1;
        status = status.max(
            match input
                .and_then(|input| roots.link(registry, input, named, &mut library))
                .and_then(|input| work(input, &bar))
            {
                Err(Error::Message(message)) => {
                    bar.suspend(|| note(format_args!("error: {message}")));
                    Status::BadInput
                }
                outcome => outcome?,
            },
        );
    }
    bar.finish_and_clear();
    if scripts == 0 {
        return Err(Error::Message(format!("no script was found; other files: {skipped}")));
    }
    if skipped > 0 {
        note(format_args!("scripts: {scripts}; other files skipped: {skipped}"));
    }
    Ok(status)
}
