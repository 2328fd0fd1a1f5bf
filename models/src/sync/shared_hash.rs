//! The memory traffic of a partitioned hash table in shared memory (dynahash).
//!
//! What the table holds is kept by its user. The caller holds the partition's lock.

use std::cell::RefCell;

use pgcurve_sim::{Computer, LINE_BYTES, Word};
use rustc_hash::FxHashMap;

use super::spinlock::SpinLock;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, SettingKind, settings};
use crate::process::Process;
use crate::process::shmem::Setup;

settings! {
    HASH_FREE_LISTS = Setting::new(
        "hash_free_lists",
        SettingKind::Whole(1, 1024),
        "1",
        "Free lists, each with its spinlock, in a shared hash table.",
    );
    SHARED_HASH_NS = Setting::counted(
        "shared_hash_ns",
        "A search of a shared hash table and the work on its entry, apart from the lines that move, \
         on the reference core.",
    );
}

pub(crate) static MECHANISM: Mechanism =
    Mechanism::new("Shared memory", SETTINGS).history(&[("2016-03-23", &HASH_FREE_LISTS, "32")]);

const BUCKETS_PER_LINE: u64 = 8;
/// More would only take the simulator's memory, because entries seldom meet in so many.
const BUCKET_LINES_MAX: u64 = 1 << 16;
const FREE_LIST_BYTES: u64 = 24;

/// An entry. A LOCK has three cache lines, and the smaller entries use two.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    /// The chain link and the key.
    pub key: Word,
    /// The links of the lists that it heads or is on.
    pub links: Word,
    pub counts: Word,
}

struct FreeList {
    lock: SpinLock,
    head: Word,
    elements: RefCell<Vec<Element>>,
}

pub(crate) struct SharedHash {
    name: &'static str,
    search_ns: f64,
    /// The masks that every search reads. They follow the free lists, and so share a line with a
    /// lone one.
    geometry: Word,
    /// Those lines of buckets that have been used.
    buckets: RefCell<FxHashMap<u64, Word>>,
    bucket_lines: u64,
    free_lists: Vec<FreeList>,
}

impl SharedHash {
    /// It has a bucket for each of the `entries` that it starts with, and never gets more.
    pub fn new(setup: &Setup, name: &'static str, entries: u64) -> SharedHash {
        let computer = setup.computer;
        let count = setup.settings.whole(&HASH_FREE_LISTS);
        let header = setup.allocate(count * FREE_LIST_BYTES + LINE_BYTES);
        let free_list = |index: u64| FreeList {
            lock: SpinLock::new(computer, header.at(index * FREE_LIST_BYTES), name),
            head: computer.word(header.at(index * FREE_LIST_BYTES + 16), name),
            elements: RefCell::default(),
        };
        SharedHash {
            name,
            search_ns: Some(setup.machine.costs().hash_search_ns)
                .filter(|&of_machine| of_machine > 0.0)
                .unwrap_or(setup.settings.number(&SHARED_HASH_NS)),
            geometry: computer.word(header.at(count * FREE_LIST_BYTES + 16), name),
            buckets: RefCell::default(),
            bucket_lines: (entries.next_power_of_two() / BUCKETS_PER_LINE)
                .clamp(1, BUCKET_LINES_MAX),
            free_lists: (0..count).map(free_list).collect(),
        }
    }

    fn bucket(&self, me: &Process, hash: u64) -> Word {
        let line = (hash / BUCKETS_PER_LINE) & (self.bucket_lines - 1);
        *self
            .buckets
            .borrow_mut()
            .entry(line)
            .or_insert_with(|| me.computer().padded_word(self.name))
    }

    fn free_list(&self, hash: u64) -> &FreeList {
        &self.free_lists[hash as usize % self.free_lists.len()]
    }

    /// Looks a key up, and returns its element, which is made if the caller knows of none.
    pub async fn find_or_enter(&self, me: &Process, hash: u64, known: Option<Element>) -> Element {
        self.search(me, hash, known).await;
        if let Some(element) = known {
            return element;
        }
        let list = self.free_list(hash);
        list.lock.acquire(me).await;
        let free = list.elements.borrow_mut().pop();
        let element = free.unwrap_or_else(|| self.new_element(me.computer()));
        me.glance(element.key).await;
        me.modify(list.head).await;
        list.lock.release(me).await;
        me.modify(self.bucket(me, hash)).await;
        me.store(element.key, hash).await;
        element
    }

    pub async fn search(&self, me: &Process, hash: u64, known: Option<Element>) {
        me.load(self.geometry).await;
        me.load(self.bucket(me, hash)).await;
        if let Some(element) = known {
            me.glance(element.key).await;
        }
        me.compute(self.search_ns);
    }

    pub async fn remove(&self, me: &Process, hash: u64, element: Element) {
        self.search(me, hash, Some(element)).await;
        let list = self.free_list(hash);
        list.lock.acquire(me).await;
        me.modify(self.bucket(me, hash)).await;
        me.store(element.key, 0).await;
        me.modify(list.head).await;
        list.elements.borrow_mut().push(element);
        list.lock.release(me).await;
    }

    fn new_element(&self, computer: &Computer) -> Element {
        let [key, links, counts] = [(); 3].map(|()| computer.padded_word(self.name));
        Element { key, links, counts }
    }
}
