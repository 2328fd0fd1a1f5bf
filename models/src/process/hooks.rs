//! Places in the server where a scenario can add work, as a patch would.

use serde::{Deserialize, Serialize};

use super::Process;
use crate::base::step::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Site {
    /// A page was found in the shared buffers, and is pinned.
    BufferHit,
    /// A record is about to be inserted.
    WalInsert,
    /// A snapshot has been taken.
    Snapshot,
    /// A transaction with an xid is about to commit.
    Commit,
}

pub(crate) trait Hooks {
    fn pass<'a>(&'a self, me: &'a Process, site: Site) -> Step<'a>;
}

/// Most runs have no hooks, and then need no future for it.
macro_rules! pass {
    ($me:expr, $site:ident) => {
        if let Some(hooks) = &$me.hooks {
            hooks.pass($me, $crate::process::hooks::Site::$site).await;
        }
    };
}
pub(crate) use pass;
