//! What goes on the x axis. Everything else that varies makes separate curves.

use pgcurve_experiment::results::{PointResult, Results, ScenarioRecord};

use super::axis::Axis;

pub(super) enum Across {
    Clients,
    IdleConnections,
    Number,
    Word(Vec<String>),
}

fn value_of(point: &PointResult) -> &str {
    point.swept.as_ref().map_or("", |swept| &swept.value)
}

fn number_in(value: &str) -> Option<f64> {
    value.replace('_', "").parse().ok()
}

impl Across {
    pub fn of(results: &Results) -> Across {
        let (scenario, mut words) = (&results.scenario, Vec::new());
        for value in results.points.iter().map(value_of) {
            if !words.iter().any(|word| word == value) {
                words.push(value.to_owned());
            }
        }
        match scenario.sweep {
            Some(_) if words.iter().all(|word| number_in(word).is_some()) => Across::Number,
            Some(_) => Across::Word(words),
            None if scenario.clients.len() == 1 && scenario.idle_clients.len() > 1 => {
                Across::IdleConnections
            }
            None => Across::Clients,
        }
    }

    pub fn x_of(&self, point: &PointResult) -> f64 {
        match self {
            Across::Clients => point.clients.into(),
            Across::IdleConnections => point.idle_clients.into(),
            Across::Number => number_in(value_of(point)).unwrap_or_default(),
            Across::Word(words) => {
                words.iter().take_while(|word| *word != value_of(point)).count() as f64
            }
        }
    }

    pub fn curve_of(&self, point: &PointResult, scenario: &ScenarioRecord) -> String {
        let mut name = point.swept.as_ref().map_or(&point.variant, |swept| &swept.curve).clone();
        if scenario.sweep.is_some() && scenario.clients.len() > 1 {
            name += &format!(", {}", clients(point.clients, ""));
        }
        if !matches!(self, Across::IdleConnections) && scenario.has_idle() {
            name += &format!(", {} idle", point.idle_clients);
        }
        name
    }

    pub fn axis(&self, results: &Results, beside: &Axis) -> Axis {
        let scenario = &results.scenario;
        let label = match (&scenario.sweep, &scenario.clients[..], self) {
            (Some(_), [count], _) if scenario.is_over_time() => {
                format!("Seconds, with {}", clients(*count, ""))
            }
            _ if scenario.is_over_time() => "Seconds".to_owned(),
            (Some(key), [count], _) => format!("{key}, with {}", clients(*count, "")),
            (Some(key), ..) => key.clone(),
            (None, [count], Across::IdleConnections) => {
                format!("Idle connections, beside {}", clients(*count, "active "))
            }
            _ => "Clients".to_owned(),
        };
        if let Across::Word(words) = self {
            return Axis::of_words(&label, words);
        }
        let mut places: Vec<f64> = results.points.iter().map(|point| self.x_of(point)).collect();
        places.sort_by(f64::total_cmp);
        places.dedup();
        Axis::of_counts(&label, &places, beside)
    }
}

pub(super) fn clients(count: u32, kind: &str) -> String {
    format!("{count} {kind}client{}", if count == 1 { "" } else { "s" })
}
