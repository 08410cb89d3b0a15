//! `include_dir!` builds these folders into the library, and cannot tell Cargo when a file is added.

fn main() {
    for folder in ["spec", "schemas", "conformance/cases", "conformance/exporter"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
