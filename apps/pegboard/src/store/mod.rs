//! The record store that a config asks for.

#[cfg(feature = "valkey")]
mod import;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use pegboard_core::ports::{Count, RecordKey, RecordLock, RecordStore};

#[cfg(feature = "valkey")]
pub use self::import::ImportReport;
use crate::BuildError;
use crate::adapters::FsStore;
#[cfg(feature = "valkey")]
use crate::adapters::{ValkeyStore, valkey::ValkeyError};
use crate::config::{Folders, StoreSettings};

/// The kinds of record that are about this machine, or that each machine makes for itself.
const LOCAL_KINDS: [&str; 7] =
    ["trust", "moved", "vectors", "index", "skill-file", "itself", IMPORTED];
/// The one record of this kind says where the files were last imported to.
const IMPORTED: &str = "imported";
const CATALOGUE: &str = "catalogue";

/// Records in files or, where `[store]` has a URL, in Valkey. Trust, what `install` has moved, and
/// the caches of vectors, indexes and skills stay in files either way.
///
/// [`Builder`](crate::Builder) makes one from its config and folders. Make your own to give it to
/// `Tokens` too, or to trust a private authority.
///
/// ```no_run
/// use pegboard::config::{Config, Folders};
/// use pegboard::store::ConfiguredStore;
///
/// let folders = Folders::locate()?;
/// let config = Config::with_files(&folders, &[])?;
/// let store = ConfiguredStore::open(&config.store, &folders)?;
/// let builder = pegboard::builder().config(config).folders(&folders).store(store.clone());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct ConfiguredStore {
    state: PathBuf,
    files: FsStore,
    #[cfg(feature = "valkey")]
    valkey: Option<ValkeyStore>,
    /// Whether the last use of a catalogue found the store down.
    is_down: Arc<AtomicBool>,
}

impl ConfiguredStore {
    /// Nothing is read, and nothing connects, until it is used.
    ///
    /// # Errors
    /// If the URL is wrong, or there is one and the feature `valkey` is off.
    pub fn open(settings: &StoreSettings, folders: &Folders) -> Result<Self, BuildError> {
        Self::in_folder(settings, &folders.state)
    }

    fn in_folder(settings: &StoreSettings, state: &Path) -> Result<Self, BuildError> {
        #[cfg(not(feature = "valkey"))]
        if settings.url.is_some() {
            return Err(BuildError::NoValkey);
        }
        Ok(Self {
            state: state.to_owned(),
            files: FsStore::new(state),
            #[cfg(feature = "valkey")]
            valkey: settings.url.as_deref().map(open_valkey).transpose()?,
            is_down: Arc::default(),
        })
    }

    /// Also trusts the certificate authorities in `pem`, for a `rediss://` URL.
    #[cfg(feature = "valkey")]
    pub fn trust(self, pem: &[u8]) -> Result<Self, ValkeyError> {
        Ok(Self { valkey: self.valkey.map(|valkey| valkey.trust(pem)).transpose()?, ..self })
    }

    /// The shared store, if one is set.
    #[cfg(feature = "valkey")]
    pub fn valkey(&self) -> Option<&ValkeyStore> {
        self.valkey.as_ref()
    }

    /// Where the shared kinds are, for a person to read. It has no password.
    pub fn place(&self) -> String {
        #[cfg(feature = "valkey")]
        if let Some(valkey) = &self.valkey {
            return format!("the store at {}", valkey.address());
        }
        self.state.display().to_string()
    }

    fn store_of(&self, kind: &str) -> &dyn RecordStore {
        if LOCAL_KINDS.contains(&kind) {
            return &self.files;
        }
        #[cfg(feature = "valkey")]
        if let Some(valkey) = &self.valkey {
            return valkey;
        }
        &self.files
    }

    /// A catalogue can be made again. So an outage costs one warning, and not two for each server.
    fn quieted<T: Default>(&self, key: &RecordKey, outcome: io::Result<T>) -> io::Result<T> {
        if key.kind() != CATALOGUE {
            return outcome;
        }
        let is_down = matches!(&outcome, Err(error) if error.kind() == io::ErrorKind::NotConnected);
        let was_down = self.is_down.swap(is_down, Ordering::Relaxed);
        if is_down && was_down { Ok(T::default()) } else { outcome }
    }
}

/// What a builder uses when it is given no store. With no `state` folder, there are no files.
pub(crate) fn for_builder(
    settings: &StoreSettings,
    state: Option<&Path>,
) -> Result<Option<Arc<dyn RecordStore>>, BuildError> {
    match (state, &settings.url) {
        (Some(state), _) => Ok(Some(Arc::new(ConfiguredStore::in_folder(settings, state)?))),
        (None, None) => Ok(None),
        #[cfg(feature = "valkey")]
        (None, Some(url)) => Ok(Some(Arc::new(open_valkey(url)?))),
        #[cfg(not(feature = "valkey"))]
        (None, Some(_)) => Err(BuildError::NoValkey),
    }
}

#[cfg(feature = "valkey")]
fn open_valkey(url: &str) -> Result<ValkeyStore, BuildError> {
    ValkeyStore::new(url).map_err(|error| BuildError::StoreUrl(error.to_string()))
}

#[warn(clippy::missing_trait_methods)]
impl RecordStore for ConfiguredStore {
    fn get(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.quieted(key, self.store_of(key.kind()).get(key))
    }

    fn put(&self, key: &RecordKey, bytes: &[u8]) -> io::Result<()> {
        self.quieted(key, self.store_of(key.kind()).put(key, bytes))
    }

    fn take(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.store_of(key.kind()).take(key)
    }

    fn list(&self, kind: &str) -> io::Result<Vec<RecordKey>> {
        self.store_of(kind).list(kind)
    }

    fn lock(&self, key: &RecordKey) -> io::Result<RecordLock> {
        self.store_of(key.kind()).lock(key)
    }

    fn increment(&self, key: &RecordKey, window: Duration, now: SystemTime) -> io::Result<Count> {
        self.store_of(key.kind()).increment(key, window, now)
    }
}
