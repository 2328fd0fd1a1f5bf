//! What a script does, found by running its meta-commands many times with no server.

use std::collections::BTreeMap;

use pgcurve_sim::Stream;
use sqlparser::ast::Expr;

use super::{Line, Script};
use crate::sql::expression::{Evaluator, Number};

const TRIALS: u32 = 10_000;
/// A long script gets fewer trials.
const LINES_RUN_MAX: usize = 2_000_000;
/// A key that comes up so often is not there by chance.
const HOT_DRAWS_MIN: f64 = 10.0;
/// The hot keys are those with this share of the hottest one's draws.
const HOT_SHARE_MIN: f64 = 0.1;
/// Keys are skewed if the hottest have so many times their due.
const SKEW_MIN: f64 = 2.0;
const STRIPES: i64 = 100;

/// One way through a script's branches.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub share: f64,
    pub sendings: Vec<Sending>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sending {
    /// Its place among the script's commands.
    pub command: usize,
    /// The numbers of the block and of the pipeline that it is in.
    pub block: Option<u32>,
    pub pipeline: Option<u32>,
    pub pause_ms: f64,
    pub keys: Option<Keys>,
}

/// The values that a statement's condition takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keys {
    pub count: u64,
    /// So many of them get this share of the draws.
    pub skew: Option<(u64, f64)>,
}

impl Path {
    /// The transactions that the server counts for it.
    pub fn server_transactions(&self) -> usize {
        let are_together = |a: &Sending, b: &Sending| {
            a.block.is_some() && a.block == b.block
                || a.pipeline.is_some() && a.pipeline == b.pipeline
        };
        self.sendings.chunk_by(are_together).count()
    }
}

impl Script {
    /// Its paths, and whether some branch hangs on what the server returns. `guess` decides those.
    pub fn paths(&self, scale: u64, guess: bool) -> (Vec<Path>, bool) {
        let variables = BTreeMap::from([(":scale".to_owned(), Number::Whole(scale as i64))]);
        let mut evaluator =
            Evaluator { variables, random: Stream::new(0, "script", 0), guess, has_guessed: false };
        let trials = TRIALS.min((LINES_RUN_MAX / self.lines.len().max(1)).max(1) as u32);
        let mut keys: Vec<Vec<Option<Vec<i64>>>> = vec![Vec::new(); self.commands.len()];
        let mut paths: BTreeMap<Vec<usize>, (f64, Vec<Sending>)> = BTreeMap::new();
        for _ in 0..trials {
            // Clients differ in this, and there are usually dozens.
            let client = Number::Whole(evaluator.random.below(64) as i64);
            evaluator.variables.insert(":client_id".to_owned(), client);
            let sendings = self.run(&mut evaluator, &mut keys);
            let way = sendings.iter().map(|it| it.command).collect();
            let unpaused = || sendings.iter().map(|it| Sending { pause_ms: 0.0, ..*it }).collect();
            let (count, sums) = paths.entry(way).or_insert_with(|| (0.0, unpaused()));
            *count += 1.0;
            sums.iter_mut().zip(&sendings).for_each(|(sum, own)| sum.pause_ms += own.pause_ms);
        }
        let keys = Vec::from_iter(
            keys.into_iter().map(|draws| Keys::of(draws.into_iter().collect::<Option<_>>()?)),
        );
        let path = |(count, sums): (f64, Vec<Sending>)| {
            let mean = |sum: Sending| Sending {
                pause_ms: sum.pause_ms / count,
                keys: keys[sum.command],
                ..sum
            };
            Path {
                share: count / f64::from(trials),
                sendings: sums.into_iter().map(mean).collect(),
            }
        };
        let paths = paths.into_values().map(path).filter(|it| !it.sendings.is_empty());
        (paths.collect(), evaluator.has_guessed)
    }

    fn run(&self, evaluator: &mut Evaluator, keys: &mut [Vec<Option<Vec<i64>>>]) -> Vec<Sending> {
        let (mut sendings, mut next): (Vec<Sending>, Sending) = Default::default();
        // For each open \if: whether its present arm runs, and whether any has.
        let mut branches: Vec<(bool, bool)> = Vec::new();
        for (number, line) in (1..).zip(&self.lines) {
            let runs = branches.iter().all(|it| it.0);
            let mut holds =
                |condition: &Option<Expr>| condition.as_ref().is_none_or(|it| evaluator.holds(it));
            match (line, branches.last_mut()) {
                (Line::If(condition), _) => {
                    let is_taken = runs && holds(condition);
                    branches.push((is_taken, is_taken || !runs));
                }
                (Line::ElseIf(condition), Some(branch)) => {
                    branch.0 = !branch.1 && holds(condition);
                    branch.1 |= branch.0;
                }
                (Line::Else, Some(branch)) => *branch = (!branch.1, true),
                (Line::EndIf, _) => _ = branches.pop(),
                _ if !runs => {}
                (Line::Begin, _) => next.block = Some(number),
                (Line::End, _) => {
                    // A block within one pipeline takes no round trip, and so is sent as none.
                    let ended = next.block.take();
                    if ended.is_some() && next.pipeline.is_some() && next.pipeline < ended {
                        let own = sendings.iter_mut().filter(|it| it.block == ended);
                        own.for_each(|it| it.block = None);
                    }
                    // What follows commits by itself, which here takes a round trip of its own.
                    next.pipeline = next.pipeline.and(Some(number));
                }
                (Line::SyncPipeline, _) if next.block.is_none() => {
                    next.pipeline = next.pipeline.and(Some(number))
                }
                (Line::StartPipeline, _) => next.pipeline = Some(number),
                (Line::EndPipeline, _) => next.pipeline = None,
                (Line::Set(name, value), _) => {
                    match value.as_ref().and_then(|it| evaluator.value(it)) {
                        Some(value) => _ = evaluator.variables.insert(name.clone(), value),
                        None => _ = evaluator.variables.remove(name),
                    }
                }
                (Line::Sleep(time, unit_ms), _) => {
                    let count =
                        time.as_ref().and_then(|it| evaluator.value(it)).map_or(0.0, Number::real);
                    // A pause before the first statement is one after the last.
                    sendings.last_mut().unwrap_or(&mut next).pause_ms += count.max(0.0) * unit_ms;
                }
                (&Line::Send(command), _) => {
                    let value = |name: &String| Some(evaluator.variables.get(name)?.whole());
                    let names = self.commands[command].key_variables.as_ref();
                    keys[command].push(names.and_then(|names| names.iter().map(value).collect()));
                    sendings.push(Sending { command, pause_ms: 0.0, ..next });
                }
                _ => {}
            }
        }
        sendings.last_mut().into_iter().for_each(|last| last.pause_ms += next.pause_ms);
        sendings
    }
}

impl Keys {
    fn of(draws: Vec<Vec<i64>>) -> Option<Keys> {
        let bounds = |part: usize| {
            let values = || draws.iter().map(|key| key[part]);
            (values().min().unwrap_or(0), values().max().unwrap_or(0))
        };
        let width = |part: usize| bounds(part).1.abs_diff(bounds(part).0).saturating_add(1);
        let spanned = (0..draws.first()?.len()).map(width).fold(1, u64::saturating_mul);
        let by_key = tally(draws.iter());
        let are_all_seen = by_key.iter().all(|&count| count > 1.0);
        let count = if are_all_seen { by_key.len() as u64 } else { spanned };
        let by_stripe = || {
            let (low, width) = (bounds(0).0, width(0) as f64);
            let stripe =
                |key: &Vec<i64>| (key[0].abs_diff(low) as f64 / width * STRIPES as f64) as i64;
            let (stripes, visits) = hottest(&tally(draws.iter().map(stripe)), STRIPES as u64)?;
            Some((count / STRIPES as u64 * stripes, visits))
        };
        let skew = hottest(&by_key, count).or_else(|| (!are_all_seen).then(by_stripe)?);
        Some(Keys { count, skew: skew.filter(|it| it.0 > 0) })
    }
}

fn tally<Key: Ord>(draws: impl Iterator<Item = Key>) -> Vec<f64> {
    let mut counts: BTreeMap<Key, f64> = BTreeMap::new();
    draws.for_each(|key| *counts.entry(key).or_default() += 1.0);
    counts.into_values().collect()
}

/// As many equally hot places as give each the draws of the hottest, and their share of all draws.
fn hottest(counts: &[f64], places: u64) -> Option<(u64, f64)> {
    let (all, most) = (counts.iter().sum::<f64>(), counts.iter().copied().fold(0.0, f64::max));
    let due = all / places as f64;
    let hot: f64 = counts.iter().filter(|&&it| it >= (HOT_SHARE_MIN * most).max(due)).sum();
    (most >= SKEW_MIN * due + HOT_DRAWS_MIN).then(|| ((hot / most).round() as u64, hot / all))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys_of(expression: &str) -> Keys {
        let text = format!("\\set k {expression}\nUPDATE t SET n = 1 WHERE id = :k;");
        Script::of("s", &text).paths(3, true).0[0].sendings[0].keys.unwrap()
    }

    #[test]
    fn blocks_pauses_and_ranges_are_followed() {
        let text = "\\set k random(1, 4)\n-- a; b \\x\nSELECT ';\\' AS a \\gset\nBEGIN; UPDATE t SET n = :z\n WHERE id = :k;\n\\sleep 2 ms\nEND;\nSELECT 1";
        let script = Script::of("s", text);
        let path = script.paths(1, true).0.remove(0);
        let facts =
            |it: &Sending| (it.block.is_some(), it.pause_ms, it.keys.map(|keys| keys.count));
        assert_eq!(
            Vec::from_iter(path.sendings.iter().map(facts)),
            [(false, 0.0, None), (true, 2.0, Some(4)), (false, 0.0, None)]
        );
        assert_eq!((path.server_transactions(), script.unfollowed.len()), (3, 0));
    }

    #[test]
    fn joined_statements_share_a_round_trip_and_each_block_of_a_pipeline_commits() {
        let shape = |text: &str| {
            let path = Script::of("s", text).paths(1, true).0.remove(0);
            let is_one =
                |a: &Sending, b: &Sending| a.pipeline.is_some() && a.pipeline == b.pipeline;
            let blocks = path.sendings.iter().filter(|it| it.block.is_some()).count();
            (path.sendings.chunk_by(is_one).count(), path.server_transactions(), blocks)
        };
        assert_eq!(shape("SELECT 1 \\; SELECT '\\;' \\;\nSELECT 3;\nSELECT 4;"), (2, 2, 0));
        assert_eq!(shape("BEGIN \\; SELECT 1 \\; SELECT 2 \\; COMMIT;"), (1, 1, 0));
        assert_eq!(shape("BEGIN \\; SELECT 1;\nSELECT 2 \\; COMMIT;"), (2, 1, 2));
        assert_eq!(
            shape("\\startpipeline\nSELECT 1 \\; SELECT 2;\nSELECT 3;\n\\endpipeline"),
            (1, 1, 0)
        );
        let two = "BEGIN; SELECT 1; SELECT 2; END; BEGIN; SELECT 3; END;";
        assert_eq!(shape(&format!("\\startpipeline\n{two}\n\\endpipeline")).1, 2);
        assert_eq!(
            shape("\\startpipeline\nSELECT 1;\n\\syncpipeline\nSELECT 2;\n\\endpipeline").1,
            2
        );
    }

    #[test]
    fn each_arm_runs_as_often_as_its_condition_holds() {
        let text = "\\set r random(1, 100)\n\\if :r <= 10\nSELECT 1;\n\\elif :r <= 40\n\\if false\nSELECT 2;\n\\else\nSELECT 3;\n\\endif\n\\else\nSELECT 4;\n\\endif";
        let (paths, has_guessed) = Script::of("s", text).paths(1, true);
        let found = paths
            .iter()
            .map(|it| (it.sendings[0].command, it.sendings.len(), (it.share * 10.0).round()));
        assert_eq!(
            (Vec::from_iter(found), has_guessed),
            (vec![(0, 1, 1.0), (2, 1, 3.0), (3, 1, 6.0)], false)
        );
    }

    #[test]
    fn keys_follow_the_scale_and_the_distribution() {
        assert_eq!(keys_of("random(1, 2 * :scale)"), Keys { count: 6, skew: None });
        for count in [100, 3000, 1_000_000] {
            assert_eq!(keys_of(&format!("random(1, {count})")).skew, None, "{count}");
        }
        // The hottest key gets 1 / zeta(1.6).
        let (hot, visits) = keys_of("random_zipfian(1, 800000, 1.6)").skew.unwrap();
        assert!((visits / hot as f64 / 0.4375 - 1.0).abs() < 0.25, "{hot} {visits}");
        assert!(
            keys_of("random_exponential(1, 1000000, 10)").skew.is_some_and(|it| it.0 < 200_000)
        );
    }
}
