//! The unit in a column's heading, as the factor that turns its cells into plain counts and rates.

/// Lower-case words, numbers and signs. Brackets and other punctuation only set them apart.
pub(super) fn words(heading: &str) -> Vec<String> {
    const SPELLINGS: [(&str, &str); 11] = [
        ("s^-1", "/s"),
        ("s⁻¹", "/s"),
        ("10^3", "1000"),
        ("10³", "1000"),
        ("10^6", "1000000"),
        ("10⁶", "1000000"),
        (",000", "000"),
        ("'000", " thousand"),
        ("×", " x"),
        ("/", " / "),
        ("%", " % "),
    ];
    let spelt = SPELLINGS.iter().fold(heading.to_lowercase(), |text, it| text.replace(it.0, it.1));
    let words = spelt.split(|c: char| !c.is_alphanumeric() && !"/%".contains(c));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Of a count, such as `(connections)`. Nothing if it is not understood.
pub(super) fn of_count(unit: &[String]) -> Option<f64> {
    const PLAIN: &str = "n nr number count qty pcs total of c j client clients conn conns \
        connection connections session sessions user users backends processes threads factor";
    let factor = |word: &String| if is_among(word, PLAIN) { Some(1.0) } else { multiple(word) };
    unit.iter().map(factor).product()
}

/// Of transactions a second, such as `(k tx/min)`. Nothing if it is not understood.
pub(super) fn of_rate(unit: &[String]) -> Option<f64> {
    Rate::read(unit).map(|rate| rate.factor())
}

/// Of a heading that is nothing but a unit. It must name both what is counted and the period.
pub(super) fn of_rate_alone(heading: &[String]) -> Option<f64> {
    let rate = Rate::read(heading)?;
    (rate.names_transactions && rate.seconds.is_some()).then(|| rate.factor())
}

struct Rate {
    multiple: f64,
    names_transactions: bool,
    seconds: Option<f64>,
}

impl Rate {
    fn read(unit: &[String]) -> Option<Rate> {
        const TRANSACTIONS: &str = "t tx txs txn txns trx trans transaction transactions \
            transaktionen xact xacts commits op ops operations req reqs requests events";
        const WORDS_OF_NO_WEIGHT: &str = "in of x n 1 higher more is better";
        let mut rate = Rate { multiple: 1.0, names_transactions: false, seconds: None };
        let mut words = unit.iter().flat_map(|word| spelt_out(word));
        while let Some(word) = words.next() {
            if is_among(word, "/ per") {
                let seconds = seconds_in(words.next()?)?;
                if rate.seconds.replace(seconds).is_some_and(|earlier| earlier != seconds) {
                    return None;
                }
            } else if is_among(word, TRANSACTIONS) {
                rate.names_transactions = true;
            } else if !is_among(word, WORDS_OF_NO_WEIGHT) {
                rate.multiple *= multiple(word)?;
            }
        }
        Some(rate)
    }

    fn factor(&self) -> f64 {
        self.multiple / self.seconds.unwrap_or(1.0)
    }
}

/// `ktpm` is `k tx / min`.
fn spelt_out(word: &str) -> Vec<&str> {
    let (prefix, rest) = match word.split_at_checked(1) {
        Some((prefix @ ("k" | "m"), rest)) if rest.starts_with(['t', 'o']) => (Some(prefix), rest),
        _ => (None, word),
    };
    let meaning = match rest {
        "tps" => vec!["tx", "/", "s"],
        "tpm" => vec!["tx", "/", "min"],
        "tph" => vec!["tx", "/", "h"],
        "hz" => vec!["/", "s"],
        _ => vec![rest],
    };
    prefix.into_iter().chain(meaning).collect()
}

fn multiple(word: &str) -> Option<f64> {
    match word.trim_start_matches('x') {
        "k" | "kilo" | "thousand" | "thousands" | "1000" | "1000s" | "000s" | "1e3" => Some(1e3),
        "m" | "million" | "millions" | "1000000" | "1e6" => Some(1e6),
        _ => None,
    }
}

fn seconds_in(period: &str) -> Option<f64> {
    match period {
        "ms" | "millisecond" => Some(1e-3),
        "s" | "sec" | "secs" | "sek" | "second" => Some(1.0),
        "min" | "minute" => Some(60.0),
        "h" | "hr" | "hour" => Some(3600.0),
        _ => None,
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}
