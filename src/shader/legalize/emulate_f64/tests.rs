//! Compares each routine with the host's `f64`. The builder folds a routine on constant operands, so no GPU is needed.

use super::{arithmetic, conversion, division};
use crate::ir::eval::Format;
use crate::ir::keywords::{FastMath, FloatPredicate, Keyword};
use crate::ir::{Builder, OpKind, Scalar, Type, ValueRef};
use crate::shader::legalize::ieee;

const RANDOM_CASE_COUNT: usize = 3000;

/// The boundaries of the float and integer types, with their neighbours and negations.
fn list_edge_cases() -> Vec<u64> {
    let powers = [-1022, -150, -149, -126, -1, 0, 31, 32, 52, 53, 63, 64, 128].map(|exponent| 2f64.powi(exponent));
    let others = [f64::from_bits(1), 1.5, 2.5, f32::MAX.into(), f64::INFINITY];
    let neighbours = powers.into_iter().chain(others).flat_map(|x| [x.to_bits() - 1, x.to_bits(), x.to_bits() + 1]);
    neighbours.flat_map(|bits| [bits, bits | 1 << 63]).collect()
}

/// A number with a biased exponent near `exponent`. Runs of equal bits in its fraction cause ties and long carries.
fn generate_number(random: &mut fastrand::Rng, exponent: i64) -> u64 {
    let spread = [0, 2, 60, 130][random.usize(..4)];
    let exponent = (exponent + random.i64(-spread..=spread)).clamp(0, 2046) as u64;
    let run = (u64::MAX >> random.u32(..64)) << (random.u32(..2) * random.u32(..52));
    let fraction = [random.u64(..), random.u64(..) & !run, random.u64(..) | run, run, !run][random.usize(..5)];
    u64::from(random.bool()) << 63 | exponent << 52 | fraction & ((1 << 52) - 1)
}

/// Operands whose sums cancel, and whose products and quotients reach the subnormal range and overflow.
fn generate_operands(random: &mut fastrand::Rng) -> [u64; 3] {
    let exponent = [0, 1023, 2046, random.i64(0..2047)][random.usize(..4)];
    let second_exponent = [exponent, 1023, 1023 - exponent, exponent + 1023, 3069 - exponent][random.usize(..5)];
    let [x, y] = [exponent, second_exponent].map(|exponent| generate_number(random, exponent));
    let negated_product = (-f64::from_bits(x) * f64::from_bits(y)).to_bits();
    let near_product = generate_number(random, (negated_product >> 52 & 0x7FF) as i64);
    [x, y, if random.bool() { near_product } else { negated_product ^ random.u64(..2) }]
}

fn list_operands(operand_count: usize) -> Vec<[u64; 3]> {
    let random = &mut fastrand::Rng::with_seed(64);
    let mut cases: Vec<_> = list_edge_cases().into_iter().map(|bits| [bits, bits, bits ^ 1 << 63]).collect();
    let special = [0.0, f64::from_bits(1), f64::MIN_POSITIVE, 1.0, f64::MAX, f64::INFINITY, f64::NAN];
    let special: Vec<u64> = special.into_iter().flat_map(|x| [x, -x]).map(f64::to_bits).collect();
    let combinations = 0..special.len().pow(operand_count as u32);
    cases.extend(
        combinations.map(|index| [0, 1, 2].map(|digit| special[index / special.len().pow(digit) % special.len()])),
    );
    cases.extend((0..RANDOM_CASE_COUNT).map(|_| generate_operands(random)));
    cases
}

/// Asserts that `routine` computes what the interpreter does for `scalar`. Any NaN matches any other.
fn assert_matches_interpreter<const N: usize>(
    scalar: impl Into<Scalar>,
    [operand_type, result_type]: [Type; 2],
    routine: impl for<'b> Fn([ValueRef<'b>; N]) -> ValueRef<'b>,
) {
    let scalar = scalar.into();
    let [from, to] = [&operand_type, &result_type].map(|ty| Format::of(ty, 64).unwrap());
    let emulated_type = if operand_type == Type::F64 { Type::I64 } else { operand_type.clone() };
    let is_nan = |bits| result_type.as_float().is_some_and(|format| crate::ir::eval::decode(bits, format).is_nan());
    for case in list_operands(N) {
        let [x, y, z] = match operand_type {
            Type::F64 => case,
            Type::F32 => case.map(|bits| (f64::from_bits(bits) as f32).to_bits().into()),
            _ => case.map(|bits| from.wrap(bits.rotate_left(12) >> (case[1] % 4 * 9))),
        };
        let b = Builder::new(64);
        let operands = std::array::from_fn(|index| b.constant(&emulated_type, [x, y, z][index]));
        let actual = routine(operands).as_constant().expect("the routine folds");
        let expected = scalar.function().unwrap()(x, y, z, from, to);
        assert!(
            actual == expected || is_nan(actual) && is_nan(expected),
            "{scalar:?} of {:#x?} is {actual:#x}, expected {expected:#x}",
            &[x, y, z][..N]
        );
    }
}

const F64_TO_F64: [Type; 2] = [Type::F64, Type::F64];

#[test]
fn sums_and_products_are_exact() {
    assert_matches_interpreter(OpKind::AddF, F64_TO_F64, |[x, y]| arithmetic::add(x, y));
    assert_matches_interpreter(OpKind::MulF, F64_TO_F64, |[x, y]| arithmetic::multiply(x, y));
    assert_matches_interpreter(OpKind::Fma, F64_TO_F64, |[x, y, z]| arithmetic::multiply_add(x, y, z));
}

#[test]
fn quotients_and_square_roots_are_exact() {
    assert_matches_interpreter(OpKind::DivF, F64_TO_F64, |[x, y]| division::divide(x, y));
    assert_matches_interpreter(OpKind::Sqrt, F64_TO_F64, |[x]| division::compute_square_root(x));
}

#[test]
fn conversions_are_exact() {
    use OpKind::*;
    assert_matches_interpreter(ExtF, [Type::F32, Type::F64], |[x]| conversion::extend_f32(x));
    assert_matches_interpreter(TruncF, [Type::F64, Type::F32], |[x]| conversion::truncate_to_f32(x));
    for (from_integer, to_integer, is_signed) in [(SIToFP, FPToSI, true), (UIToFP, FPToUI, false)] {
        for width in [32, 64] {
            assert_matches_interpreter(from_integer, [Type::int(width), Type::F64], |[x]| {
                conversion::convert_from_integer(x, is_signed)
            });
            assert_matches_interpreter(to_integer, [Type::F64, Type::int(width)], |[x]| {
                conversion::convert_to_integer(x, width, is_signed)
            });
        }
    }
    for kind in [Floor, Ceil, Trunc, Round, RoundEven] {
        assert_matches_interpreter(kind, F64_TO_F64, |[x]| conversion::round_to_integral(kind, x));
    }
}

#[test]
fn comparisons_and_extrema_are_exact() {
    use OpKind::*;
    for &predicate in FloatPredicate::ALL {
        let scalar = Scalar { predicate: predicate as u8, ..CmpF.into() };
        assert_matches_interpreter(scalar, [Type::F64, Type::I1], |[x, y]| {
            ieee::compare(predicate, x, y, FastMath::empty())
        });
    }
    for kind in [MinimumF, MaximumF, MinNumF, MaxNumF] {
        assert_matches_interpreter(kind, F64_TO_F64, |[x, y]| ieee::select_extremum(kind, x, y, FastMath::empty()));
    }
}
