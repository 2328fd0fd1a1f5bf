//! Finding a row: relation locks, the index descent and the heap page.

use super::Session;
use crate::buffers::PageId;
use crate::lock_manager::{LockMode, Tag};
use crate::lwlock::Mode::Shared;
use crate::ssi::Target;
use crate::tables::TableLayout;
use crate::workload::Rows;

/// A binary search of an index page, and a look at one row, on the reference core.
const INDEX_PAGE_NS: f64 = 120.0;
const ROW_NS: f64 = 60.0;

impl Session<'_> {
    /// `LockRelationOid`.
    async fn lock_relation(&mut self, relation: u32, mode: LockMode) {
        let (me, server) = (self.me, &self.me.server);
        if server.lock_manager.acquire(me, &mut self.locks, Tag::Relation(relation), mode).await {
            server.invalidations.check(me).await;
        }
    }

    /// A cached plan locks the table. Planning also looks its name up, and opens every index.
    pub(super) async fn lock_for_planning(&mut self, rows: &Rows, mode: LockMode, plans: bool) {
        let me = self.me;
        let table = &me.server.tables[rows.table_index];
        if plans {
            me.server.invalidations.check(me).await;
        }
        self.lock_relation(table.relation, mode).await;
        for index in table.index_relations().filter(|_| plans) {
            self.lock_relation(index, mode).await;
        }
    }

    pub(super) async fn read(&mut self, rows: &Rows) {
        let (me, buffers) = (self.me, &self.me.server.buffers);
        let table = &me.server.tables[rows.table_index];
        let row = self.draws.below(table.rows);
        if let Some(index) = table.index_relations().next() {
            self.lock_relation(index, LockMode::AccessShare).await;
        }
        self.descend(table, row).await;
        let buffer = buffers.read(me, table.heap_page(row)).await;
        buffer.content.acquire(me, Shared).await;
        me.compute(ROW_NS);
        self.lock_predicate(Target::Tuple { table: table.relation, row }).await;
        buffer.content.release(me, Shared).await;
        if self.options.heap_relock {
            buffer.content.acquire(me, Shared).await;
            buffer.content.release(me, Shared).await;
        }
        buffers.release(me, buffer).await;
    }

    /// `_bt_search`: one page at a time, so every look-up makes a full visit to the root.
    async fn descend(&mut self, table: &TableLayout, row: u64) {
        let mut path = table.index_path(row).peekable();
        while let Some(page) = path.next() {
            self.search_index_page(page, path.peek().is_none()).await;
        }
    }

    async fn search_index_page(&mut self, page: PageId, is_leaf: bool) {
        let (me, buffers) = (self.me, &self.me.server.buffers);
        let buffer = buffers.read(me, page).await;
        buffer.content.acquire(me, Shared).await;
        me.compute(INDEX_PAGE_NS);
        if is_leaf {
            self.lock_predicate(Target::Page(page)).await;
        }
        buffer.content.release(me, Shared).await;
        buffers.release(me, buffer).await;
    }

    async fn lock_predicate(&mut self, target: Target) {
        if let Some(serializable) = &mut self.serializable {
            Box::pin(self.me.server.ssi.lock(self.me, serializable, target)).await;
        }
    }
}
