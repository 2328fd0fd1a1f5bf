//! The `pgcurve` command.

fn main() -> std::process::ExitCode {
    pgcurve::main()
}
