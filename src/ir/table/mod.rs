//! One entry for each op: its name, its signature and its custom form.
//!
//! The entry drives parsing, printing and most of verification. [`signature`] explains the notation
//! of signatures, and `text::format` that of custom forms.

pub mod advice;
mod definitions;
mod reference;
pub mod signature;

use std::sync::{LazyLock, OnceLock};

use definitions::*;
pub use reference::op_reference;
use rustc_hash::FxHashMap;
use signature::Signature;

/// How passes may treat an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Has no side effect, and applies to each element of a vector independently.
    Elementwise,
    /// Has no side effect other than those of its regions.
    Pure,
    Effect,
    /// Synchronizes with other threads.
    Collective,
    Terminator,
    /// Its regions use no value from outside.
    Isolated,
}

#[derive(Clone, Copy)]
struct OpDefinition {
    class: Class,
    signature: &'static str,
    syntax: &'static str,
}

const fn define(class: Class, signature: &'static str, syntax: &'static str) -> OpDefinition {
    OpDefinition { class, signature, syntax }
}

struct Entry {
    name: &'static str,
    dialect: &'static str,
    definition: OpDefinition,
}

const fn before_dot(name: &str) -> &str {
    let mut dot = 0;
    while name.as_bytes()[dot] != b'.' {
        dot += 1;
    }
    name.split_at(dot).0
}

macro_rules! ops {
    ($($kind:ident $name:literal $definition:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpKind { $($kind),+ }

        impl OpKind {
            pub const ALL: &[Self] = &[$(Self::$kind),+];
        }

        static TABLE: &[Entry] = &[$(Entry { name: $name, dialect: before_dot($name), definition: $definition }),+];
    };
}

impl OpKind {
    pub fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, OpKind>> =
            LazyLock::new(|| OpKind::public().map(|kind| (kind.name(), kind)).collect());
        BY_NAME.get(name).copied()
    }

    /// The ops that a source program may contain.
    pub fn public() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| kind.dialect() != "lanemap")
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].name
    }

    pub fn dialect(self) -> &'static str {
        TABLE[self as usize].dialect
    }

    /// Whether this is one of the gpu dialect's ops on sparse and dense handles.
    pub fn is_sparse(self) -> bool {
        (Self::CreateDnTensor as usize..=Self::SpGemmCopy as usize).contains(&(self as usize))
    }

    pub fn class(self) -> Class {
        TABLE[self as usize].definition.class
    }

    /// The custom form; empty for an op that has only the generic one.
    pub fn syntax(self) -> &'static str {
        TABLE[self as usize].definition.syntax
    }

    /// The signature in the notation of [`signature`].
    pub const fn signature_text(self) -> &'static str {
        TABLE[self as usize].definition.signature
    }

    pub fn signature(self) -> &'static Signature {
        static PARSED: [OnceLock<Signature>; OpKind::ALL.len()] = [const { OnceLock::new() }; OpKind::ALL.len()];
        PARSED[self as usize].get_or_init(|| Signature::parse(self.signature_text()))
    }
}

use Class::*;

ops! {
    Module "builtin.module" define(Isolated, "@sym_name?:name @sym_visibility?:string {body}", "(? $sym_name ?) attributes $body");
    UnrealizedCast "builtin.unrealized_conversion_cast" define(Pure, "inputs*:any -> outputs*:any", "(? $inputs : type(inputs) ?) to type(outputs) attrs");

    Func "func.func" define(Isolated, "@sym_name:name @function_type:type @sym_visibility?:string @arg_attrs?:array @res_attrs?:array @no_inline?:unit {body+}", "custom(function)");
    Return "func.return" YIELD;
    Call "func.call" define(Effect, "@callee:symbol args*:any @arg_attrs?:array @res_attrs?:array @no_inline?:unit -> results*:any", "$callee ~( $args ) attrs : functional(args,results)");
    CallIndirect "func.call_indirect" define(Effect, "callee:function args*:any @arg_attrs?:array @res_attrs?:array -> results*:any", "$callee ~( $args ) attrs : custom(callee_type)");
    FuncConstant "func.constant" define(Pure, "@value:symbol -> result:function", "attrs $value : type(result)");

    Constant "arith.constant" define(Pure, "@value:any -> result:of.value", "attrs $value");
    AddI "arith.addi" WRAPPING;
    SubI "arith.subi" WRAPPING;
    MulI "arith.muli" WRAPPING;
    ShlI "arith.shli" WRAPPING;
    DivSI "arith.divsi" EXACT;
    DivUI "arith.divui" EXACT;
    ShrSI "arith.shrsi" EXACT;
    ShrUI "arith.shrui" EXACT;
    RemSI "arith.remsi" INT_BINARY;
    RemUI "arith.remui" INT_BINARY;
    FloorDivSI "arith.floordivsi" INT_BINARY;
    CeilDivSI "arith.ceildivsi" INT_BINARY;
    CeilDivUI "arith.ceildivui" INT_BINARY;
    AndI "arith.andi" INT_BINARY;
    OrI "arith.ori" INT_BINARY;
    XorI "arith.xori" INT_BINARY;
    MinSI "arith.minsi" INT_BINARY;
    MinUI "arith.minui" INT_BINARY;
    MaxSI "arith.maxsi" INT_BINARY;
    MaxUI "arith.maxui" INT_BINARY;
    AddUIExtended "arith.addui_extended" define(Elementwise, "lhs:=sum rhs:=sum -> sum:int overflow:bool.sum", "$lhs , $rhs attrs : type(sum) , type(overflow)");
    MulSIExtended "arith.mulsi_extended" MUL_EXTENDED;
    MulUIExtended "arith.mului_extended" MUL_EXTENDED;
    AddF "arith.addf" FLOAT_BINARY;
    SubF "arith.subf" FLOAT_BINARY;
    MulF "arith.mulf" FLOAT_BINARY;
    DivF "arith.divf" FLOAT_BINARY;
    RemF "arith.remf" FLOAT_BINARY;
    MinimumF "arith.minimumf" FLOAT_BINARY;
    MaximumF "arith.maximumf" FLOAT_BINARY;
    MinNumF "arith.minnumf" FLOAT_BINARY;
    MaxNumF "arith.maxnumf" FLOAT_BINARY;
    NegF "arith.negf" FLOAT_UNARY;
    CmpI "arith.cmpi" define(Elementwise, "@predicate:IntPredicate lhs:int rhs:=lhs -> result:bool.lhs", "$predicate , $lhs , $rhs attrs : type(lhs)");
    CmpF "arith.cmpf" define(Elementwise, "@predicate:FloatPredicate lhs:float rhs:=lhs @fastmath?:fastmath -> result:bool.lhs", "$predicate , $lhs , $rhs (? fastmath ~$fastmath ?) attrs : type(lhs)");
    Select "arith.select" define(Elementwise, "condition:bool then:=result else:=result -> result:any", "$condition , $then , $else attrs : custom(select_types)");
    ExtSI "arith.extsi" cast("in:int -> out:int");
    ExtUI "arith.extui" cast("in:int -> out:int");
    TruncI "arith.trunci" define(Elementwise, "in:int @overflowFlags?:overflow -> out:int", "$in (? overflow ~$overflowFlags ?) attrs : type(in) to type(out)");
    ExtF "arith.extf" define(Elementwise, "in:float @fastmath?:fastmath -> out:float", "$in (? fastmath ~$fastmath ?) attrs : type(in) to type(out)");
    TruncF "arith.truncf" define(Elementwise, "in:float @roundingmode?:Rounding @fastmath?:fastmath -> out:float", "$in (? $roundingmode ?) (? fastmath ~$fastmath ?) attrs : type(in) to type(out)");
    SIToFP "arith.sitofp" cast("in:int -> out:float");
    UIToFP "arith.uitofp" cast("in:int -> out:float");
    FPToSI "arith.fptosi" cast("in:float -> out:int");
    FPToUI "arith.fptoui" cast("in:float -> out:int");
    IndexCast "arith.index_cast" cast("in:int -> out:int");
    IndexCastUI "arith.index_castui" cast("in:int -> out:int");
    Bitcast "arith.bitcast" cast("in:number -> out:number");

    AbsI "math.absi" INT_UNARY;
    Ctlz "math.ctlz" INT_UNARY;
    Cttz "math.cttz" INT_UNARY;
    Ctpop "math.ctpop" INT_UNARY;
    IPowI "math.ipowi" INT_BINARY;
    AbsF "math.absf" FLOAT_UNARY;
    Ceil "math.ceil" FLOAT_UNARY;
    Floor "math.floor" FLOAT_UNARY;
    Trunc "math.trunc" FLOAT_UNARY;
    Round "math.round" FLOAT_UNARY;
    RoundEven "math.roundeven" FLOAT_UNARY;
    Sqrt "math.sqrt" FLOAT_UNARY;
    Rsqrt "math.rsqrt" FLOAT_UNARY;
    Cbrt "math.cbrt" FLOAT_UNARY;
    Exp "math.exp" FLOAT_UNARY;
    Exp2 "math.exp2" FLOAT_UNARY;
    Expm1 "math.expm1" FLOAT_UNARY;
    Log "math.log" FLOAT_UNARY;
    Log2 "math.log2" FLOAT_UNARY;
    Log10 "math.log10" FLOAT_UNARY;
    Log1p "math.log1p" FLOAT_UNARY;
    Sin "math.sin" FLOAT_UNARY;
    Cos "math.cos" FLOAT_UNARY;
    Tan "math.tan" FLOAT_UNARY;
    Asin "math.asin" FLOAT_UNARY;
    Acos "math.acos" FLOAT_UNARY;
    Atan "math.atan" FLOAT_UNARY;
    Sinh "math.sinh" FLOAT_UNARY;
    Cosh "math.cosh" FLOAT_UNARY;
    Tanh "math.tanh" FLOAT_UNARY;
    Asinh "math.asinh" FLOAT_UNARY;
    Acosh "math.acosh" FLOAT_UNARY;
    Atanh "math.atanh" FLOAT_UNARY;
    Erf "math.erf" FLOAT_UNARY;
    Erfc "math.erfc" FLOAT_UNARY;
    Atan2 "math.atan2" FLOAT_BINARY;
    CopySign "math.copysign" FLOAT_BINARY;
    PowF "math.powf" FLOAT_BINARY;
    FPowI "math.fpowi" define(Elementwise, "lhs:float rhs:int @fastmath?:fastmath -> result:=lhs", "$lhs , $rhs (? fastmath ~$fastmath ?) attrs : type(lhs) , type(rhs)");
    Fma "math.fma" define(Elementwise, "a:=result b:=result c:=result @fastmath?:fastmath -> result:float", "$a , $b , $c (? fastmath ~$fastmath ?) attrs : type(result)");
    ClampF "math.clampf" define(Elementwise, "value:=result min:=result max:=result @fastmath?:fastmath -> result:float", "$value to [ $min , $max ] (? fastmath ~$fastmath ?) attrs : type(result)");
    SinCos "math.sincos" define(Elementwise, "value:float @fastmath?:fastmath -> sin:=value cos:=value", "$value (? fastmath ~$fastmath ?) attrs : type(value)");
    IsNan "math.isnan" FLOAT_TEST;
    IsInf "math.isinf" FLOAT_TEST;
    IsFinite "math.isfinite" FLOAT_TEST;
    IsNormal "math.isnormal" FLOAT_TEST;

    ComplexConstant "complex.constant" define(Pure, "@value:array -> result:complex", "$value attrs : type(result)");
    ComplexCreate "complex.create" define(Pure, "real:part.result imaginary:part.result -> result:complex", "$real , $imaginary attrs : type(result)");
    ComplexRe "complex.re" COMPLEX_TO_FLOAT;
    ComplexIm "complex.im" COMPLEX_TO_FLOAT;
    ComplexAbs "complex.abs" COMPLEX_TO_FLOAT;
    ComplexNeg "complex.neg" COMPLEX_UNARY;
    ComplexConj "complex.conj" COMPLEX_UNARY;
    ComplexAdd "complex.add" COMPLEX_BINARY;
    ComplexSub "complex.sub" COMPLEX_BINARY;
    ComplexMul "complex.mul" COMPLEX_BINARY;
    ComplexDiv "complex.div" COMPLEX_BINARY;
    ComplexEq "complex.eq" COMPLEX_TEST;
    ComplexNe "complex.neq" COMPLEX_TEST;

    IndexConstant "index.constant" define(Pure, "@value:index -> result:index", "attrs $value");
    IndexBool "index.bool.constant" define(Pure, "@value:bool -> result:i1", "attrs $value");
    IndexSizeOf "index.sizeof" define(Pure, "-> result:index", "attrs");
    IndexAdd "index.add" INDEX_BINARY;
    IndexSub "index.sub" INDEX_BINARY;
    IndexMul "index.mul" INDEX_BINARY;
    IndexDivS "index.divs" INDEX_BINARY;
    IndexDivU "index.divu" INDEX_BINARY;
    IndexCeilDivS "index.ceildivs" INDEX_BINARY;
    IndexCeilDivU "index.ceildivu" INDEX_BINARY;
    IndexFloorDivS "index.floordivs" INDEX_BINARY;
    IndexRemS "index.rems" INDEX_BINARY;
    IndexRemU "index.remu" INDEX_BINARY;
    IndexMinS "index.mins" INDEX_BINARY;
    IndexMinU "index.minu" INDEX_BINARY;
    IndexMaxS "index.maxs" INDEX_BINARY;
    IndexMaxU "index.maxu" INDEX_BINARY;
    IndexShl "index.shl" INDEX_BINARY;
    IndexShrS "index.shrs" INDEX_BINARY;
    IndexShrU "index.shru" INDEX_BINARY;
    IndexAnd "index.and" INDEX_BINARY;
    IndexOr "index.or" INDEX_BINARY;
    IndexXor "index.xor" INDEX_BINARY;
    IndexCmp "index.cmp" define(Pure, "@pred:IndexPredicate lhs:index rhs:index -> result:i1", "$pred ~( $lhs , $rhs ) attrs");
    IndexCastS "index.casts" cast("in:integer -> out:integer");
    IndexCastU "index.castu" cast("in:integer -> out:integer");

    AffineApply "affine.apply" AFFINE_MAP;
    AffineMin "affine.min" AFFINE_MAP;
    AffineMax "affine.max" AFFINE_MAP;
    AffineLinearize "affine.linearize_index" define(Pure, "indices*:index basis*:index @static_basis:i64s @disjoint?:unit -> result:index", "(? disjoint ?) [ $indices ] by ( mixed(basis,static_basis) ) attrs : type(result)");
    AffineDelinearize "affine.delinearize_index" define(Pure, "linear:index basis*:index @static_basis:i64s -> results*:index", "$linear into ( mixed(basis,static_basis) ) attrs : type(results)");
    AffineFor "affine.for" define(Pure, "lower*:index upper*:index inits*:any @lowerBoundMap:map @upperBoundMap:map @step:index -> results*:=inits {body:affine.yield?}", "custom(affine_for) attrs");
    AffineParallel "affine.parallel" define(Pure, "inputs*:index @reductions:array @lowerBoundsMap:map @lowerBoundsGroups:ints @upperBoundsMap:map @upperBoundsGroups:ints @steps:ints -> results*:any {body:affine.yield?}", "custom(affine_parallel) attrs");
    AffineIf "affine.if" define(Pure, "inputs*:index @condition:set -> results*:any {then:affine.yield?} {else:affine.yield?}", "applied(condition,inputs) arrow(results) $then (? else $else ?) attrs");
    AffineLoad "affine.load" define(Effect, "memref:memref inputs*:index @map:map -> result:elem.memref", "$memref subscripts(map,inputs) attrs : type(memref)");
    AffineStore "affine.store" define(Effect, "value:elem.memref memref:memref inputs*:index @map:map", "$value , $memref subscripts(map,inputs) attrs : type(memref)");
    AffineVectorLoad "affine.vector_load" define(Effect, "memref:memref inputs*:index @map:map -> result:vector", "$memref subscripts(map,inputs) attrs : type(memref) , type(result)");
    AffineVectorStore "affine.vector_store" define(Effect, "value:vector memref:memref inputs*:index @map:map", "$value , $memref subscripts(map,inputs) attrs : type(memref) , type(value)");
    AffinePrefetch "affine.prefetch" define(Pure, "memref:memref inputs*:index @map:map @isWrite:bool @localityHint:i32 @isDataCache:bool", "$memref subscripts(map,inputs) , custom(prefetch_hints) attrs : type(memref)");
    AffineYield "affine.yield" YIELD;

    If "scf.if" define(Pure, "condition:i1 -> results*:any {then:scf.yield?} {else:scf.yield?}", "$condition arrow(results) $then (? else $else ?) attrs");
    For "scf.for" define(Pure, "lower:int upper:=lower step:=lower inits*:any @unsignedCmp?:unit -> results*:=inits {body:scf.yield?}", "custom(for) attrs");
    While "scf.while" define(Pure, "inits*:any -> results*:any {before:scf.condition} {after:scf.yield}", "custom(while) do $after attributes");
    IndexSwitch "scf.index_switch" define(Pure, "selector:index @cases:i64s -> results*:any {arms*:scf.yield?}", "$selector attrs (? -> type(results) ?) custom(switch_arms)");
    ExecuteRegion "scf.execute_region" define(Pure, "@no_inline?:unit -> results*:any {body+}", "arrow(results) (? no_inline ?) $body attrs");
    Forall "scf.forall" define(Pure, "lower*:index upper*:index step*:index outputs*:any @staticLowerBound:i64s @staticUpperBound:i64s @staticStep:i64s @mapping?:array -> results*:=outputs {body:scf.forall.in_parallel?}", "custom(forall) attrs");
    InParallel "scf.forall.in_parallel" define(Terminator, "{body}", "$body attrs");
    Parallel "scf.parallel" define(Pure, "lower*:index upper*:index step*:index inits*:=results -> results*:any {body:scf.reduce?}", "custom(parallel) attrs");
    Reduce "scf.reduce" define(Terminator, "values*:any {combiners*:scf.reduce.return}", "(? ~( $values : type(values) ) ?) $combiners attrs");
    ReduceReturn "scf.reduce.return" YIELD_ONE;
    Condition "scf.condition" define(Terminator, "condition:i1 values*:any", "~( $condition ) attrs (? $values : type(values) ?)");
    Yield "scf.yield" YIELD;

    Br "cf.br" define(Terminator, "values*:any ^1", "branch(values) attrs");
    CondBr "cf.cond_br" define(Terminator, "condition:i1 then*:any else*:any @branch_weights?:i32s ^2", "$condition (? weights ~( $branch_weights ) ?) , branch(then) , branch(else) attrs");
    Switch "cf.switch" define(Terminator, "flag:integer default*:any cases*:any @case_values?:ints @case_operand_segments:i32s ^*", "$flag : type(flag) , [ default ~: branch(default) custom(switch_cases) ] attrs");
    Assert "cf.assert" define(Effect, "condition:i1 @msg:string", "$condition , $msg attrs");

    Poison "ub.poison" define(Pure, "@value?:any -> result:any", "attrs custom(poison_value) : type(result)");
    Unreachable "ub.unreachable" define(Terminator, "", "attrs");

    Alloc "memref.alloc" ALLOC;
    Alloca "memref.alloca" ALLOC;
    AllocaScope "memref.alloca_scope" define(Pure, "-> results*:any {body:memref.alloca_scope.return?}", "arrow(results) $body attrs");
    AllocaScopeReturn "memref.alloca_scope.return" YIELD;
    Realloc "memref.realloc" define(Effect, "source:memref size?:index @alignment?:i64 -> result:memref", "$source (? ~( $size ) ?) attrs : type(source) to type(result)");
    Dealloc "memref.dealloc" define(Effect, "memref:anymemref", "$memref attrs : type(memref)");
    Global "memref.global" define(Effect, "@sym_name:name @sym_visibility?:string @type:type @initial_value?:any @constant?:unit @alignment?:i64", "(? $sym_visibility ?) (? constant ?) $sym_name : $type custom(initial_value) attrs");
    GetGlobal "memref.get_global" define(Pure, "@name:symbol -> result:memref", "$name : type(result) attrs");
    MemRefLoad "memref.load" define(Effect, "memref:memref indices*:index @nontemporal?:bool @alignment?:i64 -> result:elem.memref", "$memref ~[ $indices ] attrs : type(memref)");
    MemRefStore "memref.store" define(Effect, "value:elem.memref memref:memref indices*:index @nontemporal?:bool @alignment?:i64", "$value , $memref ~[ $indices ] attrs : type(memref)");
    AtomicRmw "memref.atomic_rmw" define(Effect, "@kind:AtomicKind value:elem.memref memref:memref indices*:index -> result:elem.memref", "$kind $value , $memref ~[ $indices ] attrs : ( type(value) , type(memref) ) -> type(result)");
    GenericAtomicRmw "memref.generic_atomic_rmw" define(Effect, "memref:memref indices*:index -> result:elem.memref {body:memref.atomic_yield}", "$memref ~[ $indices ] : type(memref) $body attrs");
    AtomicYield "memref.atomic_yield" YIELD_ONE;
    MemRefCopy "memref.copy" define(Effect, "source:anymemref target:anymemref", "$source , $target attrs : type(source) to type(target)");
    Prefetch "memref.prefetch" define(Pure, "memref:memref indices*:index @isWrite:bool @localityHint:i32 @isDataCache:bool", "$memref ~[ $indices ] , custom(prefetch_hints) attrs : type(memref)");
    Dim "memref.dim" define(Pure, "source:anymemref index:index -> result:index", "attrs $source , $index : type(source)");
    Rank "memref.rank" define(Pure, "source:anymemref -> result:index", "$source attrs : type(source)");
    Cast "memref.cast" MEMREF_CAST;
    SpaceCast "memref.memory_space_cast" MEMREF_CAST;
    Subview "memref.subview" define(Pure, STRIDED_VIEW, "$source ~[ mixed(offsets,static_offsets) ] [ mixed(sizes,static_sizes) ] [ mixed(strides,static_strides) ] attrs : type(source) to type(result)");
    ReinterpretCast "memref.reinterpret_cast" define(Pure, STRIDED_VIEW, "$source to offset ~: [ mixed(offsets,static_offsets) ] , sizes ~: [ mixed(sizes,static_sizes) ] , strides ~: [ mixed(strides,static_strides) ] attrs : type(source) to type(result)");
    ByteView "memref.view" define(Pure, "source:memref shift:index sizes*:index -> result:memref", "$source ~[ $shift ] ~[ $sizes ] attrs : type(source) to type(result)");
    Reshape "memref.reshape" define(Effect, "source:anymemref shape:memref -> result:anymemref", "$source ~( $shape ) attrs : ( type(source) , type(shape) ) -> type(result)");
    ExpandShape "memref.expand_shape" define(Pure, "source:memref @reassociation:array sizes*:index @static_output_shape:i64s -> result:memref", "$source $reassociation output_shape [ mixed(sizes,static_output_shape) ] attrs : type(source) into type(result)");
    CollapseShape "memref.collapse_shape" define(Pure, "source:memref @reassociation:array -> result:memref", "$source $reassociation attrs : type(source) into type(result)");
    MemRefTranspose "memref.transpose" define(Pure, "source:memref @permutation:map -> result:memref", "$source $permutation attrs : type(source) to type(result)");
    AssumeAlignment "memref.assume_alignment" define(Pure, "source:memref @alignment:i32 -> result:=source", "$source , $alignment attrs : type(source)");
    DistinctObjects "memref.distinct_objects" define(Pure, "sources*:memref -> results*:=sources", "$sources attrs : type(sources)");
    StridedMetadata "memref.extract_strided_metadata" define(Pure, "source:memref -> results*:any", "$source : type(source) -> type(results) attrs");
    AlignedPointer "memref.extract_aligned_pointer_as_index" define(Pure, "source:anymemref -> result:index", "$source : type(source) -> type(result) attrs");

    VectorLoad "vector.load" define(Effect, "memref:memref indices*:index @nontemporal?:bool @alignment?:i64 -> result:vector", "$memref ~[ $indices ] attrs : type(memref) , type(result)");
    VectorStore "vector.store" define(Effect, "value:vector memref:memref indices*:index @nontemporal?:bool @alignment?:i64", "$value , $memref ~[ $indices ] attrs : type(memref) , type(value)");
    TransferRead "vector.transfer_read" define(Effect, "memref:memref indices*:index padding:elem.memref mask?:bool @permutation_map:map @in_bounds:array -> result:vector", "$memref ~[ $indices ] , $padding (? , $mask ?) custom(transfer_types)");
    TransferWrite "vector.transfer_write" define(Effect, "value:vector memref:memref indices*:index mask?:bool @permutation_map:map @in_bounds:array", "$value , $memref ~[ $indices ] (? , $mask ?) custom(transfer_types)");
    MaskedLoad "vector.maskedload" MASKED_LOAD;
    ExpandLoad "vector.expandload" MASKED_LOAD;
    MaskedStore "vector.maskedstore" MASKED_STORE;
    CompressStore "vector.compressstore" MASKED_STORE;
    Gather "vector.gather" define(Effect, "memref:memref indices*:index offsets:vector mask:bool.result otherwise:=result @alignment?:i64 -> result:vector", "$memref ~[ $indices ] [ $offsets ] , $mask , $otherwise attrs : type(memref) , type(offsets) , type(mask) , type(otherwise) into type(result)");
    Scatter "vector.scatter" define(Effect, "memref:memref indices*:index offsets:vector mask:bool.value value:vector @alignment?:i64", "$memref ~[ $indices ] [ $offsets ] , $mask , $value attrs : type(memref) , type(offsets) , type(mask) , type(value)");
    TypeCast "vector.type_cast" define(Pure, "source:memref -> result:memref", CONVERSION);
    Broadcast "vector.broadcast" define(Pure, "source:any -> result:vector", CONVERSION);
    ShapeCast "vector.shape_cast" define(Pure, "source:vector -> result:vector", CONVERSION);
    VectorBitcast "vector.bitcast" define(Pure, "source:vector -> result:vector", CONVERSION);
    Transpose "vector.transpose" define(Pure, "source:vector @permutation:i64s -> result:vector", "$source , $permutation attrs : type(source) to type(result)");
    Extract "vector.extract" define(Pure, "source:vector position*:index @static_position:i64s -> result:any", "$source ~[ mixed(position,static_position) ] attrs : type(result) from type(source)");
    Insert "vector.insert" define(Pure, "value:any dest:vector position*:index @static_position:i64s -> result:=dest", "$value , $dest [ mixed(position,static_position) ] attrs : type(value) into type(dest)");
    ExtractSlice "vector.extract_strided_slice" define(Pure, "source:vector @offsets:ints @sizes:ints @strides:ints -> result:vector", CONVERSION);
    InsertSlice "vector.insert_strided_slice" define(Pure, "value:vector dest:vector @offsets:ints @strides:ints -> result:=dest", "$value , $dest attrs : type(value) into type(dest)");
    VectorShuffle "vector.shuffle" define(Pure, "lhs:vector rhs:vector @mask:i64s -> result:vector", "$lhs , $rhs $mask attrs : type(lhs) , type(rhs) custom(shuffle_result)");
    Interleave "vector.interleave" define(Pure, "lhs:vector rhs:=lhs -> result:vector", "$lhs , $rhs attrs : type(lhs) -> type(result)");
    Deinterleave "vector.deinterleave" define(Pure, "source:vector -> even:vector odd:=even", "$source attrs : type(source) -> type(even)");
    FromElements "vector.from_elements" define(Pure, "elements*:lanes.result -> result:vector", "$elements attrs : type(result)");
    ToElements "vector.to_elements" define(Pure, "source:vector -> elements*:lanes.source", "$source attrs : type(source)");
    Step "vector.step" define(Pure, "-> result:vector", "attrs : type(result)");
    ConstantMask "vector.constant_mask" define(Pure, "@mask_dim_sizes:i64s -> result:bool", "$mask_dim_sizes attrs : type(result)");
    CreateMask "vector.create_mask" define(Pure, "sizes*:index -> result:bool", "$sizes attrs : type(result)");
    Mask "vector.mask" define(Pure, "mask:bool otherwise?:any -> results*:any {body:vector.yield}", "$mask (? , $otherwise ?) custom(masked_op)");
    VectorYield "vector.yield" YIELD;
    VectorFma "vector.fma" define(Elementwise, "a:float b:=a c:=a -> result:=a", "$a , $b , $c attrs : type(a)");
    OuterProduct "vector.outerproduct" define(Pure, "lhs:vector rhs:any acc?:=result @kind:Combiner=add -> result:vector", "$lhs , $rhs (? , $acc ?) attrs : type(lhs) , type(rhs) custom(outer_result)");
    Contract "vector.contract" define(Pure, "lhs:vector rhs:vector acc:=result @indexing_maps:array @iterator_types:array @kind:Combiner=add -> result:any", "custom(contraction) $lhs , $rhs , $acc attrs : type(lhs) , type(rhs) into type(result)");
    Reduction "vector.reduction" define(Pure, "@kind:Combiner source:vector acc?:=result @fastmath?:fastmath -> result:elem.source", "$kind , $source custom(accumulator) (? fastmath ~$fastmath ?) attrs : type(source) into type(result)");
    MultiReduction "vector.multi_reduction" define(Pure, "@kind:Combiner source:vector acc:=result @reduction_dims:i64s -> result:any", "$kind , $source , $acc attrs $reduction_dims : type(source) to type(result)");
    Scan "vector.scan" define(Pure, "@kind:Combiner source:vector initial:vector @reduction_dim:i64 @inclusive:bool -> result:=source last:=initial", "$kind , $source , $initial attrs : type(source) , type(initial)");
    Print "vector.print" define(Effect, "source?:any @punctuation:Punctuation=newline @stringLiteral?:string", "(? $source : type(source) ?) (? str $stringLiteral ?) (? punctuation $punctuation ?) attrs");

    GpuModule "gpu.module" define(Isolated, "@sym_name:name @targets?:array @offloadingHandler?:any {body}", "$sym_name (? < $offloadingHandler > ?) (? $targets ?) attributes $body");
    GpuBinary "gpu.binary" define(Effect, "@sym_name:name @offloadingHandler?:any @objects:array", "$sym_name custom(handler) attrs $objects");
    GpuFunc "gpu.func" define(Isolated, "@function_type:type @arg_attrs?:array @res_attrs?:array @workgroup_attrib_attrs?:array @private_attrib_attrs?:array @known_block_size?:i32s @known_grid_size?:i32s @known_cluster_size?:i32s {body+}", "custom(function)");
    GpuReturn "gpu.return" YIELD;
    Launch "gpu.launch" define(Effect, "after*:token grid_x:index grid_y:index grid_z:index block_x:index block_y:index block_z:index cluster_x?:index cluster_y?:index cluster_z?:index shared?:i32 @module?:symbol @function?:symbol -> token?:token {body+}", "async custom(launch) attrs");
    LaunchFunc "gpu.launch_func" define(Effect, "after*:token @kernel:symbol grid_x:int grid_y:=grid_x grid_z:=grid_x block_x:=grid_x block_y:=grid_x block_z:=grid_x cluster_x?:=grid_x cluster_y?:=grid_x cluster_z?:=grid_x shared?:i32 args*:any stream?:any -> token?:token", "async (? < $stream : type(stream) > ?) $kernel (? clusters in ( $cluster_x , $cluster_y , $cluster_z ) ?) blocks in ( $grid_x , $grid_y , $grid_z ) threads in ( $block_x , $block_y , $block_z ) index_or(grid_x) (? dynamic_shared_memory_size $shared ?) (? args ~( typed(args) ) ?) attrs");
    GpuTerminator "gpu.terminator" define(Terminator, "", "attrs");
    ThreadId "gpu.thread_id" GPU_ID;
    BlockId "gpu.block_id" GPU_ID;
    BlockDim "gpu.block_dim" GPU_ID;
    GridDim "gpu.grid_dim" GPU_ID;
    GlobalId "gpu.global_id" GPU_ID;
    ClusterId "gpu.cluster_id" GPU_ID;
    ClusterDim "gpu.cluster_dim" GPU_ID;
    ClusterBlockId "gpu.cluster_block_id" GPU_ID;
    ClusterDimBlocks "gpu.cluster_dim_blocks" GPU_ID;
    LaneId "gpu.lane_id" define(Pure, "@upper_bound?:index -> result:index", "(? upper_bound $upper_bound ?) attrs");
    SubgroupId "gpu.subgroup_id" SUBGROUP_ID;
    SubgroupSize "gpu.subgroup_size" SUBGROUP_ID;
    NumSubgroups "gpu.num_subgroups" SUBGROUP_ID;
    DynamicShared "gpu.dynamic_shared_memory" define(Pure, "-> result:memref", "attrs : type(result)");
    Barrier "gpu.barrier" define(Collective, "@address_spaces?:array @scope?:BarrierScope", "custom(barrier_clauses) attrs");
    Shuffle "gpu.shuffle" define(Collective, "value:number offset:i32 width:i32 @mode:ShuffleMode -> result:=value valid:i1", "$mode $value , $offset , $width attrs : type(value)");
    Rotate "gpu.rotate" define(Collective, "value:number @offset:i32 @width:i32 -> result:=value valid:i1", "$value , $offset , $width attrs : type(value)");
    Ballot "gpu.ballot" define(Collective, "predicate:i1 -> result:int", "$predicate attrs : type(result)");
    SubgroupBroadcast "gpu.subgroup_broadcast" define(Collective, "value:=result lane?:i32 @broadcast_type:BroadcastSource -> result:any", "$value , $broadcast_type (? $lane ?) attrs : type(result)");
    SubgroupReduce "gpu.subgroup_reduce" define(Collective, "value:number @op:GpuCombiner @uniform?:unit @cluster_size?:i32 @cluster_stride?:i32 -> result:=value", "$op $value (? uniform ?) (? cluster ~( size = $cluster_size (? , stride = $cluster_stride ?) ) ?) attrs : functional(value,result)");
    AllReduce "gpu.all_reduce" define(Collective, "value:number @op?:GpuCombiner @uniform?:unit -> result:=value {body+}", "(? $op ?) $value (? uniform ?) $body attrs : functional(value,result)");
    WarpExecute "gpu.warp_execute_on_lane_0" define(Collective, "lane:index args*:any @warp_size:i64 -> results*:any {body:gpu.yield?}", "~( $lane ) ~[ $warp_size ] (? args ~( $args : type(args) ) ?) arrow(results) $body attrs");
    GpuYield "gpu.yield" YIELD;
    Printf "gpu.printf" define(Effect, "@format:string args*:any", "$format attrs (? , $args : type(args) ?)");
    GpuAlloc "gpu.alloc" define(Effect, "after*:token sizes*:index symbols*:index @hostShared?:unit -> result:memref token?:token", "async (? host_shared=hostShared ?) ( $sizes ) (? ~[ $symbols ] ?) attrs : type(result)");
    GpuDealloc "gpu.dealloc" define(Effect, "after*:token memref:memref -> token?:token", "async $memref attrs : type(memref)");
    Memcpy "gpu.memcpy" define(Effect, "after*:token target:memref source:memref -> token?:token", "async $target , $source : type(target) , type(source) attrs");
    Memset "gpu.memset" define(Effect, "after*:token target:memref value:elem.target -> token?:token", "async $target , $value : type(target) , type(value) attrs");
    Wait "gpu.wait" define(Effect, "after*:token -> token?:token", "async attrs");
    SetDefaultDevice "gpu.set_default_device" define(Effect, "device:i32", "attrs $device");
    HostRegister "gpu.host_register" REGISTER;
    HostUnregister "gpu.host_unregister" REGISTER;

    MmaLoad "gpu.subgroup_mma_load_matrix" define(Collective, "memref:memref indices*:index @leadDimension:index @transpose?:unit -> matrix:matrix", "$memref ~[ $indices ] attrs : type(memref) -> type(matrix)");
    MmaStore "gpu.subgroup_mma_store_matrix" define(Collective, "matrix:matrix memref:memref indices*:index @leadDimension:index @transpose?:unit", "$matrix , $memref ~[ $indices ] attrs : type(matrix) , type(memref)");
    MmaCompute "gpu.subgroup_mma_compute" define(Collective, "a:matrix b:matrix c:=result @a_transpose?:unit @b_transpose?:unit -> result:matrix", "$a , $b , $c attrs : type(a) , type(b) -> type(result)");
    MmaConstant "gpu.subgroup_mma_constant_matrix" define(Pure, "value:elem.matrix -> matrix:matrix", "$value attrs : type(matrix)");
    MmaExtract "gpu.subgroup_mma_extract_thread_local" define(Effect, "matrix:matrix indices*:index -> result:elem.matrix", "$matrix ~[ $indices ] attrs : type(matrix) -> type(result)");
    MmaInsert "gpu.subgroup_mma_insert_thread_local" define(Effect, "value:elem.matrix matrix:matrix indices*:index -> result:=matrix", "$value , $matrix ~[ $indices ] attrs : type(value) , type(matrix) -> type(result)");
    MmaElementwise "gpu.subgroup_mma_elementwise" define(Pure, "args*:matrix @opType:MatrixOp -> result:matrix", "$opType $args attrs : functional(args,result)");

    // The sparse ops. Each product is of `a` and `b`, into `c`. BSR counts its rows, columns and entries in blocks.
    CreateDnTensor "gpu.create_dn_tensor" define(Effect, "after*:token values:anymemref sizes*:index -> tensor:dense token?:token", "async $values , $sizes attrs : type(sizes) into type(values)");
    DestroyDnTensor "gpu.destroy_dn_tensor" define(Effect, "after*:token handle:dense -> token?:token", "async $handle attrs");
    CreateCoo "gpu.create_coo" define(Effect, "after*:token rows:index columns:index entries:index row_coordinates:anymemref coordinates:anymemref values:anymemref -> matrix:sparse token?:token", "async $rows , $columns , $entries , $row_coordinates , $coordinates , $values attrs : type(row_coordinates) , type(coordinates) , type(values)");
    CreateCooAos "gpu.create_coo_aos" define(Effect, "after*:token rows:index columns:index entries:index coordinates:anymemref values:anymemref -> matrix:sparse token?:token", "async $rows , $columns , $entries , $coordinates , $values attrs : type(coordinates) , type(values)");
    CreateCsr "gpu.create_csr" define(Effect, "after*:token rows:index columns:index entries:index positions:anymemref coordinates:anymemref values:anymemref -> matrix:sparse token?:token", "async $rows , $columns , $entries , $positions , $coordinates , $values attrs : type(positions) , type(coordinates) , type(values)");
    CreateCsc "gpu.create_csc" define(Effect, "after*:token rows:index columns:index entries:index positions:anymemref coordinates:anymemref values:anymemref -> matrix:sparse token?:token", "async $rows , $columns , $entries , $positions , $coordinates , $values attrs : type(positions) , type(coordinates) , type(values)");
    CreateBsr "gpu.create_bsr" define(Effect, "after*:token rows:index columns:index entries:index block_rows:index block_columns:index positions:anymemref coordinates:anymemref values:anymemref -> matrix:sparse token?:token", "async $rows , $columns , $entries , $block_rows , $block_columns , $positions , $coordinates , $values attrs : type(positions) , type(coordinates) , type(values)");
    Create2To4 "gpu.create_2to4_spmat" define(Effect, "after*:token rows:index columns:index @pruneFlag:Pruning=PRUNE_AND_CHECK values:anymemref -> matrix:sparse token?:token", "async { ~$pruneFlag ~} $rows , $columns , $values attrs : type(values)");
    DestroySpMat "gpu.destroy_sp_mat" define(Effect, "after*:token handle:sparse -> token?:token", "async $handle attrs");
    SpMatGetSize "gpu.spmat_get_size" define(Effect, "after*:token matrix:sparse -> rows:index columns:index entries:index token?:token", "async $matrix attrs");
    SetCsrPointers "gpu.set_csr_pointers" define(Effect, "after*:token matrix:sparse positions:anymemref coordinates:anymemref values:anymemref -> token?:token", "async $matrix , $positions , $coordinates , $values attrs : type(positions) , type(coordinates) , type(values)");
    SpMvBufferSize "gpu.spmv_buffer_size" define(Effect, "after*:token a:sparse b:dense c:dense @modeA:TransposeMode=NON_TRANSPOSE @computeType:type -> bytes:index token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b , $c attrs into $computeType");
    SpMv "gpu.spmv" define(Effect, "after*:token a:sparse b:dense c:dense buffer:anymemref @modeA:TransposeMode=NON_TRANSPOSE @computeType:type -> token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b , $c , $buffer attrs : type(buffer) into $computeType");
    SpMmBufferSize "gpu.spmm_buffer_size" define(Effect, "after*:token a:sparse b:dense c:dense @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type -> bytes*:index token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c attrs : type(bytes) into $computeType");
    SpMm "gpu.spmm" define(Effect, "after*:token a:sparse b:dense c:dense buffer*:anymemref @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type -> token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c , $buffer attrs : type(buffer) into $computeType");
    SddmmBufferSize "gpu.sddmm_buffer_size" define(Effect, "after*:token a:dense b:dense c:sparse @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type -> bytes:index token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c attrs into $computeType");
    Sddmm "gpu.sddmm" define(Effect, "after*:token a:dense b:dense c:sparse buffer:anymemref @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type -> token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c , $buffer attrs : type(buffer) into $computeType");
    SpGemmCreate "gpu.spgemm_create_descr" define(Effect, "after*:token -> descriptor:spgemm token?:token", "async attrs");
    SpGemmDestroy "gpu.spgemm_destroy_descr" define(Effect, "after*:token handle:spgemm -> token?:token", "async $handle attrs");
    SpGemmWork "gpu.spgemm_work_estimation_or_compute" define(Effect, "after*:token descriptor:spgemm a:sparse b:sparse c:sparse given:index buffer:anymemref @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type @kind:SpGemmPhase -> bytes:index token?:token", "async { ~$kind ~} $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c , $descriptor , $given , $buffer attrs : $computeType into type(buffer)");
    SpGemmCopy "gpu.spgemm_copy" define(Effect, "after*:token descriptor:spgemm a:sparse b:sparse c:sparse @modeA:TransposeMode=NON_TRANSPOSE @modeB:TransposeMode=NON_TRANSPOSE @computeType:type -> token?:token", "async $a (? ~{ ~$modeA ~} ?) , $b (? ~{ ~$modeB ~} ?) , $c , $descriptor attrs : $computeType");

    // An op of another dialect, read in generic form.
    Unknown "lanemap.unknown" internal(Effect, "inputs*:any -> results*:any {regions*} ^*");
    // An op of the transform dialect, retained as source text.
    Verbatim "lanemap.verbatim" internal(Effect, "");

    // One scalar of a vector access. Its element is at `position` in the `chunk` that starts at `indices`, and the
    // scalar is `offset` scalars after that. Without `chunk`, the access is checked against the view's whole extent.
    // With `crosses_rows`, the chunk may continue into the next row if the rows are contiguous.
    LoadLane "lanemap.load_lane" internal(Effect, "memref:memref offset:index indices*:index @chunk?:i64s @position?:i64s @crosses_rows?:unit -> result:number");
    StoreLane "lanemap.store_lane" internal(Effect, "value:number memref:memref offset:index indices*:index @chunk?:i64s @position?:i64s @crosses_rows?:unit");
    ChunkInBounds "lanemap.chunk_in_bounds" internal(Pure, "memref:memref indices*:index @chunk:i64s -> result:i1");
    // Runs its region in one of the threads that share an iteration of a mapped loop.
    LeaderOnly "lanemap.leader_only" internal(Effect, "@broadcast_count:i64 -> results*:any {body:scf.yield}");
    // The thread's linear index in its block, with x fastest.
    LinearId "lanemap.linear_id" internal(Pure, "-> result:index");

    // The core ops. Passes lower all other ops to these, scalar arithmetic, `scf.if`, `scf.for` and `scf.while`. An
    // access addresses `buffer` at byte `base + index * size`, and faults unless `in_bounds` is true. In legal IR, a
    // load or store may access four adjacent elements.
    Load "lanemap.load" internal(Effect, "buffer:int base:int index:int in_bounds:i1 @atomic?:unit @uniform?:unit @vector?:unit -> results*:number");
    Store "lanemap.store" internal(Effect, "buffer:int base:int index:int in_bounds:i1 value*:number @vector?:unit");
    Atomic "lanemap.atomic" internal(Effect, "buffer:int base:int index:int in_bounds:i1 value:number @kind:AtomicKind -> old:=value");
    // A hint that an `element` will soon be accessed. It does not fault if `in_bounds` is false.
    PrefetchAddress "lanemap.prefetch_address" internal(Effect, "buffer:int base:int index:int in_bounds:i1 @element:type");
    // May fail although `old` equals `expected`.
    CompareExchange "lanemap.compare_exchange" internal(Effect, "buffer:int base:int index:int in_bounds:i1 value:int expected:=value -> old:=value stored:i1");
    // Accesses a whole matrix whose rows (with `transpose`, columns) are `leadDimension` elements apart. Legal IR has
    // only the matrix types that the hardware supports.
    LoadMatrix "lanemap.load_matrix" internal(Collective, "buffer:int base:int index:int in_bounds:i1 @leadDimension:i64 @transpose?:unit -> matrix:matrix");
    StoreMatrix "lanemap.store_matrix" internal(Collective, "buffer:int base:int index:int in_bounds:i1 matrix:matrix @leadDimension:i64 @transpose?:unit");
    // Orders a hardware subgroup's accesses to workgroup memory.
    HardwareFence "lanemap.hardware_fence" internal(Collective, "");
    PackF16 "lanemap.pack_f16" internal(Elementwise, "low:float high:=low -> result:i32");
    UnpackHighF16 "lanemap.unpack_high_f16" internal(Elementwise, "word:i32 -> result:float");
    MulHighUI "lanemap.mul_high" internal(Elementwise, "lhs:int rhs:=lhs -> result:=lhs");
    // A shuffle whose source lane is taken modulo the subgroup size. If that lane is inactive, the result is
    // unspecified. A `pattern` of `[kept, set]` states that the source lane is `lane & kept | set`.
    ReadLane "lanemap.read_lane" internal(Collective, "value:number offset:i32 valid:i1 @mode:ShuffleMode @pattern?:i64s -> result:=value");
    // Combines the active lanes whose ids differ from this lane's only in the bits of `lane_mask`.
    ReduceLanes "lanemap.reduce_lanes" internal(Collective, "value:number @kind:Combiner @lane_mask:i64 -> result:=value");
    // The sum of the values of this lane and all lower ones. Every lane of the subgroup executes it.
    ScanLanes "lanemap.scan_lanes" internal(Collective, "value:number -> result:=value");
    // Bit `n` is the predicate of lane `n`. Every lane of the subgroup executes it.
    BallotLanes "lanemap.ballot_lanes" internal(Collective, "predicate:i1 -> result:int");
    // The sum of the values of the lower active lanes.
    HardwareScan "lanemap.hardware_scan" internal(Pure, "value:number -> result:=value");
    // The predicates of the 32 lanes that start at `32 * word`.
    HardwareBallot "lanemap.hardware_ballot" internal(Pure, "predicate:i1 word:i32 -> result:i32");
    HardwareShuffle "lanemap.hardware_shuffle" internal(Pure, "value:i32 lane:i32 -> result:i32");
    HardwareReduce "lanemap.hardware_reduce" internal(Pure, "value:number @kind:Combiner -> result:=value");
    // A workgroup buffer with `bytes` for each thread, or else for each subgroup.
    Scratch "lanemap.scratch" internal(Pure, "@bytes:i64 @id:i64 @per_thread:bool -> buffer:i64");
    // The largest unsigned value in the block, in a form that WGSL knows to be uniform.
    BlockMax "lanemap.block_max" internal(Collective, "value:i32 -> result:i32");
    // Calls the shader's helper function with the index `callee`.
    CallHelper "lanemap.call_helper" internal(Pure, "@callee:i64 @name:string args*:number -> results*:number");
    // An input of the shader.
    Builtin "lanemap.builtin" internal(Pure, "@input:ShaderInput -> result:i32");
    Allocate "lanemap.allocate" internal(Effect, "bytes:i64 @stack?:unit -> buffer:i64");
    Free "lanemap.free" internal(Effect, "buffer:i64");
    StackDepth "lanemap.stack_depth" internal(Pure, "-> depth:index");
    // Frees the stack allocations made since the stack had this `depth`.
    Unwind "lanemap.unwind" internal(Effect, "depth:index");
    GlobalBuffer "lanemap.global" internal(Pure, "@symbol:i64 -> buffer:i64");
    CopyBytes "lanemap.copy" internal(Effect, "target:i64 target_base:i64 source:i64 source_base:i64 bytes:i64");
    Fill "lanemap.fill" internal(Effect, "buffer:i64 base:i64 count:i64 value:number");
    // Calls the host function whose `Symbol` is `callee`.
    HostCall "lanemap.host_call" internal(Effect, "callee:any args*:any -> results*:any");
    // Launches a kernel, by its index in the module. Its first operands are the sizes of a `LaunchConfig`.
    Dispatch "lanemap.dispatch" internal(Effect, "@kernel:i64 args*:any");
}
