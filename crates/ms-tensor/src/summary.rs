//! Checks of a value before it goes into a training summary.

use crate::error::ensure;
use crate::{Result, Tensor};

/// The kinds of record in a training summary.
///
/// ```
/// use ms_tensor::{DType, SummaryKind, Tensor};
///
/// let loss = Tensor::zeros([1], DType::F32)?;
/// assert!(SummaryKind::Scalar.check("loss", &loss).is_ok());
/// assert!(SummaryKind::Image.check("loss", &loss).is_err());
/// # Ok::<(), ms_tensor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SummaryKind {
    /// Exactly one element, at any rank.
    Scalar,
    /// Four axes: batch, channel, height and width.
    Image,
    /// One axis or more.
    Tensor,
    /// One axis or more.
    Histogram,
}

impl SummaryKind {
    /// Accepts what MindSpore's summary operators accept. An image that its writer would then
    /// drop, being empty or without 1 or 3 channels, passes with a logged warning.
    pub fn check(self, tag: &str, value: &Tensor) -> Result<()> {
        ensure!(!tag.is_empty(), Argument, "a summary's tag is empty");
        let shape = value.shape();
        let (fits, wanted) = match self {
            Self::Scalar => (value.len() == 1, "exactly one element"),
            Self::Image => (shape.len() == 4, "four axes"),
            Self::Tensor | Self::Histogram => (!shape.is_empty(), "at least one axis"),
        };
        ensure!(fits, Shape, "{self:?} summary {tag:?} needs {wanted}, but has shape {shape:?}");
        if self == Self::Image && (value.is_empty() || !matches!(shape[1], 1 | 3)) {
            tracing::warn!(tag, ?shape, "MindSpore writes only images of 1 or 3 filled channels");
        }
        Ok(())
    }
}
