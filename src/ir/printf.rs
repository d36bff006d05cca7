//! The format strings of `gpu.printf`. They are checked once against the argument types, then applied to raw bits.

use fish_printf::Arg;

use super::eval::{decode, mask, sign_extend};
use super::{Sign, Type};
use crate::diagnostic::limits::PRINT_FIELD;
use crate::diagnostic::{Error, Result, ensure};

#[derive(Clone, Debug)]
pub struct Format {
    /// The format string from the source.
    pub text: String,
    /// The text before each conversion, and after the last.
    literals: Vec<Vec<u8>>,
    conversions: Vec<Conversion>,
}

#[derive(Clone, Debug)]
struct Conversion {
    /// The conversion specification, without its length modifier.
    spec: String,
    letter: u8,
    /// How many bits of an integer the length modifier reads.
    bits: u32,
    ty: Type,
}

/// The format with which `vector.print` prints a scalar or vector: one conversion for each element.
pub fn get_default_format(ty: &Type) -> String {
    let conversion = match ty.scalar_type() {
        Type::Float(_) => "%g",
        Type::Index | Type::Int(_, Sign::Unsigned) => "%llu",
        _ => "%lld",
    };
    let shape = if ty.is_vector() && ty.shape().is_empty() { &[1] } else { ty.shape() };
    let format_row = |element: String, &size: &i64| format!("( {} )", vec![element; size as usize].join(", "));
    shape.iter().rev().fold(conversion.into(), format_row)
}

impl Format {
    pub fn new(format: &[u8], types: &[Type]) -> Result<Self> {
        let (mut literals, mut conversions) = (vec![Vec::new()], Vec::new());
        // As in C, the format ends at a zero byte.
        let mut rest = format.split(|&byte| byte == 0).next().unwrap_or_default();
        while let Some(&byte) = rest.split_off_first() {
            if byte != b'%' || rest.first() == Some(&b'%') {
                literals[conversions.len()].push(byte);
                rest = &rest[usize::from(byte == b'%')..];
                continue;
            }
            let ty = types
                .get(conversions.len())
                .ok_or_else(|| Error::new("the format has more conversions than there are arguments"))?;
            conversions.push(Conversion::read(&mut rest, ty)?);
            literals.push(Vec::new());
        }
        Ok(Self { text: String::from_utf8_lossy(format).into(), literals, conversions })
    }

    pub fn write(&self, out: &mut Vec<u8>, args: impl IntoIterator<Item = u64>) {
        out.extend(&self.literals[0]);
        for ((conversion, bits), text) in self.conversions.iter().zip(args).zip(&self.literals[1..]) {
            conversion.write(out, bits);
            out.extend(text);
        }
    }
}

impl Conversion {
    fn read(rest: &mut &[u8], ty: &Type) -> Result<Self> {
        let mut take = |set: &[u8]| {
            let length = rest.iter().take_while(|byte| set.contains(byte)).count();
            String::from_utf8_lossy(rest.split_off(..length).unwrap_or_default()).into_owned()
        };
        let (flags, width, dot, precision, length) =
            (take(b"-+ #0"), take(b"0123456789"), take(b"."), take(b"0123456789"), take(b"hlzjtL"));
        let letter = rest.split_off_first().copied().unwrap_or(b' ');
        let spec = format!("%{flags}{width}{dot}{precision}{}", char::from(letter));
        let is_float = b"fFeEgGaA".contains(&letter);
        ensure!(
            (is_float || b"diuxXoc".contains(&letter)) && dot.len() < 2,
            "'{}' is not a conversion that prints a number",
            spec.trim_end()
        );
        ensure!(if is_float { ty.is_float() } else { ty.is_integer() }, "'{spec}' cannot print a value of type {ty}");
        let is_within_limit =
            |digits: &str| digits.is_empty() || digits.parse().is_ok_and(|size: u32| size <= PRINT_FIELD);
        ensure!(is_within_limit(&width) && is_within_limit(&precision), Limit: "'{spec}' is wider than the limit of {PRINT_FIELD}");
        let bits = match &*length {
            "" => 32,
            "h" => 16,
            "hh" => 8,
            _ => 64,
        };
        Ok(Self { spec, letter, bits, ty: ty.clone() })
    }

    fn write(&self, out: &mut Vec<u8>, bits: u64) {
        let width = self.ty.bits().unwrap_or(64);
        let promoted = if width == 1 { bits } else { sign_extend(bits, width) as u64 };
        let arg = match (self.ty.as_float(), self.letter) {
            // The sign of a NaN differs between devices.
            (Some(float), _) => {
                Arg::Float(Some(decode(bits, float)).filter(|value| !value.is_nan()).unwrap_or(f64::NAN))
            }
            (_, b'd' | b'i') => Arg::SInt(sign_extend(promoted, self.bits), 64),
            (_, b'c') if self.spec == "%c" => return out.push(bits as u8),
            (_, b'c') => Arg::String(char::from(bits as u8).into()),
            _ => Arg::UInt(bits & mask(self.bits)),
        };
        let mut text = String::new();
        fish_printf::printf_c_locale(&mut text, self.spec.as_str(), &mut [arg])
            .expect("the conversion was checked when it was read");
        out.extend(text.bytes());
    }
}
