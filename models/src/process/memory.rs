//! How a machine's memory is shared out among the connections, shared buffers and the kernel's cache.

use pgcurve_sim::Machine;

use crate::base::ids::PAGE_BYTES;
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, SettingKind, Settings, cost, settings};

settings! {
    SHARED_BUFFERS = Setting::new(
        "shared_buffers",
        SettingKind::Memory(PAGE_BYTES as f64),
        "32GB",
        "The buffer cache. The default is not PostgreSQL's, so that the data usually fits. It is cut to the memory that the connections leave.",
    );
    HUGE_PAGES = Setting::new(
        "huge_pages",
        SettingKind::Choice(&["off", "on", "try"]),
        "try",
        "Whether shared memory has pages of 2 MB. `try` finds none, as on a system that has not \
         reserved any.",
    );
    CONNECTION_KB = cost!(connection_kb = 1630.0 in 800.0..=8000.0,
        "The memory that a backend has to itself.",
        Measured("release 15, by scripts/connection_memory.sh"));
}

pub(crate) static MECHANISM: Mechanism = Mechanism::new("Shared memory", SETTINGS);

/// Of PostgreSQL's pages, in which its settings count memory.
pub const PAGES_PER_GB: f64 = ((1 << 30) / PAGE_BYTES) as f64;
/// The rest is the kernel's own. Assumed.
const USABLE_SHARE: f64 = 0.97;
/// For other processes, and for newly written WAL and table pages. Assumed.
const RESERVED_GB: f64 = 0.7;
/// `shared_buffers` is not cut below PostgreSQL's default to make room.
const BUFFERS_MIN_GB: f64 = 0.125;
const CACHE_SHARE_MIN: f64 = 0.25;
/// Without huge pages, each process has an entry of 8 bytes for each 4 kB that it has touched.
const PAGE_TABLE_SHARE: f64 = 8.0 / 4096.0;

/// What wants memory on one server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    /// Backends that stay, and so in time touch every buffer that is in use.
    pub lasting: u64,
    /// Idle connections, and those that serve one transaction each.
    pub others: u64,
    pub data_pages: f64,
}

/// One server's memory.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// These are in pages.
    usable: f64,
    private: f64,
    /// What the connections' page tables take for each buffer that is in use.
    tables_per_buffer: f64,
    /// `shared_buffers`, and how much of it the data would fill.
    wanted: f64,
    filled: f64,
    /// What is left for shared buffers and the kernel's cache together.
    pub(crate) caches: f64,
}

impl Memory {
    pub(crate) fn new(machine: &Machine, settings: &Settings, demand: Demand) -> Memory {
        let ram = machine.costs().ram_gb * PAGES_PER_GB;
        let each = settings.number(&CONNECTION_KB) * 1024.0 / PAGE_BYTES as f64;
        let private = each * (demand.lasting + demand.others) as f64;
        let usable = ram * USABLE_SHARE;
        let left = (usable - private - RESERVED_GB * PAGES_PER_GB)
            .max((ram - private) * CACHE_SHARE_MIN)
            .max(0.0);
        let is_huge = settings.is(&HUGE_PAGES, "on");
        let mapping = if is_huge { 0 } else { demand.lasting };
        let tables_per_buffer = mapping as f64 * PAGE_TABLE_SHARE;
        let wanted = settings.number(&SHARED_BUFFERS);
        // Huge pages are taken at the start, whether or not they get used.
        let filled = if is_huge { wanted } else { wanted.min(demand.data_pages) };
        let mapped = filled.min(left / (1.0 + tables_per_buffer));
        let caches = left - mapped * tables_per_buffer;
        Memory { usable, private, tables_per_buffer, wanted, filled, caches }
    }

    /// In pages.
    pub(crate) fn buffers(&self) -> f64 {
        self.wanted.min(self.caches)
    }

    /// The gigabytes that `shared_buffers` is cut to, if there is less room than it asks for.
    pub fn buffers_cut_to(&self) -> Option<f64> {
        (self.wanted > self.caches).then_some(self.caches / PAGES_PER_GB)
    }

    /// Whether the connections fit, with `shared_buffers` cut to the room that they leave.
    pub fn holds_connections(&self) -> bool {
        self.private + self.wanted.min(BUFFERS_MIN_GB * PAGES_PER_GB) < self.usable
    }

    /// Whether they fit beside all of `shared_buffers`.
    pub fn holds_all(&self) -> bool {
        self.private + self.filled * (1.0 + self.tables_per_buffer) < self.usable
    }

    /// The gigabytes that the connections have to themselves.
    pub fn private_gb(&self) -> f64 {
        self.private / PAGES_PER_GB
    }

    /// The gigabytes of their page tables, for all of `shared_buffers` that the data fills.
    pub fn page_tables_gb(&self) -> f64 {
        self.filled * self.tables_per_buffer / PAGES_PER_GB
    }
}

#[cfg(test)]
mod tests {
    use pgcurve_sim::{Costs, Topology};

    use super::*;

    fn memory(ram_gb: f64, changes: &[(&Setting, &str)], lasting: u64, others: u64) -> Memory {
        let mut costs = Costs::default();
        costs.ram_gb = ram_gb;
        let machine = Machine::new(Topology::flat(1, 1), costs).unwrap();
        let mut settings = Settings::default();
        settings.set(&CONNECTION_KB, "1024").unwrap();
        changes.iter().for_each(|(setting, value)| settings.set(setting, value).unwrap());
        Memory::new(&machine, &settings, Demand { lasting, others, data_pages: 1e9 })
    }

    #[test]
    fn connections_and_their_page_tables_take_from_the_caches() {
        let lost_gb = |changes: &[(&Setting, &str)], lasting, others| {
            let [alone, crowded] = [(0, 0), (lasting, others)]
                .map(|(lasting, others)| memory(200.0, changes, lasting, others).caches);
            ((alone - crowded) / PAGES_PER_GB).round()
        };
        assert_eq!(lost_gb(&[], 0, 2048), 2.0);
        // Each maps 32 GB with 64 MB.
        assert_eq!(lost_gb(&[], 1024, 0), 65.0);
        assert_eq!(lost_gb(&[(&HUGE_PAGES, "on")], 1024, 0), 1.0);
    }

    #[test]
    fn buffers_are_cut_to_leave_room_for_their_own_page_tables() {
        let crowded = memory(40.0, &[], 512, 0);
        let buffers_gb = crowded.buffers_cut_to().unwrap();
        assert!((2.0 * buffers_gb + 0.5 + RESERVED_GB - 40.0 * USABLE_SHARE).abs() < 1e-9);
        assert!(crowded.holds_connections() && !crowded.holds_all());
        assert!(!memory(1.0, &[], 0, 1024).holds_connections());
    }
}
