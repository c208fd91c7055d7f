//! Finding the variables in a text. Each client has its own way to write them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Literal,
    /// `${VAR}` and `${VAR:-default}`. A bare `$VAR` is text, since passwords contain `$`.
    Braces,
    /// `${env:VAR}`, `${input:id}`, `${file:path}`, `${workspaceFolder}` and the like.
    Editor,
    BracesOrEditor,
    /// `$VAR` as well as braces.
    Shell,
    /// `{env:VAR}` and `{file:path}`.
    Opencode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Text,
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
    Bare(&'a str),
    Input(&'a str),
    File(&'a str),
    Workspace,
    WorkspaceName,
    Home,
    Separator,
    /// A `${…}` that this syntax doesn't have.
    Foreign,
}

impl Syntax {
    /// Each piece of `text`, as written and as understood.
    pub(crate) fn pieces(self, mut text: &str) -> impl Iterator<Item = (&str, Piece<'_>)> {
        // Past the last `}` nothing closes, and looking again for each `${` would be quadratic.
        let unclosed = text.len() - text.rfind('}').map_or(0, |at| at + 1);
        std::iter::from_fn(move || {
            let first = text.chars().next()?.len_utf8();
            let plain = || {
                (text[first..].find(['$', '{']).map_or(text.len(), |at| at + first), Piece::Text)
            };
            let braced = if text.len() > unclosed { self.braced(text) } else { None };
            let (length, piece) = braced.or_else(|| self.bare(text)).unwrap_or_else(plain);
            let written;
            (written, text) = text.split_at(length);
            Some((written, piece))
        })
    }

    fn braced(self, text: &str) -> Option<(usize, Piece<'_>)> {
        let open = match self {
            Self::Literal => return None,
            Self::Opencode if text.starts_with("{env:") || text.starts_with("{file:") => "{",
            Self::Opencode => return None,
            _ => "${",
        };
        let (inside, _) = text.strip_prefix(open)?.split_once('}')?;
        let piece = match self {
            _ if inside.contains("${") => None,
            Self::Braces | Self::Shell => plain(inside),
            Self::BracesOrEditor => editor(inside).or_else(|| plain(inside)),
            _ => editor(inside),
        };
        Some((open.len() + inside.len() + 1, piece.unwrap_or(Piece::Foreign)))
    }

    fn bare(self, text: &str) -> Option<(usize, Piece<'_>)> {
        if self != Self::Shell {
            return None;
        }
        let rest = text.strip_prefix('$')?;
        let name =
            rest.split(|character| !is_in_name(character)).next().filter(|name| is_name(name))?;
        Some((name.len() + 1, Piece::Bare(name)))
    }
}

fn plain(inside: &str) -> Option<Piece<'_>> {
    let (name, default) =
        inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
    is_name(name).then_some(Piece::Variable { name, default })
}

fn editor(inside: &str) -> Option<Piece<'_>> {
    match (inside, inside.split_once(':')) {
        ("workspaceFolder" | "workspaceRoot", _) => Some(Piece::Workspace),
        ("workspaceFolderBasename", _) => Some(Piece::WorkspaceName),
        ("userHome", _) => Some(Piece::Home),
        ("pathSeparator" | "/", _) => Some(Piece::Separator),
        (_, Some(("env", variable))) => plain(variable),
        (_, Some(("input", id))) => Some(Piece::Input(id)),
        (_, Some(("file", path))) => Some(Piece::File(path)),
        _ => None,
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_in_name)
}

/// The variable that `text` means in some other client's syntax.
pub(crate) fn placeholder(text: &str) -> Option<&str> {
    let syntaxes = [Syntax::BracesOrEditor, Syntax::Opencode, Syntax::Shell];
    syntaxes.into_iter().flat_map(|syntax| syntax.pieces(text)).find_map(|(written, piece)| {
        match piece {
            Piece::Variable { name, .. } | Piece::Input(name) => Some(name),
            Piece::Bare(name)
                if text.split(' ').next_back() == Some(written)
                    && !name.contains(char::is_lowercase) =>
            {
                Some(name)
            }
            _ => None,
        }
    })
}
