//! Reads and writes a [`Target`] as a `#dlti.target_device_spec`, whose keys are the names of its fields.

use super::Target;
use crate::diagnostic::{ErrorKind, Result, ensure};
use crate::ir::dlti::{Table, query};
use crate::ir::{Attr, Attrs};

const SUBGROUP_SIZES: &str = "subgroup_sizes";

/// Calls a macro with the boolean fields of a [`Target`], and then with its integer fields.
macro_rules! with_scalar_fields {
    ($apply:ident) => {
        $apply!(
            i16, i64, f16, f64, i64_atomics, f32_atomics, cuts_loops, is_software,
            lacks_float_controls, lacks_f16_denorm_preserve, fused_fma;
            block_threads, workgroup_bytes, dispatch_blocks, storage_buffers, buffer_bytes, immediate_bytes,
            f16_matrix_side, f32_matrix_side, llvmpipe_version, expected_subgroup_size
        )
    };
}

impl Target {
    /// A module whose `dlti.target_system_spec` describes `devices`.
    /// [`Program::target`](crate::Program::target) reads it.
    pub fn system_spec(devices: &[(String, Self)]) -> Result<String> {
        let entries =
            devices.iter().map(|(name, target)| Ok((Attr::string(name), target.to_dlti()?))).collect::<Result<_>>()?;
        Ok(format!("module attributes {{{} = {}}} {{\n}}\n", Table::System.name(), Table::System.with(entries)?))
    }

    /// The name and target of each GPU in the `dlti.target_system_spec` among `attrs`.
    pub(crate) fn declared(attrs: &Attrs) -> impl Iterator<Item = (&str, Result<Self>)> {
        let devices = attrs.get(Table::System.name()).and_then(|spec| Table::System.entries(spec)).unwrap_or_default();
        devices.iter().filter_map(|(name, spec)| Some((name.as_str()?, Self::from_dlti(spec).transpose()?)))
    }

    fn to_dlti(&self) -> Result<Attr> {
        macro_rules! list_entries {
            ($($flag:ident),+; $($integer:ident),+) => {
                vec![
                    $((stringify!($flag), Attr::bool(self.$flag)),)+
                    $((stringify!($integer), Attr::i64(self.$integer as i64)),)+
                ]
            };
        }
        let mut entries = with_scalar_fields!(list_entries);
        if let Some((smallest, largest)) = self.subgroup_sizes {
            entries.push((SUBGROUP_SIZES, Attr::i64s(&[smallest.into(), largest.into()])));
        }
        Table::Device.with(entries.into_iter().map(|(key, value)| (Attr::string(key), value)).collect())
    }

    /// Returns `None` if `spec` has none of the keys. An omitted key is false, or has the limit of core WebGPU.
    fn from_dlti(spec: &Attr) -> Result<Option<Self>> {
        let mut target = Self { subgroup_sizes: read_subgroup_sizes(spec)?, ..Self::WEBGPU };
        let mut has_key = target.subgroup_sizes.is_some();
        let mut read_key = |key: &str| read_integer(spec, key).inspect(|value| has_key |= value.is_some());
        macro_rules! read_fields {
            ($($flag:ident),+; $($integer:ident),+) => {{
                $(target.$flag = read_key(stringify!($flag))?.is_some_and(|flag| flag != 0);)+
                $(target.$integer = read_key(stringify!($integer))?.map_or(target.$integer, Into::into);)+
            }};
        }
        with_scalar_fields!(read_fields);
        target.verify_fields()?;
        target.f16 &= target.i16;
        target.f64 &= target.i64;
        target.i64_atomics &= target.i64;
        Ok(has_key.then_some(target))
    }

    fn verify_fields(&self) -> Result<()> {
        for (key, limit) in [("dispatch_blocks", self.dispatch_blocks), ("block_threads", self.block_threads)] {
            ensure!(limit > 0, Verify: "\"{key}\" must be at least 1");
        }
        for (key, side) in [("f16_matrix_side", self.f16_matrix_side), ("f32_matrix_side", self.f32_matrix_side)] {
            ensure!(matches!(side, 0 | 8 | 16), Verify: "\"{key}\" must be 0, 8 or 16, not {side}");
        }
        let expected = self.expected_subgroup_size;
        ensure!(
            expected == 0 || self.planned_subgroup_sizes() == Some((expected, expected)),
            Verify: "\"expected_subgroup_size\" must be 0 or a power of two within \"{SUBGROUP_SIZES}\", not {expected}"
        );
        Ok(())
    }
}

fn read_integer(spec: &Attr, key: &str) -> Result<Option<u32>> {
    let Some(value) = query(spec, &[key]) else { return Ok(None) };
    let integer = value.as_int().and_then(|integer| u32::try_from(integer).ok());
    integer.map(Some).ok_or_else(|| ErrorKind::Verify.error(format!("\"{key}\" cannot be {value}")))
}

fn read_subgroup_sizes(spec: &Attr) -> Result<Option<(u32, u32)>> {
    let Some(sizes) = query(spec, &[SUBGROUP_SIZES]) else { return Ok(None) };
    match sizes.as_ints().as_deref() {
        Some(&[smallest @ (4 | 8 | 16 | 32 | 64 | 128), largest @ 4..=128]) if smallest <= largest => {
            Ok(Some((smallest as u32, largest as u32)))
        }
        _ => Err(ErrorKind::Verify
            .error(format!("\"{SUBGROUP_SIZES}\" must be the smallest and the largest size, from 4 to 128"))),
    }
}
