//! Executes the sparse ops of a host function.

use rustc_hash::FxHashMap;

use super::descriptors::{Matrix, Tensor};
use super::merge::Rows;
use super::multiply::{check_shapes, sddmm, spmm};
use super::operands::Operands;
use super::spgemm::spgemm;
use crate::api::Device;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::ir::keywords::{SpGemmPhase, TransposeMode};
use crate::ir::{Layout, Op, OpKind, attr};
use crate::support::wait::WaitMode;

/// The kernels allocate their own workspace. SpGEMM still requests one byte, since a call with a workspace size of 0
/// only queries the size.
const SPGEMM_WORKSPACE_BYTES: u64 = 1;

/// The live handles of one type. Handle values are never reused.
struct HandleTable<T> {
    objects: FxHashMap<u64, T>,
    last_handle: u64,
}

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self { objects: FxHashMap::default(), last_handle: 0 }
    }
}

impl<T> HandleTable<T> {
    fn insert(&mut self, object: T) -> u64 {
        self.last_handle += 1;
        self.objects.insert(self.last_handle, object);
        self.last_handle
    }

    fn get(&mut self, handle: u64) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or_else(destroyed_handle_error)
    }

    fn remove(&mut self, handle: u64) -> Result<()> {
        self.objects.remove(&handle).map(drop).ok_or_else(destroyed_handle_error)
    }
}

fn destroyed_handle_error() -> Error {
    ErrorKind::KernelFault.error("this handle has been destroyed")
}

/// The handles of one run.
#[derive(Default)]
pub(crate) struct Handles {
    tensors: HandleTable<Tensor>,
    matrices: HandleTable<Matrix>,
    /// Each SpGEMM descriptor, with its product once that is computed.
    products: HandleTable<Option<Rows>>,
}

fn get_transpose_modes(op: &Op) -> [TransposeMode; 2] {
    [attr::MODE_A, attr::MODE_B].map(|key| op.get(key).unwrap_or(TransposeMode::NonTranspose))
}

impl Handles {
    /// Executes a sparse op on the operands in `words`, and returns its results.
    pub async fn execute_op(
        &mut self,
        device: &Device,
        op: &Op,
        layout: &Layout,
        words: &[u64],
        wait_mode: WaitMode,
    ) -> Result<Vec<u64>> {
        use OpKind::*;
        let operands = &mut Operands::new(op, words, layout, device);
        Ok(match op.kind {
            CreateDnTensor => vec![self.tensors.insert(Tensor::create(operands)?)],
            CreateCoo | CreateCooAos | CreateCsr | CreateCsc | CreateBsr | Create2To4 => {
                vec![self.matrices.insert(Matrix::create(op, operands)?)]
            }
            SpGemmCreate => vec![self.products.insert(None)],
            SpMatGetSize => {
                let matrix = self.matrices.get(operands.word())?;
                [matrix.shape[0], matrix.shape[1], matrix.entry_count].map(|size| size as u64).into()
            }
            SpGemmWork => self.compute_product(op, operands, wait_mode).await.map(|()| vec![SPGEMM_WORKSPACE_BYTES])?,
            // The only results of the other ops are workspace sizes.
            _ => self.execute_for_effect(op, operands).map(|()| vec![0; op.results.len()])?,
        })
    }

    fn execute_for_effect(&mut self, op: &Op, operands: &mut Operands) -> Result<()> {
        use OpKind::*;
        let [mode_a, mode_b] = get_transpose_modes(op);
        match op.kind {
            DestroyDnTensor => self.tensors.remove(operands.word()),
            DestroySpMat => self.matrices.remove(operands.word()),
            SpGemmDestroy => self.products.remove(operands.word()),
            SetCsrPointers => {
                let memrefs = self.matrices.get(operands.word())?.get_csr_memrefs()?;
                memrefs.into_iter().try_for_each(|memref| operands.memref().map(|replacement| *memref = replacement))
            }
            // A 2:4 matrix is first pruned when its workspace size is queried.
            SpMvBufferSize | SpMmBufferSize => self.matrices.get(operands.word())?.prepare_operand(mode_a).map(drop),
            SddmmBufferSize => Ok(()),
            SpMv => {
                let a = self.matrices.get(operands.word())?.prepare_operand(mode_a)?;
                let x = self.tensors.get(operands.word())?.as_column()?;
                let y = self.tensors.get(operands.word())?.as_column()?;
                spmm(&a, &x, &y, operands.compute_type()?)
            }
            SpMm => {
                let a = self.matrices.get(operands.word())?.prepare_operand(mode_a)?;
                let b = self.tensors.get(operands.word())?.as_matrix(mode_b)?;
                let c = self.tensors.get(operands.word())?.as_matrix(TransposeMode::NonTranspose)?;
                spmm(&a, &b, &c, operands.compute_type()?)
            }
            Sddmm => {
                let a = self.tensors.get(operands.word())?.as_matrix(mode_a)?;
                let b = self.tensors.get(operands.word())?.as_matrix(mode_b)?;
                let c = self.matrices.get(operands.word())?.as_sampling_pattern()?;
                sddmm(&a, &b, &c, operands.compute_type()?)
            }
            SpGemmCopy => {
                let [descriptor, _a, _b, c] = [(); 4].map(|()| operands.word());
                let message = "there is no product to copy until COMPUTE has run with the buffer size that it requests";
                let product = self.products.get(descriptor)?.as_ref().ok_or_else(|| Error::new(message))?;
                self.matrices.get(c)?.assign(product)
            }
            _ => unreachable!("{} is not a sparse op", op.name()),
        }
    }

    async fn compute_product(&mut self, op: &Op, operands: &mut Operands<'_>, wait_mode: WaitMode) -> Result<()> {
        let ([mode_a, mode_b], product) = (get_transpose_modes(op), self.products.get(operands.word())?);
        let a = self.matrices.get(operands.word())?.prepare_operand(mode_a)?;
        let b = self.matrices.get(operands.word())?.prepare_operand(mode_b)?;
        let (c, has_workspace) = (self.matrices.get(operands.word())?, operands.word() != 0);
        check_shapes(a.shape(), b.shape(), c.shape)?;
        let output_element = c.get_csr_memrefs()?[2].element;
        if has_workspace && op.get(attr::SPGEMM_PHASE) == Some(SpGemmPhase::Compute) {
            let rows = spgemm(&a, &b, output_element, operands.compute_type()?, wait_mode).await?;
            c.entry_count = product.insert(rows).columns.len();
        }
        Ok(())
    }
}
