//! Tiny models that know a few topics, so that the tests need no download.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// The words of one topic mean the same, and every other word means nothing.
const TOPICS: [&str; 8] = [
    "car automobile vehicle",
    "physician medic clinic",
    "holiday vacation leave",
    "invoice bill payment",
    "cat kitten feline",
    "laptop computer notebook",
    "lunch meal canteen",
    "password passphrase login",
];
const MARKS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];
pub const WIDTH: usize = 32;
const POSITIONS: usize = 256;

type Tensors = Vec<(String, Vec<usize>, Vec<f32>)>;

/// Each token, with its topic.
fn vocabulary() -> Vec<(&'static str, Option<usize>)> {
    let words =
        TOPICS.iter().enumerate().flat_map(|(topic, words)| words.split(' ').map(move |word| (word, Some(topic))));
    MARKS.into_iter().map(|mark| (mark, None)).chain(words).collect()
}

/// `shift` moves the topics to other values, as another model would have them.
fn table(name: &str, shift: usize) -> (String, Vec<usize>, Vec<f32>) {
    let row = |(_, topic): (_, Option<usize>)| {
        (0..WIDTH).map(move |at| f32::from(topic.is_some_and(|topic| at == topic + shift)))
    };
    (name.into(), vec![vocabulary().len(), WIDTH], vocabulary().into_iter().flat_map(row).collect())
}

fn write(sandbox: &Sandbox, folder: &str, config: Value, tensors: Tensors) {
    let vocab = Value::from_iter(vocabulary().into_iter().zip(0..).map(|((token, _), id)| (token, id)));
    let tokenizer = json!({
        "version": "1.0", "truncation": null, "padding": null, "added_tokens": [], "decoder": null,
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocab},
    });
    let bytes = Vec::from_iter(
        tensors.iter().map(|(.., values)| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()))),
    );
    let views = tensors
        .iter()
        .zip(&bytes)
        .map(|((name, shape, _), bytes)| (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap()));
    sandbox.write(&format!("{folder}/model.safetensors"), safetensors::serialize(views, None).unwrap());
    sandbox.write(&format!("{folder}/tokenizer.json"), tokenizer.to_string());
    sandbox.write(&format!("{folder}/config.json"), config.to_string());
}

/// As HotMem 0.2.6 wants one.
pub fn write_model2vec(sandbox: &Sandbox, folder: &str) {
    write(sandbox, folder, json!({"normalize": true}), vec![table("embeddings", 0)]);
    sandbox.write(&format!("{folder}/hotmem-model.json"), r#"{"model": "topics", "revision": "1"}"#);
}

fn filled(name: &str, shape: &[usize], value: f32) -> (String, Vec<usize>, Vec<f32>) {
    (name.into(), shape.to_vec(), vec![value; shape.iter().product()])
}

/// Its one layer changes nothing, so a text means the sum of its topics.
fn bert(shift: usize) -> (Value, Tensors) {
    let mut tensors = vec![
        table("embeddings.word_embeddings.weight", shift),
        filled("embeddings.position_embeddings.weight", &[POSITIONS, WIDTH], 0.0),
        filled("embeddings.token_type_embeddings.weight", &[2, WIDTH], 0.0),
    ];
    for name in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        tensors.push(filled(&format!("{name}.LayerNorm.weight"), &[WIDTH], 1.0));
        tensors.push(filled(&format!("{name}.LayerNorm.bias"), &[WIDTH], 0.0));
    }
    let dense = "attention.self.query attention.self.key attention.self.value attention.output.dense intermediate.dense output.dense";
    for name in dense.split(' ') {
        tensors.push(filled(&format!("encoder.layer.0.{name}.weight"), &[WIDTH, WIDTH], 0.0));
        tensors.push(filled(&format!("encoder.layer.0.{name}.bias"), &[WIDTH], 0.0));
    }
    let config = json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1,
        "num_attention_heads": 2, "max_position_embeddings": POSITIONS, "layer_norm_eps": 1e-12,
    });
    (config, tensors)
}

pub fn write_bert(sandbox: &Sandbox, folder: &str, shift: usize) {
    let (config, tensors) = bert(shift);
    write(sandbox, folder, config, tensors);
}

/// It gives every pair this logit.
pub fn write_cross_encoder(sandbox: &Sandbox, folder: &str, logit: f32) {
    let (mut config, mut tensors) = bert(0);
    config["architectures"] = json!(["BertForSequenceClassification"]);
    tensors.extend([filled("pooler.dense.weight", &[WIDTH, WIDTH], 0.0), filled("pooler.dense.bias", &[WIDTH], 0.0)]);
    tensors.iter_mut().for_each(|(name, ..)| name.insert_str(0, "bert."));
    tensors.extend([filled("classifier.weight", &[1, WIDTH], 0.0), filled("classifier.bias", &[1], logit)]);
    write(sandbox, folder, config, tensors);
}
