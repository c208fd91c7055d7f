//! A call that runs while no one waits for it.

use std::time::SystemTime;

use super::Question;

/// A call that [`Toolkit::start`](crate::Toolkit::start) began, as it was last heard of.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct BackgroundCall {
    /// What to [`wait`](crate::Toolkit::wait) for it by, or [`cancel`](crate::Toolkit::cancel) it by.
    pub id: String,
    /// The tool, as `server/tool`.
    pub tool: String,
    /// Whether its outcome is stored. A task that only its server has may have ended without that.
    pub has_ended: bool,
    /// The server's latest words on how far it has come. Make them [`printable`](crate::text::printable).
    pub status: Option<String>,
    /// Why nothing is heard of it, if its server is out of reach or its holder has gone.
    pub trouble: Option<String>,
    /// What it can't go on without.
    pub question: Option<Question>,
    /// When it is forgotten, unless it is heard of again.
    pub expires_at: SystemTime,
}

impl BackgroundCall {
    pub(crate) const ID_PREFIX: &str = "task-";

    /// Whether `id` is that of a background call, rather than of an ordinary pending request.
    pub fn is_id(id: &str) -> bool {
        id.starts_with(Self::ID_PREFIX)
    }
}
