//! A calibration under another machine.
//!
//! A fitted cost tells by how much the model was off on the measured machine. Another machine
//! keeps its own costs, and is taken to be off by as much.

use std::collections::BTreeMap;

use pgcurve_sim::Scope;

use super::Variant;
use super::file::Layer;
use super::resolve::Resolver;
use crate::costs;
use crate::input::InputError;
use crate::machines;
use crate::machines::machine_file::MachineSheet;

impl Resolver<'_> {
    /// `variant` has had the `layers` applied, and `own` is its machine without them.
    pub(super) fn carried(
        &self,
        variant: Variant,
        own: &MachineSheet,
        layers: &[Layer],
    ) -> Result<Variant, InputError> {
        let alternatives = self.file.calibration.iter().flat_map(|it| &it.alternatives);
        let fitted = alternatives.flat_map(|factors| &factors.0).map(|(key, _)| &key.text);
        let mut factors: BTreeMap<String, f64> = BTreeMap::new();
        let is_carried = |key: &&String| {
            costs::of_machines(key).is_some_and(|it| it.scope != Scope::Installation)
        };
        for key in fitted.filter(is_carried) {
            let gives_it = |layer: &Layer| layer.set.iter().any(|pair| pair.0.text == *key);
            let Some(place) = layers.iter().rposition(gives_it) else { continue };
            let is_replaced = layers[place + 1..].iter().any(|layer| layer.machine.is_some());
            let measured = layers[..=place].iter().rev().find_map(|layer| layer.machine.as_ref());
            let Some(name) = measured.filter(|_| is_replaced && !factors.contains_key(key)) else {
                continue;
            };
            let measured = MachineSheet::read_with(&self.open(name, machines::open)?, self.fitted)?;
            let costs = own.costs.get(key).zip(measured.costs.get(key));
            let ratio = costs.map(|(own, measured)| own.value / measured.value);
            factors.extend(ratio.filter(|it| it.is_finite()).map(|it| (key.clone(), it)));
        }
        factors.retain(|_, factor| *factor != 1.0);
        Ok(variant.scaled(&factors))
    }
}
