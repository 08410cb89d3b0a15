//! The native part of the Python module `hotmem_rs`. `hotmem_rs/__init__.pyi` documents each call.

mod call;
mod keywords;
mod records;
mod store;
mod verbs;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::records::{RecordReader, RecordWriter};
    #[pymodule_export]
    use crate::store::Store;
    #[pymodule_export]
    use crate::verbs::{
        backup_check, backup_create, backup_list, backup_prune, backup_restore, diff, export_to, hydrate, import_from,
        inspect, snapshot, sync, sync_conflicts, sync_log, sync_resolve, sync_status, verify,
    };

    #[pymodule_export]
    const VERSION: &str = hotmem::VERSION;
}
