//! The promises of [`Embedder`].

use crate::ports::Embedder;

/// Checks an [`Embedder`].
pub fn embedder(embedder: &dyn Embedder) {
    let long = "word ".repeat(10_000);
    let texts = ["create a directory", "send an email", "", "\0\u{301}天气 🌧", &long];
    let vectors = embedder.embed(&texts).unwrap();
    assert_eq!(vectors.len(), texts.len(), "each text has a vector");
    assert!(embedder.embed(&[]).unwrap().is_empty() && !embedder.model().is_empty());
    let query = embedder.embed_query("create a new directory").unwrap();
    for vector in &vectors {
        assert!(
            vector.len() == query.len() && vector.iter().all(|value| value.is_finite()),
            "vectors are of one length, and finite"
        );
    }
    let alone = embedder.embed(&texts[1..2]).unwrap();
    assert!(
        cosine(&alone[0], &vectors[1]) > 0.999,
        "a text's vector doesn't depend on its batch, so it can be saved"
    );
    assert!(cosine(&query, &vectors[0]) > embedder.related_above(), "like texts are near");
    assert!(cosine(&query, &vectors[1]) < cosine(&query, &vectors[0]), "unlike texts are further");
}

fn cosine(left: &[f32], right: &[f32]) -> f32 {
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}
