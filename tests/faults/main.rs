//! A target is wholly old or wholly new, whatever goes wrong and whenever.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod limits;
mod live;
mod open_files;
mod races;
mod scenario;
mod steps;
