//! Callers that are many, slow or gone.
