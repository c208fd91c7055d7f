//! Who an inbound HTTP request is from.

use std::io;
use std::sync::Arc;

use futures::future::{self, BoxFuture, FutureExt};

use crate::model::Caller;

/// Turns a bearer token into a principal and its grants. It is asked for every request.
pub trait Authenticator: Send + Sync + 'static {
    /// `None` if the request is to be refused. An error refuses it too, as a fault of ours.
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Authenticator + ?Sized> Authenticator for Arc<T> {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        (**self).authenticate(token)
    }
}

/// Takes every request to be from this caller, token or not. Use it only on loopback.
impl Authenticator for Caller {
    fn authenticate(&self, _: Option<&str>) -> BoxFuture<'_, io::Result<Option<Caller>>> {
        future::ok(Some(self.clone())).boxed()
    }
}
