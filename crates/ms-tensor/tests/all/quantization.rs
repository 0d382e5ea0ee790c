use ms_tensor::int4::{
    Awq, CompressedTensors, Gptq, GptqZeros, Groups, Layout, LogicalShape, Packed, QInt4x2,
    Quantized, Torch,
};
use ms_tensor::{DType, Generator, LazyTensor, Result, Tensor};

use crate::floats;

#[test]
fn every_layout_converts_back_and_refuses_a_stray_value() -> Result<()> {
    fn check<L: Layout>() -> Result<()> {
        let (shape, mut values) = (
            LogicalShape::new([16, 24]),
            (0..384).map(|i| (i * 7 % 16 - 8) as i8).collect::<Vec<_>>(),
        );
        let packed = Packed::<QInt4x2>::pack(&values, shape.clone())?;
        let stored = packed.convert::<L>()?.into_stored();
        assert_eq!(Packed::<L>::from_stored(stored, shape.clone())?.convert()?, packed);
        for (index, stray) in [(383, 8), (100, -9), (1, -128), (0, 16)] {
            values[index] = stray;
            let error = Packed::<L>::pack(&values, shape.clone()).unwrap_err().to_string();
            assert!(error.contains(&format!("{stray} at index {index}")), "{error}");
            values[index] = 0;
        }
        Ok(())
    }
    [
        check::<QInt4x2>,
        check::<Torch>,
        check::<CompressedTensors>,
        check::<Gptq>,
        check::<GptqZeros>,
        check::<Awq>,
    ]
    .iter()
    .try_for_each(|check| check())
}

#[test]
fn an_initialiser_fills_the_bytes() -> Result<()> {
    let ones = LazyTensor::new("ones".parse()?, [1, 2], DType::QInt4x2)?
        .init_data(&mut Generator::new(0))?;
    let packed = Packed::try_from(ones)?;
    assert_eq!(
        (packed.logical_shape().extents(), packed.unpack()?),
        (&[1, 4][..], vec![1, 0, 1, 0])
    );
    Ok(())
}

#[test]
fn quantising_errs_by_half_a_step_at_most() -> Result<()> {
    let mut weights = Tensor::zeros([301, 250], DType::F32)?;
    weights.normal_(0.0, 1.0, &mut Generator::new(1))?;
    for axis in [0, 1] {
        let quantized = Quantized::<QInt4x2>::quantize(&weights, Groups::new(axis, 32))?;
        let scales = floats(quantized.scales());
        for (i, (a, b)) in
            floats(&weights).into_iter().zip(floats(&quantized.dequantize()?)).enumerate()
        {
            let group = [i / 250 / 32 * 250 + i % 250, i / 250 * 8 + i % 250 / 32][axis];
            assert!((a - b).abs() <= scales[group] * 0.50001);
        }
    }
    Ok(())
}

#[test]
fn gptq_zero_points_are_stored_less_one() -> Result<()> {
    let words = |word: i32, shape| Tensor::from_vec(vec![word; shape], [1, shape]);
    let values = Packed::<Gptq>::from_stored(words(0x5555_5555, 8)?, LogicalShape::new([8, 8]))?;
    let zeros =
        Packed::<GptqZeros>::from_stored(words(0x2222_2222, 1)?, LogicalShape::new([1, 8]))?;
    let quantized =
        Quantized::new(values, &Tensor::from_vec(vec![0.5_f32; 8], [1, 8])?, Groups::new(0, 8))?;
    assert_eq!(quantized.zero_points(), None);
    let quantized = quantized.with_zero_points(&zeros)?;
    assert_eq!((quantized.groups().axis(), quantized.groups().size()), (0, 8));
    assert_eq!(quantized.zero_points(), Some(&[3 - 8; 8][..]));
    assert_eq!(floats(&quantized.dequantize()?), [(5.0 - 3.0) * 0.5; 64]);
    Ok(())
}
