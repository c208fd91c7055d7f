//! One function for each command.

mod approve;
mod background;
mod bench;
mod call;
mod content;
mod delivery;
mod describe;
mod doctor;
mod install;
mod login;
pub(crate) mod model;
mod output_file;
mod prompts;
mod resources;
mod resume;
mod review;
mod search;
mod serve;
mod servers;
mod sessions;
mod setup;
mod skill_folders;
mod skills;
pub(crate) mod store;
mod token;
mod tools;
mod trust;

pub(crate) use approve::{approve, pending};
pub(crate) use background::{cancel, wait};
pub(crate) use bench::bench;
pub(crate) use call::call;
pub(crate) use describe::{describe, facts};
pub(crate) use doctor::doctor;
pub(crate) use login::{login, logout};
pub(crate) use prompts::{prompt, prompts};
pub(crate) use resources::{read, resources};
pub(crate) use resume::resume;
pub(crate) use review::review;
pub(crate) use search::{Found, search};
pub(crate) use serve::serve;
pub(crate) use servers::servers;
pub(crate) use sessions::sessions;
pub(crate) use setup::setup;
pub(crate) use skills::skills;
pub(crate) use token::token;
pub(crate) use tools::tools;

/// `name(required, optional?)`, from each parameter's name and whether it is required.
fn signature(name: &str, parameters: impl IntoIterator<Item = (String, bool)>) -> String {
    let shown = |(name, required)| if required { name } else { format!("{name}?") };
    format!("{name}({})", parameters.into_iter().map(shown).collect::<Vec<_>>().join(", "))
}
