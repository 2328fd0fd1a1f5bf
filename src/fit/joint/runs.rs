//! The fit's simulations. Each is kept in a folder, from which a later start or another shard takes it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use pgcurve_models::tool::{RUN_LENGTH, STRETCH_MAX, TRANSACTIONS};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::FitError;
use super::library::{Library, Spot};
use crate::input::{InputError, Scalar};
use crate::machines::fitted::Conditions;
use crate::results::{LockRates, PointResult, VariantRecord};
use crate::scenario::Variant;
use crate::sweep::Point;
use crate::sweep::shards::Shard;

const TRANSACTIONS_MIN: u32 = 400;
const TRANSACTIONS_PER_CLIENT: u32 = 20;
const TRANSACTIONS_MAX: u32 = 12_000;

/// What the fit needs of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub tps: f64,
    pub conditions: Conditions,
    /// Those that anybody slept on.
    pub locks: BTreeMap<String, LockRates>,
}

pub struct Runs {
    folder: PathBuf,
    shard: Option<Shard>,
    /// Has been fed the program, so that no run of another build is taken.
    hasher: DefaultHasher,
    known: BTreeMap<u64, Outcome>,
    /// By file, how much of it has been read.
    read: BTreeMap<PathBuf, usize>,
    own_file: Mutex<File>,
}

impl Runs {
    pub fn within(folder: &Path, shard: Option<Shard>) -> io::Result<Runs> {
        let mut hasher = DefaultHasher::new();
        fs::read(std::env::current_exe()?)?.hash(&mut hasher);
        let folder = folder.join(format!("runs-{:016x}", hasher.finish()));
        fs::create_dir_all(&folder)?;
        let name = shard.map_or("whole.json".to_owned(), Shard::file_name);
        let mut own_file = File::options().create(true).append(true).open(folder.join(name))?;
        // An interrupted start may have left half a line.
        own_file.write_all(b"\n")?;
        let (known, read, own_file) = (BTreeMap::new(), BTreeMap::new(), Mutex::new(own_file));
        Ok(Runs { folder, shard, hasher, known, read, own_file })
    }

    /// A shard does its own share first, and then whatever the others have not done by then.
    pub fn of(
        &mut self,
        library: &Library,
        spots: &[Spot],
        run: u32,
    ) -> Result<Vec<Outcome>, FitError> {
        let key = |spot: &Spot| {
            let mut hasher = self.hasher.clone();
            let inputs = (
                VariantRecord::new(library.variant(spot.curve)),
                spot.clients,
                spot.idle_clients,
                run,
            );
            serde_json::to_vec(&inputs).map_err(io::Error::from)?.hash(&mut hasher);
            Ok((hasher.finish(), *spot))
        };
        let keyed: Vec<(u64, Spot)> =
            spots.par_iter().map(key).collect::<Result<_, io::Error>>()?;
        let own_share = self.shard.map(|shard| shard.share_of(keyed.clone()));
        for mut wanted in own_share.into_iter().chain([keyed.clone()]) {
            self.read_folder()?;
            wanted.retain(|(key, _)| !self.known.contains_key(key));
            // With the longest first, no thread is left alone with one at the end.
            wanted.sort_by_key(|(_, spot)| std::cmp::Reverse(spot.clients));
            let simulate = |(key, spot): (u64, Spot)| self.simulate(library, spot, run, key);
            wanted.into_iter().par_bridge().try_for_each(simulate)?;
        }
        self.read_folder()?;
        Ok(keyed.iter().map(|(key, _)| self.known[key].clone()).collect())
    }

    fn simulate(&self, library: &Library, spot: Spot, run: u32, key: u64) -> Result<(), FitError> {
        let Spot { curve, clients, idle_clients } = spot;
        let (scenario, variant) =
            (&library.scenarios[curve.scenario], &shortened(library.variant(curve), clients)?);
        let point = Point { variant, clients, idle_clients };
        let measurement = point.run(scenario, run)?;

        let mut result = PointResult::new(scenario, point, &[measurement]);
        let conditions = result.conditions(VariantRecord::new(variant).has_remote_clients());
        result.locks.retain(|_, rates| rates.blk > 0.0);
        let outcome = Outcome { tps: result.tps, conditions, locks: result.locks };
        let line = serde_json::to_string(&(key, outcome)).map_err(io::Error::from)? + "\n";
        Ok(self
            .own_file
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(line.as_bytes())?)
    }

    fn read_folder(&mut self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let text = fs::read_to_string(&path)?;
            let end = text.rfind('\n').map_or(0, |last| last + 1);
            let start = self.read.insert(path, end).unwrap_or(0).min(end);
            self.known
                .extend(text[start..end].lines().flat_map(serde_json::from_str::<(u64, Outcome)>));
        }
        Ok(())
    }
}

/// A study of long transactions asks for fewer of them, and gets fewer here too.
fn shortened(variant: &Variant, clients: u32) -> Result<Variant, InputError> {
    const USUAL_LENGTH: f64 = 0.3;
    let (mut short, share) = (variant.clone(), variant.number(RUN_LENGTH.key)?.0 / USUAL_LENGTH);
    let transactions = (TRANSACTIONS_MIN + TRANSACTIONS_PER_CLIENT * clients).min(TRANSACTIONS_MAX);
    short.set(TRANSACTIONS.key, &Scalar::new(&transactions.to_string()))?;
    short.set(RUN_LENGTH.key, &Scalar::new(&share.min(1.0).to_string()))?;
    short.set(STRETCH_MAX.key, &Scalar::new("1"))?;
    Ok(short)
}
