//! A command's result, as text and as JSON.

use std::path::Path;

use indicatif::HumanBytes;
use ms_tensor::checkpoint::{Contents, Format, Integrity, Reader};
use ms_tensor::{Error, ErrorKind, Shard};
use serde_json::{Value, json};

pub(crate) const BAD_USAGE: u8 = 2;
/// More lines than these would push the answer off the screen.
const LISTED: usize = 20;

pub(crate) struct Outcome {
    pub(crate) exit: u8,
    pub(crate) status: &'static str,
    pub(crate) summary: String,
    /// Lines of text under the summary.
    pub(crate) details: Vec<String>,
    fields: Value,
}

impl Outcome {
    fn new(exit: u8, status: &'static str, summary: String) -> Self {
        Self { exit, status, summary, details: Vec::new(), fields: json!({}) }
    }

    pub(crate) fn bad_usage(cause: &str) -> Self {
        Self::new(BAD_USAGE, "error", cause.to_owned())
    }

    pub(crate) fn failed(error: &Error) -> Self {
        let mut outcome = Self::bad_usage(&error.to_string());
        if error.kind() == ErrorKind::Damaged {
            (outcome.exit, outcome.status) = (1, "damaged");
            outcome.details.push("Restore the file from another copy, or save it again.".into());
        }
        outcome.fields["file"] = json!(error.path().map(Path::to_string_lossy));
        outcome
    }

    pub(crate) fn written(path: &Path, reader: &Reader) -> Self {
        Self::about_file("written", path, reader)
    }

    pub(crate) fn inspected(
        path: &Path,
        reader: &Reader,
        integrity: Integrity,
        all: bool,
        require_checksum: bool,
    ) -> Self {
        let mut outcome = Self::about_file(word_for(integrity), path, reader);
        outcome.summary += match (integrity, reader.format()) {
            (Integrity::Verified, _) => " Its checksum matches.",
            (_, Format::Ckpt) => {
                " It has no checksum, so changed data or tensors lost from its end would not show."
            }
            _ => " It has no checksum, so changed data would not show.",
        };
        outcome.exit = if require_checksum && integrity != Integrity::Verified { 3 } else { 0 };
        outcome.details = listing(reader.contents(), if all { usize::MAX } else { LISTED });
        outcome
    }

    pub(crate) fn copied_from(mut self, input: &Path, integrity: Integrity) -> Self {
        self.summary += &match integrity {
            Integrity::Verified => format!(" The checksum of {} matched.", input.display()),
            _ => format!(" {} is unverifiable: it has no checksum.", input.display()),
        };
        self.fields["input"] =
            json!({"file": input.to_string_lossy(), "status": word_for(integrity)});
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

    fn about_file(status: &'static str, path: &Path, reader: &Reader) -> Self {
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
        Self { fields, ..Self::new(0, status, format!("{} holds {held}.", path.display())) }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut object = self.fields.clone();
        object["schema_version"] = 1.into();
        object["status"] = self.status.into();
        object["summary"] = self.summary.as_str().into();
        object
    }
}

fn word_for(integrity: Integrity) -> &'static str {
    if integrity == Integrity::Verified { "verified" } else { "unverifiable" }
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
