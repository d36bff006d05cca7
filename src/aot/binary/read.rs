//! Parses a binary. Nothing in it is trusted: its MLIR is verified, and its manifests are checked against that.

use std::ops::Range;
use std::sync::Arc;

use super::container::{self, ShaderHeader, create_corruption_error};
use super::shader::StoredShader;
use crate::diagnostic::{ErrorKind, Result, Source};
use crate::ir::{Module, Op, OpKind};
use crate::passes::{self, Kernel, ModuleIndex};
use crate::text;

pub struct ParsedBinary {
    /// Its spans refer to the excerpt of the file that was compiled.
    pub module: Arc<Module>,
    /// Whether the module's kernels have their bodies.
    pub is_portable: bool,
    shaders: Vec<(ShaderHeader, Arc<[u8]>)>,
}

/// The stored shaders of one kernel.
pub struct Precompiled {
    /// The kernel without its body.
    pub signature: Kernel,
    /// In order of preference.
    pub shaders: Vec<Arc<StoredShader>>,
}

impl ParsedBinary {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let (header, code) = container::unpack(bytes)?;
        let get_section = |range: &Range<usize>| {
            code.get(range.clone()).ok_or_else(|| create_corruption_error("a section is out of bounds"))
        };
        let text = Source::new(&header.file, &String::from_utf8_lossy(get_section(&header.module)?));
        let module = text::parse(&text).and_then(|module| passes::verify(&module).map(|()| module));
        let mut module = module.map_err(|error| create_corruption_error(error.message()))?;
        module.source = Source::of_parts(header.file, header.excerpt, header.callers);
        restore_spans(&mut module.root, &mut header.op_locations.into_iter(), &module.source);
        let shaders =
            header.shaders.into_iter().map(|shader| get_section(&shader.code).map(|code| (shader, code.into())));
        Ok(Self { module: Arc::new(module), is_portable: header.portable, shaders: shaders.collect::<Result<_>>()? })
    }

    /// Parses the object that a `gpu.binary` selects.
    pub fn from_op(binary: &Op) -> Result<Self> {
        let object = binary
            .selected_object()
            .ok_or_else(|| ErrorKind::Verify.error("the binary has no object that its handler selects"));
        object.and_then(|object| Self::new(&object.bytes)).map_err(|error| error.at(binary.span))
    }

    /// Loads the shaders of the kernel with index `kernel_index`. Returns `None` if the binary has only IR for it.
    pub fn load_precompiled(&self, module_index: &ModuleIndex, kernel_index: usize) -> Result<Option<Precompiled>> {
        let source = &module_index.kernels[kernel_index];
        let shaders: Vec<_> = self.shaders.iter().filter(|(shader, _)| shader.kernel == source.name).collect();
        let Some((first, _)) = shaders.first() else {
            return if self.is_portable { Ok(None) } else { Err(create_corruption_error("a kernel has no shader")) };
        };
        let resolve_global = |name: &String| {
            let symbol = module_index.symbols.resolve(source.symbol, std::slice::from_ref(name));
            symbol
                .filter(|&symbol| module_index.symbols.op(symbol).kind == OpKind::Global)
                .ok_or_else(|| create_corruption_error("a global is missing"))
        };
        let globals = first.manifest.arguments.iter().flat_map(|argument| &argument.global).map(resolve_global);
        let signature = Kernel::from_signature(module_index, kernel_index, &globals.collect::<Result<Vec<_>>>()?)?;
        let shaders = shaders.into_iter().map(|(header, code)| {
            let shader = StoredShader::new(header, code, &signature, &self.module.source);
            shader.map(Arc::new).ok_or_else(|| create_corruption_error("a manifest does not match its kernel"))
        });
        Ok(Some(Precompiled { shaders: shaders.collect::<Result<_>>()?, signature }))
    }
}

/// Sets each op's span to its location in the file that was compiled.
fn restore_spans(op: &mut Op, locations: &mut impl Iterator<Item = (usize, usize)>, source: &Source) {
    op.span = locations.next().and_then(|(line, column)| source.word_at(line, column)).unwrap_or_default();
    op.blocks_mut().flat_map(|block| &mut block.ops).for_each(|inner| restore_spans(inner, locations, source));
}
