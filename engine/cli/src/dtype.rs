//! Types of elements, as users and NumPy name them.

use std::num::ParseFloatError;
use std::str::FromStr;

use restride::{ConvertOptions, Dtype, Factor};

/// What `--dtype` names.
#[derive(Clone, Copy)]
pub struct Element {
    pub size: usize,
    /// Set for the numbers that can be converted.
    pub dtype: Option<Dtype>,
}

/// NumPy's name for a type, and its letter in a file. That of the types of ml_dtypes is `V`, for
/// raw bytes.
pub fn numpy_names(dtype: Dtype) -> (String, char) {
    let sized = |kind: &str| format!("{kind}{}", 8 * dtype.size());
    match dtype {
        Dtype::Bool => ("bool".into(), 'b'),
        Dtype::Bf16 => (sized("bfloat"), 'V'),
        Dtype::F8E4M3 => ("float8_e4m3fn".into(), 'V'),
        Dtype::F8E5M2 => ("float8_e5m2".into(), 'V'),
        Dtype::F8E8M0 => ("float8_e8m0fnu".into(), 'V'),
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => (sized("uint"), 'u'),
        _ if dtype.is_integer() => (sized("int"), 'i'),
        _ if dtype.is_complex() => (sized("complex"), 'c'),
        _ => (sized("float"), 'f'),
    }
}

pub fn parse_number(text: &str) -> Result<Dtype, String> {
    let name = text.trim().to_lowercase();
    let found =
        Dtype::ALL.iter().find(|&&dtype| name == dtype.to_string() || name == numpy_names(dtype).0);
    found.copied().ok_or_else(|| format!("give one of {}", itertools::join(Dtype::ALL, ", ")))
}

pub fn parse_element(text: &str) -> Result<Element, String> {
    let dtype = parse_number(text).ok();
    let size = match (dtype, text.trim().to_lowercase().as_str()) {
        (Some(dtype), _) => dtype.size(),
        (_, "f8" | "fp8") => 1,
        (_, "u128" | "i128") => 16,
        (_, bytes) => bytes
            .parse()
            .map_err(|_| "give a type such as u8, bf16 or f32, or a number of bytes")?,
    };
    Ok(Element { size, dtype })
}

/// A factor as it was typed. An integer keeps all of its 64 bits.
#[derive(Clone, Copy)]
enum Constant {
    Whole(i128),
    Real(f64),
}

impl FromStr for Constant {
    type Err = ParseFloatError;

    fn from_str(text: &str) -> Result<Self, ParseFloatError> {
        text.parse().map(Self::Whole).or_else(|_| text.parse().map(Self::Real))
    }
}

impl From<Constant> for Factor<'_> {
    fn from(constant: Constant) -> Self {
        match constant {
            Constant::Whole(whole) => whole.into(),
            Constant::Real(real) => real.into(),
        }
    }
}

#[derive(clap::Args)]
pub struct ScalingFlags {
    /// Multiplies each number by this while converting.
    #[arg(long, allow_hyphen_values = true)]
    scale: Option<Constant>,
    /// Then adds this.
    #[arg(long, allow_hyphen_values = true)]
    offset: Option<Constant>,
    /// Then divides by this.
    #[arg(long, allow_hyphen_values = true)]
    divisor: Option<Constant>,
    /// Makes NaN or infinity of what is too large for fp8, and not its largest finite value.
    #[arg(long)]
    no_saturate: bool,
}

impl ScalingFlags {
    /// The flags by which a number changes, as clap names them.
    pub const STEPS: [&str; 3] = ["scale", "offset", "divisor"];

    pub fn is_scaled(&self) -> bool {
        self.scale.or(self.offset).or(self.divisor).is_some()
    }

    pub fn options(&self) -> ConvertOptions<'static> {
        let mut options = ConvertOptions::new().saturate(!self.no_saturate);
        options = self.scale.into_iter().fold(options, ConvertOptions::scale);
        options = self.offset.into_iter().fold(options, ConvertOptions::offset);
        self.divisor.into_iter().fold(options, ConvertOptions::divisor)
    }
}
