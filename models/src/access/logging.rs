//! The WAL of a statement: its steps' own records, or as much as the workload says that it writes.

use super::state::{Accessor, Quota};
use crate::base::ids::PageId;
use crate::wal::stream::Redo;
use crate::workload::StatementWal;

/// Of a record that no step accounts for, where nothing tells its size: an index entry's.
const PLAIN_RECORD_BYTES: u64 = 64;

impl Accessor<'_> {
    /// Inserts the WAL record of a change to a table. The caller holds the page's content lock.
    pub(super) async fn log(&self, page: PageId, bytes: u64, redo: impl FnOnce() -> Redo) {
        if !self.database.is_logged(page) {
            return;
        }
        self.current.has_logged.set(true);
        let wal = &self.database.wal;
        // A standby learns of a change only from its record.
        if let Some(bytes) = self.within_quota(bytes).or(wal.is_streamed().then_some(bytes)) {
            wal.announce(self.me, self.current.latest_xid, redo);
            wal.insert(self.me, bytes).await;
        }
    }

    /// The size of the next record, unless the statement has had all of its records.
    fn within_quota(&self, own_bytes: u64) -> Option<u64> {
        let Some(quota) = self.current.quota.get() else { return Some(own_bytes) };
        let records = quota.records.checked_sub(1)?;
        self.current.quota.set(Some(Quota { records, image_bytes: 0, ..quota }));
        Some(quota.record_bytes.map_or(own_bytes, |bytes| bytes + quota.image_bytes))
    }

    /// A page's image comes on top of the quota.
    pub(super) fn note_image(&self, bytes: u64) {
        let with_image = |quota: Quota| Quota { image_bytes: quota.image_bytes + bytes, ..quota };
        self.current.quota.update(|quota| quota.map(with_image));
    }

    pub fn open_quota(&mut self, wal: StatementWal) {
        let records = (wal.records + self.current.draws.uniform()) as u64;
        let record_bytes = wal.bytes.map(|bytes| (bytes / wal.records).round() as u64);
        self.current.quota.set(Some(Quota { records, record_bytes, image_bytes: 0 }));
    }

    /// Inserts the records that the steps have left over, such as those of TOAST or of a GIN index.
    pub async fn close_quota(&self) {
        while let Some(bytes) = self.within_quota(PLAIN_RECORD_BYTES) {
            self.database.wal.insert(self.me, bytes).await;
        }
        self.current.quota.set(None);
    }
}
