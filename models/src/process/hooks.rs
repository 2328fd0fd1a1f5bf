//! Places in the server where a scenario can add work, as a patch would.

use super::Process;
use crate::base::step::Step;
use crate::workload::Site;

pub(crate) trait Hooks {
    fn pass<'a>(&'a self, me: &'a Process, site: Site) -> Step<'a>;
}

/// Most runs have no hooks, and then need no future for it.
macro_rules! pass {
    ($me:expr, $site:ident) => {
        if let Some(hooks) = &$me.hooks {
            hooks.pass($me, $crate::workload::Site::$site).await;
        }
    };
}
pub(crate) use pass;
