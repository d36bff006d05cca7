//! Signatures and custom forms that several ops share.

use super::Class::{self, *};
use super::{OpDefinition, define};

pub const CONVERSION: &str = "$source attrs : type(source) to type(result)";
const COMPLEX_OPERAND: &str = "$value (? fastmath ~$fastmath ?) attrs : type(value)";
pub const STRIDED_VIEW: &str = "source:anymemref offsets*:index sizes*:index strides*:index @static_offsets:i64s @static_sizes:i64s @static_strides:i64s -> result:memref";

pub const YIELD: OpDefinition = define(Terminator, "values*:any", "attrs (? $values : type(values) ?)");
pub const YIELD_ONE: OpDefinition = define(Terminator, "value:any", "$value attrs : type(value)");
pub const INT_UNARY: OpDefinition = define(Elementwise, "value:=result -> result:int", "$value attrs : type(result)");
pub const INT_BINARY: OpDefinition =
    define(Elementwise, "lhs:=result rhs:=result -> result:int", "$lhs , $rhs attrs : type(result)");
pub const WRAPPING: OpDefinition = define(
    Elementwise,
    "lhs:=result rhs:=result @overflowFlags?:overflow -> result:int",
    "$lhs , $rhs (? overflow ~$overflowFlags ?) attrs : type(result)",
);
pub const EXACT: OpDefinition = define(
    Elementwise,
    "lhs:=result rhs:=result @isExact?:unit -> result:int",
    "$lhs , $rhs (? exact=isExact ?) attrs : type(result)",
);
pub const MUL_EXTENDED: OpDefinition =
    define(Elementwise, "lhs:int rhs:=lhs -> low:=lhs high:=lhs", "$lhs , $rhs attrs : type(lhs)");
pub const FLOAT_UNARY: OpDefinition = define(
    Elementwise,
    "value:=result @fastmath?:fastmath -> result:float",
    "$value (? fastmath ~$fastmath ?) attrs : type(result)",
);
pub const FLOAT_BINARY: OpDefinition = define(
    Elementwise,
    "lhs:=result rhs:=result @fastmath?:fastmath -> result:float",
    "$lhs , $rhs (? fastmath ~$fastmath ?) attrs : type(result)",
);
pub const FLOAT_TEST: OpDefinition =
    define(Elementwise, "value:float @fastmath?:fastmath -> result:bool.value", "$value attrs : type(value)");
pub const COMPLEX_TO_FLOAT: OpDefinition =
    define(Pure, "value:complex @fastmath?:fastmath -> result:part.value", COMPLEX_OPERAND);
pub const COMPLEX_UNARY: OpDefinition =
    define(Pure, "value:complex @fastmath?:fastmath -> result:=value", COMPLEX_OPERAND);
pub const COMPLEX_BINARY: OpDefinition =
    define(Pure, "lhs:=result rhs:=result @fastmath?:fastmath -> result:complex", FLOAT_BINARY.syntax);
pub const COMPLEX_TEST: OpDefinition = define(Pure, "lhs:complex rhs:=lhs -> result:i1", MUL_EXTENDED.syntax);
pub const INDEX_BINARY: OpDefinition = define(Pure, "lhs:index rhs:index -> result:index", "$lhs , $rhs attrs");
pub const AFFINE_MAP: OpDefinition =
    define(Pure, "inputs*:index @map:map -> result:index", "applied(map,inputs) attrs");
pub const ALLOC: OpDefinition = define(
    Effect,
    "sizes*:index symbols*:index @alignment?:i64 -> result:memref",
    "~( $sizes ) (? ~[ $symbols ] ?) attrs : type(result)",
);
pub const MEMREF_CAST: OpDefinition = define(Pure, "source:anymemref -> result:anymemref", CONVERSION);
pub const MASKED_LOAD: OpDefinition = define(
    Effect,
    "memref:memref indices*:index mask:bool.result otherwise:=result @alignment?:i64 -> result:vector",
    "$memref ~[ $indices ] , $mask , $otherwise attrs : type(memref) , type(mask) , type(otherwise) into type(result)",
);
pub const MASKED_STORE: OpDefinition = define(
    Effect,
    "memref:memref indices*:index mask:bool.value value:vector @alignment?:i64",
    "$memref ~[ $indices ] , $mask , $value attrs : type(memref) , type(mask) , type(value)",
);
pub const GPU_ID: OpDefinition = define(
    Pure,
    "@dimension:Dimension @upper_bound?:index -> result:index",
    "$dimension (? upper_bound $upper_bound ?) attrs",
);
pub const SUBGROUP_ID: OpDefinition =
    define(Pure, "@upper_bound?:index -> result:index", "(? upper_bound $upper_bound ?) attrs : type(result)");
pub const REGISTER: OpDefinition = define(Pure, "memref:anymemref", "$memref attrs : type(memref)");

pub const fn cast(signature: &'static str) -> OpDefinition {
    define(Elementwise, signature, "$in attrs : type(in) to type(out)")
}

pub const fn internal(class: Class, signature: &'static str) -> OpDefinition {
    define(class, signature, "")
}
