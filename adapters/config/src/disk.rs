//! The files as a load sees them. All that it reads or looks for is remembered for the next load.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fmt;
use std::fs::FileType;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pegboard_core::Limits;
use pegboard_core::ports::{RecordKey, RecordStore};

use crate::ConfigError;
use crate::entry::NamedPaths;
use crate::stamp::Stamp;
use crate::text::read_regular_file;

#[derive(Default)]
pub(crate) struct Disk {
    /// How long a file must stay as it is before it is taken. With `None` it is taken at once,
    /// and no earlier text stands in for it.
    settling: Option<Duration>,
    /// Stands in for this process's working directory.
    working_folder: Option<PathBuf>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    files: Kept<PathBuf, Watched>,
    /// The paths whose presence decides where the project is.
    marks: Kept<PathBuf, Watched>,
    /// All that each listed folder has ever held.
    folders: Kept<PathBuf, BTreeSet<PathBuf>>,
    named_paths: Kept<CommandWords, NamedPaths>,
    seen_paths: SeenPaths,
    trust: Vec<(RecordKey, Option<Vec<u8>>)>,
    warnings: Vec<String>,
}

/// A program, its arguments and its folder.
type CommandWords = (String, Vec<String>, OsString);

/// What this load has found at each path. Many entries share words such as `npx` and `-y`.
#[derive(Default)]
pub(crate) struct SeenPaths(HashMap<OsString, Option<FileType>>);

impl SeenPaths {
    /// `None` if nothing is there. Links are followed.
    pub(crate) fn kind(&mut self, path: PathBuf) -> Option<FileType> {
        let look = |path: &OsString| Some(Path::new(path).metadata().ok()?.file_type());
        *self.0.entry(path.into()).or_insert_with_key(look)
    }
}

/// Values that last for as long as each load uses them.
struct Kept<K, V> {
    used: HashMap<K, V>,
    earlier: HashMap<K, V>,
}

struct Watched {
    latest: Stamp,
    /// When `latest` was first seen.
    since: Instant,
    /// The stamp of what the config has.
    taken: Stamp,
    /// What was taken may have been overwritten under the same stamp.
    is_doubtful: bool,
    /// What reading it gave, where that may be needed again.
    text: Option<Result<String, (ErrorKind, String)>>,
    is_text_valid: bool,
}

impl Disk {
    /// A new one that has seen nothing, and waits for files to settle.
    pub(crate) fn settling_for(&self, settling: Duration) -> Self {
        let working_folder = self.working_folder.clone();
        Self { settling: Some(settling), working_folder, ..Self::default() }
    }

    /// A new one that has seen nothing, and works in `folder`.
    pub(crate) fn working_in(&self, folder: PathBuf) -> Self {
        Self { settling: self.settling, working_folder: Some(folder), ..Self::default() }
    }

    /// Where a server runs if nothing says otherwise.
    pub(crate) fn working_folder(&self) -> io::Result<PathBuf> {
        self.working_folder.clone().map_or_else(std::env::current_dir, Ok)
    }

    /// Runs one load. Gives its result, and a warning for each file whose earlier text it used.
    pub(crate) fn during<T>(
        &self,
        load: impl FnOnce() -> Result<T, ConfigError>,
    ) -> Result<(T, Vec<String>), ConfigError> {
        let mut memory = self.memory();
        memory.files.begin();
        memory.marks.begin();
        memory.folders.begin();
        memory.named_paths.begin();
        memory.seen_paths.0.clear();
        memory.trust.clear();
        memory.warnings.clear();
        drop(memory);

        let loaded = load()?;
        let mut memory = self.memory();
        memory.files.earlier.clear();
        memory.marks.earlier.clear();
        memory.folders.earlier.clear();
        memory.named_paths.earlier.clear();
        Ok((loaded, std::mem::take(&mut memory.warnings)))
    }

    pub(crate) fn has_changed(&self, trust: Option<&dyn RecordStore>) -> bool {
        let mut memory = self.memory();
        let mut has_changed = false;
        // Each is looked at, so that all files settle side by side.
        for (path, file) in &mut memory.files.used {
            has_changed |= file.see(Stamp::of_contents(path), self.settling) && file.is_stale();
        }
        for (path, mark) in &mut memory.marks.used {
            has_changed |= mark.see(Stamp::of_presence(path), self.settling) && mark.is_stale();
        }
        for (folder, known) in &memory.folders.used {
            has_changed |= children(folder).any(|path| !known.contains(&path));
        }
        let Some(trust) = trust else { return has_changed };
        has_changed
            || memory.trust.iter().any(|(key, record)| trust.get(key).ok().flatten() != *record)
    }

    pub(crate) fn exists(&self, path: &Path) -> bool {
        let stamp = Stamp::of_presence(path);
        let mut memory = self.memory();
        let mark = memory.marks.get(path.to_owned(), || Watched::new(stamp));
        if mark.see(stamp, self.settling) {
            mark.taken = stamp;
        }
        mark.taken == Stamp::Present
    }

    /// The paths in `folder`, in order. One that has gone is still given, so that reading it decides
    /// whether it is gone for good or only being saved.
    pub(crate) fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let mut memory = self.memory();
        let known = memory.folders.get(folder.to_owned(), BTreeSet::new);
        known.extend(children(folder));
        known.iter().cloned().collect()
    }

    /// What `parse` makes of the regular file at `path`, if there is one.
    pub(crate) fn read_if_there<T>(
        &self,
        path: &Path,
        parse: impl Fn(String) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        let read = || read_regular_file(path, Limits::default().message_bytes);
        self.read(path, read, |text| match text {
            Ok(text) => parse(text).map(Some),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            // Any other failure counts: a policy that can't be read must not be taken for none.
            Err(cause) => Err(ConfigError::Read { path: path.to_owned(), cause }),
        })
    }

    /// What `parse` makes of what `read` gives, or of an earlier text if the file is still
    /// changing, or no longer parses.
    pub(crate) fn read<T>(
        &self,
        path: &Path,
        read: impl FnOnce() -> io::Result<String>,
        parse: impl Fn(io::Result<String>) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        let stamp = Stamp::of_contents(path);
        let mut memory = self.memory();
        let Memory { files, warnings, .. } = &mut *memory;
        let file = files.get(path.to_owned(), || Watched::new(stamp));
        let is_settled = file.see(stamp, self.settling);
        // A pipe gives its text only once.
        let is_drained = stamp == Stamp::Present && file.taken == stamp;
        if (is_drained || !is_settled)
            && let Some(earlier) = file.earlier_text()
        {
            return parse(earlier);
        }

        let is_doubtful = stamp.is_too_fresh();
        let text = read();
        // A save may have begun since the stamp was made.
        if let Some(earlier) = file.earlier_text()
            && !file.see(Stamp::of_contents(path), self.settling)
        {
            return parse(earlier);
        }
        file.taken = stamp;
        file.is_doubtful = is_doubtful;
        if self.settling.is_none() && stamp != Stamp::Present {
            file.text = None;
            return parse(text);
        }

        let copy = text.as_ref().cloned().map_err(|error| (error.kind(), error.to_string()));
        let parsed = parse(text);
        if let Err(error) = &parsed
            && file.is_text_valid
            && let Some(earlier) = file.earlier_text()
        {
            let error = error.to_string();
            let error = error.trim_end_matches('.');
            warnings.push(format!("{error}. What this file said before stays in force."));
            return parse(earlier);
        }
        file.text = Some(copy);
        file.is_text_valid = parsed.is_ok();
        parsed
    }

    /// What `look` first said of `entry`. A server may make the files that its arguments name,
    /// and that must not count as a change to its entry.
    pub(crate) fn named_paths(
        &self,
        entry: CommandWords,
        look: impl FnOnce(&mut SeenPaths) -> NamedPaths,
    ) -> NamedPaths {
        let Memory { named_paths, seen_paths, .. } = &mut *self.memory();
        *named_paths.get(entry, || look(seen_paths))
    }

    pub(crate) fn note_trust(&self, key: &RecordKey, record: Option<Vec<u8>>) {
        self.memory().trust.push((key.clone(), record));
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|child| child.path())
}

/// Leaves out the files' text, which may hold secrets.
impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk").field("settling", &self.settling).finish_non_exhaustive()
    }
}

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self { used: HashMap::new(), earlier: HashMap::new() }
    }
}

impl<K: Eq + std::hash::Hash, V> Kept<K, V> {
    fn begin(&mut self) {
        self.earlier.extend(self.used.drain());
    }

    fn get(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let earlier = self.earlier.remove(&key);
        self.used.entry(key).or_insert_with(|| earlier.unwrap_or_else(new))
    }
}

impl Watched {
    fn new(stamp: Stamp) -> Self {
        Self {
            latest: stamp,
            since: Instant::now(),
            taken: stamp,
            is_doubtful: false,
            text: None,
            is_text_valid: false,
        }
    }

    /// Notes its current stamp, and says whether it has stopped changing.
    fn see(&mut self, stamp: Stamp, settling: Option<Duration>) -> bool {
        if stamp != self.latest {
            self.latest = stamp;
            self.since = Instant::now();
        }
        settling.is_none_or(|settling| self.since.elapsed() >= settling)
    }

    fn is_stale(&self) -> bool {
        self.is_doubtful || self.latest != self.taken
    }

    fn earlier_text(&self) -> Option<io::Result<String>> {
        Some(self.text.clone()?.map_err(|(kind, message)| io::Error::new(kind, message)))
    }
}
