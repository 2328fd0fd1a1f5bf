//! Settings and costs that a release had and the model no longer has. Files that give them still open.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retired {
    pub key: &'static str,
    /// A sentence on what has replaced it.
    pub successor: &'static str,
}

const RETIRED: &[Retired] = &[
    #[cfg(test)]
    Retired { key: "test_ns", successor: "See the tests." },
];

impl Retired {
    pub fn named(key: &str) -> Option<Retired> {
        RETIRED.iter().copied().find(|retired| retired.key == key)
    }
}
