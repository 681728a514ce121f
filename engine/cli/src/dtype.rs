//! Types of elements, as users and NumPy name them.

use restride::{Dtype, Scaling};

/// What `--dtype` names.
#[derive(Clone, Copy)]
pub struct Element {
    pub size: usize,
    /// Set for the numbers that can be converted.
    pub dtype: Option<Dtype>,
}

/// NumPy's name for a type, and its code in a file without the byte order.
pub fn numpy_names(dtype: Dtype) -> (String, String) {
    let (kind, code) = match dtype.to_string().as_bytes()[0] {
        _ if dtype == Dtype::Bool => return ("bool".into(), "b1".into()),
        b'u' => ("uint", 'u'),
        b'i' => ("int", 'i'),
        b'f' => ("float", 'f'),
        // NumPy has no bfloat16 of its own, and saves that of ml_dtypes as raw bytes.
        _ => ("bfloat", 'V'),
    };
    (format!("{kind}{}", 8 * dtype.size()), format!("{code}{}", dtype.size()))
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
        (_, "c64" | "complex64") => 8,
        (_, "u128" | "i128" | "c128" | "complex128") => 16,
        (_, bytes) => bytes
            .parse()
            .map_err(|_| "give a type such as u8, bf16 or f32, or a number of bytes")?,
    };
    Ok(Element { size, dtype })
}

#[derive(clap::Args)]
pub struct ScalingFlags {
    /// Multiplies each number by this while converting.
    #[arg(long, allow_hyphen_values = true)]
    scale: Option<f64>,
    /// Then adds this.
    #[arg(long, allow_hyphen_values = true)]
    offset: Option<f64>,
}

impl ScalingFlags {
    pub fn get(&self) -> Option<Scaling> {
        self.scale
            .or(self.offset)
            .map(|_| Scaling::new(self.scale.unwrap_or(1.0), self.offset.unwrap_or(0.0)))
    }
}
