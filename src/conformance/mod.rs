//! The conformance kit: the specification's rules, its schemas and cases, and three runners.
//!
//! [`check`] grades a package, [`test_reader`] a verifier and [`test_exporter`] an exporter. A
//! failure of what is tested is part of the [`Report`]. So is a command that cannot be started. An
//! error means that there was nothing to test, or that the run was cancelled.

mod cases;
mod check;
mod compare;
mod exporter;
mod filter;
mod junit;
mod process;
mod reader;
mod report;
mod spec;
mod suite;

pub use cases::{Case, Expect, exporter_cases, reader_cases};
pub use check::{CheckOptions, check};
pub use exporter::test_exporter;
pub use filter::Filter;
pub use reader::{ReaderOptions, test_reader};
pub use report::{Problem, Report, Status, Verdict};
pub use spec::{Level, Rule, rules, schema, schema_names};
pub use suite::SuiteOptions;
