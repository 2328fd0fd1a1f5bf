//! The answer of `capacity`, to the question that was asked.

use pgcurve_experiment::base::numbers::{counted, signed_percent, significant};
use pgcurve_experiment::results::Results;
use pgcurve_experiment::results::capacity::{Capacities, Capacity};
use pgcurve_experiment::scenario::{PATCHED, is_run_length};
use pgcurve_experiment::verdicts::ranges;
use pgcurve_models::{POOL_SIZE, RATE};

use super::answer::in_words;
use super::wording::{at_place, failing, rounded};

/// A better pool is worth a word from this gain on.
const POOL_GAIN_MIN: f64 = 1.1;
/// The search knows a rate no better than the throughput flat out.
const SEARCH_DOUBT: f64 = 1.05;

pub(super) fn of(found: &Capacities, results: &Results) -> String {
    let (first, promise) = (&found.variants[0], significant(found.promise_ms, 4));
    let best =
        found.variants.iter().fold(first, |best, it| if it.rate > best.rate { it } else { best });
    if best.rate == 0.0 {
        let quickest = found
            .variants
            .iter()
            .fold(first, |best, it| if it.p99_ms < best.p99_ms { it } else { best });
        let which = match found.variants.len() {
            1 => String::new(),
            _ => format!(" at best, for {}", name_of(quickest, results)),
        };
        return format!(
            "No load keeps the promise of {promise} ms: on a server that is nearly idle, the 99th percentile is {} ms{which}. Most of the time goes to {}.",
            significant(quickest.p99_ms, 3),
            in_words(&quickest.limit)
        );
    }
    let machines = &results.scenario.variants;
    let is_one_machine = machines.iter().all(|it| it.machine.name == machines[0].machine.name);
    let [smallest, cheapest] = found.choices();
    let shown = cheapest.or(smallest).filter(|_| !is_one_machine).unwrap_or(best);
    let opening = match (found.load, &found.variants[..]) {
        (Some(load), [only]) => Some(carrying(&machines[0].machine.name, only, load)),
        (Some(load), all) if is_one_machine => {
            let pair =
                if let [base, other] = all { Some(of_pair(base, other, results)) } else { None };
            let each =
                all.iter().map(|it| carrying(&opening_with(&name_of(it, results)), it, load));
            Some(Vec::from_iter(pair.into_iter().chain(each)).join(" "))
        }
        (Some(load), _) => Some(for_load(found, load)),
        (None, [base, other]) => Some(of_pair(base, other, results)),
        _ => None,
    };
    let name = match &results.scenario.variants[..] {
        [only] => format!("On {}, the server", only.machine.name),
        _ => opening_with(&name_of(shown, results)),
    };
    let headroom = found.today.map(|today| shown.rate / today);
    let point = results.points.iter().find(|it| it.variant == shown.variant);
    format!(
        "{}{name} takes about {} transactions a second ({} to {}) with 99 in 100 done within {promise} ms{}.{}{} What breaks first is {}{}.",
        opening.map(|sentence| sentence + " ").unwrap_or_default(),
        rounded(shown.rate),
        rounded(shown.range.0),
        rounded(shown.range.1),
        headroom
            .map(|times| format!(", which is {times:.1} times today's load"))
            .unwrap_or_default(),
        point.map(failing).unwrap_or_default(),
        of_pool(shown, found.today.is_some()).unwrap_or_default(),
        in_words(&shown.limit),
        shown.place.as_ref().map(|place| format!(", {}", at_place(place))).unwrap_or_default(),
    )
}

fn carrying(name: &str, capacity: &Capacity, load: f64) -> String {
    let verb = match (capacity.carries(load), capacity.may_carry(load)) {
        (true, _) => "carries",
        (false, true) => "is not sure to carry",
        (false, false) => "does not carry",
    };
    format!("{name} {verb} {} transactions a second.", rounded(load))
}

fn for_load(found: &Capacities, load: f64) -> String {
    let has_hope = found.variants.iter().any(|it| it.may_carry(load));
    let load = format!("{} transactions a second", rounded(load));
    let price = |it: &Capacity| significant(it.price.unwrap_or_default(), 4);
    let is_all_priced = found.variants.iter().all(|it| it.price.is_some());
    let the = if is_all_priced { "The" } else { "Of those with a price, the" };
    match found.choices() {
        [None, _] if has_hope => format!("No machine is sure to carry {load}."),
        [None, _] => format!("No machine carries {load}."),
        [Some(smallest), None] => {
            format!("The smallest that carries {load} is {}.", smallest.variant)
        }
        [Some(smallest), Some(cheapest)] if smallest == cheapest => format!(
            "{the} smallest and cheapest that carries {load} is {}, at {} an hour.",
            cheapest.variant,
            price(cheapest)
        ),
        [Some(smallest), Some(cheapest)] => format!(
            "{the} cheapest that carries {load} is {}, at {} an hour. The smallest that carries it is {}.",
            cheapest.variant,
            price(cheapest),
            smallest.variant
        ),
    }
}

/// A release by its name, and a patch by what it changes.
pub(super) fn name_of(capacity: &Capacity, results: &Results) -> String {
    let all = &results.scenario.variants;
    let Some(own) = all.iter().find(|it| it.name == capacity.variant) else {
        return capacity.variant.clone();
    };
    let patch = all.iter().find(|it| it.name == PATCHED).map(|patched| {
        let is_new = |(key, value): &(&String, &String)| {
            let is_of_the_search = *key == POOL_SIZE.key || *key == RATE.key || is_run_length(key);
            !is_of_the_search && all[0].changes.get(*key) != Some(value)
        };
        let changes = patched.changes.iter().filter(is_new);
        Vec::from_iter(changes.map(|(key, value)| format!("{key}={value}"))).join(", ")
    });
    let pool = counted(capacity.connections, "connection");
    match patch.filter(|_| all.len() == 2) {
        Some(patch) if own.name == PATCHED && patch.is_empty() => {
            format!("the server with a pool of {pool}")
        }
        Some(patch) if own.name == PATCHED => format!("the server with {patch}"),
        Some(_) => "the unchanged server".to_owned(),
        None if own.name == own.postgres => format!("PostgreSQL {}", own.name),
        None => own.name.clone(),
    }
}

/// As the first word of a sentence. A machine's name keeps its case.
fn opening_with(name: &str) -> String {
    name.strip_prefix("the ").map_or(name.to_owned(), |rest| format!("The {rest}"))
}

fn of_pair(one: &Capacity, other: &Capacity, results: &Results) -> String {
    let (worse, better) = if other.rate < one.rate { (other, one) } else { (one, other) };
    let [worse_name, better_name] = [worse, better].map(|it| name_of(it, results));
    if worse.rate == 0.0 {
        return format!(
            "Only {better_name} keeps the promise: {worse_name} breaks it at any load."
        );
    }
    let gain = better.rate / worse.rate - 1.0;
    let [(own_low, own_high), (base_low, base_high)] =
        [better, worse].map(|it| it.noise.unwrap_or((1.0, 1.0)));
    let doubt =
        |factors: [f64; 2]| ranges::joined(factors.map(|it| it.max(1.0 / it).max(SEARCH_DOUBT)));
    let searched = (
        (1.0 + gain) / doubt([own_low, base_high]) - 1.0,
        (1.0 + gain) * doubt([own_high, base_low]) - 1.0,
    );
    let [base, own] =
        [worse, better].map(|own| results.points.iter().find(|it| it.variant == own.variant));
    let range = |(own, base)| ranges::of_gain(&results.scenario, gain, Some(searched), own, base);
    let (low, high) = own.zip(base).and_then(range).unwrap_or(searched);
    let more = match (100.0 * gain).round() {
        0.0 => "as many transactions as".to_owned(),
        percent => format!("{percent}% more transactions than"),
    };
    let size = format!(
        "{more} {worse_name} (the range is {} to {})",
        signed_percent(low),
        signed_percent(high)
    );
    let pool = (worse.is_pool_sought && !better.is_pool_sought).then(|| {
        format!(" The pooler has its best pool, of {}.", counted(worse.connections, "connection"))
    });
    let verdict = match low > 0.0 {
        true => format!("{} is better: it takes {size}.", opening_with(&better_name)),
        false => format!("Neither is clearly better: {better_name} takes {size}."),
    };
    let (connections, rate) = worse.best_pool;
    let resized = (low > 0.0 && rate > better.rate).then(|| {
        let pool = counted(connections, "connection");
        format!(" But with {pool}, {worse_name} takes {} a second.", rounded(rate))
    });
    verdict + &pool.unwrap_or_default() + &resized.unwrap_or_default()
}

fn of_pool(capacity: &Capacity, has_today: bool) -> Option<String> {
    let Capacity { connections, best_pool: (size, rate), .. } = *capacity;
    let (own_rate, pool) = (capacity.rate_with_own_connections(), counted(size, "connection"));
    let own = if has_today { "today's" } else { "the scenario's" };
    match capacity.own_rate {
        _ if capacity.is_pool_sought => {
            Some(format!(" That is with the pooler's best pool, of {pool}."))
        }
        Some(_) if size != connections => Some(format!(
            " That is with its best pool, of {pool}. With {own} {connections}, it takes {} a second.",
            rounded(own_rate)
        )),
        _ => (rate > POOL_GAIN_MIN * capacity.rate).then(|| match size == connections {
            true => format!(" With {own} {pool}, it takes {}.", rounded(rate)),
            false => {
                format!(" A pool of {pool} in place of {connections} would take {}.", rounded(rate))
            }
        }),
    }
}
