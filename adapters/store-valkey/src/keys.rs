//! The names of our keys. All have one prefix, so the database may hold other data too.

use pegboard_core::ports::RecordKey;

pub(crate) const IMPORTED: &str = "pegboard:imported";

pub(crate) fn records(kind: &str) -> String {
    format!("pegboard:records:{kind}")
}

pub(crate) fn count(key: &RecordKey) -> String {
    format!("pegboard:count:{}", name(key))
}

pub(crate) fn lock(key: &RecordKey) -> String {
    format!("pegboard:lock:{}", name(key))
}

pub(crate) fn write(nonce: &str) -> String {
    format!("pegboard:write:{nonce}")
}

pub(crate) fn name(key: &RecordKey) -> String {
    format!("{}:{}", key.kind(), key.id())
}
