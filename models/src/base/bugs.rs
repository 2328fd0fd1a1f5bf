//! Bugs that can be planted, to show that the checker finds them.

macro_rules! bugs {
    ($($variant:ident $name:literal $fix:literal $doc:literal;)*) => {
        /// A fault that a checked run can put into the algorithms.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Bug {
            $(#[doc = $doc] $variant,)*
        }

        impl Bug {
            /// Those that PostgreSQL once had, oldest first, and then some that it never shipped.
            pub const ALL: &[Bug] = &[$(Bug::$variant),*];

            /// Its name for `--plant`.
            pub fn name(self) -> &'static str {
                match self { $(Bug::$variant => $name),* }
            }

            /// What it does wrong.
            pub fn description(self) -> &'static str {
                match self { $(Bug::$variant => $doc),* }
            }

            /// The commit and the year of PostgreSQL's fix, if the bug was ever there.
            pub fn fix(self) -> Option<&'static str> {
                Some(match self { $(Bug::$variant => $fix),* }).filter(|fix| !fix.is_empty())
            }
        }
    };
}

bugs! {
    VacuumAsksClogFirst "vacuum-asks-clog-first" "ed5c4e4a14, 2001"
        "Pruning asks CLOG before the process array, so a commit in between looks like a crash.";
    XidBeforeClogPage "xid-before-clog-page" "be11fa26e3, 2004"
        "nextXid advances before its CLOG page is made, and making the page can fail.";
    UpdateAsksClogFirst "update-asks-clog-first" "b72e5fa17b, 2005"
        "An update asks CLOG before the process array, so a commit shows early.";
    SlruReusesBusySlot "slru-reuses-busy-slot" "99d48695d4, 2005"
        "An SLRU slot is given to another page while its I/O is in progress.";
    StrayPostGrantsLock "stray-post-grants-lock" "0fcc3c2f1d, 2006"
        "A heavyweight lock's waiter takes any post for a grant.";
    WriterBehindWatcher "writer-behind-watcher" "82d4b262d9, 2012"
        "An exclusive waiter is not woken behind one that only waits for a release.";
    WakeBeforeUnlink "wake-before-unlink" "37de8de9e3, 2014"
        "lwWaiting is cleared before the waiter's link is reset.";
    ServedFollowerSkipsWait "served-follower-skips-wait" "4aec49899e, 2015"
        "A group's follower that is already served skips its wait, and leaves a post behind.";
    FollowerLosesPost "follower-loses-post" "e5b7451ea3, 2017"
        "A follower counts its extra posts from -1, and loses one.";
    ClogGroupTrustsPgproc "clog-group-trusts-pgproc" "390811750d, 2017"
        "The CLOG group's leader takes a member's subxids from PGPROC, even for a savepoint's rollback.";
    StaleGroupLink "stale-group-link" "b786304c29, 2021"
        "A backend that leaves a CLOG group over a page mismatch keeps its link.";
    InProgressTrustsCache "in-progress-trusts-cache" "adf6d5dfb2, 2022"
        "TransactionIdIsInProgress trusts the one-entry CLOG cache.";
    XidAfterUnlock "xid-after-unlock" ""
        "A new xid is advertised after XidGenLock is released.";
    ClearXidWithoutLock "clear-xid-without-lock" ""
        "A transaction ends without ProcArrayLock.";
    XminAfterUnlock "xmin-after-unlock" ""
        "A snapshot's xmin is advertised after ProcArrayLock is released.";
    NoSecondAttempt "no-second-attempt" ""
        "An LWLock's waiter sleeps without trying again after it has queued.";
    ReleaseNeverOk "release-never-ok" ""
        "A woken waiter does not set releaseOK again.";
    GroupKeepsOldSnapshots "group-keeps-old-snapshots" ""
        "A group's leader does not raise the completion count for its followers.";
    SsiMissesConflictOut "ssi-misses-conflict-out" ""
        "A serializable reader ignores the newer versions that it reads past.";
    MultixactDropsLocker "multixact-drops-locker" ""
        "A new MultiXact leaves out the first of a row's earlier lockers.";
    MultixactTakesUnsetOffset "multixact-takes-unset-offset" ""
        "A reader of a MultiXact does not wait for the next one's offset.";
    SkipLockedTakesLockedRow "skip-locked-takes-locked-row" ""
        "SKIP LOCKED takes a row that it should skip.";
    DeadRowGoesEarly "dead-row-goes-early" ""
        "A deleted row's index entry is marked dead by the scan's own snapshot, not by the horizon.";
    NextvalUnderSharedLock "nextval-under-shared-lock" ""
        "nextval locks the sequence's page in shared mode.";
    ExtendWithoutLock "extend-without-lock" ""
        "A relation is extended without its extension lock.";
    InsertMissesSplit "insert-misses-split" ""
        "An insert does not move right after its leaf has split.";
    WalBufferReusedEarly "wal-buffer-reused-early" ""
        "A WAL buffer is reused before its page has been written.";
    StandbyMissesOverflow "standby-misses-overflow" ""
        "A standby's snapshot ignores lastOverflowedXid.";
    SenderConfirmsWrite "sender-confirms-write" ""
        "The WAL sender releases commits that the standby has only written.";
    StrongLockSkipsTransfer "strong-lock-skips-transfer" ""
        "A strong table lock leaves the other backends' fast-path locks where they are.";
    JoinWithoutLock "join-without-lock" ""
        "A new backend shifts the process array without its locks.";
    PoolerFreesServerEarly "pooler-frees-server-early" ""
        "The pooler takes a server connection back inside a transaction.";
    NotifyUnlocksEarly "notify-unlocks-early" ""
        "NOTIFY gives up its lock before the commit.";
    SweepEvictsPinned "sweep-evicts-pinned" ""
        "The clock sweep does not look at a buffer's pins.";
    StatementCountedUnlocked "statement-counted-unlocked" ""
        "pg_stat_statements changes an entry without its spinlock.";
    CsnReaderSkipsCommitting "csn-reader-skips-committing" ""
        "A reader of the CSN log takes an xid that is just committing for one that runs.";
    CsnOldestPassesCommitting "csn-oldest-passes-committing" ""
        "oldestActiveXid moves past an xid that has yet to take its commit sequence number.";
}
