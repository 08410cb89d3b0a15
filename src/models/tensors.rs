//! Reads tensors from a safetensors file, without holding the file in memory.

use std::io::Read;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::unusable;
use crate::io::{Span, files};
use crate::{At, Result};

pub(super) struct Tensors {
    path: PathBuf,
    metadata: Metadata,
    data: Span,
}

impl Tensors {
    pub(super) fn open(path: &Path) -> Result<Self> {
        const MOST_HEADER_BYTES: u64 = 16 << 20;
        let mut data = files::open_regular(path).and_then(Span::of).at(path)?;
        let mut size = [0; 8];
        let size = data.read_exact(&mut size).map_or(u64::MAX, |()| u64::from_le_bytes(size));
        if size > data.len().min(MOST_HEADER_BYTES) {
            return Err(unusable(path, "it is not a safetensors file"));
        }
        let mut header = vec![0; size as usize];
        data.read_exact(&mut header).at(path)?;
        let metadata: Metadata = serde_json::from_slice(&header).map_err(|error| unusable(path, error))?;
        if metadata.data_len() as u64 != data.len() {
            return Err(unusable(path, "the file does not have the size that its header gives"));
        }
        Ok(Self { path: path.to_owned(), metadata, data })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.metadata.info(name).is_some()
    }

    pub(super) fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.metadata.info(name).ok_or_else(|| unusable(&self.path, format!("it has no tensor {name}")))
    }

    /// The rows and columns of a matrix, neither of which is zero.
    pub(super) fn matrix_shape(&self, name: &str) -> Result<[usize; 2]> {
        match self.info(name)?.shape[..] {
            [rows, columns] if rows > 0 && columns > 0 => Ok([rows, columns]),
            _ => Err(unusable(&self.path, format!("{name} is not a matrix"))),
        }
    }

    pub(super) fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        let (start, end) = self.info(name)?.data_offsets;
        self.read(start, end - start)
    }

    /// All values of a tensor, which must have `count` of them.
    pub(super) fn floats(&self, name: &str, count: usize) -> Result<Vec<f32>> {
        let values = self.to_floats(name, &self.bytes(name)?)?;
        if values.len() != count {
            return Err(unusable(&self.path, format!("{name} has {} values, not {count}", values.len())));
        }
        Ok(values)
    }

    /// One row of a matrix, or one value of a list. A text needs few rows of a large table.
    pub(super) fn row(&self, name: &str, row: usize) -> Result<Vec<f32>> {
        let TensorInfo { shape, data_offsets: (start, end), .. } = self.info(name)?;
        let Some(rows) = shape.first().filter(|&&rows| row < rows) else {
            return Err(unusable(&self.path, format!("{name} has no row {row}, which the tokenizer asks for")));
        };
        let size = (end - start) / rows;
        self.to_floats(name, &self.read(start + row * size, size)?)
    }

    fn read(&self, start: usize, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.data.part(start as u64, size as u64).read_exact(&mut bytes).at(&self.path)?;
        Ok(bytes)
    }

    fn to_floats(&self, name: &str, bytes: &[u8]) -> Result<Vec<f32>> {
        fn convert<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
        }
        Ok(match self.info(name)?.dtype {
            Dtype::F32 => convert(bytes, f32::from_le_bytes),
            Dtype::F64 => convert(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
            Dtype::F16 => convert(bytes, |bytes| half::f16::from_le_bytes(bytes).to_f32()),
            Dtype::BF16 => convert(bytes, |bytes| half::bf16::from_le_bytes(bytes).to_f32()),
            Dtype::I8 => convert(bytes, |bytes| i8::from_le_bytes(bytes).into()),
            Dtype::I32 => convert(bytes, |bytes| i32::from_le_bytes(bytes) as f32),
            Dtype::I64 => convert(bytes, |bytes| i64::from_le_bytes(bytes) as f32),
            other => return Err(unusable(&self.path, format!("{name} has values of type {other}"))),
        })
    }
}

/// A tensor that is to be written.
pub(super) struct Tensor {
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl safetensors::View for Tensor {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> std::borrow::Cow<'_, [u8]> {
        self.bytes.as_slice().into()
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}
