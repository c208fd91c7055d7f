//! No caller can use up what the others need.
