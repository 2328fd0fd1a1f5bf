//! Every reader of users' files, under libFuzzer.

#![no_main]

#[path = "../observe/tests/readers/every_kind.rs"]
mod every_kind;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    every_kind::read_as_every_kind(bytes);
});
