//! Help for testing code that is built on core, and adapters for it.

pub mod contract;
mod manual_runtime;

pub use manual_runtime::ManualRuntime;

/// Makes a property test try the same cases on every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Default::default()
    }
}
