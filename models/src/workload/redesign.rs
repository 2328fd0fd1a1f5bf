//! Changes to the application, as settings that rewrite its workload.

use super::steps::{for_each_step, for_each_step_mut};
use super::{Pick, Rows, Statement, Step, Transaction, Workload};
use crate::base::mechanism::{Change, Condition, Mechanism, Need, Remedy};
use crate::base::settings::SettingKind::{Switch, Whole};
use crate::base::settings::{Setting, Settings, settings};

settings! {
    HOT_ROW_COPIES = Setting::new(
        "hot_row_copies",
        Whole(1, 10_000),
        "1",
        "Each hot row is spread over so many. Rows are hot if their writers pick among 100 or fewer.",
    );
    SHORT_TRANSACTIONS = Setting::switch(
        "short_transactions",
        "A transaction block writes its hot rows last, and the application never pauses in it.",
    );
    SECONDARY_INDEXES = Setting::new(
        "secondary_indexes",
        Switch,
        "on",
        "Off, a table that is written keeps only its first index. No read gets slower by that.",
    );
    PRUNE_PARTITIONS = Setting::switch(
        "prune_partitions",
        "Every statement names the partition key, and so searches one partition.",
    );
}

static ROW_WAITS: &[&str] = &["Lock:transactionid", "Lock:tuple"];

pub(crate) static MECHANISM: Mechanism = Mechanism::new("The application", SETTINGS)
    .needs(&[
        (Need::Redesign("a hot row"), &[&HOT_ROW_COPIES]),
        (Need::Redesign("a block with a pause or an early hot row"), &[&SHORT_TRANSACTIONS]),
        (Need::Redesign("a written table with several indexes"), &[&SECONDARY_INDEXES]),
        (Need::Redesign("a search of all partitions"), &[&PRUNE_PARTITIONS]),
    ])
    .remedies(&[
        Remedy::new(
            "spread each hot row over 16 rows, which readers must then add up",
            &[Change::Set(&HOT_ROW_COPIES, "16")],
        )
        .given(&[Condition::Is(&HOT_ROW_COPIES, "1")])
        .on_events(ROW_WAITS),
        Remedy::new(
            "shorten the transaction: write its hot row last, and never pause in it",
            &[Change::Set(&SHORT_TRANSACTIONS, "on")],
        )
        .given(&[Condition::Is(&SHORT_TRANSACTIONS, "off")]),
        Remedy::new(
            "drop all indexes but the first, which slows their readers and, if one is unique, lets duplicates in",
            &[Change::Set(&SECONDARY_INDEXES, "off")],
        )
        .given(&[Condition::Is(&SECONDARY_INDEXES, "on")]),
        Remedy::new(
            "name the partition key, so that partitions are pruned",
            &[Change::Set(&PRUNE_PARTITIONS, "on")],
        )
        .given(&[Condition::Is(&PRUNE_PARTITIONS, "off")]),
    ]);

/// Writers that pick among so few rows wait for each other.
pub const HOT_ROWS_MAX: f64 = 100.0;

impl Workload {
    /// The tables or transactions that one of these settings would change.
    pub(crate) fn subjects_of(&self, setting: &Setting, settings: &Settings) -> Vec<String> {
        let tables = |is_hit: &dyn Fn(&Step, &Rows) -> bool| {
            let is_used = |name: &&String| {
                self.has_step(|step| {
                    step.rows().is_some_and(|it| it.table == **name && is_hit(step, it))
                })
            };
            self.tables.iter().map(|table| &table.name).filter(is_used).cloned().collect()
        };
        match setting.key {
            key if key == HOT_ROW_COPIES.key => tables(&|step, _| self.is_hot(step, settings)),
            key if key == SECONDARY_INDEXES.key => tables(&|step, rows| {
                matches!(step, Step::Insert(_) | Step::Update(_))
                    && self.tables[rows.table_index].indexes > 1
            }),
            key if key == PRUNE_PARTITIONS.key => tables(&|_, rows| {
                rows.all_partitions && self.tables[rows.table_index].partitions > 1
            }),
            key if key == SHORT_TRANSACTIONS.key => {
                let changes = |it: &&Transaction| self.shortened(it, settings) != **it;
                self.transactions.iter().filter(changes).map(|it| it.name.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// How many rows a step that locks one picks among.
    pub(crate) fn rivalry(&self, step: &Step, settings: &Settings) -> Option<u64> {
        let (Step::Update(rows) | Step::Lock(rows) | Step::Delete(rows)) = step else {
            return None;
        };
        let table = &self.tables[rows.table_index];
        let all = table.rows_under(settings);
        let favoured = table.skew.map_or(all, |skew| (all as f64 * skew.rows).ceil() as u64);
        match rows.row {
            Pick::Oldest => None,
            _ if table.is_queue => None,
            Pick::Home | Pick::Recent => Some(table.rows),
            _ => Some(rows.among.unwrap_or(favoured).min(all)),
        }
    }

    fn is_hot(&self, step: &Step, settings: &Settings) -> bool {
        self.rivalry(step, settings).is_some_and(|rows| rows as f64 <= HOT_ROWS_MAX)
    }

    fn shortened(&self, transaction: &Transaction, settings: &Settings) -> Transaction {
        let mut short = transaction.clone();
        for (part, _) in transaction.parts().filter(|part| part.1) {
            let block = &mut short.statements[part];
            let refers_back = block.iter().any(|statement| {
                statement.has_step(|step| {
                    step.is_savepoint()
                        || step.rows().is_some_and(|rows| {
                            matches!(rows.row, Pick::Same | Pick::Next)
                                && block
                                    .iter()
                                    .any(|it| self.writes_hot(it, settings, Some(&rows.table)))
                        })
                })
            });
            if !refers_back {
                block.sort_by_key(|statement| self.writes_hot(statement, settings, None));
            }
            for statement in block {
                statement.pause_ms = 0.0;
                statement.steps.retain(|step| !matches!(step, Step::Pause { .. }));
            }
        }
        short
    }

    fn writes_hot(
        &self,
        statement: &Statement,
        settings: &Settings,
        table: Option<&String>,
    ) -> bool {
        let mut is_found = false;
        for_each_step(&statement.steps, 1.0, &mut |step, _| {
            let is_wanted = table.is_none() || step.rows().map(|rows| &rows.table) == table;
            is_found |= is_wanted && self.is_hot(step, settings);
        });
        is_found
    }

    /// Of a linked workload.
    pub(super) fn redesigned(&self, settings: &Settings) -> Workload {
        let mut changed = self.clone();
        if settings.on(&SHORT_TRANSACTIONS) {
            changed.transactions =
                self.transactions.iter().map(|it| self.shortened(it, settings)).collect();
        }
        let (copies, prunes) = (settings.whole(&HOT_ROW_COPIES), settings.on(&PRUNE_PARTITIONS));
        let writes_less = !settings.on(&SECONDARY_INDEXES);
        for statement in changed.transactions.iter_mut().flat_map(|it| &mut it.statements) {
            statement.wal.take_if(|_| writes_less);
            for_each_step_mut(&mut statement.steps, &mut |step| {
                let copies = if self.is_hot(step, settings) { copies } else { 1 };
                if let Some(rows) = step.rows_mut() {
                    rows.all_partitions &= !prunes;
                    rows.among = rows.among.map(|among| among * copies);
                }
            });
        }
        let is_subject = |setting: &Setting, name: &String| {
            !settings.is(setting, setting.default)
                && self.subjects_of(setting, settings).contains(name)
        };
        for table in &mut changed.tables {
            if is_subject(&HOT_ROW_COPIES, &table.name) {
                match &mut table.skew {
                    Some(skew) => skew.rows = (skew.rows * copies as f64).min(0.999),
                    None if table.rows as f64 <= HOT_ROWS_MAX => table.rows *= copies,
                    None => {}
                }
            }
            if is_subject(&SECONDARY_INDEXES, &table.name) {
                table.indexes = 1;
            }
        }
        changed
    }
}
