//! Settings and costs that a release had and the model no longer has. Files that give them still open.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retired {
    pub key: &'static str,
    /// A sentence on what has replaced it.
    pub successor: &'static str,
}

const RETIRED: &[Retired] =
    &[Retired { key: "migration_ns", successor: "A move now costs the refill of working_set_kb." }];

impl Retired {
    pub fn named(key: &str) -> Option<Retired> {
        RETIRED.iter().copied().find(|retired| retired.key == key)
    }
}
