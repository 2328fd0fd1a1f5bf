//! pgbench's expressions. A value that only the server knows is `None`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use pgcurve_sim::{Stream, mix};
use sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
    Value, visit_expressions,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Name;

/// The parser's tree of a longer one could be too deep for the stack.
const CHARACTERS_MAX: usize = 2000;

const FUNCTIONS: &str = "abs debug double exp greatest hash hash_fnv1a hash_murmur2 int least ln mod \
    permute pi pow power random random_exponential random_gaussian random_zipfian sqrt";

/// pgbench divides two integers as integers. Its booleans are 0 and 1 here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i64),
    Real(f64),
}

use Number::{Real, Whole};

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Whole(value) => value as f64,
            Real(value) => value,
        }
    }

    pub fn whole(self) -> i64 {
        match self {
            Whole(value) => value,
            Real(value) => value.round() as i64,
        }
    }
}

pub(super) fn parse(text: &str) -> Option<Expr> {
    let text = Some(text).filter(|it| it.len() <= CHARACTERS_MAX)?;
    let mut parser = Parser::new(&PostgreSqlDialect {}).try_with_sql(text).ok()?;
    parser.parse_expr().ok().filter(|_| parser.peek_token().token == Token::EOF)
}

/// The first that pgbench does not have.
pub(super) fn unknown_function(expression: &Expr) -> Option<String> {
    let found = visit_expressions(expression, |part| match part {
        Expr::Function(function) => Some(Name::of(&function.name).table)
            .filter(|name| !FUNCTIONS.split_whitespace().any(|known| known == name))
            .map_or(ControlFlow::Continue(()), ControlFlow::Break),
        _ => ControlFlow::Continue(()),
    });
    found.break_value()
}

pub(super) struct Evaluator {
    /// By name, with its colon.
    pub variables: BTreeMap<String, Number>,
    pub random: Stream,
    /// Whether a condition holds that hangs on what the server returns.
    pub guess: bool,
    /// A condition has hung on what the server returns.
    pub has_guessed: bool,
}

impl Evaluator {
    /// What is not known is taken to hold.
    pub fn holds(&mut self, condition: &Expr) -> bool {
        let value = self.value(condition);
        self.has_guessed |= value.is_none();
        value.map_or(self.guess, |it| it.real() != 0.0)
    }

    pub fn value(&mut self, expression: &Expr) -> Option<Number> {
        let truth = |is_so: bool| Some(Whole(is_so.into()));
        match expression {
            Expr::Nested(inner) => self.value(inner),
            Expr::Value(value) => match &value.value {
                Value::Number(digits, _) => {
                    digits.parse().map(Whole).or(digits.parse().map(Real)).ok()
                }
                Value::Boolean(is_so) => truth(*is_so),
                Value::Placeholder(name) => self.variables.get(name).copied(),
                _ => None,
            },
            Expr::UnaryOp { op: UnaryOperator::Not, expr } | Expr::IsFalse(expr) => {
                truth(self.value(expr)?.real() == 0.0)
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                combined(Whole(0), &BinaryOperator::Minus, self.value(expr)?)
            }
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } | Expr::IsTrue(expr) => {
                self.value(expr)
            }
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                truth(self.holds(left) && self.holds(right))
            }
            Expr::BinaryOp { left, op: BinaryOperator::Or, right } => {
                truth(self.holds(left) || self.holds(right))
            }
            Expr::BinaryOp { left, op, right } => {
                combined(self.value(left)?, op, self.value(right)?)
            }
            Expr::Case { operand: None, conditions, else_result, .. } => {
                let chosen =
                    conditions.iter().find(|CaseWhen { condition, .. }| self.holds(condition));
                self.value(chosen.map(|it| &it.result).or(else_result.as_deref())?)
            }
            Expr::Function(function) => {
                let FunctionArguments::List(list) = &function.args else { return None };
                let value = |argument: &FunctionArg| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(it)) => self.value(it),
                    _ => None,
                };
                let arguments = list.args.iter().map(value).collect::<Option<Vec<Number>>>()?;
                self.call(&Name::of(&function.name).table, &arguments)
            }
            _ => None,
        }
    }

    fn call(&mut self, function: &str, arguments: &[Number]) -> Option<Number> {
        let by_size = |a: &Number, b: &Number| a.real().total_cmp(&b.real());
        let hash = |value: Number| mix(0, value.whole() as u64);
        Some(match (function, arguments) {
            ("abs", &[Whole(value)]) => Whole(value.saturating_abs()),
            ("abs", &[Real(value)]) => Real(value.abs()),
            ("debug", &[value]) => value,
            ("double", &[value]) => Real(value.real()),
            ("int", &[value]) => Whole(value.whole()),
            ("sqrt", &[value]) => Real(value.real().sqrt()),
            ("exp", &[value]) => Real(libm::exp(value.real())),
            ("ln", &[value]) => Real(libm::log(value.real())),
            ("pi", []) => Real(std::f64::consts::PI),
            ("pow" | "power", &[base, exponent]) => Real(libm::pow(base.real(), exponent.real())),
            ("mod", &[one, other]) => combined(one, &BinaryOperator::Modulo, other)?,
            ("least", _) => arguments.iter().copied().min_by(by_size)?,
            ("greatest", _) => arguments.iter().copied().max_by(by_size)?,
            // Any scattering does, since only how often two keys meet is used.
            ("hash" | "hash_murmur2" | "hash_fnv1a", &[value, ..]) => Whole(hash(value) as i64),
            ("permute", &[value, size, ..]) => {
                Whole(hash(value).checked_rem(size.whole() as u64)? as i64)
            }
            (_, &[low, high, ref shape @ ..]) => {
                let count =
                    high.whole().checked_sub(low.whole())?.checked_add(1).filter(|&it| it > 0)?;
                let place = self.draw(function, count as f64, shape.first().map(|it| it.real()))?;
                Whole(low.whole() + (place as i64).min(count - 1))
            }
            _ => return None,
        })
    }

    /// One of `count` places, from 0.
    fn draw(&mut self, distribution: &str, count: f64, parameter: Option<f64>) -> Option<f64> {
        let mut open = || 1.0 - self.random.uniform();
        match (distribution, parameter) {
            ("random", None) => Some(count * (1.0 - open())),
            ("random_exponential", Some(steepness @ 1e-9..)) => {
                let cut = libm::exp(-steepness);
                Some(count * -libm::log(cut + (1.0 - cut) * open()) / steepness)
            }
            ("random_gaussian", Some(reach @ 2.0..)) => {
                let mut normal = || {
                    (-2.0 * libm::log(open())).sqrt() * libm::sin(std::f64::consts::TAU * open())
                };
                let within = std::iter::repeat_with(&mut normal).find(|it| it.abs() < reach)?;
                Some(count * (within + reach) / (2.0 * reach))
            }
            // Devroye's rejection method.
            ("random_zipfian", Some(power @ 1.001..=1000.0)) => loop {
                let rank = libm::pow(open(), -1.0 / (power - 1.0)).floor();
                let (step, first) =
                    (libm::pow(1.0 + 1.0 / rank, power - 1.0), libm::pow(2.0, power - 1.0));
                if rank <= count && open() * rank * (step - 1.0) / (first - 1.0) <= step / first {
                    return Some(rank - 1.0);
                }
            },
            _ => None,
        }
    }
}

fn combined(one: Number, operator: &BinaryOperator, other: Number) -> Option<Number> {
    use BinaryOperator as Op;
    let (a, b) = (one.real(), other.real());
    Some(match (operator, one, other) {
        (Op::Plus, Whole(a), Whole(b)) => Whole(a.checked_add(b)?),
        (Op::Minus, Whole(a), Whole(b)) => Whole(a.checked_sub(b)?),
        (Op::Multiply, Whole(a), Whole(b)) => Whole(a.checked_mul(b)?),
        (Op::Divide, Whole(a), Whole(b)) => Whole(a.checked_div(b)?),
        (Op::Plus, ..) => Real(a + b),
        (Op::Minus, ..) => Real(a - b),
        (Op::Multiply, ..) => Real(a * b),
        (Op::Divide, ..) => Real(a / b),
        (Op::Modulo, ..) => Whole(one.whole().checked_rem(other.whole())?),
        (Op::BitwiseAnd, ..) => Whole(one.whole() & other.whole()),
        (Op::BitwiseOr, ..) => Whole(one.whole() | other.whole()),
        (Op::PGBitwiseXor, ..) => Whole(one.whole() ^ other.whole()),
        (Op::PGBitwiseShiftLeft, ..) => Whole(one.whole().wrapping_shl(other.whole() as u32)),
        (Op::PGBitwiseShiftRight, ..) => Whole(one.whole().wrapping_shr(other.whole() as u32)),
        (Op::Eq, ..) => Whole((a == b).into()),
        (Op::NotEq, ..) => Whole((a != b).into()),
        (Op::Lt, ..) => Whole((a < b).into()),
        (Op::LtEq, ..) => Whole((a <= b).into()),
        (Op::Gt, ..) => Whole((a > b).into()),
        (Op::GtEq, ..) => Whole((a >= b).into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str, count: usize) -> Vec<f64> {
        let variables = BTreeMap::from([(":scale".to_owned(), Whole(3))]);
        let mut evaluator = Evaluator {
            variables,
            random: Stream::new(1, "test", 0),
            guess: true,
            has_guessed: false,
        };
        let expression = parse(text).unwrap();
        (0..count).filter_map(|_| evaluator.value(&expression)).map(Number::real).collect()
    }

    #[test]
    fn arithmetic_is_that_of_pgbench() {
        let cases = [
            ("7 / 2 + 10 * :scale % 4", 5.0),
            ("7 / 2.0", 3.5),
            ("CASE WHEN :scale > 2 AND NOT false THEN least(4, 9) ELSE 1 END", 4.0),
            ("-(1 << 3) + abs(-2)", -6.0),
        ];
        for (text, value) in cases {
            assert_eq!(values(text, 1), [value], "{text}");
        }
        assert!(values("1 / 0", 1).is_empty() && values(":unset + 1", 1).is_empty());
    }

    #[test]
    fn each_distribution_has_the_shares_that_its_formula_gives() {
        let share = |text: &str, low: f64, high: f64| {
            values(text, 4000).iter().filter(|it| (low..=high).contains(it)).count() as f64 / 4000.0
        };
        let shares = [
            (share("random(1, 10)", 10.0, 10.0), 0.1),
            // 1 / zeta(2).
            (share("random_zipfian(1, 100000, 2)", 1.0, 1.0), 0.608),
            (share("random_exponential(1, 100, 10)", 1.0, 10.0), 0.632),
            (share("random_gaussian(1, 800, 4)", 301.0, 500.0), 0.683),
        ];
        assert!(shares.iter().all(|(found, right)| (found - right).abs() < 0.025), "{shares:?}");
    }
}
