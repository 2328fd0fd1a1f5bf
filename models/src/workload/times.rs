//! The CPU times of a statement that gives none: those of like statements in its release.

use super::steps::for_each_step;
use super::{Statement, Step};
use crate::base::mechanism::Mechanism;
use crate::base::settings::{Setting, Settings, settings};

settings! {
    READ_PLAN_US = Setting::counted(
        "read_plan_us",
        "Parsing and planning a SELECT of one row by its key, on the reference core.",
    );
    READ_EXECUTE_US = Setting::counted("read_execute_us", "Executing it, apart from its steps.");
    UPDATE_PLAN_US = Setting::counted(
        "update_plan_us",
        "Parsing and planning an UPDATE of one row by its key, on the reference core.",
    );
    UPDATE_EXECUTE_US = Setting::counted("update_execute_us", "Executing it, apart from its steps.");
    INSERT_PLAN_US = Setting::counted(
        "insert_plan_us",
        "Parsing and planning an INSERT of one row, on the reference core.",
    );
    INSERT_EXECUTE_US = Setting::counted("insert_execute_us", "Executing it, apart from its steps.");
    JOIN_PLAN_US = Setting::counted("join_plan_us", "What each further table adds to the planning.");
    JOIN_EXECUTE_US = Setting::counted("join_execute_us", "What it adds to the executing.");
    PARTITION_PLAN_US = Setting::counted("partition_plan_us", "What each partition that is opened adds to the planning.");
    PARTITION_EXECUTE_US = Setting::counted("partition_execute_us", "What it adds to the executing.");
    ROW_EXECUTE_US = Setting::counted("row_execute_us", "What each further row of one table adds to the executing.");
}

pub(super) static MECHANISM: Mechanism = Mechanism::new("Statements that give no times", SETTINGS);

impl Statement {
    pub(super) fn take_counted_times(&mut self, settings: &Settings) {
        if self.execute_us.is_some() {
            return;
        }
        let (mut tables, mut rows, mut kind) = (Vec::new(), 0.0, [&READ_PLAN_US, &READ_EXECUTE_US]);
        for_each_step(&self.steps, 1.0, &mut |step, times| {
            let Some(table) = step.rows().map(|it| it.table_index) else { return };
            rows += times;
            tables.extend((!tables.contains(&table)).then_some(table));
            match step {
                Step::Insert(_) if rows <= times => kind = [&INSERT_PLAN_US, &INSERT_EXECUTE_US],
                Step::Read(_) | Step::Insert(_) => {}
                _ => kind = [&UPDATE_PLAN_US, &UPDATE_EXECUTE_US],
            }
        });
        let counted = |setting: &Setting| settings.number(setting);
        let joins = tables.len().saturating_sub(1) as f64;
        let further_rows = (rows - tables.len() as f64).max(0.0);
        self.execute_us = Some(
            counted(kind[1])
                + joins * counted(&JOIN_EXECUTE_US)
                + further_rows * counted(&ROW_EXECUTE_US),
        );
        let others = [
            (&mut self.plan_us, counted(kind[0]) + joins * counted(&JOIN_PLAN_US)),
            (&mut self.partition_plan_us, counted(&PARTITION_PLAN_US)),
            (&mut self.partition_execute_us, counted(&PARTITION_EXECUTE_US)),
        ];
        others.into_iter().filter(|it| *it.0 == 0.0).for_each(|(own, counted)| *own = counted);
    }
}
