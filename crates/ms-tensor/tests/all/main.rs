//! Tests through the public API and the program.

mod files;
mod goldens;
mod ops;
#[cfg(feature = "cli")]
mod program;
mod quantization;
mod random;
mod shards;

use ms_tensor::{DType, Tensor};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

fn floats(tensor: &Tensor) -> Vec<f64> {
    tensor.cast(DType::F64).unwrap().into_vec().unwrap()
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
