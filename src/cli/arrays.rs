//! Runs one kernel on numbers and `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use bytemuck::Pod;
use half::{bf16, f16};
use lanemap::{Argument, Buffer, Device, Kernel};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::arguments::KernelFlags;
use crate::files::{CliResult, describe_io_error, to_cli_error};
use crate::output::{OutputDirectory, write_directory};

/// A number, or an array of any element type.
trait Value {
    fn argument(&self) -> Argument<'_>;

    /// Saves an array's current contents as a `.npy` file.
    fn save(&self, directory: &OutputDirectory, name: &str) -> CliResult;
}

impl Value for Argument<'static> {
    fn argument(&self) -> Argument<'_> {
        *self
    }

    fn save(&self, _: &OutputDirectory, _: &str) -> CliResult {
        Ok(())
    }
}

/// How a file stores its elements. Results are saved the same way.
struct Storage {
    /// The bytes before the elements.
    header: Vec<u8>,
    is_fortran: bool,
    /// The size of each number if the file is big-endian, and otherwise 1.
    swapped_size: usize,
}

impl Storage {
    fn reorder_bytes(&self, bytes: &mut [u8]) {
        if self.swapped_size > 1 {
            bytes.chunks_mut(self.swapped_size).for_each(<[u8]>::reverse);
        }
    }

    /// Fortran order is C order with the axes reversed.
    fn axes(&self, rank: usize) -> Vec<usize> {
        (0..rank).map(|axis| if self.is_fortran { rank - 1 - axis } else { axis }).collect()
    }
}

struct Array<T>(Buffer<T>, Storage);

impl<T: Pod> Value for Array<T> {
    fn argument(&self) -> Argument<'_> {
        (&self.0).into()
    }

    fn save(&self, directory: &OutputDirectory, name: &str) -> CliResult {
        let Self(buffer, storage) = self;
        let mut elements =
            buffer.permute(&storage.axes(buffer.shape().len())).and_then(|all| all.read()).map_err(to_cli_error)?;
        storage.reorder_bytes(bytemuck::cast_slice_mut(&mut elements));
        directory.write_file(name, &[&storage.header, bytemuck::cast_slice(&elements)])
    }
}

fn upload<T: Pod>(device: &Device, data: &mut [u8], shape: &[usize], storage: Storage) -> io::Result<Box<dyn Value>> {
    let bytes = shape.iter().product::<usize>().checked_mul(size_of::<T>());
    let data = bytes.and_then(|bytes| data.get_mut(..bytes));
    let data = data.ok_or_else(|| io::Error::other("the file ends before its last element"))?;
    storage.reorder_bytes(data);
    let axes = storage.axes(shape.len());
    let buffer = device.buffer(data).and_then(|bytes| bytes.cast::<T>()).and_then(|flat| {
        let view = flat.reshape(&axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>())?.permute(&axes)?;
        if !view.is_contiguous() {
            flat.write(&view.read()?)?;
        }
        flat.reshape(shape)
    });
    Ok(Box::new(Array(buffer.map_err(|error| io::Error::other(error.message()))?, storage)))
}

/// npyz does not validate a header's length and sizes, and its parse time is exponential in the number of brackets.
fn check_header(bytes: &[u8]) -> io::Result<()> {
    let header = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => rest.get(..u16::from_le_bytes([a, b]).into()),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => rest.get(..u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(io::Error::other("this is not a .npy file")),
    };
    let header = String::from_utf8_lossy(header.ok_or_else(|| io::Error::other("the file ends inside its header"))?);
    if header.matches(['{', '(', '[']).count() > 2 {
        return Err(io::Error::other("its header is not that of a plain array of numbers"));
    }
    let mut numbers = header.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let size = numbers.try_fold(1i64, |size, digits| size.checked_mul(digits.parse::<i64>().ok()?.max(1)));
    size.map(drop).ok_or_else(|| io::Error::other("its size does not fit in 64 bits"))
}

fn load_array(device: &Device, path: &str, memref: &str) -> io::Result<Box<dyn Value>> {
    let mut bytes = std::fs::read(path)?;
    check_header(&bytes)?;
    let mut rest = &bytes[..];
    let header = NpyHeader::from_reader(&mut rest)?;
    let create_type_error = || io::Error::other(format!("no kernel takes elements of type {}", header.dtype().descr()));
    let DType::Plain(ty) = header.dtype() else { return Err(create_type_error()) };
    // A launch checks only the size of complex and boolean elements.
    let matches_memref = |kind, spellings: &[&str]| {
        (ty.type_char() == kind) == spellings.iter().any(|spelling| memref.contains(spelling))
    };
    if !matches_memref(TypeChar::Complex, &["vector<2xf"]) || !matches_memref(TypeChar::Bool, &["i1>", "i1,"]) {
        return Err(io::Error::other(format!("its elements, of type {ty}, do not suit {memref}")));
    }
    let number_bytes = ty.size_field() as usize / if ty.type_char() == TypeChar::Complex { 2 } else { 1 };
    let storage = Storage {
        header: bytes[..bytes.len() - rest.len()].into(),
        is_fortran: header.order() == Order::Fortran,
        swapped_size: if ty.endianness() == Endianness::Big { number_bytes } else { 1 },
    };
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let upload = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool | TypeChar::Int | TypeChar::Uint, 1) => upload::<i8>,
        (TypeChar::Int | TypeChar::Uint, 2) => upload::<i16>,
        (TypeChar::Int | TypeChar::Uint, 4) => upload::<i32>,
        (TypeChar::Int | TypeChar::Uint, 8) => upload::<i64>,
        (TypeChar::Float, 2) => upload::<f16>,
        (TypeChar::Float, 4) => upload::<f32>,
        (TypeChar::Float, 8) => upload::<f64>,
        (TypeChar::Complex, 8) => upload::<[f32; 2]>,
        (TypeChar::Complex, 16) => upload::<[f64; 2]>,
        // NumPy saves bfloat16 as two raw bytes.
        (TypeChar::RawData, 2) => upload::<bf16>,
        _ => return Err(create_type_error()),
    };
    upload(device, &mut bytes[storage.header.len()..], &shape, storage)
}

/// Parses a literal for the float type `ty`. Also returns whether a finite literal overflows that type.
fn parse_float(ty: &str, text: &str) -> Option<(f64, bool)> {
    // Parsing an f32 through f64 would round twice.
    let number = if ty == "f32" { text.parse::<f32>().ok()?.into() } else { text.parse::<f64>().ok()? };
    // The midpoint between the largest finite value and the next power of two rounds to infinity.
    let overflow_threshold = match ty {
        "f16" => f16::MAX.to_f64().midpoint(2f64.powi(f16::MAX_EXP)),
        "bf16" => bf16::MAX.to_f64().midpoint(2f64.powi(bf16::MAX_EXP)),
        _ => f64::INFINITY,
    };
    let is_finite_literal = text.contains(|character: char| character.is_ascii_digit());
    Some((number, is_finite_literal && number.abs() >= overflow_threshold))
}

fn parse_argument(device: &Device, index: usize, ty: &str, text: &str) -> CliResult<Box<dyn Value>> {
    if ty.starts_with("memref") {
        return load_array(device, text, ty).map_err(describe_io_error(text));
    }
    let number: Option<Argument> = if ty.starts_with(['f', 'b']) {
        let parsed = parse_float(ty, text);
        if let Some((_, true)) = parsed {
            return Err(Box::new(format!("error: argument {index} has type {ty}, but '{text}' is out of its range")));
        }
        parsed.map(|(number, _)| number.into())
    } else {
        let signed = text.parse::<i64>().ok().map(Into::into);
        signed.or(text.parse::<u64>().ok().map(Into::into)).or(text.parse::<bool>().ok().map(Into::into))
    };
    match number {
        Some(number) => Ok(Box::new(number)),
        None => Err(Box::new(format!("error: argument {index} has type {ty}, but '{text}' is given"))),
    }
}

/// The values of `--arg`, on a device.
pub struct KernelArguments(Vec<Box<dyn Value>>);

impl KernelArguments {
    pub fn load(device: &Device, kernel: &Kernel, texts: &[String]) -> CliResult<Self> {
        let types = kernel.parameters();
        if types.len() != texts.len() {
            return Err(Box::new(format!(
                "error: the kernel takes ({}), and --arg gives {}",
                types.join(", "),
                texts.len()
            )));
        }
        let values =
            types.iter().zip(texts).enumerate().map(|(index, (ty, text))| parse_argument(device, index, ty, text));
        values.collect::<CliResult<_>>().map(Self)
    }

    pub fn to_list(&self) -> Vec<Argument<'_>> {
        self.0.iter().map(|value| value.argument()).collect()
    }

    /// Saves argument N, if it is an array, as `argN.npy`.
    pub fn save(&self, output_directory: &Path) -> CliResult {
        write_directory(output_directory, |directory| {
            self.0.iter().enumerate().try_for_each(|(index, value)| value.save(directory, &format!("arg{index}.npy")))
        })
    }
}

/// Launches a kernel as `flags` specify, writes what it prints to `out`, and saves its arrays.
pub fn run_kernel(device: &Device, kernel: &Kernel, flags: &KernelFlags, out: &mut dyn Write) -> CliResult {
    let launch = flags.resolve_launch(kernel).map_err(to_cli_error)?;
    let arguments = KernelArguments::load(device, kernel, &flags.values)?;
    let result = device.launch(kernel, launch, &arguments.to_list()[..]).and_then(|()| device.wait());
    out.write_all(&device.take_printed()).and_then(|()| out.flush()).map_err(describe_io_error("the output"))?;
    result.map_err(to_cli_error)?;
    flags.out.as_deref().map_or(Ok(()), |output_directory| arguments.save(output_directory))
}
