//! The summary that `lscpu` prints: flat, indented or as JSON, and in several languages.

mod keys;
mod paste;

use std::collections::BTreeSet;

use pgcurve_experiment::input::{InputError, Scalar, Source};
use pgcurve_experiment::machines::cloud::Provider;

use super::facts::{CPU_ID_MAX, CacheSize, Facts, cpu_list, leading_number};
use keys::{
    ARCHITECTURE, CLUSTER_CORES, CLUSTERS, CORES, CPUS, FAMILY, HYPERVISOR, Key, MAX_MHZ, MODEL,
    MODEL_NAME, NODES, ONLINE, SOCKETS, THREADS, VENDOR,
};
use paste::Field;

/// Whatever the language of their key.
const X86_VENDORS: [&str; 2] = ["GenuineIntel", "AuthenticAMD"];

struct Summary<'a> {
    source: &'a Source,
    fields: Vec<Field>,
}

pub(super) fn read(source: &Source) -> Result<Option<Facts>, InputError> {
    let summary = Summary { source, fields: paste::fields(source)? };
    (!summary.fields.is_empty()).then(|| summary.facts()).transpose()
}

impl Summary<'_> {
    fn all(&self, key: Key) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| field.is(key) && field.value != "-")
    }

    fn first(&self, key: Key) -> Option<&Field> {
        self.all(key).next()
    }

    fn text(&self, key: Key) -> Option<String> {
        self.first(key).map(|field| field.value.clone())
    }

    fn number(&self, key: Key) -> Option<f64> {
        leading_number(&self.first(key)?.value).filter(|&number| number > 0.0)
    }

    fn whole(&self, field: &Field) -> Result<usize, InputError> {
        let count = Scalar::new(&field.value).whole("this count", 1..=CPU_ID_MAX as u64);
        count.map(|count| count as usize).map_err(|error| self.source.blame_line(field.line, error))
    }

    fn counts(&self, key: Key) -> Result<Vec<usize>, InputError> {
        self.all(key).map(|field| self.whole(field)).collect()
    }

    fn list(&self, field: &Field) -> Result<BTreeSet<usize>, InputError> {
        cpu_list(&field.value).map_err(|error| self.source.blame_line(field.line, error))
    }

    fn facts(&self) -> Result<Facts, InputError> {
        let nodes = self.first(NODES).map(|field| self.whole(field)).transpose()?;
        let of_nodes = self.fields.iter().filter(|field| keys::is_node_cpus(&field.key));
        let mut node_cpus: Vec<_> =
            of_nodes.map(|field| self.list(field)).collect::<Result<_, _>>()?;
        node_cpus.retain(|cpus| !cpus.is_empty());
        node_cpus.sort_by_key(|cpus| cpus.first().copied());
        node_cpus.dedup();
        let online = self.first(ONLINE).map(|field| self.list(field)).transpose()?;
        // A container is shown the host's nodes and caches, though it has only some of them.
        let all_nodes = node_cpus.len();
        node_cpus.retain(|cpus| online.as_ref().is_none_or(|online| !online.is_disjoint(cpus)));
        let own = |count: usize| match node_cpus.len() {
            0 => count,
            own_nodes => (count * own_nodes).div_ceil(all_nodes),
        };
        if let Some(none) = self.all(THREADS).find(|field| field.value == "0") {
            let error = InputError::new(
                "lscpu counts 0 threads, as it does in a container that sees only some of the CPUs",
            );
            return Err(self.source.blame_line(
                none.line,
                error.help(
                    "run it on the host, or give `lscpu -e`, which lists the container's own CPUs",
                ),
            ));
        }
        let threads = self.counts(THREADS)?.into_iter().max();
        let cpus = online
            .map(|cpus| cpus.len())
            .into_iter()
            .chain(self.counts(CPUS)?.first().copied())
            .min();
        let (sockets, cores) =
            self.sockets_and_cores(cpus.zip(threads).map(|(cpus, threads)| cpus / threads))?;
        let (Some(threads), Some(cores)) = (threads, cores) else {
            return Err(InputError::new(
                "the counts of sockets, cores and threads are not all there",
            )
            .within(&self.source.name)
            .help("save what `LC_ALL=C lscpu` prints, whole"));
        };
        let cpus = cpus.unwrap_or(cores * threads);
        if cpus == 0 || cpus > cores * threads {
            let error = InputError::new(format!(
                "{cpus} CPUs do not fit {cores} cores of {threads} threads"
            ));
            return Err(error.within(&self.source.name).help("`lscpu -e` lists them one by one"));
        }
        let (shared_cache, caches) = self.cache("l3").unzip();
        let (sockets, caches, is_part) = (sockets.map(own), caches.flatten(), cpus < cores);
        let of_one = |size: CacheSize, count: Option<usize>| match count.filter(|_| is_part) {
            Some(count) => CacheSize::Each(size.each_kb(count)),
            None => size,
        };
        let (shared_cache, caches) =
            (shared_cache.map(|size| of_one(size, caches)), caches.map(own));
        Ok(Facts {
            cpus: Some(cpus),
            cores: Some(cores.min(cpus)),
            sockets,
            nodes,
            node_cpus: Some(node_cpus).filter(|lists| !lists.is_empty()),
            threads_per_core: Some(threads),
            caches,
            private_cache: self.cache("l2").map(|(size, count)| of_one(size, count)),
            shared_cache,
            architecture: self.text(ARCHITECTURE),
            vendor: self.text(VENDOR).or_else(|| {
                self.fields
                    .iter()
                    .map(|it| it.value.clone())
                    .find(|it| X86_VENDORS.contains(&it.as_str()))
            }),
            family: self.number(FAMILY).map(|family| family as u32),
            model: self.number(MODEL).map(|model| model as u32),
            // The quicker kind of core is listed last.
            model_name: self.all(MODEL_NAME).last().map(|field| field.value.clone()),
            clock_ghz: self.clock_ghz(),
            boost_ghz: self.boost_ghz(),
            provider: self.provider(),
            is_virtual: Some(self.is_virtual()),
            ..Facts::default()
        })
    }

    /// An ARM machine may have a block for each kind of core, and count clusters, not sockets.
    /// A block beyond the cores that the CPUs need is a quotation.
    fn sockets_and_cores(
        &self,
        needed: Option<usize>,
    ) -> Result<(Option<usize>, Option<usize>), InputError> {
        let sockets = self.counts(SOCKETS)?;
        let clusters = (self.counts(CLUSTER_CORES)?, self.counts(CLUSTERS)?);
        let by_socket =
            Some((self.counts(CORES)?, sockets.clone())).filter(|(cores, _)| !cores.is_empty());
        let (each, groups) = by_socket.unwrap_or(clusters);
        let add_block = |cores: usize, (each, groups): (&usize, usize)| match needed {
            Some(needed) if cores >= needed.max(1) => cores,
            _ => cores + each * groups,
        };
        let cores = each.iter().zip(groups).fold(0, add_block);
        Ok((sockets.into_iter().max(), (cores > 0).then_some(cores)))
    }

    /// The size, and the count of instances if it is given.
    fn cache(&self, level: &str) -> Option<(CacheSize, Option<usize>)> {
        let value = &self.fields.iter().find(|field| keys::is_cache(&field.key, level))?.value;
        // With `--bytes` there is no unit.
        let unit = value.split(['(', '（']).next()?.chars().find(char::is_ascii_alphabetic);
        let power = unit.map_or(Some(0), |unit| "BKMG".find(unit))?;
        let kb = leading_number(value)? * [1.0 / 1024.0, 1.0, 1024.0, 1_048_576.0][power];
        let instances = value.split_once(['(', '（']).and_then(|(_, rest)| leading_number(rest));
        let size = if value.contains("iB") || unit.is_none() || instances.is_some() {
            CacheSize::Total(kb)
        } else {
            CacheSize::Each(kb)
        };
        Some((size, instances.map(|count| count as usize).filter(|&count| count > 0)))
    }

    fn is_arm(&self) -> bool {
        self.text(ARCHITECTURE)
            .is_some_and(|name| name.starts_with("aarch") || name.starts_with("arm"))
    }

    /// On ARM lscpu names no hypervisor, but only a real machine tells its clock.
    fn is_virtual(&self) -> bool {
        self.first(HYPERVISOR).is_some() || self.is_arm() && self.boost_ghz().is_none()
    }

    fn provider(&self) -> Option<Provider> {
        let vendor = self.text(&["biosvendorid"])?.to_lowercase();
        let names =
            [("aws", Provider::Aws), ("google", Provider::Gcp), ("microsoft", Provider::Azure)];
        names.into_iter().find(|(name, _)| vendor.contains(name)).map(|(_, provider)| provider)
    }

    fn boost_ghz(&self) -> Option<f64> {
        let clocks = self.all(MAX_MHZ).filter_map(|field| leading_number(&field.value));
        clocks.reduce(f64::max).map(|mhz| mhz / 1000.0).filter(|&ghz| ghz > 0.0)
    }

    /// The clock of the moment is the last resort, because an idle core runs slowly. On ARM, BogoMIPS
    /// is the rate of a timer.
    fn clock_ghz(&self) -> Option<f64> {
        let in_name =
            self.text(MODEL_NAME).and_then(|name| leading_number(name.split_once('@')?.1));
        let from_bogomips = self.number(&["bogomips"]).map(|twice| twice / 2000.0);
        let from_bogomips = from_bogomips.filter(|&ghz| ghz > 1.0 && !self.is_arm());
        let now = self.number(&["cpumhz"]).map(|mhz| mhz / 1000.0);
        in_name.or(from_bogomips).or(now)
    }
}
