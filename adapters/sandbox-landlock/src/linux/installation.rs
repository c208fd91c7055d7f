//! What a program needs to start: its interpreter, its libraries, and the files that `args` names.

mod scripts;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use self::scripts::Language;
use super::paths::{Grants, MAX_LINKS};

/// The kernel reads no more of a `#!` line.
const SHEBANG_BYTES: u64 = 256;
/// Beside a `bin` folder. The rest may be the user's own, as in `~/.local` and `~/.cargo`.
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "libexec"];

struct Installation<'a> {
    grants: &'a mut Grants,
    working_folder: PathBuf,
    search_path: Option<OsString>,
    /// Neither these nor a folder above them is ever part of an installation.
    users_folders: Vec<PathBuf>,
    home: Option<PathBuf>,
    programs: BTreeSet<PathBuf>,
}

pub(super) fn add_to(grants: &mut Grants, process: &Command) {
    let working_folder = process.get_current_dir().unwrap_or(Path::new(".")).to_owned();
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let folders = [Path::new("/"), Path::new("."), &working_folder];
    let folders = folders.iter().filter_map(|folder| folder.canonicalize().ok());
    let search_path =
        process.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let mut installation = Installation {
        grants,
        users_folders: folders.chain(home.clone()).collect(),
        home,
        working_folder,
        search_path: search_path.map(OsStr::to_owned),
        programs: BTreeSet::new(),
    };
    installation.add_program(Path::new(process.get_program()));
    let mut has_script = false;
    for argument in process.get_args() {
        let file = installation.add_named_file(Path::new(argument));
        // A later script is data, such as a file for a linter.
        if !has_script && Language::of(Path::new(argument)).is_some() {
            has_script = true;
            if let Some(script) = file {
                installation.add_code_of(&script);
            }
        }
        // As in `--config=FILE`.
        if let Some((_, value)) = argument.to_str().and_then(|word| word.split_once('=')) {
            installation.add_named_file(Path::new(value));
        }
    }
}

impl Installation<'_> {
    /// Each link on the way counts, since a virtual environment's `python` is one.
    fn add_program(&mut self, program: &Path) {
        let Ok(mut path) =
            which::which_in(program, self.search_path.as_ref(), &self.working_folder)
        else {
            return;
        };
        for _ in 0..MAX_LINKS {
            let Some(place) = self.grants.in_its_real_folder(&path) else {
                return self.add_replaceable_program(&path);
            };
            if !self.programs.insert(place.clone()) {
                return;
            }
            self.add_surroundings(&place);
            match place.read_link() {
                Ok(target) => path = place.with_file_name("").join(target),
                Err(_) => return self.add_executable(&place),
            }
        }
    }

    /// The server could make such a program a link to any file, or have its `#!` line name one. So it
    /// gets only an interpreter on the `PATH`.
    fn add_replaceable_program(&mut self, program: &Path) {
        if !self.programs.insert(program.to_owned()) {
            return;
        }
        if let [_env, interpreter] = &interpreters_of(program)[..] {
            self.add_program(interpreter);
        }
    }

    fn add_executable(&mut self, file: &Path) {
        self.add_part(file);
        self.add_code_of(file);
        for interpreter in interpreters_of(file) {
            self.add_program(&interpreter);
        }
        match file.file_name().and_then(OsStr::to_str) {
            Some("uvx") => self.add_program(&file.with_file_name("uv")),
            Some("uv") => self.add_program(Path::new("python3")),
            _ => {}
        }
    }

    /// Adds the libraries that go with a program at this place.
    fn add_surroundings(&mut self, program: &Path) {
        let Some(folder) = program.parent() else { return };
        let Some(prefix) = folder.parent() else { return };
        // pyenv's, which picks a version by the nearest such file.
        if folder.ends_with("shims") && prefix.join("versions").is_dir() {
            self.add_part(prefix);
            for folder in self.working_folder.canonicalize().unwrap_or_default().ancestors() {
                self.add_part(&folder.join(".python-version"));
            }
        }
        if !folder.ends_with("bin") {
            return;
        }
        let is_virtual_environment = prefix.join("pyvenv.cfg").is_file();
        if is_virtual_environment || prefix.join("conda-meta").is_dir() {
            for part in [prefix, folder, &prefix.join("pyvenv.cfg")] {
                self.add_part(part);
            }
        }
        if is_virtual_environment || !self.is_users(prefix) {
            for name in LIBRARY_FOLDERS {
                self.add_part(&prefix.join(name));
            }
        }
    }

    /// Gives the file's real path, unless it is no file or needs no grant.
    fn add_named_file(&mut self, argument: &Path) -> Option<PathBuf> {
        let path = self.working_folder.join(argument);
        if !path.is_file() {
            return None;
        }
        self.grants.add_readable(&path).ok()?
    }

    /// A link is left out, since whoever wrote the server may have put it there.
    fn add_part(&mut self, path: &Path) {
        if !self.is_users(path) && path.symlink_metadata().is_ok_and(|it| !it.is_symlink()) {
            self.grants.add_readable(path).ok();
        }
    }

    fn is_users(&self, folder: &Path) -> bool {
        self.users_folders.iter().any(|own| own.starts_with(folder))
    }
}

/// The program on a script's `#!` line, and the one that it runs if that is `env`.
fn interpreters_of(script: &Path) -> Vec<PathBuf> {
    let mut line = String::new();
    // Opening a pipe would wait for ever.
    if script.is_file()
        && let Ok(file) = File::open(script)
    {
        BufReader::new(file.take(SHEBANG_BYTES)).read_line(&mut line).ok();
    }
    let mut words = line.strip_prefix("#!").unwrap_or_default().split_whitespace();
    let Some(first) = words.next().map(PathBuf::from) else { return Vec::new() };
    let name = words.find(|word| !word.starts_with('-') && !word.contains(['=', '/']));
    match name {
        Some(name) if first.ends_with("env") => vec![first, name.into()],
        _ => vec![first],
    }
}
