//! `search`.

use std::io;

use pegboard::Error;
use pegboard::search::Hit;
use pegboard::toolkit::Listing;
use serde::{Deserialize, Serialize};

use super::tools::signature_of;
use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::output::{Output, json_line, warnings_in};
use crate::session::{Ask, Refusal, SearchRequest};
use crate::table::Cell;

pub(crate) async fn search(context: &Context<'_>, args: args::Search) -> Result<Exit, CliError> {
    let found = async {
        if let Some(found) = search_in_session(context, &args).await {
            return Ok(found);
        }
        let mut request = context.toolkit.search(args.words.join(" ")).refresh(args.refresh);
        if let Some(limit) = args.limit {
            request = request.limit(limit.get());
        }
        if let Some(server) = &args.server {
            request = request.server(server);
        }
        Found::new(request.await, context.output.json)
    };
    context.wait("listing tools", found).await?.print(context.output)
}

/// `None` if no session can give what this command would find by itself.
async fn search_in_session(context: &Context<'_>, args: &args::Search) -> Option<Found> {
    let request = SearchRequest {
        config: context.config_digest.clone()?,
        ranker: context.ranker.clone(),
        model: std::path::absolute(&context.model).ok()?,
        query: args.words.join(" "),
        limit: args.limit.map(usize::from),
        server: args.server.clone(),
        is_json: context.output.json,
    };
    context.sessions.ask(&Ask::Search(request)).await?
}

/// All that is printed of a search, wherever it ran.
#[derive(Serialize, Deserialize)]
pub(crate) struct Found {
    pub(crate) warnings: Vec<String>,
    hits: Result<Hits, Refusal>,
    /// The note that nothing fits well.
    weak_match: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Hits {
    Json(String),
    /// Each tool's signature and description.
    Rows(Vec<(String, String)>),
}

impl Found {
    pub(crate) fn new(outcome: Result<Listing<Hit>, Error>, is_json: bool) -> io::Result<Self> {
        let listing = match outcome {
            Ok(listing) => listing,
            Err(error) => {
                let hits = Err(Refusal::of(error));
                return Ok(Self { warnings: Vec::new(), hits, weak_match: None });
            }
        };
        let row = |hit: &Hit| (signature_of(&hit.tool), hit.tool.description().to_owned());
        let hits = match listing.total_failure() {
            Some(error) => Err(Refusal::of(error.clone())),
            None if is_json => Ok(Hits::Json(json_line(&listing)?)),
            None => Ok(Hits::Rows(listing.iter().map(row).collect())),
        };
        Ok(Self {
            warnings: warnings_in(&listing).map(ToString::to_string).collect(),
            hits,
            weak_match: listing.weak_match().map(ToString::to_string),
        })
    }

    fn print(self, output: &Output) -> Result<Exit, CliError> {
        for warning in &self.warnings {
            output.warn(warning);
        }
        match self.hits? {
            Hits::Json(line) => output.print(&line)?,
            Hits::Rows(rows) if rows.is_empty() && self.weak_match.is_none() => {
                output
                    .note("no tool matches. Try other words, or `pegboard tools` to see them all.");
            }
            Hits::Rows(rows) => {
                let cells =
                    rows.iter().map(|(name, about)| [Cell::name(name), Cell::summary(about)]);
                output.print_table(&cells.collect())?;
            }
        }
        if let Some(note) = self.weak_match {
            output.note(note);
        }
        Ok(Exit::Done)
    }
}
