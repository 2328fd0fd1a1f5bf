//! Every reader of users' files, under libFuzzer.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    pgcurve_observe::fuzzing::read_as_every_kind(bytes);
});
