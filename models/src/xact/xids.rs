//! `GetNewTransactionId`.

use std::rc::Rc;

use super::clog::{Clog, PageError};
use super::proc_array::ProcArray;
use super::subtrans::Subtrans;
use crate::base::bugs::Bug;
use crate::base::ids::Mode::Exclusive;
use crate::base::ids::Xid;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, settings};
use crate::process::Process;

settings! {
    LAZY_XID = Setting::switch("lazy_xid", "A transaction gets its xid at its first write, not at its start.");
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Xids and CLOG", SETTINGS).history(&[("2007-09-05", &LAZY_XID, "on")]);

/// For the checker, under XidGenLock.
pub(crate) struct Assigned {
    pub xid: Xid,
    pub parent: Option<Xid>,
}

pub(crate) struct Xids {
    array: Rc<ProcArray>,
    clog: Rc<Clog>,
    subtrans: Rc<Subtrans>,
}

impl Xids {
    pub fn new(array: Rc<ProcArray>, clog: Rc<Clog>, subtrans: Rc<Subtrans>) -> Xids {
        Xids { array, clog, subtrans }
    }

    /// Assigns an xid, or with a `parent` a subxid, and advertises it before anyone can get a later one.
    pub async fn assign(&self, me: &Process, parent: Option<Xid>) -> Result<Xid, PageError> {
        let (array, lock) = (&self.array, &self.array.xid_gen_lock);
        lock.acquire(me, Exclusive).await;
        let xid = me.load(array.next_xid).await;
        if me.has(Bug::XidBeforeClogPage) {
            me.store(array.next_xid, xid + 1).await;
        }
        if let Err(error) = self.clog.extend(me, xid).await {
            lock.release(me, Exclusive).await;
            return Err(error);
        }
        self.subtrans.extend(me, xid).await;
        me.store(array.next_xid, xid + 1).await;
        me.observe(|| Assigned { xid, parent });
        let advertise = async || match parent {
            None => _ = me.store(array.entry(me).xid, xid).await,
            Some(_) => array.advertise_subxid(me, xid).await,
        };
        if !me.has(Bug::XidAfterUnlock) {
            advertise().await;
        }
        lock.release(me, Exclusive).await;
        if me.has(Bug::XidAfterUnlock) {
            advertise().await;
        }
        if let Some(parent) = parent {
            self.subtrans.set_parent(me, xid, parent).await;
        }
        Ok(xid)
    }
}
