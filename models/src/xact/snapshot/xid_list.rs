//! The xids that a snapshot lists.

use crate::base::ids::{NO_XID, Xid};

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

    /// Becomes those of `xids` that are set and below `xmax`. Returns the oldest, or else `xmax`,
    /// and how many are set at all. It has no branches, because they could not be predicted.
    pub(super) fn fill_below(&mut self, xids: &[Xid], xmax: Xid) -> (Xid, u32) {
        self.first = xmax;
        let set = xids.iter().filter(|&&xid| xid != NO_XID).count();
        self.distances.resize(set + 1, 0);
        let mut listed = 0;
        for &xid in xids {
            self.distances[listed] = xid.wrapping_sub(xmax) as i32;
            listed += usize::from(xid.wrapping_sub(1) < xmax - 1);
        }
        self.distances.truncate(listed);
        let farthest = self.distances.iter().copied().fold(0, i32::min);
        (xmax.wrapping_add_signed(farthest.into()), set as u32)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_running_xids_and_no_room_for_backends_without_one() {
        let (mut list, mut xids) = (XidList::default(), vec![NO_XID; 10_000]);
        (xids[5], xids[9], xids[700]) = (41, 50, 17);
        assert_eq!(list.fill_below(&xids, 50), (17, 3));
        assert_eq!(list.iter().collect::<Vec<_>>(), [41, 17]);
        assert!(list.distances.capacity() < 16);
    }
}
