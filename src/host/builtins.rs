//! The functions of MLIR's runner libraries, which programs declare and do not define.

use std::io::Write;
use std::sync::LazyLock;

use web_time::Instant;

use crate::abi::MemRefArgument;
use crate::abi::memory::{decode_element, encode_element};
use crate::backend::Engine;
use crate::diagnostic::{ErrorKind, Result, commas, ensure, limits};
use crate::ir::eval::decode;
use crate::ir::printf::{Format, get_default_format};
use crate::ir::views::FunctionOp;
use crate::ir::{Float, Layout, MemRefType, Op, Type, attr};
use crate::passes::OUT_OF_BOUNDS;
use crate::support::headroom::{append_bytes, reserve_elements};

pub enum Builtin {
    /// Prints its arguments.
    Print(Format),
    /// Prints a memref's shape, and then its elements if there is a format for them.
    PrintMemRef {
        kind: &'static str,
        element_bytes: usize,
        /// Less than `element_bytes` if the elements are vectors.
        scalar_bytes: usize,
        format: Option<Format>,
    },
    /// Prints the entry function's result as `mlir-runner` prints an `f32`.
    PrintFloatResult(Float),
    Fill {
        element_bytes: usize,
    },
    /// Returns its arguments, since lanemap moves buffers between host and device on demand.
    Identity,
    Clock,
    PrintFlops,
}

impl Builtin {
    /// The builtin that implements a function declaration.
    pub fn find(function: &Op, layout: &Layout) -> Result<Self> {
        let name = function.get(attr::SYM_NAME).unwrap_or_default().trim_start_matches("_mlir_ciface_");
        let ty = FunctionOp::new(function).signature();
        let print = |format: &str| Format::new(format.as_bytes(), &ty.inputs).map(Self::Print);
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let element_bytes = ty
            .inputs
            .first()
            .and_then(|memref| memref.as_memref()?.element.bits().and(layout.stride(memref.element())))
            .map(|bytes| bytes as usize);
        match (name, &ty.inputs[..], &ty.results[..], element_bytes) {
            ("printI64", [_], [], _) => print("%lld"),
            ("printU64", [_], [], _) => print("%llu"),
            ("printF16" | "printBF16" | "printF32" | "printF64", [_], [], _) => print("%g"),
            ("printOpen", [], [], _) => print("( "),
            ("printClose", [], [], _) => print(" )"),
            ("printComma", [], [], _) => print(", "),
            ("printNewline", [], [], _) => print("\n"),
            ("rtclock", [], [Type::F64], _) => Ok(Self::Clock),
            ("printFlops", [Type::F64], [], _) => Ok(Self::PrintFlops),
            (_, [Type::MemRef(memref)], [], Some(_)) if has_prefix(&["printMemref"]) => {
                Self::new_memref_printer(memref, layout, !name.contains("Shape"))
            }
            (_, [memref, value], [], Some(element_bytes))
                if has_prefix(&["fillResource", "fillI32Buffer", "fillF32Buffer"]) && memref.element() == value =>
            {
                Ok(Self::Fill { element_bytes })
            }
            (_, [memref], [result], Some(_)) if has_prefix(&["mgpuMemGetDeviceMemRef"]) && memref == result => {
                Ok(Self::Identity)
            }
            (_, [_], [], Some(_)) if has_prefix(&["mgpuMemHostRegister", "mgpuMemHostUnregister"]) => {
                Ok(Self::Identity)
            }
            (_, [], [], _) if has_prefix(&["mgpuCreateSparse", "mgpuDestroySparse"]) => Ok(Self::Identity),
            _ => Err(ErrorKind::Unsupported.error(format!(
                "@{name} has no body, and is not a runtime function that lanemap has with this signature"
            ))),
        }
    }

    fn new_memref_printer(memref: &MemRefType, layout: &Layout, prints_elements: bool) -> Result<Self> {
        let (element, scalar) = (&memref.element, layout.stored_type(memref.element.scalar_type()));
        let (element_bytes, scalar_bytes) = (layout.stride(element).zip(scalar.bytes()))
            .ok_or_else(|| ErrorKind::Unsupported.error(format!("lanemap cannot print a memref of {element}")))?;
        let format = Format::new(get_default_format(element).as_bytes(), &vec![scalar; element.element_count()])?;
        Ok(Self::PrintMemRef {
            kind: if memref.ranked { "Memref" } else { "Unranked Memref" },
            element_bytes: element_bytes as usize,
            scalar_bytes: scalar_bytes as usize,
            format: prints_elements.then_some(format),
        })
    }

    /// The function that prints a result of the entry function, and a newline.
    pub fn new_result_printer(ty: &Type, layout: &Layout) -> Result<Self> {
        let format = match ty {
            &Type::Float(float) => return Ok(Self::PrintFloatResult(float)),
            Type::MemRef(memref) => return Self::new_memref_printer(memref, layout, true),
            _ if ty.scalar_type().bits().is_some() => get_default_format(ty),
            // A token, a handle or a function has no value that means anything after the run.
            _ => ty.to_string().replace('%', "%%"),
        };
        Format::new((format + "\n").as_bytes(), &vec![ty.scalar_type().clone(); ty.element_count()]).map(Self::Print)
    }

    /// Takes the arguments from `words`, and leaves the results there.
    pub async fn call(&self, engine: &mut Engine, words: &mut Vec<u64>) -> Result<()> {
        match self {
            Self::Identity => {}
            Self::Print(format) => {
                engine.check_faults().await?;
                format.write(&mut engine.printed, words.iter().copied());
            }
            &Self::PrintFloatResult(float) => {
                let value = decode(words[0], float);
                let format = Format::new(if value.is_infinite() { b"%E\n" } else { b"%e\n" }, &[Type::F64])?;
                engine.check_faults().await?;
                format.write(&mut engine.printed, [value.to_bits()]);
            }
            Self::Clock => {
                static START: LazyLock<Instant> = LazyLock::new(Instant::now);
                engine.wait().await?;
                *words = vec![START.elapsed().as_secs_f64().to_bits()];
            }
            Self::PrintFlops => eprintln!("{:.6} GFLOPS", f64::from_bits(words[0]) / 1e9),
            &Self::Fill { element_bytes } => {
                let (value, view) = (words.pop().unwrap_or(0), MemRefArgument::from_words(words));
                engine.map_buffer(view.buffer, true).await?;
                let bytes = &mut engine.memory.get(view.buffer)?.bytes;
                visit_elements(&view, 0, view.offset, &mut |event| {
                    if let TraversalEvent::Element(element_index) = event {
                        encode_element(get_element(bytes, &view, element_index, element_bytes)?, value);
                        let address = (view.buffer.to_word(), view.base_byte + element_index * element_bytes as u64);
                        engine
                            .checker
                            .iter_mut()
                            .try_for_each(|checker| checker.on_host_write(address, None, element_bytes as u64))?;
                    }
                    Ok(())
                })?;
            }
            Self::PrintMemRef { kind, element_bytes, scalar_bytes, format } => {
                let (view, mut text) = (MemRefArgument::from_words(words), Vec::new());
                let format_list =
                    |values: &[u64]| commas(values[..view.rank as usize].iter().map(|&value| value as i64));
                _ = write!(
                    text,
                    "{kind} base@ = 0x0 rank = {} offset = {} sizes = [{}] strides = [{}]",
                    view.rank,
                    view.offset as i64,
                    format_list(&view.sizes),
                    format_list(&view.strides)
                );
                if let Some(format) = format {
                    print_elements(
                        &mut text,
                        engine.map_buffer(view.buffer, false).await?,
                        &view,
                        [*element_bytes, *scalar_bytes],
                        format,
                    )?;
                }
                text.push(b'\n');
                engine.check_faults().await?;
                append_bytes(&mut engine.printed, &text)?;
            }
        }
        Ok(())
    }
}

/// A point in the traversal of a memref.
enum TraversalEvent {
    Open,
    /// Between two rows or elements of this dimension.
    Separator(usize),
    Element(u64),
    Close,
}

/// Walks the elements of a view from dimension `dim` inward, starting at the linear index `element_index`.
fn visit_elements(
    view: &MemRefArgument,
    dim: usize,
    element_index: u64,
    on_event: &mut dyn FnMut(TraversalEvent) -> Result<()>,
) -> Result<()> {
    if dim == view.rank as usize {
        ensure!(view.is_inside_source(), KernelFault: "{OUT_OF_BOUNDS}");
        return on_event(TraversalEvent::Element(element_index));
    }
    on_event(TraversalEvent::Open)?;
    for index in 0..(view.sizes[dim] as i64).max(0) as u64 {
        if index > 0 {
            on_event(TraversalEvent::Separator(dim))?;
        }
        visit_elements(view, dim + 1, element_index.wrapping_add(index.wrapping_mul(view.strides[dim])), on_event)?;
    }
    on_event(TraversalEvent::Close)
}

fn get_element<'a>(
    bytes: &'a mut [u8],
    view: &MemRefArgument,
    element_index: u64,
    size: usize,
) -> Result<&'a mut [u8]> {
    let start = element_index.saturating_mul(size as u64).saturating_add(view.base_byte) as usize;
    bytes.get_mut(start..start.saturating_add(size)).ok_or_else(|| ErrorKind::KernelFault.error(OUT_OF_BOUNDS))
}

fn print_elements(
    text: &mut Vec<u8>,
    bytes: &mut [u8],
    view: &MemRefArgument,
    [element_bytes, scalar_bytes]: [usize; 2],
    format: &Format,
) -> Result<()> {
    let rank = view.rank as usize;
    let padding = view.sizes[..rank].iter().skip(1).fold(0, |width, &size| width + size.min(1) as usize);
    text.extend(if rank == 0 { " data = \n[" } else { " data = \n" }.bytes());
    visit_elements(view, 0, view.offset, &mut |event| {
        // No event writes more than this, so the text grows only here.
        reserve_elements(text, 2 * limits::RANK + 32 * element_bytes)?;
        match event {
            TraversalEvent::Open => text.push(b'['),
            TraversalEvent::Close => text.push(b']'),
            TraversalEvent::Separator(dim) if dim + 1 == rank => text.extend(format!(",  {:padding$}", "").bytes()),
            TraversalEvent::Separator(dim) => text.extend(format!(", \n {:dim$}", "").bytes()),
            TraversalEvent::Element(element_index) => format.write(
                text,
                get_element(bytes, view, element_index, element_bytes)?.chunks(scalar_bytes).map(decode_element),
            ),
        }
        Ok(())
    })?;
    text.extend((rank == 0).then_some(b']'));
    Ok(())
}
