//! What a server calls itself.

use serde_json::value::RawValue;

use crate::base::json::Object;

/// What a server calls itself. Nothing verifies it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The software's name.
    pub name: String,
    /// Its version, which may be empty.
    pub version: String,
}

/// The `serverInfo` of a discover or initialize result: at the top, or else in `_meta`.
///
/// ```
/// let result = serde_json::from_str(r#"{"serverInfo": {"name": "notes", "version": "1.2"}}"#)?;
/// assert_eq!(pegboard_core::wire::server_info(result).unwrap().name, "notes");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn server_info(result: &RawValue) -> Option<ServerInfo> {
    let result = Object::parse(result)?;
    if let Some(info) = read_member(&result, "serverInfo") {
        return Some(info);
    }
    read_member(&result.object("_meta")?, super::meta::SERVER_INFO)
}

fn read_member(parent: &Object<'_>, key: &str) -> Option<ServerInfo> {
    let info = parent.object(key)?;
    Some(ServerInfo { name: info.text("name")?, version: info.text("version").unwrap_or_default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::raw;

    #[test]
    fn server_info_is_read_from_the_top_first() {
        let meta = r#""_meta":{"io.modelcontextprotocol/serverInfo":{"name":"meta"}}"#;
        let name = |json: String| server_info(&raw(&json)).unwrap().name;
        assert_eq!(name(format!(r#"{{"serverInfo":{{"name":"top"}},{meta}}}"#)), "top");
        assert_eq!(name(format!("{{{meta}}}")), "meta");
    }
}
