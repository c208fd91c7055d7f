//! The grammar of `skills`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Media, OnlyServer, Search};

#[derive(Subcommand)]
pub(crate) enum Skills {
    /// List your servers' skills, and those on disk, whose server is `local`
    List {
        #[command(flatten)]
        only: OnlyServer,
        /// Ask the servers, instead of using their saved lists
        #[arg(long)]
        refresh: bool,
    },
    /// Find the skills that best match some words
    Search(Search),
    /// Print a skill's instructions, or one of its files, verified
    Show {
        #[command(flatten)]
        which: Which,
        /// A file's path in the skill
        file: Option<String>,
        #[command(flatten)]
        media: Media,
    },
    /// Verify a skill, and put it in DIR/<name>/
    Pull {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        place: Place,
        /// Replace a folder that was edited, or that came from elsewhere
        #[arg(long)]
        force: bool,
    },
    /// Report pulled skills that were edited here, or have changed on their server
    Verify {
        /// Only this skill
        #[arg(value_name = "[SERVER] SKILL", num_args = 0..=2)]
        words: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Delete a pulled skill
    Remove {
        /// Its name or URI, after its server if another has one of that name
        #[arg(value_name = "[SERVER] SKILL", required = true, num_args = 1..=2)]
        words: Vec<String>,
        #[command(flatten)]
        place: Place,
        /// Delete it even if it was edited
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub(crate) struct Which {
    /// Its server, or `local`. SERVER/SKILL alone does as well
    pub(crate) server: String,
    /// Its name, or the URI of its SKILL.md
    pub(crate) skill: Option<String>,
}

#[derive(Args)]
pub(crate) struct Place {
    /// The folder of skills, such as .claude/skills [default: Pegboard's own, which no agent reads]
    #[arg(long)]
    pub(crate) dir: Option<PathBuf>,
}
