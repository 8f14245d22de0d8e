//! Loads and links the scripts that a command names.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use scriptlift::LoadError;
use scriptlift::tools::{self, Format, Library, Registry, Script, folder_of, is_listing};

use super::code_page::{CodePageArg, Codec};
use super::input::Input;
use super::output::{note, shown};
use super::search::{self, Found, Origin, Search};
use super::{Error, Status, foreign_files, progress, read};

/// The most scripts of an archive that an error lists.
const MEMBERS_SHOWN: usize = 10;

/// The options that say how scripts are read.
#[derive(clap::Args)]
pub(super) struct LoadArgs {
    /// Read scripts as this format, instead of detecting it
    #[arg(long, value_name = "VM")]
    format: Option<String>,
    /// GSC: a folder in which includes are found; later ones are on top
    /// [default: the folder that was named, or else the file's]
    #[arg(long = "root", value_name = "DIR", value_parser = parse_root)]
    roots: Vec<PathBuf>,
    /// GSC: run developer blocks, which hold the asserts
    #[arg(long)]
    developer: bool,
    #[command(flatten)]
    code_page: CodePageArg,
}

/// Parses the argument of `--root`, which must be an existing folder.
fn parse_root(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if path.is_dir() { Ok(path) } else { Err("there is no such folder") }
}

/// Loads scripts as a command's options say.
pub(super) struct Loader<'a> {
    pub(super) registry: &'a Registry,
    /// The format that the user has named.
    pub(super) format: Option<&'a dyn Format>,
    args: &'a LoadArgs,
    is_for_object: bool,
}

impl<'a> Loader<'a> {
    /// Creates a loader for a command's options. Fails if `--format` names an unknown format.
    pub(super) fn new(registry: &'a Registry, args: &'a LoadArgs) -> Result<Self, Error> {
        let format = args.format.as_ref().map(|name| registry.require(name)).transpose();
        Ok(Self { registry, format: format.map_err(Error::Message)?, args, is_for_object: false })
    }

    /// Returns a loader for scripts that are never run as they are, such as those for one object file. Each script is
    /// then linked without the includes that earlier ones have had.
    pub(super) fn without_running(self) -> Self {
        Self { is_for_object: true, ..self }
    }

    /// Returns whether the scripts of a format are to be loaded, given any `--format`.
    pub(super) fn wants(&self, format: &dyn Format) -> bool {
        self.format.is_none_or(|wanted| wanted.name() == format.name())
    }

    /// Returns the conversion for the text of a format's scripts.
    pub(super) fn codec(&self, format: &dyn Format) -> Codec {
        self.args.code_page.codec(format)
    }

    /// Finds the files under the paths on the command line.
    pub(super) fn search(&self, paths: &'a [PathBuf]) -> Search<'a> {
        Search::new(self, paths.iter().map(PathBuf::as_path))
    }

    /// Loads and links one script. The path may be that of an archive with only one script in it.
    pub(super) fn one(&self, path: &'a Path) -> Result<Input<'a>, Error> {
        let input = match search::named_archive(self, path) {
            Some(_) => self.only_member(path)?,
            None => self.load_named(path)?,
        };
        self.link(input, path, &mut Library::default())
    }

    /// Loads and links each script that a search has found, and calls `work` on it. Returns the worst status. A script
    /// that cannot be loaded is reported, and the others are still processed. `work` must print through the progress
    /// bar's `suspend`.
    pub(super) fn for_each(
        &self,
        search: Search<'a>,
        mut work: impl FnMut(Input<'a>, &ProgressBar) -> Result<Status, Error>,
    ) -> Result<Status, Error> {
        let mut library = Library::default();
        let bar = progress::bar(search.files.len() as u64);
        let mut status = Status::Success;
        let mut scripts = 0;
        let mut skipped = search.skipped;
        for found in bar.wrap_iter(search.files.into_iter()) {
            let linked = found.and_then(|found| {
                let input = self.load_found(&found)?;
                input.map(|input| self.link(input, found.named, &mut library)).transpose()
            });
            let Some(input) = linked.transpose() else {
                skipped += 1;
                continue;
            };
            scripts += 1;
            status = status.max(match input.and_then(|input| work(input, &bar)) {
                Err(Error::Message(message)) => {
                    bar.suspend(|| note(format_args!("error: {message}")));
                    Status::BadInput
                }
                outcome => outcome?,
            });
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

    /// Loads the one script of an archive.
    fn only_member(&self, archive: &'a Path) -> Result<Input<'a>, Error> {
        let members: Vec<_> =
            Search::new(self, [archive]).files.into_iter().collect::<Result<_, _>>()?;
        if members.len() > 1 {
            let mut cause = "this archive has several scripts; name one of them:".to_owned();
            for member in members.iter().take(MEMBERS_SHOWN) {
                cause += &format!("\n  {}", shown(&member.path));
            }
            if members.len() > MEMBERS_SHOWN {
                cause += &format!("\n  and {} more", members.len() - MEMBERS_SHOWN);
            }
            return Err(Error::in_file(archive, cause));
        }
        let input = match members.first() {
            Some(member) => self.load_found(member)?,
            None => None,
        };
        input.ok_or_else(|| Error::in_file(archive, "this archive has no script"))
    }

    /// Loads a file that was named, which may be a listing.
    fn load_named(&self, path: &Path) -> Result<Input<'a>, Error> {
        let registry = self.registry;
        let file = match search::read_member(self, path)? {
            Some(member) => member,
            None => read::script(path, registry.limits())?,
        };
        if is_listing(&file) {
            let (format, assembled) = self.args.code_page.assemble(registry, path, &file)?;
            return Ok(Input { listing: Some(file), ..self.load_as(format, path, assembled)? });
        }
        let within_limit = registry.limits().check_size(file.len() as u64);
        within_limit.map_err(|error| Error::in_file(path, error))?;
        if let Some(format) = self.format {
            return self.load_as(format, path, file);
        }
        if let Some((format, script)) = self.recognise(path, &file)? {
            return Ok(self.input(path, format, file, script));
        }
        let cause = if file.is_empty() {
            "the file is empty".into()
        } else {
            format!("this is not a compiled script of any known format ({})", registry.names())
        };
        Err(self.load_error(path, &file, &LoadError::new(0, cause)))
    }

    /// Loads a file that a search has found. Returns `None` to skip a file that is not a script of the wanted format,
    /// unless the user has named it.
    fn load_found(&self, found: &Found<'a>) -> Result<Option<Input<'a>>, Error> {
        let path = &found.path;
        let wanted = match found.origin {
            Origin::Named => return self.load_named(path).map(Some),
            Origin::Archive { format, .. } if !self.wants(format) => return Ok(None),
            Origin::Archive { format, .. } => Some(format),
            Origin::Folder => self.format,
        };
        let claimed = self.registry.by_extension(path);
        let Some(file) = found.read(claimed.is_some(), self.registry.limits())? else {
            return Ok(None);
        };
        let detected = match wanted {
            Some(format) => format.detect(&file).map(|script| (format, script)),
            None => self.registry.detect(&file),
        };
        if let Some((format, script)) = detected {
            return Ok(Some(self.input(path, format, file, script)));
        }
        // The content was not recognised, so only the extension suggests that this is a script.
        let Some(claimed) = claimed.filter(|&claimed| self.wants(claimed)) else { return Ok(None) };
        if claimed.is_source(&file) || foreign_files::by_magic(&file).is_some() {
            return Ok(None);
        }
        let loaded =
            if wanted.is_some() { claimed.load(&file) } else { claimed.load_by_extension(&file) };
        let script = loaded.map_err(|error| self.load_error(path, &file, &error))?;
        Ok(Some(self.input(path, claimed, file, script)))
    }

    /// Loads the contents `file` of the file at `path` in the given format, without detecting the format. The result is
    /// not linked yet.
    fn load_as(
        &self,
        format: &'a dyn Format,
        path: &Path,
        file: Vec<u8>,
    ) -> Result<Input<'a>, Error> {
        let script = format.load(&file).map_err(|error| self.load_error(path, &file, &error))?;
        Ok(self.input(path, format, file, script))
    }

    /// Loads a file in the format that its content shows, or else that its extension shows. Returns `None` if neither
    /// does.
    fn recognise(&self, path: &Path, file: &[u8]) -> Result<Option<Recognised<'a>>, Error> {
        if let Some(detected) = self.registry.detect(file) {
            return Ok(Some(detected));
        }
        let Some(format) = self.registry.by_extension(path) else { return Ok(None) };
        let script = format.load_by_extension(file);
        Ok(Some((format, script.map_err(|error| self.load_error(path, file, &error))?)))
    }

    /// Returns the error for a file that does not load, which also says what the file seems to be instead.
    fn load_error(&self, path: &Path, file: &[u8], error: &LoadError) -> Error {
        let claimed = self.registry.by_extension(path);
        let mut message = match self.format.or(claimed) {
            Some(format) => self.codec(format).readable(error),
            None => error.to_string(),
        };
        // A format's own error says so if the file is its source.
        if !claimed.is_some_and(|format| format.is_source(file))
            && let Some(kind) = foreign_files::describe(self.registry, file)
        {
            message += &format!("; it looks like {kind}");
        }
        Error::in_file(path, message)
    }

    /// Wraps a loaded script as an [`Input`], which has no name and is not linked yet.
    pub(super) fn input(
        &self,
        path: &Path,
        format: &'a dyn Format,
        file: Vec<u8>,
        script: Box<dyn Script>,
    ) -> Input<'a> {
        Input {
            path: path.into(),
            name: String::new(),
            includes: Vec::new(),
            format,
            codec: self.codec(format),
            file,
            script,
            listing: None,
        }
    }

    /// Names a script, and links it with what it includes. `named` is the path that it was found under.
    fn link(
        &self,
        mut input: Input<'a>,
        named: &Path,
        library: &mut Library,
    ) -> Result<Input<'a>, Error> {
        let default = [if named.is_dir() { named } else { folder_of(named) }.to_owned()];
        let origin = tools::Origin {
            path: &input.path,
            file: &input.file,
            is_developer: self.args.developer,
            roots: if self.args.roots.is_empty() { &default } else { &self.args.roots },
            limits: self.registry.limits(),
            is_for_object: self.is_for_object,
        };
        if let Some(linked) = input.script.link(origin, library) {
            input.script = linked.map_err(|cause| input.error(cause))?;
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

type Recognised<'a> = (&'a dyn Format, Box<dyn Script>);

/// Returns `path` relative to `folder`, with forward slashes, or else its file name if it is not under that folder.
fn name_under(folder: &Path, path: &Path) -> String {
    let under = path.strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty());
    let parts = under.or(path.file_name().map(Path::new)).unwrap_or(path).iter();
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}
