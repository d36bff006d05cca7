//! The print buffer, which replaces a slot of the status buffer for a kernel that prints.

use super::batch::Batch;
use super::pipeline::Pipeline;
use super::readback::Readback;
use super::status::get_slot_offset;
use crate::abi::{ShaderInterface, StatusLayout};
use crate::diagnostic::Result;
use crate::support::wait::WaitMode;

/// Clears the fault word and the cursor, which the previous printing launch has set.
pub fn begin_printing_launch(batch: &mut Batch) -> Result<()> {
    let buffer = batch.get_print_buffer()?;
    batch.encoder().clear_buffer(&buffer, 0, Some(StatusLayout::HEADER_BYTES));
    Ok(())
}

/// Copies the fault word to a slot of the status buffer, so that the launch's fault is reported like any other.
pub fn end_printing_launch(batch: &mut Batch, pipeline: &Pipeline) -> Result<()> {
    let sites = pipeline.fault_sites.as_ref().expect("a shader that prints has a status binding");
    let (print_buffer, status_buffer) = (batch.get_print_buffer()?, batch.status_buffer.clone());
    batch.reserve_dispatch()?;
    let word_offset = StatusLayout::FAULT_WORD as u64 * 4;
    let slot_offset = get_slot_offset(batch.reports.open.allocate_slot(sites));
    batch.encoder().copy_buffer_to_buffer(&print_buffer, word_offset, &status_buffer, slot_offset + word_offset, 4);
    Ok(())
}

/// Waits for the last launch, and appends its output to `printed`.
pub async fn read_output(
    batch: &mut Batch,
    interface: &ShaderInterface,
    printed: &mut Vec<u8>,
    wait_mode: WaitMode,
) -> Result<()> {
    let buffer = batch.get_print_buffer()?;
    let cursor_offset = StatusLayout::PRINT_CURSOR_WORD as u64 * 4;
    let cursor = Readback::read_words(batch, &buffer, cursor_offset..cursor_offset + 4, wait_mode).await?[0];
    let record_bytes = StatusLayout::count_record_words(cursor) as u64 * 4;
    if record_bytes == 0 {
        return Ok(());
    }
    let record_range = StatusLayout::HEADER_BYTES..StatusLayout::HEADER_BYTES + record_bytes;
    interface.format_print_records(&Readback::read_words(batch, &buffer, record_range, wait_mode).await?, printed)
}
