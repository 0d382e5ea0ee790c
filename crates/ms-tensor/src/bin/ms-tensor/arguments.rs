//! The command line.

use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser, Subcommand, ValueEnum};
use ms_tensor::DType;

const EXAMPLES: &str = "\
Examples:
  ms-tensor init normal --shape 4,4 --dtype float32 --seed 1 --out w.safetensors
  ms-tensor inspect model.ckpt
  ms-tensor convert model.ckpt model.safetensors

Exit status: 0 fine, 1 a damaged file, 2 bad usage or unusable input,
3 no checksum under --require-checksum.";

const INIT_HELP: &str = "\
Initialisers, with their arguments and defaults:
  zeros, ones, identity
  constant                       value (or give the number as NAME)
  uniform                        scale=0.07
  normal                         sigma=0.01 mean=0
  truncatednormal                sigma=0.01 mean=0 a=-2 b=2
  xavier_uniform, xavier_normal  gain=1
  he_uniform, he_normal          negative_slope=0 mode=fan_in nonlinearity=leaky_relu
  variancescaling                scale=1 mode=fan_in distribution=truncated_normal
  dirac                          groups=1
  sparse                         sparsity sigma=0.01
  orthogonal                     gain=1

Examples:
  ms-tensor init normal --arg sigma=0.02 --shape 512,64 --seed 1 --out w.ckpt
  ms-tensor init he_normal --shape 512,64 --seed 1 --ranges 0:128,: --out rows.ckpt
  ms-tensor init he_normal --shape 512,64 --seed 1 \\
      --device-matrix 2,4 --tensor-map -1,0 --rank 5 --out rank5.ckpt";

/// Makes MindSpore's initial weights at any sharding, and checks and converts its checkpoints.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// How to print the answer
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
    /// Log to standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub(crate) completions: Option<clap_complete::Shell>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write one initialised tensor, or one shard of it
    #[command(after_help = INIT_HELP)]
    Init(Box<Init>),
    /// Check a .ckpt or .safetensors file, and list its tensors
    Inspect {
        /// The file; its format is recognised by content
        file: PathBuf,
        /// List every tensor, however many there are
        #[arg(long)]
        all: bool,
        /// Exit with 3 if the file has no checksum
        #[arg(long)]
        require_checksum: bool,
    },
    /// Check a file, and copy it into the format that OUT's extension names
    Convert {
        /// A .ckpt or .safetensors file
        #[arg(value_name = "IN")]
        input: PathBuf,
        /// The new file; an old one stays whole until this is complete
        #[arg(value_name = "OUT")]
        output: PathBuf,
        /// Write no checksum
        #[arg(long)]
        no_checksum: bool,
    },
}

#[derive(Args)]
pub(crate) struct Init {
    /// The initialiser, or a number for a constant
    #[arg(value_name = "NAME", allow_negative_numbers = true)]
    pub(crate) initializer: String,
    /// The whole tensor's extents; "" is a scalar. For qint4x2 they count bytes
    #[arg(long, value_name = "N,N..", allow_hyphen_values = true)]
    pub(crate) shape: List<usize>,
    /// bool, int8 to int64, uint8 to uint64, float16, bfloat16, float32, float64 or qint4x2
    #[arg(long, default_value = "float32")]
    pub(crate) dtype: DType,
    /// As in MindSpore's set_seed
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    pub(crate) seed: u32,
    /// The .ckpt or .safetensors file to write
    #[arg(long, value_name = "FILE")]
    pub(crate) out: PathBuf,
    /// An argument of the initialiser; repeat for more
    #[arg(long = "arg", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub(crate) arguments: Vec<(String, String)>,
    /// The tensor's name in the file
    #[arg(long, value_name = "TENSOR", default_value = "weight")]
    pub(crate) name: String,
    /// Derive the values from the seed and --name, unlike MindSpore
    #[arg(long, conflicts_with = "slice_index")]
    pub(crate) seed_by_name: bool,
    /// Write no checksum
    #[arg(long)]
    pub(crate) no_checksum: bool,
    /// Only this block: START:END for each axis, where either may be left out
    #[arg(long, value_name = "A:B,..", conflicts_with = "device_matrix", help_heading = "Shards")]
    pub(crate) ranges: Option<List<Span>>,
    /// The grid of ranks
    #[arg(long, value_name = "N,N..", requires_all = ["tensor_map", "rank"], help_heading = "Shards")]
    pub(crate) device_matrix: Option<List<usize>>,
    /// For each tensor axis, the device axis that cuts it, counted from the right, or -1
    #[arg(
        long,
        value_name = "N,N..",
        requires = "device_matrix",
        allow_hyphen_values = true,
        help_heading = "Shards"
    )]
    pub(crate) tensor_map: Option<List<i64>>,
    /// The rank whose shard to write
    #[arg(long, requires = "device_matrix", help_heading = "Shards")]
    pub(crate) rank: Option<usize>,
    /// Cut axis 0 again among this many replicas
    #[arg(long, value_name = "N", requires = "device_matrix", help_heading = "Shards")]
    pub(crate) optimizer_shards: Option<usize>,
    /// Seed the shard as MindSpore does, to reproduce an old run [default N: the rank's index]
    #[arg(long, value_name = "N", help_heading = "Shards")]
    pub(crate) slice_index: Option<Option<u64>>,
}

/// Whether arguments that did not parse wanted JSON.
pub(crate) fn ask_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair == ["--format", "json"])
}

/// The parser's complaint in one line, without its usage text.
pub(crate) fn cause_of(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    cause.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Items between commas.
#[derive(Clone)]
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T: FromStr<Err: std::fmt::Display>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let items = text.split_terminator(',').map(str::trim);
        let parsed = items.map(|item| item.parse().map_err(|why| format!("{item:?}: {why}")));
        parsed.collect::<Result<_, _>>().map(Self)
    }
}

/// A range whose ends may be left out.
#[derive(Clone, Copy)]
pub(crate) struct Span(Option<usize>, Option<usize>);

impl Span {
    pub(crate) fn within(self, extent: usize) -> Range<usize> {
        self.0.unwrap_or(0)..self.1.unwrap_or(extent)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected START:END";
        let (start, end) = text.split_once(':').ok_or(EXPECTED)?;
        let bound =
            |text: &str| (!text.is_empty()).then(|| text.parse()).transpose().or(Err(EXPECTED));
        Ok(Self(bound(start)?, bound(end)?))
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
