//! The xids that a snapshot lists.

use crate::base::ids::Xid;

/// Xids that lie within two billion of each other. It keeps four bytes of each, as PostgreSQL does,
/// because ten thousand snapshots may each list ten thousand.
#[derive(Clone, Debug, Default)]
pub struct XidList {
    first: Xid,
    distances: Vec<i32>,
}

impl XidList {
    /// Adds an xid at the end.
    #[inline]
    pub fn push(&mut self, xid: Xid) {
        if self.distances.is_empty() {
            self.first = xid;
        }
        self.distances.push(self.distance_to(xid).expect("running xids lie close together"));
    }

    /// Removes them all.
    pub fn clear(&mut self) {
        self.distances.clear();
    }

    /// Whether it has this xid.
    pub fn contains(&self, xid: Xid) -> bool {
        self.distance_to(xid).is_some_and(|distance| self.distances.contains(&distance))
    }

    /// The xids, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Xid> {
        self.distances.iter().map(|&distance| self.first.wrapping_add_signed(distance.into()))
    }

    fn distance_to(&self, xid: Xid) -> Option<i32> {
        (xid.wrapping_sub(self.first) as i64).try_into().ok()
    }
}
