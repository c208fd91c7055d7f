//! The rest of a script's own code. Its folder may also have a `.env`, a `.git` or someone's notes.

use std::ffi::OsStr;
use std::path::Path;

use super::Installation;

/// Where a script at the top of a Node.js package has the rest of its code.
const NODE_CODE_FOLDERS: [&str; 4] = ["build", "dist", "lib", "src"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    JavaScript,
    Python,
}

impl Language {
    pub(super) fn of(file: &Path) -> Option<Self> {
        match file.extension().and_then(OsStr::to_str)? {
            "js" | "cjs" | "mjs" | "ts" | "cts" | "mts" => Some(Self::JavaScript),
            "py" => Some(Self::Python),
            _ => None,
        }
    }

    fn manifest(self) -> &'static str {
        match self {
            Self::JavaScript => "package.json",
            Self::Python => "pyproject.toml",
        }
    }
}

impl Installation<'_> {
    pub(super) fn add_code_of(&mut self, script: &Path) {
        if let Some(packages) = script.ancestors().filter(|it| it.ends_with("node_modules")).last()
        {
            return self.add_part(packages);
        }
        let (Some(language), Some(folder)) = (Language::of(script), script.parent()) else {
            return;
        };
        if language == Language::JavaScript {
            for above in folder.ancestors() {
                self.add_part(&above.join("node_modules"));
            }
        }
        let Some(root) = self.package_root(folder, language) else {
            return self.add_code_in(folder, language);
        };
        self.add_part(&root.join(language.manifest()));
        // Such as `dist`.
        if let Some(part) = folder.ancestors().find(|above| above.parent() == Some(root)) {
            return self.add_part(part);
        }
        self.add_code_in(root, language);
        if language == Language::JavaScript && !self.is_users(root) {
            for name in NODE_CODE_FOLDERS {
                self.add_part(&root.join(name));
            }
        }
    }

    fn package_root<'p>(&self, folder: &'p Path, language: Language) -> Option<&'p Path> {
        let root = folder.ancestors().find(|above| above.join(language.manifest()).is_file())?;
        // A manifest that was left in the home folder makes no package of what is there.
        let holds_home = self.home.as_deref().is_some_and(|home| home.starts_with(root));
        (!holds_home).then_some(root)
    }

    /// Adds the modules that a script could import from its own folder.
    fn add_code_in(&mut self, folder: &Path, language: Language) {
        if self.is_users(folder) {
            return;
        }
        let Ok(entries) = folder.read_dir() else { return };
        let mut modules = 0;
        for path in entries.flatten().map(|entry| entry.path()) {
            let is_module = Language::of(&path) == Some(language) && path.is_file();
            let is_package = language == Language::Python && path.join("__init__.py").is_file();
            if is_module || is_package {
                self.add_part(&path);
                modules += 1;
            }
        }
        // Python finds a module by listing its folder. The script itself is one of them.
        if language == Language::Python && modules > 1 {
            self.grants.listable.insert(folder.to_owned());
        }
    }
}
