//! The future that an algorithm behind a trait returns.

use std::pin::Pin;

/// The work of one call of an algorithm: `Box::pin(async move { .. })`.
pub type Step<'a, T = ()> = Pin<Box<dyn Future<Output = T> + 'a>>;
