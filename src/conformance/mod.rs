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

pub use self::cases::{Case, Expect, exporter_cases, reader_cases};
pub use self::check::{CheckOptions, check};
pub use self::exporter::test_exporter;
pub use self::filter::Filter;
pub use self::reader::{ReaderOptions, test_reader};
pub use self::report::{Problem, Report, Status, Verdict};
pub use self::spec::{Level, Rule, rules, schema, schema_names};
pub use self::suite::SuiteOptions;
