//! The state of the devices. The kernel makes the requests.

pub(crate) mod storage;
mod write_back;
