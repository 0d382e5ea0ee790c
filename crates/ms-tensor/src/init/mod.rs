//! Initialisers, and the lazy tensors that apply them.

mod initializer;
mod lazy;
mod names;
mod orthogonal;
mod recipe;
mod sparse;

pub use self::initializer::{Fan, Initializer, Nonlinearity, Spread};
pub use self::lazy::LazyTensor;
