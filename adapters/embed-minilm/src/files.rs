//! The model's files, and how to know them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use sha2::{Digest, Sha256};

pub(crate) const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
pub(crate) const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";

pub(crate) const WEIGHTS: Pinned = Pinned {
    path: "onnx/model_quantized.onnx",
    bytes: 22_972_370,
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};
pub(crate) const VOCABULARY: Pinned = Pinned {
    path: "vocab.txt",
    bytes: 231_508,
    sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
};
pub(crate) const ALL: [Pinned; 2] = [VOCABULARY, WEIGHTS];

/// Small enough to be hashed while it is still in the processor's cache.
const CHUNK: usize = 1 << 19;

#[derive(Clone, Copy)]
pub(crate) struct Pinned {
    pub(crate) path: &'static str,
    pub(crate) bytes: usize,
    pub(crate) sha256: &'static str,
}

impl Pinned {
    pub(crate) fn path_in(self, folder: &Path) -> PathBuf {
        let flat = folder.join(self.path.rsplit('/').next().unwrap_or(self.path));
        if flat.is_file() { flat } else { folder.join(self.path) }
    }

    pub(crate) fn is(self, bytes: &[u8]) -> bool {
        self.has_digest(&Sha256::digest(bytes))
    }

    fn has_digest(self, digest: &[u8]) -> bool {
        digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>() == self.sha256
    }

    /// Gives the very bytes whose SHA-256 it has checked.
    pub(crate) fn read(self, folder: &Path) -> io::Result<Vec<u8>> {
        let path = self.path_in(folder);
        File::open(&path)
            .and_then(|file| self.read_checked(file))
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    /// Hashing takes about as long as reading, so a second thread does it meanwhile.
    fn read_checked(self, mut file: File) -> io::Result<Vec<u8>> {
        let mismatch = || io::Error::other("its sha256 is not the model's");
        if file.metadata()?.len() != self.bytes as u64 {
            return Err(mismatch());
        }
        let mut bytes = vec![0; self.bytes];
        let mut hasher = Sha256::new();
        thread::scope(|scope| {
            let (sender, chunks) = mpsc::channel::<&[u8]>();
            let hasher = &mut hasher;
            let hash = move || chunks.into_iter().for_each(|chunk| hasher.update(chunk));
            thread::Builder::new().spawn_scoped(scope, hash)?;
            for chunk in bytes.chunks_mut(CHUNK) {
                file.read_exact(chunk)?;
                sender.send(chunk).ok();
            }
            io::Result::Ok(())
        })?;
        if self.has_digest(&hasher.finalize()) { Ok(bytes) } else { Err(mismatch()) }
    }
}
