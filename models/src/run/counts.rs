//! What a real server's statistics views count.

use super::bench::Bench;
use crate::features::sync_rep::Stage;

impl Bench {
    /// Since the run began. The WAL is the primary's, and the SLRUs are the measured server's.
    pub(super) fn counts(&self) -> Vec<(&'static str, u64)> {
        let (primary, server) = (&self.primary.server.database, &self.measured().server);
        let (wal, database) = (&primary.wal, &server.database);
        let mut counts = vec![
            ("wal_records", wal.peek_records()),
            ("wal_bytes", wal.peek_end(&self.primary.computer)),
            ("wal_buffers_full", wal.peek_times_full()),
            ("transaction_slru_reads", database.clog.peek_pages_read()),
            ("subtransaction_slru_reads", database.subtrans.slru.peek_pages_read()),
        ];
        if let Some((made, read)) =
            primary.multixacts.lists.as_ref().zip(database.multixacts.lists.as_ref())
        {
            counts.extend([
                ("multixacts", made.peek_created().0),
                ("multixact_members", made.peek_created().1),
                ("multixact_offset_slru_reads", read.offsets.peek_pages_read()),
                ("multixact_member_slru_reads", read.members.peek_pages_read()),
            ]);
        }
        counts.extend(
            server.notifications.iter().map(|it| ("notify_slru_reads", it.slru.peek_pages_read())),
        );
        counts.extend(
            self.standby.iter().map(|(_, it)| ("wal_bytes_replayed", it.position(Stage::Replayed))),
        );
        counts
    }
}
