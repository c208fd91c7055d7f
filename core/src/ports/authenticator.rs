//! Who an inbound HTTP request is from.

use std::io;
use std::sync::Arc;

use futures::future::{self, BoxFuture, FutureExt};

use crate::model::{Caller, ProtectedResource};

/// Finds the caller that a bearer token stands for. Core asks on every request.
///
/// ```
/// use std::io;
/// use futures::{executor::block_on, future};
/// use pegboard_core::ports::{Authenticator, BoxFuture};
/// use pegboard_core::server::Caller;
///
/// /// Lets in those who bring no token, as a guest who may only search.
/// struct Guests;
///
/// impl Authenticator for Guests {
///     fn authenticate(&self, token: Option<&str>) -> BoxFuture<'_, io::Result<Option<Caller>>> {
///         let caller = match token {
///             None => Some(Caller::new("guest", ["tools/search"])),
///             Some(_) => None,
///         };
///         Box::pin(future::ok(caller))
///     }
/// }
///
/// assert_eq!(block_on(Guests.authenticate(None))?.unwrap().name(), "guest");
/// assert!(block_on(Guests.authenticate(Some("unknown")))?.is_none());
/// # Ok::<(), io::Error>(())
/// ```
pub trait Authenticator: Send + Sync + 'static {
    /// The caller, or `None` to refuse the request.
    ///
    /// # Errors
    /// If the token could not be checked. The request is then refused as the server's fault.
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>>;

    /// Whether more than one caller could get in now, even if only one has come so far. If so, each
    /// gets only a share of the endpoint's limits. By default, a caller may use all of each.
    ///
    /// Core asks only when a caller has used up a share, and remembers the answer for a moment.
    ///
    /// # Errors
    /// If that could not be found out. The shares then hold.
    fn has_several_callers(&self) -> BoxFuture<'_, io::Result<bool>> {
        future::ok(false).boxed()
    }

    /// The issuer whose access tokens it takes now, if any. The endpoint then tells clients where to
    /// sign in, and gives 403 to a caller who has no grants.
    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        None
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Authenticator + ?Sized> Authenticator for Arc<T> {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        (**self).authenticate(token)
    }

    fn has_several_callers(&self) -> BoxFuture<'_, io::Result<bool>> {
        (**self).has_several_callers()
    }

    fn protected_resource(&self) -> Option<Arc<ProtectedResource>> {
        (**self).protected_resource()
    }
}

/// Takes every request to be from this caller, token or not. Use it only on loopback.
impl Authenticator for Caller {
    fn authenticate(&self, _: Option<&str>) -> BoxFuture<'_, io::Result<Option<Caller>>> {
        future::ok(Some(self.clone())).boxed()
    }
}
