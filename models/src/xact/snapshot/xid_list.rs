//! The xids that a snapshot lists.

use std::rc::Rc;

use crate::base::ids::{NO_XID, Xid};

/// Xids that lie within two billion of each other. It keeps four bytes of each, as PostgreSQL does,
/// and copies share them, because ten thousand snapshots may each list ten thousand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct XidList {
    first: Xid,
    distances: Rc<Vec<i32>>,
}

impl XidList {
    /// Adds an xid at the end.
    #[inline]
    pub fn push(&mut self, xid: Xid) {
        if self.distances.is_empty() {
            self.first = xid;
        }
        let distance = self.distance_to(xid).expect("running xids lie close together");
        Rc::make_mut(&mut self.distances).push(distance);
    }

    /// Becomes those of `xids` that are set and below `xmax`. Returns the oldest, or else `xmax`,
    /// and how many are set at all. It has no branches, because they could not be predicted.
    pub(super) fn fill_below(&mut self, xids: &[Xid], xmax: Xid) -> (Xid, u32) {
        self.first = xmax;
        let set = xids.iter().filter(|&&xid| xid != NO_XID).count();
        self.clear();
        let distances = Rc::make_mut(&mut self.distances);
        distances.reserve_exact(set + 1);
        distances.resize(set + 1, 0);
        let mut listed = 0;
        for &xid in xids {
            distances[listed] = xid.wrapping_sub(xmax) as i32;
            listed += usize::from(xid.wrapping_sub(1) < xmax - 1);
        }
        distances.truncate(listed);
        let farthest = distances.iter().copied().fold(0, i32::min);
        (xmax.wrapping_add_signed(farthest.into()), set as u32)
    }

    /// Leaves it and `latest` as one copy of its xids.
    pub(super) fn share_through(&mut self, latest: &mut XidList) {
        match self == latest {
            true => self.clone_from(latest),
            false => latest.clone_from(self),
        }
    }

    /// Removes them all.
    pub fn clear(&mut self) {
        match Rc::get_mut(&mut self.distances) {
            Some(own) => own.clear(),
            None => self.distances = Rc::default(),
        }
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

    #[test]
    fn equal_lists_take_the_room_of_one_and_still_change_alone() {
        let [mut one, mut other, mut latest] = [(); 3].map(|()| XidList::default());
        for list in [&mut one, &mut other] {
            list.fill_below(&[41, 17], 50);
            list.share_through(&mut latest);
        }
        assert!(Rc::ptr_eq(&one.distances, &other.distances));
        one.push(45);
        latest.clear();
        assert_eq!(other.iter().collect::<Vec<_>>(), [41, 17]);
    }
}
