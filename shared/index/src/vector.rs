//! Embeddings at one byte a dimension.

use serde::{Deserialize, Serialize};

pub const MAX_DIMENSIONS: usize = 8192;

/// Vectors can be compared only within one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Space {
    pub model: String,
    pub dimensions: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vector {
    parts: Vec<i8>,
    length: f32,
}

impl Vector {
    pub(crate) fn new(values: &[f32]) -> Self {
        let largest = values.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
        // The cast makes zero of whatever is not a number.
        let parts = Vec::from_iter(values.iter().map(|it| (it / largest * 127.0).round() as i8));
        Self { length: (dot(&parts, &parts) as f32).sqrt(), parts }
    }

    /// `None` if either has no direction.
    pub(crate) fn cosine(&self, other: &Self) -> Option<f32> {
        let lengths = self.length * other.length;
        (lengths > 0.0).then(|| dot(&self.parts, &other.parts) as f32 / lengths)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.parts.len()
    }
}

/// It cannot overflow within [`MAX_DIMENSIONS`]. Saying so lets it compile to SIMD in any build.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    let products = a.iter().zip(b).map(|(a, b)| i32::from(*a).wrapping_mul(i32::from(*b)));
    products.fold(0, i32::wrapping_add)
}
