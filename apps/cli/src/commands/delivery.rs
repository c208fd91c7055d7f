//! What is shown of a tool's result, and where: `--structured`, `--max-chars` and `--output`.
//!
//! The tool has run by now and can't be run again, so whatever isn't shown is saved.

use std::io;
use std::path::{Path, PathBuf};

use pegboard::ToolResult;
use pegboard::text::printable;
use serde_json::json;

use super::content;
use super::output_file::OutputFile;
use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::output::json_line;

pub(super) struct Delivery<'a> {
    context: &'a Context<'a>,
    options: &'a args::CallOptions,
    /// `None` for stdout.
    file: Option<OutputFile>,
}

/// What a pipe is given, without the final newline that is added to it.
enum Body {
    Text(String),
    Json(String),
}

impl Body {
    fn as_str(&self) -> &str {
        match self {
            Self::Text(text) | Self::Json(text) => text,
        }
    }

    fn to_file_contents(&self) -> String {
        let text = self.as_str();
        if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
    }
}

impl<'a> Delivery<'a> {
    /// Fails if the result would have nowhere to go. Call it before anything is sent.
    pub(super) fn prepare(
        context: &'a Context<'a>,
        options: &'a args::CallOptions,
    ) -> Result<Self, CliError> {
        let file = match &options.output {
            Some(path) if path != Path::new("-") => Some(OutputFile::check(path)?),
            _ => None,
        };
        Ok(Self { context, options, file })
    }

    pub(super) fn deliver(
        &self,
        result: &ToolResult,
        media: &args::Media,
    ) -> Result<Exit, CliError> {
        let output = self.context.output;
        let whole = if self.options.structured {
            let Some(structured) = result.structured() else {
                return self.explain_no_structured(result, media);
            };
            if result.is_error() {
                self.report_tool_error(result, media);
            }
            Body::Json(json_line(&structured).map_err(CliError::ResultLost)?)
        } else if output.json {
            Body::Json(json_line(result).map_err(CliError::ResultLost)?)
        } else {
            self.text_of(result, media)
        };

        let cut = self.cut(&whole, result, media);
        if let Err(error) = self.write(cut.as_ref().unwrap_or(&whole)) {
            let place = self.rescue(&whole, media);
            return Err(CliError::ResultLost(io::Error::other(format!("{error}. {place}"))));
        }
        Ok(if result.is_error() { Exit::ToolError } else { Exit::Done })
    }

    fn text_of(&self, result: &ToolResult, media: &args::Media) -> Body {
        let text = content::render(self.context, &result.parts(), media);
        Body::Text(if result.is_error() { printable(&text).into_owned() } else { text })
    }

    /// What to show instead of `whole`, if that is over `--max-chars`.
    fn cut(&self, whole: &Body, result: &ToolResult, media: &args::Media) -> Option<Body> {
        let output = self.context.output;
        let max_chars = self.options.max_chars?.get();
        let text = whole.as_str();
        let chars = text.strip_suffix('\n').unwrap_or(text).chars().count();
        if chars <= max_chars {
            return None;
        }
        let path = match self.save(whole, media) {
            Ok(path) => path,
            Err(error) => {
                output
                    .warn(format_args!("the result is not cut, since it can't be saved: {error}"));
                return None;
            }
        };
        output.note(format_args!(
            "the result has {chars} characters, and is cut to {max_chars}. The whole is in {}",
            path.display()
        ));

        let start_of = |text: &str| text.chars().take(max_chars).collect::<String>();
        if !output.json || matches!(whole, Body::Text(_)) {
            return Some(Body::Text(start_of(text)));
        }
        // JSON that is cut is no JSON, so `--json` gets a smaller result in its place.
        let start = if self.options.structured { start_of(text) } else { start_of(&result.text()) };
        let smaller = json!({
            "content": [{ "type": "text", "text": start }],
            "isError": result.is_error(),
            "_meta": { "pegboard/result": { "file": path.to_string_lossy(), "chars": chars } },
        });
        json_line(&smaller).ok().map(Body::Json)
    }

    fn write(&self, body: &Body) -> io::Result<()> {
        match &self.file {
            Some(file) => file.write(body.to_file_contents().as_bytes()),
            None => self.context.output.print_data(body.as_str()),
        }
    }

    fn save(&self, body: &Body, media: &args::Media) -> io::Result<PathBuf> {
        let mime_type = match body {
            Body::Text(_) => "text/plain",
            Body::Json(_) => "application/json",
        };
        content::save_somewhere(self.context, body.to_file_contents().as_bytes(), mime_type, media)
    }

    /// Puts a result that could not be delivered wherever it can go, and says where that is.
    fn rescue(&self, whole: &Body, media: &args::Media) -> String {
        let error = match self.save(whole, media) {
            Ok(path) => return format!("The whole result is in {}", path.display()),
            Err(error) => error,
        };
        match self.context.output.print_data(whole.as_str()) {
            Ok(()) => "The whole result is on stdout".to_owned(),
            Err(_) => format!("The result can't be saved either: {error}"),
        }
    }

    fn explain_no_structured(
        &self,
        result: &ToolResult,
        media: &args::Media,
    ) -> Result<Exit, CliError> {
        if result.is_error() {
            self.report_tool_error(result, media);
            return Ok(Exit::ToolError);
        }
        let whole = if self.context.output.json {
            Body::Json(json_line(result).map_err(CliError::ResultLost)?)
        } else {
            self.text_of(result, media)
        };
        Err(CliError::NoStructuredContent { whereabouts: self.rescue(&whole, media) })
    }

    /// With `--structured`, stdout has no place for what the tool says went wrong.
    fn report_tool_error(&self, result: &ToolResult, media: &args::Media) {
        let whole = self.text_of(result, media);
        let shown = self.cut(&whole, result, media).unwrap_or(whole);
        self.context.output.warn(format_args!("the tool reported an error: {}", shown.as_str()));
    }
}
