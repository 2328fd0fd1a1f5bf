//! `heap_lock_tuple`, and the part of it that updates and deletes share.

use std::rc::Rc;

use super::options::Isolation;
use super::picking::Place;
use super::row_waits::Blocker;
use super::state::{Accessor, Failure, RowEvent};
use super::visibility::Fate;
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::{RowMode, Xid};
use crate::storage::buffers::Descriptor;
use crate::storage::heap::{Lockers, Version};
use crate::wal::stream::Redo;
use crate::xact::multixact::Member;

pub(super) const LOCK_RECORD_BYTES: u64 = 54;

#[derive(Clone, Copy)]
pub(crate) struct Wish {
    pub mode: RowMode,
    pub skips_locked: bool,
}

/// Without a version, the row has been deleted or skipped.
type Found = Result<Option<Rc<Version>>, Failure>;

impl Accessor<'_> {
    /// Before key-share locks there were only two modes.
    pub fn wish(&self, mode: RowMode, skips_locked: bool) -> Wish {
        let mode = match mode {
            RowMode::KeyShare if !self.options.locks.has_key_share => RowMode::Share,
            RowMode::NoKeyUpdate if !self.options.locks.has_key_share => RowMode::Update,
            mode => mode,
        };
        Wish { mode, skips_locked }
    }

    /// `SELECT ... FOR UPDATE` and its like, on a row that an index finds.
    pub async fn lock_row(&mut self, place: Place, wish: Wish) -> Result<(), Failure> {
        let (scan_pin, found) = self.fetch(place).await;
        let outcome = self
            .lock_version(place, &scan_pin, found.expect("a locked table has versions"), wish)
            .await;
        self.database.buffers.release(self.me, scan_pin).await;
        outcome.map(drop)
    }

    /// Returns the version that it has locked. The page is pinned.
    pub(super) async fn lock_version(
        &mut self,
        place: Place,
        buffer: &Descriptor,
        version: Rc<Version>,
        wish: Wish,
    ) -> Found {
        let xid = self.xid_for_writing().await;
        let mut found = self.lock_newest_version(place, buffer, version, wish).await;
        if let Ok(Some(version)) = found.clone()
            && self.has_running_locker(&version).await
        {
            // It lets go of the page before it finds that it need not wait.
            buffer.content.release(self.me, Exclusive).await;
            found = self.lock_newest_version(place, buffer, version, wish).await;
        }
        if let Ok(Some(version)) = &found {
            self.add_locker(place, buffer, version.clone(), Member { xid, mode: wish.mode }).await;
            buffer.content.release(self.me, Exclusive).await;
        }
        self.leave_row_queue().await;
        found
    }

    async fn has_running_locker(&mut self, version: &Version) -> bool {
        for member in self.lockers_of(version).await.iter() {
            if self.still_runs(member.xid).await {
                return true;
            }
        }
        false
    }

    /// Locks the version, and those that a running update has put after it.
    async fn add_locker(
        &mut self,
        place: Place,
        buffer: &Descriptor,
        mut version: Rc<Version>,
        own: Member,
    ) {
        let (me, growth) = (self.me, &self.database.growth[place.table]);
        let lockers = self.lockers_of(&version).await;
        if lockers.iter().any(|held| self.is_own(held.xid) && held.mode >= own.mode) {
            return;
        }
        if !self.current.multis.is_member {
            self.database.multixacts.advertise_member(me, &mut self.current.multis).await;
        }
        growth.count(|changes| &mut changes.locks);
        loop {
            // The updater may have committed since the version was chosen.
            let fate = self.present_fate(buffer, &version.xmax, false).await;
            let is_updated = matches!(fate, Fate::Running | Fate::Committed);
            let mut others = self.other_lockers(&version, own.xid).await;
            if is_updated && !version.has_updater_in_multixact() {
                others
                    .push(Member { xid: version.xmax.get().xid, mode: version.update_mode.get() });
            }
            if !others.is_empty() {
                growth.count(|changes| &mut changes.shared_locks);
            }
            version.lockers.set(self.together(others, own, is_updated).await);
            buffer.heap().note_xid(own.xid);
            let image = self.note_heap_change(place);
            self.change(buffer, LOCK_RECORD_BYTES + image, || Redo::Page(buffer.page())).await;
            match buffer.heap().successor(&version).filter(|_| is_updated) {
                Some(newer) => version = newer,
                None => {
                    return me
                        .observe(|| RowEvent::Locked((place.table, place.row), own.xid, own.mode));
                }
            }
        }
    }

    /// `HeapTupleSatisfiesUpdate`, again after each wait. With a version, the content lock is held.
    pub(super) async fn lock_newest_version(
        &mut self,
        place: Place,
        buffer: &Descriptor,
        mut version: Rc<Version>,
        wish: Wish,
    ) -> Found {
        let me = self.me;
        loop {
            buffer.content.acquire(me, Exclusive).await;
            let fate =
                self.present_fate(buffer, &version.xmax, me.has(Bug::UpdateAsksClogFirst)).await;
            let blocker = match fate {
                Fate::Aborted if version.lockers.get() == Lockers::None => None,
                Fate::Aborted | Fate::Running => {
                    Box::pin(self.blocker_of(buffer, &version, fate, wish.mode)).await
                }
                Fate::Committed | Fate::Own => {
                    let successor = buffer.heap().successor(&version);
                    buffer.content.release(me, Exclusive).await;
                    match Box::pin(self.go_past(buffer, &version, successor, fate, wish)).await? {
                        Some(newer) => version = newer,
                        None => return Ok(None),
                    }
                    continue;
                }
            };
            let Some(blocker) =
                blocker.filter(|_| !(wish.skips_locked && me.has(Bug::SkipLockedTakesLockedRow)))
            else {
                return Ok(Some(version));
            };
            buffer.content.release(me, Exclusive).await;
            if !wish.skips_locked {
                Box::pin(self.wait_for_row(place, &version, wish.mode, blocker)).await?;
            } else if Box::pin(self.must_skip(place, &version, wish.mode, blocker.xid)).await {
                buffer.content.acquire(me, Exclusive).await;
                buffer.content.release(me, Exclusive).await;
                return Ok(None);
            }
        }
    }

    /// The version has been replaced or deleted for good.
    async fn go_past(
        &mut self,
        buffer: &Descriptor,
        version: &Version,
        successor: Option<Rc<Version>>,
        fate: Fate,
        wish: Wish,
    ) -> Found {
        let conflicts = wish.mode.conflicts_with(version.update_mode.get());
        if fate == Fate::Own || conflicts && self.options.isolation != Isolation::ReadCommitted {
            return Err(Failure);
        }
        match successor {
            Some(newer) if wish.mode != RowMode::KeyShare && !wish.skips_locked => {
                self.follow_updates(buffer, newer).await.map(Some)
            }
            successor => Ok(successor),
        }
    }

    /// Among the version's holders, and those of the versions that a running update has added.
    async fn blocker_of(
        &mut self,
        buffer: &Descriptor,
        version: &Rc<Version>,
        mut fate: Fate,
        mode: RowMode,
    ) -> Option<Blocker> {
        let mut version = version.clone();
        loop {
            let lockers = self.lockers_of(&version).await;
            let shares_row_with_me = lockers.iter().any(|held| self.is_own(held.xid));
            let blocker = |xid: Xid| Some(Blocker { xid, shares_row_with_me });
            if fate == Fate::Running && mode.conflicts_with(version.update_mode.get()) {
                return blocker(version.xmax.get().xid);
            }
            for held in lockers.iter().filter(|held| held.mode.conflicts_with(mode)) {
                if !self.is_own(held.xid) && self.is_in_progress(held.xid).await {
                    return blocker(held.xid);
                }
            }
            version = buffer.heap().successor(&version).filter(|_| fate == Fate::Running)?;
            fate = self.present_fate(buffer, &version.xmax, false).await;
        }
    }

    /// Makes `xid` the version's updater beside its lockers. Returns those that a new version inherits.
    pub(super) async fn join_as_updater(
        &mut self,
        table: usize,
        version: &Version,
        updater: Member,
    ) -> Lockers {
        let earlier = version.lockers.get();
        let own_modes = self.lockers_of(version).await;
        let own_modes = own_modes.iter().filter(|held| self.is_own(held.xid)).map(|held| held.mode);
        let updater = Member { mode: own_modes.fold(updater.mode, RowMode::max), ..updater };
        version.update_mode.set(updater.mode);
        let others = self.other_lockers(version, updater.xid).await;
        if others.is_empty() {
            version.lockers.set(Lockers::None);
            return Lockers::None;
        }
        self.database.growth[table].count(|changes| &mut changes.shared_updates);
        version.lockers.set(self.together(others, updater, true).await);
        match earlier {
            Lockers::Many { id, .. } => Lockers::Many { id, has_updater: false },
            one => one,
        }
    }
}
