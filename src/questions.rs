//! What users ask beyond a sweep. None of these calls another.

pub mod calibration;
pub mod capacity;
pub mod explanation;
pub mod map;
pub mod matching;
pub mod validation;
