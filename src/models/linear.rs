//! A dense layer that multiplies in 8 bits.
//!
//! Each output has its own scale for the weights, and each token its own for the input. So the
//! vector of a text does not depend on the others in its batch.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_tensor::prelude::*;
use rten_vecmath::MinMax;
use safetensors::Dtype;

use super::simd::{low_byte, quantise, vectorised};
use super::tensors::{Tensor, Tensors};
use super::unusable;
use crate::Result;

type Gemm = GemmExecutor<u8, i8, i32>;

pub(super) struct Linear {
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

/// The input of a layer in 8 bits. One layer after the other uses its buffers.
#[derive(Default)]
pub(super) struct Input {
    codes: Vec<u8>,
    /// For each row, what 1 stands for, and what stands for 0.
    steps: Vec<f32>,
    zeros: Vec<u8>,
    sums: Vec<i32>,
}

impl Input {
    pub(super) fn set(&mut self, values: &[f32], width: usize) -> &mut Self {
        // Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit inputs would overflow.
        let levels = if Gemm::new().may_saturate() { 127.0 } else { 255.0 };
        self.codes.resize(values.len(), 0);
        self.steps.clear();
        self.zeros.clear();
        for (row, codes) in values.chunks(width).zip(self.codes.chunks_mut(width)) {
            let (least, most) = MinMax::new(row).dispatch();
            let (least, most) = (least.min(0.0), most.max(0.0));
            // One level is spare, because the zero is rounded too.
            let step = ((most - least) / (levels - 1.0)).max(f32::MIN_POSITIVE);
            let (factor, zero) = (step.recip(), (-least / step).round());
            vectorised(
                #[inline(always)]
                || {
                    for (code, value) in codes.iter_mut().zip(row) {
                        *code = low_byte(value * factor + zero);
                    }
                },
            );
            self.steps.push(step);
            self.zeros.push(zero as u8);
        }
        self
    }
}

/// The 8-bit weights of a layer, and their scales.
pub(super) fn prepare(tensors: &Tensors, name: &str) -> Result<[Tensor; 2]> {
    let [outputs, inputs] = tensors.matrix_shape(name)?;
    let (weights, mut codes) = (tensors.floats(name, outputs * inputs)?, Vec::new());
    let scales = weights.chunks(inputs).flat_map(|row| quantise(row, &mut codes).to_le_bytes()).collect();
    // With a row for each input, they are quicker to pack.
    let transposed = NdTensorView::from_data([outputs, inputs], codes.as_slice()).transposed().to_vec();
    let bytes = transposed.into_iter().map(i8::cast_unsigned).collect();
    Ok([
        Tensor { dtype: Dtype::I8, shape: vec![inputs, outputs], bytes },
        Tensor { dtype: Dtype::F32, shape: vec![outputs], bytes: scales },
    ])
}

impl Linear {
    /// Reads what [`prepare`] made.
    pub(super) fn load(tensors: &Tensors, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = format!("{name}.weight");
        if tensors.matrix_shape(&weight)? != [inputs, outputs] || tensors.info(&weight)?.dtype != Dtype::I8 {
            return Err(unusable(tensors.path(), format!("{weight} does not have the size that config.json gives")));
        }
        let codes = Vec::from_iter(tensors.bytes(&weight)?.into_iter().map(u8::cast_signed));
        Ok(Self {
            weights: Gemm::new().prepack_b(NdTensorView::from_data([inputs, outputs], codes.as_slice())),
            scales: tensors.floats(&format!("{weight}.scale"), outputs)?,
            bias: tensors.floats(&format!("{name}.bias"), outputs)?,
        })
    }

    /// Fills `output` with a row for each row of `input`.
    pub(super) fn apply(&self, input: &mut Input, output: &mut Vec<f32>) {
        let (gemm, Input { codes, steps, zeros, sums }) = (Gemm::new(), input);
        let (rows, inputs, outputs) = (steps.len(), self.weights.rows(), self.bias.len());
        sums.reserve(rows * outputs);
        let sums = &mut sums.spare_capacity_mut()[..rows * outputs];
        let codes = GemmInputA::Unpacked(NdTensorView::from_data([rows, inputs], codes.as_slice()));
        let options = GemmUninitOptions { a_quant: Some(QuantParams { zero_point: zeros }), ..Default::default() };
        let sums = gemm.gemm_uninit(sums, codes, GemmInputB::Packed(&self.weights), options);
        let sums = sums.expect("the sizes were checked when the layer was loaded");

        output.resize(rows * outputs, 0.0);
        let (scales, bias) = (&self.scales[..outputs], &self.bias[..outputs]);
        for ((row, sums), &mut step) in output.chunks_exact_mut(outputs).zip(sums.chunks_exact(outputs)).zip(steps) {
            vectorised(
                #[inline(always)]
                || {
                    for (((value, &sum), scale), bias) in row.iter_mut().zip(sums).zip(scales).zip(bias) {
                        *value = sum as f32 * step * scale + bias;
                    }
                },
            );
        }
    }
}
