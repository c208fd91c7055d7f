//! Content as text. What isn't text is saved to a file, and its path is shown.

use std::io::{self, Write};
use std::path::{self, PathBuf};

use pegboard::Part;

use crate::args;
use crate::context::Context;

/// The parts, one after another on their own lines.
pub(super) fn render(context: &Context<'_>, parts: &[Part], options: &args::Media) -> String {
    let line = |part: &Part| match part {
        Part::Media(media) => {
            format!("{part} {}", keep(context, media.bytes(), media.mime_type(), options))
        }
        _ => part.to_string(),
    };
    parts.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Saves `bytes`, and says where.
pub(super) fn keep(
    context: &Context<'_>,
    bytes: &[u8],
    mime_type: &str,
    options: &args::Media,
) -> String {
    match save_somewhere(context, bytes, mime_type, options) {
        Ok(path) => format!("saved to {}", path.display()),
        Err(error) => format!("could not be saved: {error}"),
    }
}

/// Saves `bytes` in a new file, in the folder for results or else in the temporary one.
pub(super) fn save_somewhere(
    context: &Context<'_>,
    bytes: &[u8],
    mime_type: &str,
    options: &args::Media,
) -> io::Result<PathBuf> {
    let folder = options.save_to.clone().unwrap_or_else(|| context.folders.cache.join("results"));
    // The call can't be repeated, so its result is worth a second place.
    save(bytes, mime_type, folder.clone()).or_else(|error| {
        context.output.warn(format_args!("can't save in {}: {error}", folder.display()));
        save(bytes, mime_type, std::env::temp_dir())
    })
}

/// The name is ours and new: nothing that the server said becomes part of a path.
fn save(bytes: &[u8], mime_type: &str, folder: PathBuf) -> io::Result<PathBuf> {
    std::fs::create_dir_all(&folder)?;
    let suffix =
        format!(".{}", mime2ext::mime2ext(mime_type.to_ascii_lowercase()).unwrap_or("bin"));
    let mut file = tempfile::Builder::new()
        .prefix("result-")
        .suffix(&suffix)
        .tempfile_in(path::absolute(folder)?)?;
    file.write_all(bytes)?;
    Ok(file.keep()?.1)
}
