//! Content as text. What isn't text is saved to a file, and its path is shown.

use std::io::{self, Write};
use std::path::{self, PathBuf};

use pegboard::{Media, Part};

use crate::args;
use crate::session::Session;

/// The parts, one after another on their own lines.
pub(super) fn render(session: &Session<'_>, parts: &[Part], options: &args::Media) -> String {
    let folder = options.save_to.clone().unwrap_or_else(|| session.folders.cache.join("results"));
    let line = |part: &Part| {
        let Part::Media(media) = part else { return part.to_string() };
        // The call can't be repeated, so its result is worth a second place.
        let saved = save(media, folder.clone()).or_else(|error| {
            session.output.warn(format_args!("can't save in {}: {error}", folder.display()));
            save(media, std::env::temp_dir())
        });
        match saved {
            Ok(path) => format!("{part} saved to {}", path.display()),
            Err(error) => format!("{part} could not be saved: {error}"),
        }
    };
    parts.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The name is ours and new: nothing that the server said becomes part of a path.
fn save(media: &Media, folder: PathBuf) -> io::Result<PathBuf> {
    std::fs::create_dir_all(&folder)?;
    let suffix =
        format!(".{}", mime2ext::mime2ext(media.mime_type().to_ascii_lowercase()).unwrap_or("bin"));
    let mut file = tempfile::Builder::new()
        .prefix("result-")
        .suffix(&suffix)
        .tempfile_in(path::absolute(folder)?)?;
    file.write_all(media.bytes())?;
    Ok(file.keep()?.1)
}
