//! Group updates: processes that find a lock busy stack up, and the first does the work of all.

use pgcurve_sim::{Computer, Reason, Word};

use crate::base::bugs::Bug;
use crate::base::mechanism::LockInfo;
use crate::process::Process;
use crate::process::pgproc::{Field, NOBODY, Proc, Procs};

/// What became of a process that tried to join.
#[derive(PartialEq, Eq)]
pub(crate) enum Role {
    /// It must take the lock, and serve the group.
    Leader,
    /// A leader has done its work.
    Served,
    /// The group was not one that it could join.
    Outsider,
}

/// For the checker: a process sets out to join a group, with this in its own link.
pub(crate) struct Joining(pub u64);

struct Member {
    waiting: Word,
    next: Word,
}

pub(crate) struct Group {
    first: Word,
    members: Vec<Member>,
    waiting: Reason,
}

impl Group {
    /// The stack's head is `first`. Each member has a flag and a link in its PGPROC.
    pub fn new(
        computer: &Computer,
        procs: &Procs,
        first: Word,
        [flag, link]: [Field; 2],
        lock: &LockInfo,
    ) -> Group {
        let member = |proc: &Proc| Member {
            waiting: computer.word(proc.place_of(flag), "PGPROC.groupMember"),
            next: computer.word(proc.place_of(link), "PGPROC.groupNext"),
        };
        Group {
            first,
            members: procs.all.iter().map(member).collect(),
            waiting: computer.reason(lock.group_event.expect("the lock is declared as grouped")),
        }
    }

    /// Pushes the process, unless `suits` refuses the member on top. A follower sleeps until served.
    pub async fn join(&self, me: &Process, suits: impl AsyncFn(usize) -> bool) -> Role {
        let own = &self.members[me.number];
        me.observe(|| Joining(me.computer().peek(own.next)));
        me.store(own.waiting, 1).await;
        let mut top = me.load(self.first).await;
        loop {
            if top != NOBODY && !suits(top as usize - 1).await {
                me.store(own.waiting, 0).await;
                if !me.has(Bug::StaleGroupLink) {
                    me.store(own.next, NOBODY).await;
                }
                return Role::Outsider;
            }
            me.store(own.next, top).await;
            match me.compare_exchange(self.first, top, me.link()).await {
                NOBODY if top == NOBODY => return Role::Leader,
                found if found == top => break,
                found => top = found,
            }
        }
        if !me.has(Bug::ServedFollowerSkipsWait) || me.load(own.waiting).await != 0 {
            let extra_posts = me.sleep_while_set(own.waiting, self.waiting).await;
            me.repost(extra_posts.saturating_sub(me.has(Bug::FollowerLosesPost).into())).await;
        }
        Role::Served
    }

    /// The leader, now holding the lock, detaches the stack and serves it, newest first.
    /// The next to arrive leads a new group.
    pub async fn serve(&self, me: &Process, work: impl AsyncFn(usize)) -> Vec<usize> {
        let mut served = Vec::new();
        let mut link = me.swap(self.first, NOBODY).await;
        while link != NOBODY {
            let member = link as usize - 1;
            work(member).await;
            served.push(member);
            link = me.load(self.members[member].next).await;
        }
        served
    }

    /// After the lock's release, the leader pays for every wake-up.
    pub async fn wake(&self, me: &Process, served: &[usize]) {
        for &member in served {
            me.store(self.members[member].next, NOBODY).await;
            me.store(self.members[member].waiting, 0).await;
            if member != me.number {
                me.post(me.procs.all[member].semaphore).await;
            }
        }
    }
}
