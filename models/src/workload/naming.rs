//! A workload's parts in its author's words, for explanations.

use super::steps::for_each_step;
use super::{Statement, Workload};
use crate::base::settings::{Setting, Settings};

/// One statement, or the end of a transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    /// The transaction that it belongs to.
    pub transaction: String,
    /// Its SQL, or else its number.
    pub statement: String,
    /// The tables that it uses, with that of the most contended rows first.
    pub tables: Vec<String>,
}

/// In the order of [`crate::Measurement::statement_seconds`].
pub fn statements_of(workload: &Workload, settings: &Settings) -> Vec<Named> {
    let Ok(workload) = workload.under(settings) else { return Vec::new() };
    let mut named = Vec::new();
    for transaction in &workload.transactions {
        let name = |statement: String, tables: Vec<String>| Named {
            transaction: transaction.name.clone(),
            statement,
            tables,
        };
        for (statement, number) in transaction.statements.iter().zip(1..) {
            let text = statement
                .sql
                .as_ref()
                .map_or(format!("statement {number}"), |sql| format!("`{sql}`"));
            named.push(name(text, tables_of(statement, &workload, settings)));
        }
        named.push(name("the commit".to_owned(), Vec::new()));
    }
    named
}

fn tables_of(statement: &Statement, workload: &Workload, settings: &Settings) -> Vec<String> {
    let mut used: Vec<((u64, bool), String)> = Vec::new();
    for_each_step(&statement.steps, 1.0, &mut |step, _| {
        let rank = (workload.rivalry(step, settings).unwrap_or(u64::MAX), !step.writes());
        used.extend(step.rows().map(|rows| (rank, rows.table.clone())));
    });
    used.sort_by_key(|(rank, _)| *rank);
    let mut tables: Vec<String> = Vec::new();
    for (_, table) in used {
        tables.extend((!tables.contains(&table)).then_some(table));
    }
    tables
}

/// The tables or transactions that a setting for the application would change.
pub fn subjects_of(setting: &Setting, settings: &Settings, workload: &Workload) -> Vec<String> {
    workload.overridden(settings).map_or(Vec::new(), |it| it.subjects_of(setting, settings))
}

/// The statements in the mean transaction of the mix.
pub fn statements_per_transaction(workload: &Workload) -> f64 {
    let mix = || workload.transactions.iter().filter(|it| it.clients.is_none());
    let statements = mix().map(|it| it.weight * it.statements.iter().map(|s| s.times).sum::<f64>());
    statements.sum::<f64>() / mix().map(|it| it.weight).sum::<f64>()
}

/// Whether the setting `scale` changes anything.
pub fn grows_with_scale(workload: &Workload) -> bool {
    workload.terminals.is_some()
        || workload.tables.iter().any(|table| !table.fixed && table.rows > 0)
}
