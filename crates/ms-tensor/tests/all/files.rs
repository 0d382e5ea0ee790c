use std::fs;
use std::path::{Path, PathBuf};

use ms_tensor::checkpoint::{self, Contents, Integrity, Options, Reader};
use ms_tensor::{DType, ErrorKind, Generator, Initializer, LazyTensor, Result};

const FORMATS: [&str; 2] = ["ckpt", "safetensors"];

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

fn verdict(bytes: &[u8]) -> Result<Integrity> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    Reader::open(&file)?.verify(&Options::new())
}

#[test]
fn stored_samples_open_and_are_written_again_byte_for_byte() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let copy = |name: &str| folder.path().join(name);
    for (from, to) in [
        ("mindspore.safetensors", "mindspore.ckpt"),
        ("mindspore.ckpt", "ours.safetensors"),
        ("ours.safetensors", "mindspore.ckpt"),
    ] {
        assert_eq!(
            checkpoint::convert(stored(from), copy(to), &Options::new())?,
            Integrity::Verified
        );
        assert_eq!(fs::read(copy(to))?, fs::read(stored(to))?);
    }
    Ok(())
}

#[test]
fn every_type_and_shape_comes_back() -> Result<()> {
    let (folder, generator) = (tempfile::tempdir()?, &mut Generator::new(1));
    let mut tensors = vec![("format".to_owned(), ms_tensor::Tensor::zeros([0, 3], DType::I8)?)];
    for (&dtype, shape) in DType::ALL.iter().flat_map(|dtype| [(dtype, &[][..]), (dtype, &[7, 3])])
    {
        let lazy = LazyTensor::new(Initializer::Uniform { scale: 100.0 }, shape, dtype)?;
        tensors.push((format!("{dtype}\"字{shape:?}"), lazy.init_data(generator)?));
    }
    for path in FORMATS.map(|format| folder.path().join(format!("all.{format}"))) {
        checkpoint::save(
            &path,
            tensors.iter().map(|(name, tensor)| (&**name, tensor)),
            &Options::new().slice_bytes(14),
        )?;
        if path.extension().is_some_and(|extension| extension == "safetensors") {
            // The header follows the data, widest types first, as MindSpore demands.
            tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
        }
        assert_eq!(checkpoint::load(&path)?, tensors);
    }
    Ok(())
}

#[test]
fn no_cut_and_no_changed_data_is_verified() -> Result<()> {
    for format in FORMATS {
        let whole = fs::read(stored(&format!("mindspore.{format}")))?;
        for at in 0..whole.len() {
            assert!(
                !matches!(verdict(&whole[..at]), Ok(Integrity::Verified)),
                "{format} cut at {at}"
            );
            for flip in [0x01, 0x80] {
                let mut changed = whole.clone();
                changed[at] ^= flip;
                let covered = format == "ckpt" || at >= whole.len() - 30;
                assert!(
                    !(matches!(verdict(&changed), Ok(Integrity::Verified)) && covered),
                    "{format} {at}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn lies_about_sizes_are_refused_with_their_cause() {
    let header =
        |json: &str| [&(json.len() as u64).to_le_bytes(), json.as_bytes(), &[0; 4]].concat();
    let one = |shape: &str, span: &str| {
        format!(r#""w":{{"dtype":"U8","shape":{shape},"data_offsets":{span}}}"#)
    };
    let fine = one("[4]", "[0,4]");
    for (bytes, cause) in [
        ([&[0xff; 8][..], b"{}"].concat(), "the header claims"),
        (header(&format!("{{{}}}", one("[1099511627776]", "[0,1099511627776]"))), "cut short"),
        (header(&format!("{{{}}}", one("[1099511627776]", "[0,4]"))), "takes 1099511627776 bytes"),
        (header(&format!("{{{}}}", one("[1099511627776,1099511627776]", "[0,4]"))), "too large"),
        (header(&format!("{{{}}}", one("[3]", "[1,4]"))), "starts at byte 1"),
        (header(&format!("{{{fine},{fine}}}")), "occurs twice"),
        (b"\x0a\xff\xff\xff\xff\xff\x7f".to_vec(), "claims"),
        (
            b"\x0a\x15\x0a\x01w\x12\x10\x08\x80\x80\x80\x80\x80\x20\x12\x04Int8\x1a\x01\x00"
                .to_vec(),
            "a slice is missing",
        ),
    ] {
        let error = verdict(&bytes).unwrap_err();
        assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let mut contents = Contents::new();
    contents.add_tensor("w", &[100_000], DType::U8)?;
    for (format, given) in
        FORMATS.into_iter().flat_map(|format| [(format, 99_999), (format, 100_001)])
    {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(format!("old.{format}"));
        fs::write(&path, "old")?;
        let result = checkpoint::write(&path, &contents, &Options::new(), |_, out| {
            Ok(out.write_all(&vec![1; given])?)
        });
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!((fs::read_to_string(&path)?, fs::read_dir(&folder)?.count()), ("old".into(), 1));
    }
    Ok(())
}
