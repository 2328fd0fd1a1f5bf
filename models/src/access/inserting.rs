//! `heap_insert`, with the sequence before it and the foreign keys after it.

use std::rc::Rc;

use super::picking::Place;
use super::state::{Accessor, Failure};
use crate::base::bugs::Bug;
use crate::base::ids::Mode::{Exclusive, Shared};
use crate::base::ids::{LockMode, PageId, RowMode};
use crate::storage::heap::{Stamp, Version};
use crate::storage::queue::Entry;
use crate::wal::stream::Redo;
use pgcurve_sim::Word;

/// Without the row's data.
const INSERT_RECORD_BYTES: u64 = 55;
const SEQUENCE_RECORD_BYTES: u64 = 99;
/// One record covers so many values beyond the one that it is written for.
const VALUES_LOGGED_AHEAD: u64 = 32;
/// A sequence has the OID of one of its table's types, which nothing else here locks.
const SEQUENCE_OID_OFFSET: u32 = 1;

/// For the checker: a table's sequence has given this value.
pub(crate) struct ValueGiven(pub usize, pub u64);

impl Accessor<'_> {
    pub async fn insert(&mut self, place: Place) -> Result<(), Failure> {
        let (database, table) = (self.database, self.table(place.table));
        let (declared, growth) =
            (&database.workload.tables[place.table], &database.growth[place.table]);
        let key = match growth.sequence {
            Some(sequence) => Some(Box::pin(self.next_value(place.table, sequence)).await),
            None => None,
        };
        let xid = self.xid_for_writing().await;
        let page = self.page_for_row(place.table, place.row).await;
        let buffer = self.pin_exclusively(page).await;
        self.change_and_release(buffer, INSERT_RECORD_BYTES + table.row_bytes()).await;
        growth.count(|changes| &mut changes.inserts);
        match key {
            Some(_) => Box::pin(self.append_index_entries(place)).await,
            None => {
                self.add_index_entries(place, database.aging.traffic[place.table].inserts, true)
                    .await
            }
        }
        if let Some(key) = key.filter(|_| declared.is_queue) {
            let version = Rc::new(Version::new(key, Stamp::of(xid)));
            growth.queue.borrow_mut().add(Entry { page, version });
        }
        for &parent in &declared.parents {
            Box::pin(self.check_foreign_key(parent)).await?;
        }
        Ok(())
    }

    /// `nextval`.
    async fn next_value(&mut self, table: usize, sequence: Word) -> u64 {
        let (me, relation) = (self.me, self.table(table).relation + SEQUENCE_OID_OFFSET);
        self.lock_relation(relation, LockMode::RowExclusive).await;
        if self.inserters[table].values.is_empty() {
            let (count, page) = (self.options.growth.sequence_cache, PageId { relation, block: 0 });
            let mode = if me.has(Bug::NextvalUnderSharedLock) { Shared } else { Exclusive };
            let buffer = self.pin_hot(page).await;
            buffer.content.acquire(me, mode).await;
            let first = me.load(sequence).await;
            self.database.buffers.change(me, &buffer).await;
            me.store(sequence, first + count).await;
            let stride = count + VALUES_LOGGED_AHEAD;
            if first % stride < count {
                self.log(page, SEQUENCE_RECORD_BYTES, || Redo::Page(page)).await;
            }
            buffer.content.release(me, mode).await;
            self.database.buffers.release(me, buffer).await;
            self.inserters[table].values = first..first + count;
        }
        let value = self.inserters[table].values.next().expect("it has just taken some");
        me.observe(|| ValueGiven(table, value));
        value
    }

    /// `RI_FKey_check`, which locks one random row of the parent.
    async fn check_foreign_key(&mut self, parent: usize) -> Result<(), Failure> {
        let table = self.table(parent);
        let row = table.row_at(self.current.draws.uniform());
        let place = Place { table: parent, row, is_hot: false, follows_last: false };
        for relation in [table.relation, table.relation_of(row)]
            .into_iter()
            .chain(self.index_for_finding(place))
        {
            self.lock_relation(relation, LockMode::RowShare).await;
        }
        self.take_snapshot().await;
        let locks = self.options.locks;
        let saving_ns = if table.is_partitioned() { 0.0 } else { locks.fast_path_saving_ns };
        self.me.compute(locks.foreign_key_ns - saving_ns);
        self.lock_row(place, self.wish(RowMode::KeyShare, false)).await
    }
}
