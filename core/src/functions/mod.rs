//! What a model sees: declarations, `search_tools` and `call_tool`, and the reply to a call.

mod aliases;
mod declaration;
mod lookaround;
mod reply;
mod search_mode;

pub(crate) use aliases::Aliases;
pub(crate) use declaration::without_prefix;
pub use declaration::{Declaration, Mode, Provider};
pub use reply::ModelReply;
pub(crate) use search_mode::{
    CallRequest, SERVER_LIST_BYTES, SearchRequest, declare_search_mode, server_list,
};
