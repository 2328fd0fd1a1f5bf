//! Which statements make up a transaction. The statistics do not say, but statements that run
//! together are called equally often, and samples show which of them run in a block.

use super::draft::label;
use super::times::Job;
use crate::sql::Verb;
use crate::sql::script::Keys;

/// Two counts of one transaction differ by those that were under way at a snapshot.
const UNDER_WAY: f64 = 3.0;
const UNDER_WAY_SHARE: f64 = 0.0005;
/// Smaller counts are equal by chance.
const CALLS_MIN: f64 = 20.0;
const STATEMENTS_MAX: usize = 60;
/// The server reports its commits up to a second late, so their count is off by about this share.
pub(super) const COMMITS_DOUBT: f64 = 0.03;
/// A mix whose transactions are further than this from the server's count is wrong.
const COUNT_ERROR_MAX: f64 = 0.15;
/// With more kinds of block, nothing tells which of them share a statement.
const FOLDED_MAX: usize = 8;
/// A statement that is called more often than this for each BEGIN mostly runs outside the blocks.
const SENDINGS_MAX: f64 = 20.0;
const NAME_CHARACTERS: usize = 36;

#[derive(Clone, Debug)]
pub(super) struct Sent {
    pub job: Job,
    pub times: f64,
    pub block: Option<u32>,
    /// These come from a script.
    pub pause_ms: f64,
    pub keys: Option<Keys>,
    pub pipeline: Option<u32>,
}

impl Sent {
    pub fn new(job: Job, times: f64, block: Option<u32>) -> Sent {
        Sent { job, times, block, pause_ms: 0.0, keys: None, pipeline: None }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Transaction {
    pub name: Option<String>,
    /// How often it ran, or else its weight.
    pub count: f64,
    pub statements: Vec<Sent>,
}

impl Transaction {
    pub fn of(jobs: Vec<Job>, block: Option<u32>) -> Transaction {
        let count = jobs.iter().map(Job::calls).fold(0.0, f64::max);
        let sent = |job: Job| Sent::new(job, 1.0, block);
        Transaction { name: None, count, statements: jobs.into_iter().map(sent).collect() }
    }

    pub fn has_block(&self) -> bool {
        self.statements.iter().any(|sent| sent.block.is_some())
    }

    /// The transactions that the server counts for each run of it.
    pub fn commits(&self) -> f64 {
        let are_together = |a: &Sent, b: &Sent| {
            a.block.is_some() && a.block == b.block
                || a.pipeline.is_some() && a.pipeline == b.pipeline
        };
        self.statements.chunk_by(are_together).count() as f64
    }

    /// Those of its first write, or else of its first statement that uses a table.
    pub fn name_or_first_words(&self) -> String {
        let jobs = || self.statements.iter().map(|sent| &sent.job);
        let first =
            jobs().find(|it| it.meaning.writes()).or(jobs().find(|it| !it.meaning.uses.is_empty()));
        let label = label(&first.unwrap_or(&self.statements[0].job).sql);
        let words = match label.char_indices().nth(NAME_CHARACTERS) {
            Some((end, _)) => {
                format!("{}...", label[..end].rsplit_once(' ').map_or(&label[..end], |it| it.0))
            }
            None if label.is_empty() => "with no text".to_owned(),
            None => label,
        };
        let more = Some(self.statements.len() - 1)
            .filter(|&it| it > 0)
            .map(|it| format!(" and {it} more"));
        self.name.clone().unwrap_or(words + &more.unwrap_or_default())
    }
}

fn writers(jobs: &[Job]) -> usize {
    jobs.iter().filter(|job| job.meaning.writes() || job.meaning.advisory.is_some()).count()
}

/// `failures` are transactions that may have ended before some of their statements.
fn equally_called(mut jobs: Vec<Job>, failures: f64) -> Vec<Vec<Job>> {
    jobs.sort_by(|a, b| b.calls().total_cmp(&a.calls()));
    let mut groups: Vec<Vec<Job>> = Vec::new();
    for job in jobs {
        let under_way = UNDER_WAY + UNDER_WAY_SHARE * job.calls() + failures;
        let to_come = |job: &Job| job.counts.unwrap_or_default().calls_to_come;
        let keeps_step = |group: &&mut Vec<Job>| {
            let mut pairs = to_come(&group[0]).into_iter().zip(to_come(&job));
            pairs.all(|(one, other)| (one - other).abs() <= under_way)
                && group.len() < STATEMENTS_MAX
        };
        let is_equal = |group: &&mut Vec<Job>| {
            job.calls() >= CALLS_MIN && group[0].calls() - job.calls() <= under_way
        };
        match groups.iter_mut().rev().take_while(is_equal).find(keeps_step) {
            Some(group) => group.push(job),
            None => groups.push(vec![job]),
        }
    }
    groups
}

/// `commits` is the server's count of transactions with its `rollbacks`, and `begins` that of BEGIN.
pub(super) fn transactions(
    jobs: Vec<Job>,
    commits: Option<f64>,
    rollbacks: f64,
    begins: f64,
    remarks: &mut Vec<String>,
) -> Vec<Transaction> {
    // A transaction that fails half way leaves its later statements with fewer calls.
    let Some(total) = commits.filter(|total| rollbacks > COMMITS_DOUBT * total) else {
        return grouped(jobs, commits, begins, 0.0, remarks);
    };
    let fit = |failures: f64| {
        let mix = grouped(jobs.clone(), commits, begins, failures, &mut Vec::new());
        let blocks = mix.iter().filter(|it| it.has_block());
        let is_whole = blocks.flat_map(|it| &it.statements).all(|sent| sent.times == 1.0);
        let counted: f64 = mix.iter().map(|it| it.count * it.commits()).sum();
        ((counted / total - 1.0).abs() <= COUNT_ERROR_MAX, is_whole)
    };
    let has_failures = fit(rollbacks) > fit(0.0);
    remarks.push(format!(
        "{:.0}% of the transactions roll back. If those are serialization failures, check that the scenario has their isolation.",
        100.0 * (rollbacks / total).min(1.0)
    ));
    grouped(jobs, commits, begins, if has_failures { rollbacks } else { 0.0 }, remarks)
}

fn grouped(
    jobs: Vec<Job>,
    commits: Option<f64>,
    begins: f64,
    failures: f64,
    remarks: &mut Vec<String>,
) -> Vec<Transaction> {
    let calls: f64 = jobs.iter().map(Job::calls).sum();
    let (mut blocks, mut lone, mut unseen): (Vec<Vec<Job>>, Vec<Job>, Vec<Vec<Job>>) =
        Default::default();
    for group in equally_called(jobs, failures) {
        let (alone, rest): (Vec<Job>, Vec<Job>) =
            group.into_iter().partition(|job| job.seen.alone > job.seen.in_block);
        if rest.iter().any(|job| job.seen.in_block > 0.0) {
            blocks.push(rest);
        } else if !rest.is_empty() {
            unseen.push(rest);
        }
        lone.extend(alone);
    }
    // A block of n statements saves n - 1 commits. The likeliest are tried first.
    let saved = |group: &[Job]| group[0].calls() * (group.len() - 1) as f64;
    let mut unexplained =
        commits.map(|commits| calls - commits - blocks.iter().map(|it| saved(it)).sum::<f64>());
    unseen.sort_by_key(|group| std::cmp::Reverse(writers(group)));
    for mut group in unseen {
        // A script often reads by itself, and then writes in a block.
        let misses =
            |size: usize| Some((unexplained? - group[0].calls() * (size as f64 - 1.0)).abs());
        let writing = writers(&group);
        if writing > 1
            && misses(writing).map(|by| by + group[0].calls() / 2.0) < misses(group.len())
        {
            lone.extend(group.extract_if(.., |job| writers(std::slice::from_ref(job)) == 0));
        }
        let is_block = match unexplained
            .zip(commits)
            .filter(|(_, commits)| saved(&group) > COMMITS_DOUBT * commits)
        {
            Some((left, _)) => (left - saved(&group)).abs() < left.abs(),
            None => writers(&group) > 1,
        };
        unexplained = unexplained.map(|left| left - if is_block { saved(&group) } else { 0.0 });
        if is_block { blocks.push(group) } else { lone.extend(group) }
    }
    let mut all: Vec<Transaction> =
        blocks.into_iter().map(|jobs| Transaction::of(jobs, Some(1))).collect();
    let counted: f64 = all.iter().map(|it| it.count).sum();
    let is_counted_well = all.iter().all(|it| it.count < 20.0 * begins);
    let excess = if is_counted_well {
        Some(counted - begins)
    } else {
        // Fewer blocks than the lag of the commits cannot be told from that lag.
        let lag = COMMITS_DOUBT * commits.unwrap_or(0.0);
        unexplained.filter(|&left| left > lag).map(|left| left.min(counted - lag))
    };
    let earlier = all.clone();
    if all.len() <= FOLDED_MAX {
        fold(&mut all, excess.unwrap_or(0.0));
    }
    let is_off = |count: f64, right: f64| (count / right - 1.0).abs() > COUNT_ERROR_MAX;
    let blocks: f64 = all.iter().map(|it| it.count).sum();
    let alone: f64 = lone.iter().map(Job::calls).sum();
    // The server's own counts say how many blocks there were, and how many statements outside them.
    let begun = match is_counted_well && begins >= CALLS_MIN {
        true => Some(begins),
        false => {
            commits.map(|it| it - alone).filter(|&it| it >= CALLS_MIN && all.len() > FOLDED_MAX)
        }
    };
    if let Some(begun) = begun.filter(|&begun| {
        is_off(blocks, begun) || commits.is_some_and(|it| is_off(blocks + alone, it))
    }) {
        let members =
            earlier.into_iter().flat_map(|it| it.statements).map(|sent| sent.job).collect();
        all = Vec::from_iter(as_one_kind(members, &mut lone, begun, commits));
        remarks.extend(all.iter().map(|_| "The statistics do not tell which statements share a block. All blocks are one kind, which sends each statement as often as the mean block does.".to_owned()));
    }
    let is_guessed = |it: &Transaction| {
        it.statements.len() > 1
            && it.statements.iter().any(|sent| sent.job.seen.offset_us.is_none())
    };
    if all.iter().any(is_guessed) {
        remarks.push("The order of some statements in their blocks is a guess. Check it where a hot row is written.".to_owned());
    }
    all.iter_mut().for_each(put_in_order);
    all.extend(lone.into_iter().map(|job| Transaction::of(vec![job], None)));
    all
}

/// One kind for all `begun` blocks. It takes from `lone` those that the server's `commits` leave no room for.
fn as_one_kind(
    mut members: Vec<Job>,
    lone: &mut Vec<Job>,
    begun: f64,
    commits: Option<f64>,
) -> Option<Transaction> {
    let mut excess =
        commits.map(|commits| lone.iter().map(Job::calls).sum::<f64>() + begun - commits);
    // The likeliest come first.
    lone.sort_by_key(|job| (job.seen.alone > job.seen.in_block, !job.meaning.writes()));
    let joins = |job: &mut Job| match &mut excess {
        // The count of commits lags by more than so few calls.
        _ if job.calls() < CALLS_MIN && job.seen.in_block <= job.seen.alone => false,
        Some(left) if *left > job.calls() / 2.0 => {
            *left -= job.calls();
            true
        }
        Some(_) => false,
        None => job.seen.alone <= job.seen.in_block && job.calls() <= SENDINGS_MAX * begun,
    };
    members.extend(lone.extract_if(.., joins));
    members.sort_by(|a, b| b.calls().total_cmp(&a.calls()));
    let statements = Vec::from_iter(
        members.into_iter().map(|job| Sent::new(job.clone(), job.calls() / begun, Some(1))),
    );
    (!statements.is_empty()).then_some(Transaction { name: None, count: begun, statements })
}

/// With more blocks than the server began, some are parts of others: a loop, a branch, or a
/// statement that several kinds share.
fn fold(blocks: &mut Vec<Transaction>, mut excess: f64) {
    const SLACK: f64 = 0.05;
    let counted: f64 = blocks.iter().map(|it| it.count).sum();
    while excess > SLACK * counted {
        let fitting =
            (0..blocks.len()).filter(|&place| blocks[place].count <= (1.0 + SLACK) * excess);
        let Some(part) = fitting
            .max_by(|&a, &b| blocks[a].count.total_cmp(&blocks[b].count))
            .filter(|_| blocks.len() > 1)
        else {
            // What is left runs several times in each block.
            let factor =
                1.0 / (1.0 - excess / blocks.iter().map(|it| it.count).sum::<f64>()).max(1e-3);
            for block in blocks.iter_mut().filter(|_| factor > 1.5) {
                block.count /= factor;
                block.statements.iter_mut().for_each(|sent| sent.times *= factor);
            }
            return;
        };
        let part = blocks.remove(part);
        excess -= part.count;
        let divides = |host: &Transaction| {
            let ratio = part.count / host.count;
            ratio > 1.5 && (ratio / ratio.round() - 1.0).abs() < 0.005
        };
        let hosts: Vec<&mut Transaction> = match blocks.iter().position(divides) {
            Some(host) => vec![&mut blocks[host]],
            None => blocks.iter_mut().collect(),
        };
        let times = part.count / hosts.iter().map(|it| it.count).sum::<f64>();
        for host in hosts {
            host.statements.extend(
                part.statements
                    .iter()
                    .map(|sent| Sent { times: sent.times * times, ..sent.clone() }),
            );
        }
    }
}

/// By the samples. A statement that none has caught goes where its like usually stands.
fn put_in_order(block: &mut Transaction) {
    let last_us =
        block.statements.iter().filter_map(|sent| sent.job.seen.offset_us).fold(1.0, f64::max);
    let place = |sent: &Sent| {
        let has = |is_it: fn(&Verb) -> bool| sent.job.meaning.uses.iter().any(|it| is_it(&it.verb));
        let usual = match () {
            () if sent.job.meaning.advisory.is_some()
                || has(|it| matches!(it, Verb::Lock(_) | Verb::LockTable(_))) =>
            {
                0.0
            }
            () if has(|it| *it == Verb::Insert) => 0.6,
            () if sent.job.meaning.writes() => 0.9,
            () => 0.3,
        };
        sent.job.seen.offset_us.unwrap_or(usual * last_us)
    };
    block.statements.sort_by(|a, b| place(a).total_cmp(&place(b)));
}
