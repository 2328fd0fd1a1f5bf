//! An imported workload with a few values left open for the calibration, and its file.

use pgcurve_experiment::base::files::ron_text;
use pgcurve_experiment::base::numbers::significant;

use crate::sql::scrubbed;

const LABEL_CHARACTERS_MAX: usize = 100;
/// The model's own work on a foreign key is about that of so many steps.
const STEPS_PER_CHECK: f64 = 4.0;
/// However much the model charges by itself, a statement keeps this share of its time.
const KEPT_SHARE_MIN: f64 = 0.1;
/// A shorter pause would cost the model more in sleeping and waking than it lasts.
const PAUSE_US_MIN: f64 = 10.0;
const TIME_US_MAX: f64 = 1e7;

pub struct Draft {
    pub(super) tables: Vec<String>,
    pub(super) transactions: Vec<DraftTransaction>,
    /// Its times come from a server.
    pub is_measured: bool,
    /// A plain round trip between two statements of a block.
    pub gap_us: Option<f64>,
}

pub(super) struct DraftTransaction {
    pub name: String,
    pub count: f64,
    pub statements: Vec<DraftStatement>,
}

/// Measured times are in the server's own microseconds, and guessed ones in those of the reference core.
pub(super) struct DraftStatement {
    pub sql: String,
    pub execute_us: Option<f64>,
    pub guessed_execute_us: f64,
    pub plan_us: Option<f64>,
    pub guessed_plan_us: f64,
    /// What no entry counts.
    pub outside_us: f64,
    pub is_outside_measured: bool,
    /// Each call is planned.
    pub plans: bool,
    /// The partitions that it searches, and the share of its time that each takes.
    pub partitions: u32,
    pub partition_share: f64,
    pub times: f64,
    pub block: Option<u32>,
    pub pause_ms: f64,
    pub gap_us: Option<f64>,
    pub steps: Vec<Step>,
}

/// How many rows or keys a lock falls on.
#[derive(Clone, Copy)]
pub(super) enum Keys {
    Known(u64),
    Fitted(f64),
}

pub(super) struct Step {
    pub verb: &'static str,
    pub arguments: String,
    /// How often it is taken. A fraction is a chance.
    pub count: f64,
    pub among: Option<Keys>,
    pub advisory_keys: Option<Keys>,
    pub checks: f64,
    pub partitions: u32,
}

/// What the calibration finds.
#[derive(Clone, Copy, Debug)]
pub struct Open {
    /// Of the server's cores.
    pub core_speed: f64,
    /// What the model charges by itself for a step, and so is taken out of the measured times.
    pub step_us: f64,
    /// The model's own time from a reply to the next statement. The rest of a gap is a pause.
    pub gap_us: f64,
    /// Factors on the fitted counts of hot rows and of advisory keys.
    pub rows: f64,
    pub advisory_keys: f64,
}

/// Without its literals, on one line, and short.
pub fn label(sql: &str) -> String {
    let text = scrubbed(sql).replace(char::is_control, " ");
    let start: String = text.chars().take(LABEL_CHARACTERS_MAX).collect();
    if start.len() < text.len() { start + "..." } else { start }
}

impl Step {
    pub fn new(verb: &'static str, arguments: String) -> Step {
        Step {
            verb,
            arguments,
            count: 1.0,
            among: None,
            advisory_keys: None,
            checks: 0.0,
            partitions: 0,
        }
    }

    fn text(&self, open: &Open) -> String {
        let count = |keys: Keys, factor: f64| match keys {
            Keys::Known(count) => count,
            Keys::Fitted(guess) => (guess * factor).round().clamp(1.0, 1e9) as u64,
        };
        let mut arguments = self.arguments.clone();
        arguments.extend(self.among.map(|keys| format!(", among: {}", count(keys, open.rows))));
        arguments.extend(
            self.advisory_keys.map(|keys| format!(", keys: {}", count(keys, open.advisory_keys))),
        );
        let plain = if arguments.is_empty() {
            self.verb.to_owned()
        } else {
            format!("{}({arguments})", self.verb)
        };
        let (min, max) = ((self.count + 0.25).floor(), (self.count - 0.25).ceil());
        match self.count {
            ..0.95 => format!("Sometimes(share: {}, steps: [{plain}])", significant(self.count, 2)),
            ..1.25 => plain,
            _ => format!("Repeat(min: {min}, max: {max}, steps: [{plain}])"),
        }
    }
}

impl DraftStatement {
    /// In steps, with one for the statement itself.
    fn size(&self) -> f64 {
        let each = |step: &Step| {
            step.count * (1.0 + STEPS_PER_CHECK * step.checks + 0.5 * f64::from(step.partitions))
        };
        1.0 + self.steps.iter().map(each).sum::<f64>()
    }

    /// Its planning and its execution, with all that the model charges by itself.
    fn whole_us(&self, core_speed: f64) -> (f64, f64) {
        let outside_us = self.outside_us / if self.is_outside_measured { 1.0 } else { core_speed };
        let execute_us = self.execute_us.unwrap_or(self.guessed_execute_us / core_speed);
        match self.plan_us {
            None if self.plans => (0.8 * outside_us, execute_us + 0.2 * outside_us),
            plan_us => {
                (plan_us.unwrap_or(self.guessed_plan_us / core_speed), execute_us + outside_us)
            }
        }
    }

    fn cpu_us(&self, core_speed: f64) -> f64 {
        let (plan_us, execute_us) = self.whole_us(core_speed);
        execute_us + if self.plans { plan_us } else { 0.0 }
    }

    fn text(&self, open: &Open, is_script: bool) -> String {
        let (plan_us, execute_us) = self.whole_us(open.core_speed);
        let kept = (1.0 - open.step_us * self.size() / self.cpu_us(open.core_speed).max(1e-3))
            .max(KEPT_SHARE_MIN);
        let [plan_us, execute_us] =
            [plan_us * if self.plans { kept } else { 1.0 }, execute_us * kept]
                .map(|us| us.min(TIME_US_MAX));
        let rest = 1.0 - self.partition_share * f64::from(self.partitions);
        let mut parts = vec![format!(
            "plan_us: {}, execute_us: {}",
            significant(plan_us * rest, 3),
            significant(execute_us * rest, 3)
        )];
        if self.partitions > 0 {
            let [plan_us, execute_us] =
                [plan_us, execute_us].map(|us| significant(us * self.partition_share, 3));
            parts.push(format!("partition_plan_us: {plan_us}, partition_execute_us: {execute_us}"));
        }
        parts.extend(
            (self.times != 1.0)
                .then(|| format!("times: {}", significant(self.times.min(10_000.0), 3))),
        );
        parts.extend(self.block.filter(|_| is_script).map(|block| format!("block: {block}")));
        let seen_us = self.gap_us.map(|us| us - open.gap_us).filter(|&us| us >= PAUSE_US_MIN);
        let pause_ms = self.pause_ms.max(seen_us.unwrap_or(0.0) / 1e3).min(3.6e6);
        parts.extend((pause_ms > 0.0).then(|| format!("pause_ms: {}", significant(pause_ms, 2))));
        let steps: Vec<String> = self.steps.iter().map(|step| step.text(open)).collect();
        let indent = "\n                ";
        format!(
            "            ({indent}sql: {},{indent}{},{indent}steps: [{}],\n            ),\n",
            ron_text(&self.sql),
            parts.join(", "),
            steps.join(", ")
        )
    }
}

impl Draft {
    /// For one transaction of the mix.
    pub(super) fn mean(&self, of: impl Fn(&DraftStatement) -> f64) -> f64 {
        let sum = |it: &DraftTransaction| {
            it.count * it.statements.iter().map(|it| it.times * of(it)).sum::<f64>()
        };
        self.transactions.iter().map(sum).sum::<f64>()
            / self.transactions.iter().map(|it| it.count).sum::<f64>()
    }

    /// The CPU time of the mean transaction on the real server.
    pub fn cpu_us(&self, core_speed: f64) -> f64 {
        self.mean(|it| it.cpu_us(core_speed))
    }

    pub fn steps_per_transaction(&self) -> f64 {
        self.mean(DraftStatement::size)
    }

    /// Of the mean transaction, with those that begin and end a block.
    pub fn round_trips(&self) -> f64 {
        let blocks = |it: &DraftTransaction| {
            let parts = it.statements.chunk_by(|a, b| a.block == b.block);
            it.count * parts.filter(|part| part[0].block.is_some()).count() as f64
        };
        let count: f64 = self.transactions.iter().map(|it| it.count).sum();
        self.mean(|_| 1.0) + 2.0 * self.transactions.iter().map(blocks).sum::<f64>() / count
    }

    /// Of all statements that are sent.
    pub fn share_in_blocks(&self) -> f64 {
        self.mean(|it| f64::from(it.block.is_some())) / self.mean(|_| 1.0)
    }

    fn statements(&self) -> impl Iterator<Item = &DraftStatement> {
        self.transactions.iter().flat_map(|it| &it.statements)
    }

    /// Whether the count of some hot rows is open, and that of some advisory keys.
    pub fn open_keys(&self) -> [bool; 2] {
        let has = |keys: fn(&Step) -> Option<Keys>| {
            self.statements()
                .flat_map(|it| &it.steps)
                .any(|step| matches!(keys(step), Some(Keys::Fitted(_))))
        };
        [has(|step| step.among), has(|step| step.advisory_keys)]
    }

    /// Each kind's name, its share of the mix, its statements and its CPU time.
    pub fn kinds(&self, core_speed: f64) -> Vec<(&str, f64, usize, f64)> {
        let all: f64 = self.transactions.iter().map(|it| it.count).sum();
        let cpu_us = |it: &DraftTransaction| {
            it.statements.iter().map(|it| it.times * it.cpu_us(core_speed)).sum()
        };
        self.transactions
            .iter()
            .map(|it| (it.name.as_str(), it.count / all, it.statements.len(), cpu_us(it)))
            .collect()
    }

    pub fn text(&self, open: &Open) -> String {
        let tables: String = self.tables.iter().map(|line| format!("        {line},\n")).collect();
        let transaction = |it: &DraftTransaction| {
            let is_script = it.statements.len() > 1
                && it
                    .statements
                    .iter()
                    .any(|own| own.block.is_none() || own.block != it.statements[0].block);
            let kind = match it.statements[0].block {
                _ if is_script => " autocommit: true,",
                Some(_) => " block: true,",
                None => "",
            };
            let statements: String =
                it.statements.iter().map(|it| it.text(open, is_script)).collect();
            let weight = significant(it.count.clamp(1e-3, 1e9), 7);
            format!(
                "        (name: {}, weight: {weight},{kind} statements: [\n{statements}        ]),\n",
                ron_text(&it.name)
            )
        };
        format!(
            "// Written by `pgcurve import`. Change whatever you know better.\n\
             Workload(\n    format: 1,\n    \
             // The times below are microseconds on the server's own cores, whose speed this is. They leave out\n    \
             // the waits, and the work on locks and pages that the model does by itself.\n    \
             core_speed: {},\n    tables: [\n{tables}    ],\n    \
             // A weight is how often the transaction ran. `among` is the number of rows that a step falls on.\n    \
             transactions: [\n{}    ],\n)\n",
            significant(open.core_speed, 4),
            self.transactions.iter().map(transaction).collect::<String>()
        )
    }
}
