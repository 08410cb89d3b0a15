//! The library's public modules. They hold no code, and name what users get from the layers below.

pub mod handoffs;
pub mod memories;
pub mod migration;
pub mod projects;
pub mod records;
pub mod sealing;
pub mod sync;
