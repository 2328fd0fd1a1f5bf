//! Whether a variant's server could run in its machine's memory.

use pgcurve_models::{Experiment, Memory, PAGES_PER_GB, SHARED_BUFFERS, data_gigabytes, memory_of};

use super::Variant;
use crate::base::numbers::{counted, significant};
use crate::input::{InputError, Kind};

/// A database server of unknown memory is taken to have at least so much, and so much for each CPU.
const SURE_GB: f64 = 8.0;
const SURE_GB_PER_CPU: f64 = 2.0;

impl Variant {
    pub fn memory_at(&self, (clients, idle_clients): (u32, u32)) -> Memory {
        let Variant { machine, settings, workload, .. } = self;
        let experiment = Experiment { machine, settings, workload, clients, idle_clients, seed: 0 };
        memory_of(&experiment).expect("a variant's workload has been checked")
    }

    /// The gigabytes that the data and the connections want, if a machine of its size may lack them.
    pub fn uncertain_need_gb(&self, load: (u32, u32)) -> Option<f64> {
        let memory = self.memory_at(load);
        let of_connections = memory.private_gb() + memory.page_tables_gb();
        let need_gb = data_gigabytes(&self.settings, &self.workload) + of_connections;
        let cpus = self.sheet.topology.online_cpus() as f64;
        (need_gb > SURE_GB.max(SURE_GB_PER_CPU * cpus)).then_some(need_gb)
    }

    /// `load` has the clients and the idle connections.
    pub fn check_memory(&self, load: (u32, u32)) -> Result<(), InputError> {
        let fits_here =
            self.build.iter().try_for_each(|it| it.build.check_connections(load.0 + load.1));
        fits_here.map_err(|fault| {
            InputError::new(fault.to_string()).help("try fewer --clients or --idle")
        })?;
        self.check_memory_is_known(load)?;
        let memory = self.memory_at(load);
        // pgcurve's own value gives way to the connections, and so does one that is cut in any case.
        let keeps_buffers = !self.settings.is(&SHARED_BUFFERS, SHARED_BUFFERS.default)
            && self.memory_at((0, 0)).buffers_cut_to().is_none();
        let (needs, remedies) = if !memory.holds_connections() {
            (String::new(), "")
        } else if keeps_buffers && !memory.holds_all() {
            let tables_gb = significant(memory.page_tables_gb(), 2);
            let buffers = self.settings.text(&SHARED_BUFFERS);
            (
                format!(" and {tables_gb} GB of page tables, beside shared_buffers={buffers}"),
                "smaller shared_buffers, huge_pages=on, ",
            )
        } else {
            return Ok(());
        };
        Err(InputError::new(format!(
            "{} would not fit in the {} GB of {}: they need {} GB of their own{needs}",
            counted(self.connections_at(load), "connection"),
            significant(self.sheet.value("ram_gb"), 3),
            self.sheet.name,
            significant(memory.private_gb(), 2),
        ))
        .help(format!(
            "such a server could not run. Try fewer --clients or --idle, {remedies}a pool (--set pool_size=N) or more memory (--set ram_gb=N)"
        )))
    }

    pub(super) fn check_buffers_fit(&self) -> Result<(), InputError> {
        let ram_gb = self.sheet.value("ram_gb");
        if self.settings.number(&SHARED_BUFFERS) < ram_gb * PAGES_PER_GB {
            return Ok(());
        }
        Err(InputError::new(format!(
            "shared_buffers={} would not fit in the {} GB of {}",
            self.settings.text(&SHARED_BUFFERS),
            significant(ram_gb, 3),
            self.sheet.name
        ))
        .within("--set")
        .help("give less, or more memory with --set ram_gb=N"))
    }

    /// A built-in machine is what its file says. Any other stands for one that the user has or would buy.
    fn check_memory_is_known(&self, load: (u32, u32)) -> Result<(), InputError> {
        let is_listed = Kind::Machine.built_in().iter().any(|it| it.0 == self.sheet.name);
        let is_built_in = is_listed && self.machine_path.is_none();
        let is_unknown = self.sheet.costs["ram_gb"].is_default() && !is_built_in;
        let Some(need_gb) = self.uncertain_need_gb(load).filter(|_| is_unknown) else {
            return Ok(());
        };
        Err(InputError::new(format!(
            "the memory of {} is not known, and it decides whether the {} GB of data and connections fit",
            self.sheet.name,
            significant(need_gb, 2)
        ))
        .help("give it with --set ram_gb=N, or as `ram_gb` among the machine's costs"))
    }
}
