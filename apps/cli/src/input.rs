//! Arguments as they are typed: `KEY=VALUE`, `KEY=@FILE` and `--args`.

use std::io;
use std::path::Path;

use pegboard::Arguments;
use pegboard::config::{read_text, read_text_file};

use crate::error::CliError;

/// Splits each `KEY=VALUE`, and reads the files that they name.
pub(crate) fn pairs(typed: &[String], limit: usize) -> Result<Vec<(&str, String)>, CliError> {
    let mut pairs = Vec::new();
    for (number, pair) in (1..).zip(typed) {
        // The word itself isn't repeated, since it may be half of a secret with a space in it.
        let (key, value) =
            pair.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
                let advice = if number == 1 && !pair.starts_with('{') {
                    "Name a tool or a prompt in one word, as server/name"
                } else {
                    "Quote a value that has spaces"
                };
                CliError::Usage(format!(
                    "argument {number} is not KEY=VALUE. {advice}, and give JSON with --args."
                ))
            })?;
        let value = match value.strip_prefix('@') {
            None => value.to_owned(),
            Some(literal) if literal.starts_with('@') => literal.to_owned(),
            Some(file) => read(file, limit).map_err(|error| {
                CliError::Usage(format!("can't read {file} for `{key}`: {error}. For a value that starts with @, write @@."))
            })?,
        };
        pairs.push((key, value));
    }
    Ok(pairs)
}

/// `--args`, with each `KEY=VALUE` over it.
pub(crate) fn arguments(
    args: Option<&str>,
    typed: &[String],
    limit: usize,
) -> Result<Arguments, CliError> {
    let mut given = args.map(|typed| json(typed, limit)).transpose()?.unwrap_or_default();
    for (key, value) in pairs(typed, limit)? {
        given = given.text(key, value);
    }
    Ok(given)
}

fn json(typed: &str, limit: usize) -> Result<Arguments, CliError> {
    let text = match typed.strip_prefix('@').or((typed == "-").then_some(typed)) {
        Some(file) => read(file, limit)
            .map_err(|error| CliError::Usage(format!("can't read {file} for --args: {error}")))?,
        None => typed.to_owned(),
    };
    Arguments::from_json(&text).map_err(|error| {
        let tip = if Path::new(typed).is_file() {
            ". To read that file, put @ before its name."
        } else {
            ""
        };
        CliError::Usage(format!("--args is not valid JSON: {error}{tip}"))
    })
}

fn read(file: &str, limit: usize) -> io::Result<String> {
    if file == "-" {
        read_text(io::stdin().lock(), limit)
    } else {
        read_text_file(Path::new(file), limit)
    }
}
