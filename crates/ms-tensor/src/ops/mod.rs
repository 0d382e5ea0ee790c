//! Arithmetic on tensors.

mod cast;
mod promote;
mod remainder;
mod sum;
