//! Whether a caller may make a call, and how it gets through its rounds.
//!
//! Every front makes a [`Job`] and gives it to [`drive`], which shows a call's steps in order.
//! [`admit`](admit::admit) is the only way to send a tool call.

mod admit;
mod approvals;
mod background;
mod drive;
mod hand_over;
mod job;
mod lookup;
mod prompts;
mod resolve;
mod shared;
mod sign_in;
mod spend;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use admit::{Admitted, fits_cleanly};
pub(crate) use approvals::{Approvals, Given};
pub(crate) use background::{Asking, BackgroundRecords, Ending, Holders, Holding, Record};
pub(crate) use drive::{Driven, Finished, Front, Stop, drive};
pub(crate) use hand_over::{HandOver, Progressed, Report};
pub(crate) use job::{Goal, Job, OpenQuestion, Purpose};
pub(crate) use resolve::suggestions;
pub(crate) use shared::is_disk_fault;
pub(crate) use spend::Spent;
pub(crate) use waiting::{CancelGuard, Found, Ticket, Waiting, is_stored};

use crate::ports::within;
use crate::roster::{Registry, Setup};

/// How long a shutdown waits for the store to take the outcomes of the calls that it cancels.
const HOLDERS_WAIT: Duration = Duration::from_secs(3);

/// What the library and the gateway both run on.
#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) registry: Arc<Registry>,
    pub(crate) waiting: Waiting,
    pub(crate) background: BackgroundRecords,
    pub(crate) holders: Holders,
}

impl Engine {
    /// Starts nothing and reads nothing yet.
    pub(crate) fn new(setup: Setup) -> Self {
        let registry = Arc::new(Registry::new(setup));
        Self {
            waiting: Waiting::new(Arc::clone(&registry)),
            background: BackgroundRecords::new(Arc::clone(&registry)),
            holders: Holders::default(),
            registry,
        }
    }

    /// `None` without a store, since an approval comes from another process.
    pub(crate) fn approvals(&self) -> Option<Approvals> {
        Approvals::new(&self.registry)
    }

    /// Ends every running server in good order.
    pub(crate) async fn shutdown(&self) {
        self.waiting.cancel_parked();
        within(self.registry.runtime(), HOLDERS_WAIT, self.holders.stop_all()).await;
        self.registry.stop_all().await;
    }
}
