//! Every test of the binary and the public library. They are one program, which links once.

mod backup;
mod conformance;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod faults;
mod handoffs;
mod http;
mod layout;
#[cfg(unix)]
mod manual;
mod mcp;
mod migration;
#[cfg(unix)]
mod pages;
#[cfg(unix)]
mod projects;
mod records;
mod repository;
mod sealing;
mod search;
mod sharing;
mod support;
mod sync;
