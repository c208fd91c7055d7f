//! A session's socket, which only its own user can reach. Sessions need Unix.

use tokio::io::{AsyncRead, AsyncWrite};

#[cfg(not(unix))]
pub(super) use self::elsewhere::*;
#[cfg(unix)]
pub(super) use self::unix::*;

pub(super) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(unix)]
mod unix {
    use std::fs::{self, DirBuilder, Permissions};
    use std::io::{self, ErrorKind};
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    use std::path::{self, Path, PathBuf};

    use rustix::process::{Pid, Signal, geteuid, kill_process};
    use tokio::net::{UnixListener, UnixStream};

    use super::{Reader, Writer};
    use crate::session::place::short_digest;

    /// macOS allows 103 bytes, and Linux 107.
    const LONGEST_PATH: usize = 100;

    /// Where the socket of the session in `folder` is.
    fn path_for(folder: &Path) -> io::Result<PathBuf> {
        let usual = path::absolute(folder)?.join("socket");
        if usual.as_os_str().len() <= LONGEST_PATH {
            return Ok(usual);
        }
        // Not `$TMPDIR`, which may be long too, and differ from one terminal to the next.
        let short = format!("/tmp/pegboard-{}", geteuid().as_raw());
        Ok(Path::new(&short).join(short_digest(&format!("{usual:?}"))))
    }

    /// Makes `folder` if it is missing, and refuses one that another user could enter.
    pub(in crate::session) fn make_private(folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let found = fs::symlink_metadata(folder)?;
        if !found.is_dir() || found.uid() != geteuid().as_raw() {
            let why = format!("{} is not a folder of your own", folder.display());
            return Err(io::Error::new(ErrorKind::PermissionDenied, why));
        }
        fs::set_permissions(folder, Permissions::from_mode(0o700))
    }

    fn own_halves(stream: UnixStream) -> io::Result<(Reader, Writer)> {
        if stream.peer_cred()?.uid() != geteuid().as_raw() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is another user's"));
        }
        let (reader, writer) = stream.into_split();
        Ok((Box::new(reader), Box::new(writer)))
    }

    pub(in crate::session) async fn connect(folder: &Path) -> io::Result<(Reader, Writer)> {
        own_halves(UnixStream::connect(path_for(folder)?).await?)
    }

    /// Kills the process that listens there.
    pub(in crate::session) async fn kill_listener(folder: &Path) -> io::Result<()> {
        let peer = UnixStream::connect(path_for(folder)?).await?.peer_cred()?;
        let pid = peer.pid().and_then(Pid::from_raw).ok_or(ErrorKind::NotFound)?;
        Ok(kill_process(pid, Signal::KILL)?)
    }

    pub(in crate::session) fn exists(folder: &Path) -> bool {
        path_for(folder).is_ok_and(|path| path.exists())
    }

    pub(in crate::session) fn remove(folder: &Path) {
        path_for(folder).and_then(fs::remove_file).ok();
    }

    pub(in crate::session) struct Listener(UnixListener);

    impl Listener {
        /// Replaces a socket that is there, so hold the session's lock.
        pub(in crate::session) fn bind(folder: &Path) -> io::Result<Self> {
            let path = path_for(folder)?;
            make_private(path.parent().unwrap_or(folder))?;
            remove(folder);
            let listener = UnixListener::bind(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(0o600))?;
            Ok(Self(listener))
        }

        pub(in crate::session) async fn accept(&self) -> io::Result<(Reader, Writer)> {
            own_halves(self.0.accept().await?.0)
        }
    }
}

#[cfg(not(unix))]
mod elsewhere {
    use std::io::{self, ErrorKind};
    use std::path::Path;

    use super::{Reader, Writer};

    fn unsupported<T>() -> io::Result<T> {
        Err(io::Error::new(ErrorKind::Unsupported, "sessions need Linux or macOS"))
    }

    pub(in crate::session) fn make_private(_folder: &Path) -> io::Result<()> {
        unsupported()
    }

    pub(in crate::session) async fn connect(_folder: &Path) -> io::Result<(Reader, Writer)> {
        Err(ErrorKind::NotFound.into())
    }

    pub(in crate::session) async fn kill_listener(_folder: &Path) -> io::Result<()> {
        unsupported()
    }

    pub(in crate::session) fn exists(_folder: &Path) -> bool {
        false
    }

    pub(in crate::session) fn remove(_folder: &Path) {}

    pub(in crate::session) struct Listener;

    impl Listener {
        pub(in crate::session) fn bind(_folder: &Path) -> io::Result<Self> {
            unsupported()
        }

        pub(in crate::session) async fn accept(&self) -> io::Result<(Reader, Writer)> {
            unsupported()
        }
    }
}
