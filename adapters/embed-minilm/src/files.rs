//! The model's files, and how to know them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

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
        Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>()
            == self.sha256
    }

    pub(crate) fn read(self, folder: &Path) -> io::Result<Vec<u8>> {
        let (path, mut bytes) = (self.path_in(folder), Vec::with_capacity(self.bytes + 1));
        let read = File::open(&path)
            .and_then(|file| file.take(self.bytes as u64 + 1).read_to_end(&mut bytes));
        let checked = read.and_then(|_| {
            self.is(&bytes)
                .then_some(bytes)
                .ok_or_else(|| io::Error::other("its sha256 is not the model's"))
        });
        checked
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}
