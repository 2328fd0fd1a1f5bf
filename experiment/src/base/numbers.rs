//! Numbers as people read them.

use std::borrow::Borrow;

/// `218,749`, and two decimals for a rate under 100.
pub fn grouped(value: f64) -> String {
    if value < 100.0 && value.fract() != 0.0 {
        return format!("{value:.2}");
    }
    let digits = format!("{value:.0}");
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 client`, or `1,024 clients`.
pub fn counted(count: u32, unit: &str) -> String {
    format!("{} {unit}{}", grouped(count.into()), if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(names: &[impl Borrow<str>]) -> String {
    match names {
        [earlier @ .., last] if !earlier.is_empty() => {
            format!("{} and {}", earlier.join(", "), last.borrow())
        }
        _ => names.concat(),
    }
}

/// Rounded to so many digits, with no exponent and no trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    rounded(value, digits).to_string()
}

/// To so many significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// `+4.2%`, with more decimals for a change that would otherwise read as zero.
pub fn signed_percent(share: f64) -> String {
    let percent = share * 100.0;
    let decimals = match percent.abs() {
        0.0 | 0.095.. => 1,
        0.0095.. => 2,
        _ => 3,
    };
    format!("{:+.decimals$}%", in_percent(share, decimals))
}

/// Rounded to so many decimals. A loss that rounds to nothing has no sign.
pub fn in_percent(share: f64, decimals: usize) -> f64 {
    format!("{:.decimals$}", 100.0 * share).parse().map_or(share, |percent: f64| percent + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        let shown = [0.0, 41.256, 999.6, 218_749.0, 3_809_664.4].map(grouped);
        assert_eq!(shown, ["0", "41.26", "1,000", "218,749", "3,809,664"]);
    }

    #[test]
    fn a_small_change_keeps_a_digit() {
        assert_eq!(
            [0.042, -0.0003, 0.00002, 0.0, -0.0, -1e-9].map(signed_percent),
            ["+4.2%", "-0.03%", "+0.002%", "+0.0%", "+0.0%", "+0.000%"]
        );
    }
}
