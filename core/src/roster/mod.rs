//! Which servers and tools there are now, and under which names.

mod spec;

pub(crate) use spec::Withheld;
pub use spec::{ServerSpec, TransportKind};
