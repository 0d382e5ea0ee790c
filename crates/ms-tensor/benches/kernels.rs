//! Times the kernels and the memory that bounds them, and prints the best milliseconds as JSON.
//!
//! `cargo bench -p ms-tensor --bench kernels [-- GROUP..]`, with the groups memory, init, reduce and
//! int4. `RAYON_NUM_THREADS` sets the threads.

use std::hint::black_box;
use std::time::Instant;

use ms_tensor::int4::{LogicalShape, Packed, QInt4x2};
use ms_tensor::{DType, Generator, Initializer, LazyTensor, Result, Tensor};
use rayon::prelude::*;
use serde_json::{Map, Value};

const INIT_ELEMENTS: usize = 1 << 26;
const INT4_VALUES: usize = 1 << 28;
const SIGMA: f64 = 0.02;
const REDUCTIONS: [(&[usize], &[usize]); 4] = [
    (&[4096, 4096], &[1, 4096]),
    (&[4096, 4096], &[4096, 1]),
    (&[64, 256, 56, 56], &[1, 256, 1, 1]),
    (&[32, 512, 1024], &[1024]),
];
const CHUNK: usize = 1 << 20;

type Group = fn(&mut Times) -> Result<()>;

#[derive(Default)]
struct Times(Map<String, Value>);

impl Times {
    fn best<T>(
        &mut self,
        name: &str,
        repeats: usize,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<()> {
        let mut best = f64::INFINITY;
        for _ in 0..repeats {
            let start = Instant::now();
            black_box(work()?);
            best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
        self.0.insert(name.to_owned(), ((best * 100.0).round() / 100.0).into());
        Ok(())
    }
}

fn main() -> Result<()> {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, Group); 4] =
        [("memory", memory), ("init", init), ("reduce", reduce), ("int4", int4)];
    let mut times = Times::default();
    for (name, group) in groups {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            group(&mut times)?;
        }
    }
    println!("{:#}", Value::from(times.0));
    Ok(())
}

fn read(bytes: &[u8]) -> Result<u8> {
    let fold = |part: &[u8]| part.iter().fold(0, |all, byte| all | byte);
    Ok(black_box(bytes).par_chunks(CHUNK).map(fold).reduce(|| 0, |a, b| a | b))
}

fn memory(times: &mut Times) -> Result<()> {
    let ones = LazyTensor::new(Initializer::One, [256 << 20], DType::U8)?;
    let generator = &mut Generator::new(0);
    let (source, mut target) = (ones.init_data(generator)?, ones.init_data(generator)?);
    times.best("read 256 MiB", 9, || read(source.as_bytes()))?;
    times.best("write 256 MiB", 9, || ones.fill(generator, target.as_mut_slice::<u8>()?))?;
    times.best("allocate and write 256 MiB", 9, || ones.init_data(generator))
}

fn init(times: &mut Times) -> Result<()> {
    let generator = &mut Generator::new(0);
    let mut out =
        LazyTensor::new(Initializer::One, [INIT_ELEMENTS], DType::F32)?.init_data(generator)?;
    let truncated =
        Initializer::TruncatedNormal { sigma: SIGMA, mean: 0.0, a: -2.0 * SIGMA, b: 2.0 * SIGMA };
    for (name, initializer) in [
        ("uniform", Initializer::Uniform { scale: SIGMA }),
        ("normal", Initializer::Normal { sigma: SIGMA, mean: 0.0 }),
        ("truncated", truncated),
    ] {
        let lazy = LazyTensor::new(initializer, [INIT_ELEMENTS], DType::F32)?;
        times.best(name, 3, || lazy.fill(generator, out.as_mut_slice::<f32>()?))?;
    }
    times.best("exponential", 3, || out.exponential_(1.0, generator))
}

fn reduce(times: &mut Times) -> Result<()> {
    for (shape, size) in REDUCTIONS {
        for (label, dtype) in [("f32", DType::F32), ("bf16", DType::BF16)] {
            let mut tensor = Tensor::zeros(shape, dtype)?;
            tensor.uniform_(0.0, 1.0, &mut Generator::new(0))?;
            let name = format!("{shape:?}->{size:?}").replace(' ', "") + " " + label;
            times.best(&name, 7, || tensor.sum_to_size(size))?;
            times.best(&format!("read {name}"), 7, || read(tensor.as_bytes()))?;
        }
    }
    Ok(())
}

/// Both directions allocate their result, as the peers do.
fn int4(times: &mut Times) -> Result<()> {
    let values = LazyTensor::new(Initializer::Uniform { scale: 7.9 }, [INT4_VALUES], DType::I8)?
        .init_data(&mut Generator::new(0))?;
    let values = values.as_slice()?;
    let pack = || Packed::<QInt4x2>::pack(values, LogicalShape::new([INT4_VALUES]));
    times.best("pack", 3, pack)?;
    let packed = pack()?;
    assert!(packed.unpack()? == values);
    times.best("unpack", 3, || packed.unpack())
}
