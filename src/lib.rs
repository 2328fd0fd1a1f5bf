//! x
#![allow(dead_code, missing_docs)]
mod input;
mod machine_file;
#[cfg(test)]
mod microbenchmarks;
