//! A request that runs something on a server, and the options that all such requests have.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use serde_json::Value;

use crate::calls::{Goal, Job};
use crate::model::{Error, Progress};

pub(super) type OnProgress = dyn Fn(&Progress) + Send + Sync;

/// A call of a tool, or a request for a resource or a prompt. Await it to send it, and drop the
/// future to cancel it.
///
/// ```
/// # async fn example(toolkit: pegboard_core::Toolkit) -> Result<(), pegboard_core::Error> {
/// let result = toolkit
///     .call("builds/run", ())
///     .timeout(std::time::Duration::from_secs(300))
///     .on_progress(|progress| eprintln!("{progress:?}"))
///     .await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing happens until it is awaited"]
pub struct Invocation<T> {
    options: Options,
    run: Box<dyn FnOnce(Options) -> BoxFuture<'static, Result<T, Error>> + Send + Sync>,
}

pub(super) struct Options {
    pub(super) validate: bool,
    pub(super) meta: serde_json::Map<String, Value>,
    pub(super) timeout: Option<Duration>,
    pub(super) on_progress: Option<Arc<OnProgress>>,
}

impl Options {
    pub(super) fn job_for(&self, goal: Goal) -> Job {
        let mut job = Job::new(goal);
        job.validate = self.validate;
        job.meta.clone_from(&self.meta);
        job.timeout = self.timeout;
        job
    }
}

impl<T> Invocation<T> {
    pub(super) fn new<F>(run: impl FnOnce(Options) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let options = Options {
            validate: true,
            meta: serde_json::Map::new(),
            timeout: None,
            on_progress: None,
        };
        Self { options, run: Box::new(|options| run(options).boxed()) }
    }

    /// Calls `report` each time that the server says how far it has come.
    pub fn on_progress(mut self, report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.options.on_progress = Some(Arc::new(report));
        self
    }

    /// How long this request may go without progress, instead of the server's `timeout` or
    /// `call_timeout`. [`Limits::total_timeout`](crate::Limits::total_timeout) still bounds it.
    ///
    /// Neither bounds a task that answers its polls. There, this is how long its server may be out of reach.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Whether to check the arguments. Turn it off for a server that describes them wrongly.
    pub fn validate(mut self, validate: bool) -> Self {
        self.options.validate = validate;
        self
    }

    /// Adds a member, such as `traceparent`, to the request's `_meta`. Pegboard sets
    /// `progressToken` and the protocol's own members itself.
    pub fn meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.options.meta.insert(key.to_owned(), value.into());
        self
    }
}

impl<T> IntoFuture for Invocation<T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        (self.run)(self.options)
    }
}

impl<T> fmt::Debug for Invocation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation").finish_non_exhaustive()
    }
}
