//! MindSpore's `.ckpt` and `.safetensors` files, read and written as streams.
//!
//! ```
//! use ms_tensor::checkpoint::{self, Integrity, Options, Reader};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("model.ckpt");
//! let weight = ms_tensor::Tensor::from_vec(vec![0.5_f32, 1.5], [2])?;
//! checkpoint::save(&path, [("weight", &weight)], &Options::new())?;
//!
//! let mut reader = Reader::open(&path)?;
//! assert_eq!(reader.verify(&Options::new())?, Integrity::Verified);
//! assert_eq!(reader.read("weight")?, weight);
//! # Ok::<(), ms_tensor::Error>(())
//! ```

mod atomic;
mod checksum;
mod ckpt;
mod contents;
mod format;
mod index;
mod options;
mod reader;
mod safetensors;
mod sink;
mod writer;

pub use self::contents::{Contents, Entry};
pub use self::format::Format;
pub use self::options::Options;
pub use self::reader::{Integrity, Reader, load};
pub use self::writer::{convert, save, write};
