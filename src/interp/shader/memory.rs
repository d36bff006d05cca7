//! The buffers of a running shader.

use crate::diagnostic::ErrorKind;
use crate::interp::code::Address;
use crate::interp::machine::{AccessFault, Located, ThreadMemory};

/// The buffers that one invocation can access, in the order of their numbers.
pub struct InvocationMemory<'a, 'b> {
    /// The storage bindings, then the workgroup arrays.
    pub shared: &'a mut [&'b mut [u8]],
    pub private: &'a mut [Vec<u8>],
}

impl ThreadMemory for InvocationMemory<'_, '_> {
    #[inline(always)]
    fn locate(&mut self, slots: &[u64], address: &Address, _for_writing: bool) -> Located<'_> {
        let number = slots[address.buffer as usize] as usize;
        let buffer: &mut [u8] = match number.checked_sub(self.shared.len()) {
            None => self.shared[number],
            Some(private_index) => &mut self.private[private_index],
        };
        // Indices have 32 bits, so this does not overflow.
        let size = u64::from(address.element_bytes);
        let start = slots[address.index as usize] * size + slots[address.base as usize];
        if start + size > buffer.len() as u64 {
            return Err(create_unguarded_access_fault(start, size, buffer.len()));
        }
        Ok(Some((start, &mut buffer[start as usize..(start + size) as usize])))
    }
}

#[cold]
fn create_unguarded_access_fault(start: u64, size: u64, buffer_bytes: usize) -> AccessFault {
    AccessFault::OutOfBounds(ErrorKind::Internal.error(format!(
        "internal error: the shader has an unguarded access of {size} bytes at offset {start} \
         in a buffer of {buffer_bytes} bytes"
    )))
}
