//! What PostgreSQL calls the model's settings: in its source, or in its configuration.

/// Constants that a patch edits, each with the model's key.
const CONSTANTS: [(&str, &str); 6] = [
    ("NUM_LOCK_PARTITIONS", "lock_partitions"),
    ("NUM_BUFFER_PARTITIONS", "buffer_mapping_partitions"),
    ("NUM_XLOGINSERT_LOCKS", "wal_insert_locks"),
    ("NUM_CLOG_BUFFERS", "clog_buffers"),
    ("NUM_SUBTRANS_BUFFERS", "subtransaction_buffers"),
    ("THRESHOLD_SUBTRANS_CLOG_OPT", "group_clog_subxids"),
];

/// The constant in PostgreSQL's source that a setting stands for.
pub fn constant_of(key: &str) -> Option<&'static str> {
    CONSTANTS.iter().find(|it| it.1 == key).map(|it| it.0)
}

/// The key itself, unless it is such a constant.
pub(super) fn key_of(name: &str) -> &str {
    CONSTANTS.iter().find(|it| it.0 == name).map_or(name, |it| it.1)
}
