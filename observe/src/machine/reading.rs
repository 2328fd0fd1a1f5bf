//! Finds out which reader a file is for.

use pgcurve_experiment::input::{InputError, Source};

use super::facts::Facts;
use super::{cpu_table, latency, lscpu, numactl};

type Reader = fn(&Source) -> Result<Option<Facts>, InputError>;

impl Facts {
    /// One file may hold the output of several commands.
    pub fn read(sources: &[Source]) -> Result<Facts, InputError> {
        let mut all = Facts::default();
        for source in sources {
            let readers: [Reader; 3] = [cpu_table::read, lscpu::read, numactl::read];
            let mut found: Vec<Facts> = readers
                .iter()
                .filter_map(|read| read(source).transpose())
                .collect::<Result<_, _>>()?;
            if found.is_empty() {
                found.extend(latency::read(source)?);
            }
            if found.is_empty() {
                return Err(InputError::new("this is not the output of lscpu or numactl --hardware, nor a matrix of latencies")
                    .within(&source.name)
                    .help("save what `LC_ALL=C lscpu` prints, whole"));
            }
            for facts in found {
                all = all.with(facts).map_err(|error| error.within(&source.name))?;
            }
        }
        Ok(all)
    }
}
