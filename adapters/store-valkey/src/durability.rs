//! Whether the server is set up to keep what it is given.

use std::collections::HashMap;
use std::io;

use pegboard_core::text::one_line;
use redis::{InfoDict, cmd};

use crate::{ValkeyStore, keys};

impl ValkeyStore {
    /// Says how the server's settings could lose a record, in a sentence or two for each way.
    /// A setting that this user may not read is passed over.
    ///
    /// # Errors
    /// If it can't be written to, or scripts can't be run.
    pub fn check(&self) -> io::Result<Vec<String>> {
        let probe = "return redis.call('SET', KEYS[1], '', 'EX', 1)";
        self.run::<()>(&crate::script(probe, &[keys::write("check")]))?;
        let info: Option<InfoDict> = self.run(&cmd("INFO")).ok();
        let fact = |name: &str| info.as_ref()?.get::<String>(name);
        let settings: HashMap<String, String> =
            self.run(cmd("CONFIG").arg("GET").arg("append*")).unwrap_or_default();

        let store = format!("Valkey at {}", self.address());
        let mut risks = Vec::new();
        let is_unlogged = fact("aof_enabled").is_some_and(|enabled| enabled == "0");
        if is_unlogged || settings.get("appendfsync").is_some_and(|when| when != "always") {
            risks.push(format!(
                "{store} can lose its last writes in a crash, which would bring back a revoked token or a spent approval. Set `appendonly yes` and `appendfsync always` there."
            ));
        }
        if let Some(policy) = fact("maxmemory_policy").filter(|policy| policy != "noeviction") {
            risks.push(format!(
                "{store} drops keys when its memory is full ({}). Set `maxmemory-policy noeviction` there.",
                one_line(&policy, 40)
            ));
        }
        if fact("role").is_some_and(|role| role != "master") {
            risks.push(format!("{store} is a copy of another server. Give the primary's URL."));
        }
        Ok(risks)
    }
}
