//! The check for cache invalidation messages. There is no DDL, so it never finds any.

use pgcurve_sim::Word;

use crate::base::ids::Mode::Shared;
use crate::base::mechanism::{LockInfo, Mechanism};
use crate::base::settings::SettingKind::Choice;
use crate::base::settings::{Setting, settings};
use crate::process::Process;
use crate::process::shmem::Setup;
use crate::sync::lwlock::{LwLock, LwLocks};
use crate::sync::spinlock::SpinLock;

settings! {
    SINVAL = Setting::new(
        "sinval",
        Choice(&["lock", "lock-and-spinlock", "flag"]),
        "lock",
        "What a check for invalidation messages takes.",
    );
}

static READ_LOCK: LockInfo = LockInfo::new("SInvalReadLock", "SInvalRead")
    .guarding("the check for invalidation messages")
    .in_main_array(5);

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Heavyweight locks", SETTINGS)
    .history(&[("2008-06-19", &SINVAL, "lock-and-spinlock"), ("2011-07-29", &SINVAL, "flag")])
    .locks(&[&READ_LOCK]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Lock,
    LockAndSpinlock,
    Flag,
}

pub(crate) struct Invalidations {
    method: Method,
    read_lock: LwLock,
    count_lock: SpinLock,
    message_count: Word,
}

impl Invalidations {
    pub fn new(setup: &Setup, lwlocks: &LwLocks) -> Invalidations {
        let (computer, segment) = (setup.computer, setup.allocate(32));
        Invalidations {
            method: setup
                .settings
                .choose(&SINVAL, [Method::Lock, Method::LockAndSpinlock, Method::Flag]),
            read_lock: lwlocks.main(&READ_LOCK),
            count_lock: SpinLock::new(computer, segment.at(20), "SISeg.msgnumLock"),
            message_count: computer.word(segment.at(4), "SISeg.maxMsgNum"),
        }
    }

    /// `AcceptInvalidationMessages`. Nobody writes a backend's flag, so reading it is free.
    #[inline]
    pub async fn check(&self, me: &Process) {
        if self.method != Method::Flag {
            Box::pin(self.check_under_lock(me)).await;
        }
    }

    async fn check_under_lock(&self, me: &Process) {
        self.read_lock.acquire(me, Shared).await;
        if self.method == Method::LockAndSpinlock {
            self.count_lock.acquire(me).await;
            me.load(self.message_count).await;
            self.count_lock.release(me).await;
        } else {
            me.load(self.message_count).await;
        }
        self.read_lock.release(me, Shared).await;
    }
}
