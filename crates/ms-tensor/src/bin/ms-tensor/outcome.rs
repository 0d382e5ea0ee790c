//! A command's answer.

use std::path::Path;

use indicatif::HumanBytes;
use ms_tensor::checkpoint::{Contents, Format, Integrity, Reader};
use ms_tensor::{Error, ErrorKind, Shard};
use serde::Serialize;
use serde_json::{Value, json};

const SCHEMA_VERSION: u32 = 1;
const FAULT: u8 = 1;
pub(crate) const BAD_USAGE: u8 = 2;
const INCONCLUSIVE: u8 = 3;
/// More lines than these would push the answer off the screen.
const LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Written,
    Verified,
    Unverifiable,
    Damaged,
    BadInput,
}

impl From<Integrity> for Verdict {
    fn from(integrity: Integrity) -> Self {
        if integrity == Integrity::Verified { Self::Verified } else { Self::Unverifiable }
    }
}

#[derive(Serialize)]
pub(crate) struct Outcome {
    schema_version: u32,
    pub(crate) verdict: Verdict,
    pub(crate) summary: String,
    #[serde(flatten)]
    fields: Value,
    #[serde(skip)]
    pub(crate) exit: u8,
    /// Lines of text under the summary.
    #[serde(skip)]
    pub(crate) details: Vec<String>,
}

impl Outcome {
    fn new(exit: u8, verdict: Verdict, summary: String) -> Self {
        let (fields, details) = (json!({}), Vec::new());
        Self { schema_version: SCHEMA_VERSION, verdict, summary, fields, exit, details }
    }

    pub(crate) fn bad_input(cause: &str) -> Self {
        Self::new(BAD_USAGE, Verdict::BadInput, cause.to_owned())
    }

    pub(crate) fn failed(error: &Error) -> Self {
        let mut outcome = Self::bad_input(&error.to_string());
        if error.kind() == ErrorKind::Damaged {
            (outcome.exit, outcome.verdict) = (FAULT, Verdict::Damaged);
            outcome.details.push("Restore the file from another copy, or save it again.".into());
        }
        outcome.fields["file"] = json!(error.path().map(Path::to_string_lossy));
        outcome
    }

    pub(crate) fn written(path: &Path, reader: &Reader) -> Self {
        Self::about_file(Verdict::Written, path, reader)
    }

    pub(crate) fn inspected(
        path: &Path,
        reader: &Reader,
        integrity: Integrity,
        all: bool,
        require_checksum: bool,
    ) -> Self {
        let mut outcome = Self::about_file(integrity.into(), path, reader);
        outcome.summary += match (integrity, reader.format()) {
            (Integrity::Verified, _) => " Its checksum matches.",
            (_, Format::Ckpt) => {
                " It has no checksum, so changed data or tensors lost from its end would not show."
            }
            _ => " It has no checksum, so changed data would not show.",
        };
        outcome.exit =
            if require_checksum && integrity != Integrity::Verified { INCONCLUSIVE } else { 0 };
        outcome.details = listing(reader.contents(), if all { usize::MAX } else { LISTED });
        outcome
    }

    pub(crate) fn copied_from(mut self, input: &Path, integrity: Integrity) -> Self {
        self.summary += &match integrity {
            Integrity::Verified => format!(" The checksum of {} matched.", input.display()),
            _ => format!(" {} is unverifiable: it has no checksum.", input.display()),
        };
        self.fields["input"] =
            json!({"file": input.to_string_lossy(), "verdict": Verdict::from(integrity)});
        self
    }

    pub(crate) fn block_of(mut self, shape: &[usize], shard: &Shard) -> Self {
        if *shard != Shard::whole(shape) {
            self.summary += &format!(" It is the block {:?} of {shape:?}.", shard.ranges());
        }
        self.fields["ranges"] =
            shard.ranges().iter().map(|range| json!([range.start, range.end])).collect();
        self
    }

    fn about_file(verdict: Verdict, path: &Path, reader: &Reader) -> Self {
        let contents = reader.contents();
        let mut held = match contents.tensors() {
            [only] => format!("{:?}, {} {:?}", only.name(), only.dtype(), only.shape()),
            tensors => format!("{} tensors", tensors.len()),
        };
        held += &format!(" ({})", HumanBytes(contents.bytes()));
        match contents.texts().len() {
            0 => {}
            1 => held += " and 1 text",
            texts => held += &format!(" and {texts} texts"),
        }
        let tensors = contents.tensors().iter().map(|entry| {
            json!({"name": entry.name(), "dtype": entry.dtype().to_string(), "shape": entry.shape(), "bytes": entry.bytes()})
        });
        let fields = json!({
            "file": path.to_string_lossy(),
            "file_format": reader.format().to_string(),
            "tensors": tensors.collect::<Value>(),
            "texts": contents.texts().collect::<Value>(),
        });
        Self { fields, ..Self::new(0, verdict, format!("{} holds {held}.", path.display())) }
    }
}

fn listing(contents: &Contents, limit: usize) -> Vec<String> {
    let tensors = contents
        .tensors()
        .iter()
        .map(|entry| (entry.name(), entry.dtype().to_string(), format!("{:?}", entry.shape())));
    let texts = contents.texts().map(|(name, text)| {
        let shown: String = text.chars().take(limit.saturating_mul(3)).collect();
        (
            name,
            "text".to_owned(),
            format!("{shown:?}{}", if shown.len() < text.len() { ".." } else { "" }),
        )
    });
    let rows: Vec<_> = tensors.chain(texts).take(limit).collect();
    let width = rows.iter().map(|(name, ..)| name.chars().count().min(80)).max().unwrap_or(0);
    let mut lines: Vec<String> = rows
        .iter()
        .map(|(name, kind, rest)| format!("  {name:width$}  {kind:8}  {rest}"))
        .collect();
    let hidden = contents.tensors().len() + contents.texts().len() - rows.len();
    if hidden > 0 {
        lines.push(format!("  and {hidden} more; --all lists them"));
    }
    lines
}
