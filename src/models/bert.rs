//! The BERT encoder, on rten's kernels. The tokens of a batch lie end to end, so there is no padding.

use std::ops::Range;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use serde::{Deserialize, Serialize};

use super::linear::{self, Input, Linear};
use super::simd::{dot, vectorised};
use super::tensors::{Tensor, Tensors};
use super::unusable;
use crate::Result;

const WORDS: &str = "embeddings.word_embeddings.weight";
const POSITIONS: &str = "embeddings.position_embeddings.weight";
const TYPES: &str = "embeddings.token_type_embeddings.weight";

/// The keys of `config.json` that the encoder needs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    layer_norm_eps: f32,
}

/// How the states of a text's tokens become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Pooling {
    Mean,
    First,
}

/// A text, or a pair of texts.
pub(super) struct Tokens {
    pub(super) ids: Vec<u32>,
    /// For each token, which text of a pair it is in.
    pub(super) types: Vec<u8>,
}

pub(super) struct Bert {
    config: Config,
    tensors: Tensors,
    positions: Vec<f32>,
    types: Vec<f32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    /// Of the queries, keys and values.
    projections: [Linear; 3],
    attended: Linear,
    attended_norm: LayerNorm,
    up: Linear,
    down: Linear,
    norm: LayerNorm,
}

struct LayerNorm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

/// The tensors of a published model as [`Bert::load`] reads them, with the dense layers in 8 bits.
pub(super) fn prepare(published: &Tensors) -> Result<Vec<(String, Tensor)>> {
    let mut prepared = Vec::new();
    for original in published.names() {
        let (name, info) = (original.strip_prefix("bert.").unwrap_or(&original), published.info(&original)?);
        if name.starts_with("encoder.") && info.shape.len() == 2 {
            let [weights, scales] = linear::prepare(published, &original)?;
            prepared.extend([(name.to_owned(), weights), (format!("{name}.scale"), scales)]);
        } else {
            let tensor = Tensor { dtype: info.dtype, shape: info.shape.clone(), bytes: published.bytes(&original)? };
            prepared.push((name.to_owned(), tensor));
        }
    }
    Ok(prepared)
}

impl Bert {
    pub(super) fn load(config: &Config, tensors: Tensors) -> Result<Self> {
        let &Config { hidden_size: width, intermediate_size: inner, num_attention_heads: heads, .. } = config;
        let ([_, word_width], [positions, _]) = (tensors.matrix_shape(WORDS)?, tensors.matrix_shape(POSITIONS)?);
        if word_width != width || !width.is_multiple_of(heads) || positions != config.max_position_embeddings {
            return Err(unusable(tensors.path(), "the tensors do not have the sizes that config.json gives"));
        }
        let norm = |name: &str| -> Result<LayerNorm> {
            let part = |part| tensors.floats(&format!("{name}.LayerNorm.{part}"), width);
            Ok(LayerNorm { weight: part("weight")?, bias: part("bias")?, epsilon: config.layer_norm_eps })
        };
        let layer = |number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            let linear = |part: &str, inputs, outputs| Linear::load(&tensors, &name(part), inputs, outputs);
            let projection = |part| linear(&format!("attention.self.{part}"), width, width);
            Ok(Layer {
                projections: [projection("query")?, projection("key")?, projection("value")?],
                attended: linear("attention.output.dense", width, width)?,
                attended_norm: norm(&name("attention.output"))?,
                up: linear("intermediate.dense", width, inner)?,
                down: linear("output.dense", inner, width)?,
                norm: norm(&name("output"))?,
            })
        };
        Ok(Self {
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            norm: norm("embeddings")?,
            positions: tensors.floats(POSITIONS, positions * width)?,
            types: tensors.floats(TYPES, tensors.matrix_shape(TYPES)?[0] * width)?,
            config: config.clone(),
            tensors,
        })
    }

    pub(super) fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// One vector for each text, one after the other.
    pub(super) fn encode(&self, texts: &[Tokens], pooling: Pooling) -> Result<Vec<f32>> {
        let (width, mut input) = (self.config.hidden_size, Input::default());
        let (mut states, mut spans) = self.look_up(texts)?;
        let [mut context, mut inner, mut change] = [const { Vec::new() }; 3];
        let mut projected = [const { Vec::new() }; 3];
        for (number, layer) in (1..).zip(&self.layers) {
            input.set(&states, width);
            for (projection, output) in layer.projections.iter().zip(&mut projected) {
                projection.apply(&mut input, output);
            }
            context.resize(states.len(), 0.0);
            spans.iter().for_each(|span| self.attend(&projected, span, &mut context));
            if pooling == Pooling::First && number == self.layers.len() {
                // Nothing reads the other tokens any more.
                let firsts = |all: &[f32]| spans.iter().flat_map(|span| &all[span.start..][..width]).copied().collect();
                (states, context) = (firsts(&states), firsts(&context));
                spans = (0..spans.len()).map(|text| text * width..(text + 1) * width).collect();
            }
            layer.attended.apply(input.set(&context, width), &mut change);
            layer.attended_norm.add_and_apply(&mut states, &change);
            layer.up.apply(input.set(&states, width), &mut inner);
            Gelu {}.map_mut(&mut inner);
            layer.down.apply(input.set(&inner, self.config.intermediate_size), &mut change);
            layer.norm.add_and_apply(&mut states, &change);
        }

        let mut pooled = vec![0.0; spans.len() * width];
        for (vector, span) in pooled.chunks_mut(width).zip(spans) {
            let count = if pooling == Pooling::Mean { span.len() / width } else { 1 };
            for state in states[span].chunks(width).take(count) {
                vector.iter_mut().zip(state).for_each(|(mean, value)| *mean += value / count as f32);
            }
        }
        Ok(pooled)
    }

    /// The first state of every token, and where each text's states are.
    fn look_up(&self, texts: &[Tokens]) -> Result<(Vec<f32>, Vec<Range<usize>>)> {
        let (width, mut states, mut places, mut spans) = (self.config.hidden_size, Vec::new(), Vec::new(), Vec::new());
        for Tokens { ids, types } in texts {
            let start = states.len();
            for (index, (&id, position)) in ids.iter().zip(self.positions.chunks(width)).enumerate() {
                let kind = self.types.chunks(width).nth(types.get(index).map_or(0, |&kind| kind.into()));
                states.extend(self.tensors.row(WORDS, id as usize)?);
                places.extend(position.iter().zip(kind.unwrap_or(&self.types)).map(|(position, kind)| position + kind));
            }
            if states.len() == start {
                return Err(unusable(self.tensors.path(), "the tokenizer does not mark the start of a text"));
            }
            spans.push(start..states.len());
        }
        self.norm.add_and_apply(&mut states, &places);
        Ok((states, spans))
    }

    /// Self-attention within the text at `span`.
    fn attend(&self, projected: &[Vec<f32>; 3], span: &Range<usize>, context: &mut [f32]) {
        const SIZES: &str = "the sizes follow from the number of tokens";
        let (width, heads, gemm) =
            (self.config.hidden_size, self.config.num_attention_heads, GemmExecutor::<f32>::new());
        let (tokens, head_width) = (span.len() / width, width / heads);
        let by_head =
            projected.each_ref().map(|all| NdTensorView::from_data([tokens, heads, head_width], &all[span.clone()]));
        let (mut weights, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * head_width]);
        for head in 0..heads {
            let [queries, keys, values] = by_head.each_ref().map(|all| all.slice((.., head, ..)));
            let scaled = GemmOptions { alpha: (head_width as f32).sqrt().recip(), ..Default::default() };
            let (queries, keys) = (GemmInputA::Unpacked(queries), GemmInputB::Unpacked(keys.transposed()));
            gemm.gemm(&mut weights, queries, keys, scaled).expect(SIZES);
            for row in weights.chunks_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let shares = GemmInputA::Unpacked(NdTensorView::from_data([tokens, tokens], weights.as_slice()));
            gemm.gemm(&mut mixed, shares, GemmInputB::Unpacked(values), Default::default()).expect(SIZES);
            for (row, part) in context[span.clone()].chunks_mut(width).zip(mixed.chunks(head_width)) {
                row[head * head_width..][..head_width].copy_from_slice(part);
            }
        }
    }
}

impl LayerNorm {
    fn add_and_apply(&self, states: &mut [f32], change: &[f32]) {
        vectorised(
            #[inline(always)]
            || states.iter_mut().zip(change).for_each(|(state, change)| *state += change),
        );
        let width = self.weight.len();
        for row in states.chunks_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.weight),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// The head of a cross-encoder, which turns the state of the first token into one number.
pub(super) struct Classifier {
    dense: Vec<f32>,
    dense_bias: Vec<f32>,
    weights: Vec<f32>,
    bias: f32,
}

impl Classifier {
    pub(super) fn load(config: &Config, tensors: &Tensors) -> Result<Self> {
        let width = config.hidden_size;
        Ok(Self {
            dense: tensors.floats("pooler.dense.weight", width.saturating_mul(width))?,
            dense_bias: tensors.floats("pooler.dense.bias", width)?,
            weights: tensors.floats("classifier.weight", width)?,
            bias: tensors.floats("classifier.bias", 1)?[0],
        })
    }

    pub(super) fn logit(&self, state: &[f32]) -> f32 {
        let rows = self.dense.chunks(state.len()).zip(&self.dense_bias);
        dot(&Vec::from_iter(rows.map(|(row, bias)| (dot(row, state) + bias).tanh())), &self.weights) + self.bias
    }
}
