//! The machines that scenarios name.

pub mod machine_file;
