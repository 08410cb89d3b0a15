//! What a model makes of texts that have nothing to do with each other.
//!
//! Cosines have no common scale: unrelated texts have 0.05 with one model and 0.70 with another. So each model is
//! measured on a few sentences when it is installed.

use serde::{Deserialize, Serialize};

use super::Model;
use super::simd::dot;
use crate::Result;

/// Each question is about its own statement, and about no other.
const SAMPLES: [(&str, &str); 12] = [
    ("When is the rent due?", "We pay the landlord on the first of each month."),
    ("Which editor does she use?", "Her code is all written in Vim."),
    ("Why did the build fail?", "The compiler ran out of memory during linking."),
    ("How do I get a refund?", "Customers who return the goods within two weeks get their money back."),
    ("What does he eat for breakfast?", "Every morning he has porridge with honey."),
    ("Who leads the design team?", "The illustrators and typographers report to the art director."),
    ("Where is the spare key?", "A copy for the front door lies under the flower pot."),
    ("Can I bring my dog on the train?", "Pets may travel by rail if they are kept on a lead."),
    ("How tall is the mountain?", "Its summit rises 2,900 metres above the sea."),
    ("What medicine is the patient taking?", "The doctor prescribed two tablets of ibuprofen a day."),
    ("Is the museum open on Mondays?", "The galleries can be visited every day except Sunday."),
    ("What sport do the children play?", "Both kids go to volleyball practice after school."),
];

/// For a model that knows too few of the samples' words to tell them apart.
const LEAST_DEVIATION: f32 = 0.01;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Background {
    /// Of the statements. They steady the statistics of a store with few memories.
    pub(crate) vectors: Vec<Vec<f32>>,
    /// Of the cosine of a question and a statement about something else.
    mean: f32,
    deviation: f32,
}

impl Background {
    pub(super) fn measure(model: &Model) -> Result<Self> {
        let vectors = model.embed_passages(&SAMPLES.map(|(_, statement)| statement))?;
        let mut cosines = Vec::new();
        for (own, (question, _)) in SAMPLES.into_iter().enumerate() {
            let question = model.embed_query(question)?;
            let others = vectors.iter().enumerate().filter(|&(index, _)| index != own);
            cosines.extend(others.map(|(_, statement)| dot(&question, statement)));
        }
        let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
        let variance = cosines.iter().map(|cosine| (cosine - mean).powi(2)).sum::<f32>() / cosines.len() as f32;
        Ok(Self { vectors, mean, deviation: variance.sqrt().max(LEAST_DEVIATION) })
    }

    /// By how many standard deviations a cosine lies above that of unrelated texts.
    pub(crate) fn closeness(&self, cosine: f32) -> f32 {
        (cosine - self.mean) / self.deviation
    }
}
