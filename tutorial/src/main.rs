//! pgcurve, with one more algorithm.

mod csn;

fn main() -> std::process::ExitCode {
    pgcurve::main_with(&[&csn::PLUGIN])
}
