//! A box of the input, with the axes that are summed.

use crate::shape::strides;

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) extent: usize,
    pub(super) stride: usize,
    pub(super) summed: bool,
}

/// Summed and kept axes alternate. There are at least two, and the last has stride 1. The region's
/// totals are contiguous.
#[derive(Clone)]
pub(super) struct Region {
    pub(super) start: usize,
    pub(super) axes: Vec<Axis>,
}

impl Region {
    /// `size` has as many axes as `shape`.
    pub(super) fn new(shape: &[usize], size: &[usize]) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for ((&extent, stride), &target) in shape.iter().zip(strides(shape)).zip(size) {
            let axis = Axis { extent, stride, summed: target == 1 };
            match axes.last_mut() {
                _ if extent == 1 => {}
                Some(last) if last.summed == axis.summed => {
                    *last = Axis { extent: last.extent * extent, ..axis };
                }
                _ => axes.push(axis),
            }
        }
        while axes.len() < 2 {
            let summed = axes.first().is_some_and(|first| !first.summed);
            axes.insert(0, Axis { extent: 1, stride: shape.iter().product(), summed });
        }
        Self { start: 0, axes }
    }

    pub(super) fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    pub(super) fn outputs(&self) -> usize {
        self.axes.iter().filter(|axis| !axis.summed).map(|axis| axis.extent).product()
    }

    /// Cuts the outermost axis that can be cut, so that each half reads long runs.
    pub(super) fn halve(&self) -> (Self, Self) {
        self.halve_first(|_| true)
    }

    pub(super) fn halve_outputs(&self) -> (Self, Self) {
        self.halve_first(|axis| !axis.summed)
    }

    fn halve_first(&self, wanted: impl Fn(&Axis) -> bool) -> (Self, Self) {
        let index = self.axes.iter().position(|axis| axis.extent > 1 && wanted(axis));
        let index = index.expect("only a region of several outputs or elements is halved");
        let Axis { extent, stride, .. } = self.axes[index];
        // Round halves leave the kernels no remainders.
        let half = if extent >= 64 { (extent / 2).next_multiple_of(16) } else { extent / 2 };
        let (mut front, mut back) = (self.clone(), self.clone());
        front.axes[index].extent = half;
        back.axes[index].extent -= half;
        back.start += half * stride;
        (front, back)
    }
}
