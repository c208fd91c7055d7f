//! Fetching the model. Nothing is written until it has been checked.

use std::io::{self, Write};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{Either, select};
use pegboard_core::ports::{Body, HttpClient, HttpError, Runtime, decompressed};
use url::Url;

use crate::MiniLm;
use crate::files::{self, Pinned, REPOSITORY, REVISION};

/// Where the model is published.
pub const HUB: &str = "https://huggingface.co";

const REDIRECTS: usize = 5;
const STALL: Duration = Duration::from_secs(60);

/// The model could not be fetched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DownloadError {
    /// The hub could not be reached, or did not give the file.
    #[error("can't download {0}: {1}")]
    Unavailable(&'static str, String),
    /// It gave something else.
    #[error("the download of {0} has the wrong size or sha256, and was not saved")]
    Mismatch(&'static str),
    /// The folder can't be written.
    #[error("can't save the model: {0}")]
    Disk(#[from] io::Error),
}

impl MiniLm {
    /// Fetches whichever of the model's files are missing or damaged from `hub`, which is [`HUB`]
    /// or a mirror of it. `on_progress` gets the bytes so far and in all.
    ///
    /// Returns whether anything was fetched. It blocks briefly, to read and write the files.
    pub async fn download(
        &self,
        hub: &str,
        http: &dyn HttpClient,
        runtime: &dyn Runtime,
        on_progress: impl Fn(usize, usize),
    ) -> Result<bool, DownloadError> {
        let needed: Vec<Pinned> =
            files::ALL.into_iter().filter(|file| file.read(&self.folder).is_err()).collect();
        let total = needed.iter().map(|file| file.bytes).sum();
        let mut done = 0;
        for &file in &needed {
            let fetch = Fetch { http, runtime, file };
            let address = format!(
                "{}/{REPOSITORY}/resolve/{REVISION}/{}",
                hub.trim_end_matches('/'),
                file.path
            );
            let mut body =
                fetch.open(Url::parse(&address).map_err(|error| fetch.unavailable(error))?).await?;
            let mut bytes = Vec::with_capacity(file.bytes);
            while let Some(chunk) =
                fetch.unless_stalled(async { body.next().await.transpose() }).await?
            {
                bytes.extend_from_slice(&chunk);
                if bytes.len() > file.bytes {
                    break;
                }
                on_progress(done + bytes.len(), total);
            }
            if !file.is(&bytes) {
                return Err(DownloadError::Mismatch(file.path));
            }
            save(&file.path_in(&self.folder), &bytes)?;
            done += file.bytes;
        }
        Ok(!needed.is_empty())
    }
}

struct Fetch<'a> {
    http: &'a dyn HttpClient,
    runtime: &'a dyn Runtime,
    file: Pinned,
}

impl Fetch<'_> {
    /// The hub redirects large files to a CDN. No credential is sent, so any host will do.
    async fn open(&self, mut url: Url) -> Result<Body, DownloadError> {
        for _ in 0..=REDIRECTS {
            let request = http::Request::get(url.as_str())
                .body(Bytes::new())
                .map_err(|error| self.unavailable(error))?;
            let response = self.unless_stalled(self.http.send(request)).await?;
            let location = response
                .headers()
                .get(http::header::LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            match (response.status(), location) {
                (status, _) if status.is_success() => return Ok(decompressed(response).into_body()),
                (status, Some(location)) if status.is_redirection() => url = location,
                (status, _) => {
                    return Err(self.unavailable(format!(
                        "{} answered HTTP {status}",
                        url.origin().ascii_serialization()
                    )));
                }
            }
        }
        Err(self.unavailable("there are too many redirects"))
    }

    async fn unless_stalled<T>(
        &self,
        work: impl Future<Output = Result<T, HttpError>>,
    ) -> Result<T, DownloadError> {
        match select(pin!(work), self.runtime.sleep(STALL)).await {
            Either::Left((outcome, _)) => outcome.map_err(|error| self.unavailable(error)),
            Either::Right(_) => {
                Err(self.unavailable(format!("nothing came for {} s", STALL.as_secs())))
            }
        }
    }

    fn unavailable(&self, reason: impl ToString) -> DownloadError {
        DownloadError::Unavailable(self.file.path, reason.to_string())
    }
}

fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = tempfile::Builder::new();
    // The model is public, and a folder of it may be shared among users.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
