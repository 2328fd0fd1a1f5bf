//! Who has locked a row version, and the MultiXacts that a further holder makes of them.

use std::rc::Rc;

use super::state::Accessor;
use crate::base::bugs::Bug;
use crate::base::ids::Xid;
use crate::storage::heap::{Lockers, Version};
use crate::xact::multixact::Member;

impl Accessor<'_> {
    /// Whether or not they still run.
    pub(super) async fn lockers_of(&mut self, version: &Version) -> Rc<[Member]> {
        match version.lockers.get() {
            Lockers::None => Rc::default(),
            Lockers::One(member) => Rc::new([member]),
            Lockers::Many { id, has_updater } => {
                self.database
                    .multixacts
                    .members(self.me, &mut self.current.multis, id, has_updater)
                    .await
            }
        }
    }

    pub(super) async fn still_runs(&mut self, xid: Xid) -> bool {
        self.is_own(xid) || self.is_in_progress(xid).await
    }

    /// Those that still run, apart from `xid`.
    pub(super) async fn other_lockers(&mut self, version: &Version, xid: Xid) -> Vec<Member> {
        let mut running = Vec::new();
        for member in self.lockers_of(version).await.iter().filter(|member| member.xid != xid) {
            if self.still_runs(member.xid).await {
                running.push(*member);
            }
        }
        running
    }

    /// `compute_new_xmax_infomask`: what stands for `newcomer` and the `others` together.
    pub(super) async fn together(
        &mut self,
        mut others: Vec<Member>,
        newcomer: Member,
        has_updater: bool,
    ) -> Lockers {
        if others.len() > 1 && self.me.has(Bug::MultixactDropsLocker) {
            others.remove(0);
        }
        if others.is_empty() {
            return Lockers::One(newcomer);
        }
        others.push(newcomer);
        let id = self.database.multixacts.create(self.me, &mut self.current.multis, others).await;
        Lockers::Many { id, has_updater }
    }
}
