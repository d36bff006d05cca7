//! Lowers scans and ballots to the hardware's. The threads of an invocation are a group apart.

use super::subgroup_ops::SubgroupOps;
use crate::ir::{OpKind, Type, ValueRef, ValueRefs};
use crate::shader::Builtin;

const WORD_BITS: i64 = 32;

impl<'b> SubgroupOps<'b> {
    /// `values` and the result have one entry for each of the invocation's threads.
    pub fn build_scan(&self, values: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let last_lane = self.b.i32(self.position.group_size - 1);
        let mut results = ValueRefs::new();
        for (index, &value) in (0..).zip(values) {
            let mut sum = self.scan_group(value) + value;
            if index % self.position.threads_per_subgroup > 0 {
                sum = self.read_invocation(results[results.len() - 1], last_lane) + sum;
            }
            results.push(sum);
        }
        results
    }

    /// The exclusive prefix sum within the group. A float requires the group to be a whole hardware subgroup.
    fn scan_group(&self, value: ValueRef<'b>) -> ValueRef<'b> {
        let sum = self.b.emit(OpKind::HardwareScan, &[value], &[value.ty()], [])[0];
        if self.is_group_whole_subgroup() { sum } else { sum - self.read_invocation(sum, self.b.i32(0)) }
    }

    /// `predicates` and the result have one entry for each of the invocation's threads.
    pub fn build_ballot(&self, predicates: &[ValueRef<'b>], ty: &Type) -> ValueRefs<'b> {
        let mut results = ValueRefs::new();
        for predicates in predicates.chunks(self.position.threads_per_subgroup as usize) {
            let mut bits = self.b.number(ty, 0);
            for (thread_index, &predicate) in (0i64..).zip(predicates) {
                for first_lane in (0..self.position.group_size).step_by(WORD_BITS as usize) {
                    let shift = thread_index * self.position.group_size + first_lane;
                    bits = bits | (self.ballot_group(predicate, first_lane).zext(ty) << shift);
                }
            }
            results.extend(predicates.iter().map(|_| bits));
        }
        results
    }

    /// The predicates of up to 32 invocations of the group, from `first_lane` on.
    fn ballot_group(&self, predicate: ValueRef<'b>, first_lane: i64) -> ValueRef<'b> {
        let (b, group_size) = (self.b, self.position.group_size);
        let group_start = match self.is_group_whole_subgroup() {
            true => b.i32(0),
            // The mask tells the driver which words can be selected.
            false => Builtin::HardwareLane.read(b) & (self.largest_size - group_size),
        };
        let word_index = if self.largest_size > WORD_BITS { (group_start + first_lane) / WORD_BITS } else { b.i32(0) };
        let word = b.emit(OpKind::HardwareBallot, &[predicate, word_index], &[Type::I32], [])[0];
        if group_size >= WORD_BITS { word } else { (word >> (group_start % WORD_BITS)) & ((1 << group_size) - 1) }
    }
}
