//! Views for the `ndarray` crate.

use ndarray::{ArrayViewD, ArrayViewMutD};

use crate::error::error;
use crate::{Element, Result, Tensor};

/// With the `ndarray` feature.
impl Tensor {
    /// The elements as an array, without a copy.
    ///
    /// ```
    /// let mut tensor = ms_tensor::Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3])?;
    /// tensor.view_mut::<i32>()?[[1, 0]] = 9;
    /// assert_eq!(tensor.view::<i32>()?.t()[[0, 1]], 9);
    /// assert_eq!(tensor.view::<i32>()?.as_ptr().cast(), tensor.data_ptr());
    /// # Ok::<(), ms_tensor::Error>(())
    /// ```
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?).map_err(|why| error!(Shape, "{why}"))
    }

    /// Like [`view`](Self::view), for writing.
    pub fn view_mut<T: Element>(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        let shape = self.shape().to_vec();
        ArrayViewMutD::from_shape(shape, self.as_mut_slice()?).map_err(|why| error!(Shape, "{why}"))
    }
}
