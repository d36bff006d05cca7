//! The buffers of `memref.global` ops.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Engine;
use crate::abi::memory::encode_element;
use crate::abi::{BufferId, CoherenceState};
use crate::diagnostic::{ErrorKind, Result, Source};
use crate::ir::views::GlobalOp;
use crate::ir::{Attr, Layout, Op, Symbol};
use crate::support::weak_map::WeakMap;

/// The buffer of each global that has been used, for as long as its program is alive.
pub type Globals = WeakMap<Source, FxHashMap<Symbol, BufferId>>;

impl Engine {
    /// Returns the buffer of a `memref.global`, which is created on first use.
    pub fn get_global(
        &mut self,
        source: &Arc<Source>,
        symbol: Symbol,
        global: &Op,
        layout: &Layout,
    ) -> Result<BufferId> {
        let mut unreachable_ids = Vec::new();
        let buffers = self.globals.get_or_default(source, |buffers| unreachable_ids.extend(buffers.into_values()));
        let existing_id = buffers.get(&symbol).copied();
        unreachable_ids.into_iter().try_for_each(|id| self.free(id))?;
        if let Some(id) = existing_id {
            // A fault invalidates a constant that shares its binding with a written buffer. It is then recreated.
            if self.memory.get(id)?.state != CoherenceState::Invalid || !GlobalOp::new(global).is_constant() {
                return Ok(id);
            }
        }
        let id = self.create_global(GlobalOp::new(global), layout)?;
        self.globals.get_or_default(source, drop).insert(symbol, id);
        existing_id.map_or(Ok(()), |id| self.free(id))?;
        Ok(id)
    }

    fn create_global(&mut self, global: GlobalOp, layout: &Layout) -> Result<BufferId> {
        let unsupported = |message: &str| ErrorKind::Unsupported.error(message).at(global.span);
        let ty = global.ty();
        let has_identity_layout = ty.as_memref().is_some_and(|memref| memref.layout.is_none());
        let Some(element_bytes) = layout.stride(ty.element()).filter(|_| has_identity_layout) else {
            return Err(unsupported(&format!("lanemap does not support a global of type {ty}")));
        };
        let initial_value = match global.initial_value() {
            None | Some(Attr::Unit) => None,
            Some(Attr::Dense(dense)) => Some(dense),
            _ => return Err(unsupported("this global must be uninitialized or have a dense initial value")),
        };
        let byte_count = ty.shape().iter().fold(element_bytes, |bytes, &size| bytes.saturating_mul(size as u64));
        let id = self.memory.allocate(byte_count)?;
        if let Some(dense) = initial_value {
            let elements = self.memory.get(id)?.begin_write().chunks_mut(element_bytes as usize);
            elements.zip(dense.elements()).for_each(|(element, bits)| encode_element(element, bits));
        }
        Ok(id)
    }
}
