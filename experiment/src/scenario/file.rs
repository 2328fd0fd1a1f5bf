//! A scenario file as written.

use pgcurve_models::{Extra, ISOLATION, PROTOCOL, SCALE, Setting, THREADS};
use serde::Deserialize;

use super::is_run_length;
use crate::input::{Entries, Scalar};

/// The settings that have a key and an option of their own.
pub static SHORTHANDS: [&Setting; 4] = [&PROTOCOL, &ISOLATION, &SCALE, &THREADS];

/// The choices that a scenario, one of its variants or the command line can make.
#[derive(Clone, Default)]
pub struct Layer {
    pub machine: Option<Scalar>,
    pub postgres: Option<Scalar>,
    pub build: Option<Scalar>,
    pub workload: Option<Scalar>,
    pub scripts: Vec<Scalar>,
    pub init: Option<Scalar>,
    pub set: Vec<(Scalar, Scalar)>,
    pub extras: Vec<Extra>,
    pub events: Vec<EventFile>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename = "Event")]
pub struct EventFile {
    pub at_s: Scalar,
    pub set: Entries<Scalar>,
}

impl Layer {
    /// What it says of the machine and the work, as against the build.
    pub fn setup(&self) -> Vec<Option<&str>> {
        let given =
            |key: &str| self.set.iter().rfind(|pair| pair.0.text == key).map(|pair| &pair.1);
        let choices = [self.machine.as_ref(), self.workload.as_ref(), self.init.as_ref()]
            .into_iter()
            .chain(self.scripts.iter().map(Some))
            .chain(SHORTHANDS.map(|it| given(it.key)));
        choices.map(|choice| choice.map(|it| it.text.as_str())).collect()
    }

    pub fn has(&self, (key, value): &(Scalar, Scalar)) -> bool {
        self.set.iter().any(|own| (&own.0.text, &own.1.text) == (&key.text, &value.text))
    }

    pub fn keep_what_is_in(&mut self, other: &Layer) {
        self.set.retain(|pair| other.has(pair));
        self.extras.retain(|extra| other.extras.contains(extra));
        let layer = |event: &EventFile| Layer { set: event.set.0.clone(), ..Layer::default() };
        self.events.retain(|own| {
            other.events.iter().any(|it| {
                it.at_s.text == own.at_s.text && own.set.0.iter().all(|pair| layer(it).has(pair))
            })
        });
    }

    /// Whether it changes what is simulated, not just for how long.
    pub fn changes_the_model(&self) -> bool {
        [&self.machine, &self.postgres, &self.workload, &self.init].iter().any(|it| it.is_some())
            || !self.scripts.is_empty()
            || !self.set.iter().all(|(key, _)| is_run_length(&key.text))
    }
}

/// RON cannot flatten one struct into another, so the shared keys are spliced in.
macro_rules! with_layer {
    (#[$meta:meta] pub struct $name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        #[$meta]
        pub struct $name {
            $($fields)*
            machine: Option<Scalar>,
            postgres: Option<Scalar>,
            build: Option<Scalar>,
            workload: Option<Scalar>,
            #[serde(default)]
            scripts: Vec<Scalar>,
            init: Option<Scalar>,
            protocol: Option<Scalar>,
            isolation: Option<Scalar>,
            scale: Option<Scalar>,
            threads: Option<Scalar>,
            #[serde(default)]
            set: Entries<Scalar>,
            #[serde(default)]
            extras: Vec<Extra>,
            #[serde(default)]
            events: Vec<EventFile>,
        }

        impl $name {
            pub fn layer(&self) -> Layer {
                let shorthands = SHORTHANDS.map(|setting| setting.key).into_iter().zip([&self.protocol, &self.isolation, &self.scale, &self.threads]);
                let given = shorthands.filter_map(|(key, value)| Some((Scalar::new(key), value.clone()?)));
                Layer {
                    machine: self.machine.clone(),
                    postgres: self.postgres.clone(),
                    build: self.build.clone(),
                    workload: self.workload.clone(),
                    scripts: self.scripts.clone(),
                    init: self.init.clone(),
                    set: given.chain(self.set.0.iter().cloned()).collect(),
                    extras: self.extras.clone(),
                    events: self.events.clone(),
                }
            }
        }
    };
}

with_layer! {
    #[serde(rename = "Scenario")]
    pub struct ScenarioFile {
        /// Checked by the reader of every file.
        #[serde(rename = "format")]
        _format: Scalar,
        pub title: Option<Scalar>,
        pub source: Option<Scalar>,
        #[serde(default)]
        pub notes: Vec<Scalar>,
        pub clients: Option<Vec<Scalar>>,
        pub idle: Option<Vec<Scalar>>,
        pub seed: Option<Scalar>,
        pub runs: Option<Scalar>,
        #[serde(default)]
        pub variants: Vec<VariantFile>,
        #[serde(default)]
        pub sweep: Entries<Vec<Scalar>>,
        pub calibration: Option<CalibrationFile>,
        pub observed: Option<ObservedFile>,
    }
}

with_layer! {
    #[serde(rename = "Variant")]
    pub struct VariantFile {
        pub name: Scalar,
        pub base: Option<Scalar>,
        #[serde(default)]
        pub measured: Vec<MeasuredFile>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Measured")]
pub struct MeasuredFile {
    pub clients: Scalar,
    pub idle: Option<Scalar>,
    /// The value of the swept setting.
    pub at: Option<Scalar>,
    pub tps: Scalar,
    pub low: Option<Scalar>,
    pub high: Option<Scalar>,
    pub role: Option<Scalar>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Calibration")]
pub struct CalibrationFile {
    pub misfit: Scalar,
    #[serde(default)]
    pub alternatives: Vec<Entries<Scalar>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Observed")]
pub struct ObservedFile {
    pub rate: Option<Scalar>,
    pub same_load: Option<bool>,
    pub polls: Option<Scalar>,
    #[serde(default)]
    pub waits: Entries<Scalar>,
    #[serde(default)]
    pub unmatched: Vec<Scalar>,
}
