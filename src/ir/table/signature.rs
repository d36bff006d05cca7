//! Op signatures: the operands, results, attributes, regions and successors of an op, in this notation:
//!
//! | Word | Declares |
//! |---|---|
//! | `name:rule`, `name?:rule`, `name*:rule` | one, at most one, or any number of operands; results after `->` |
//! | `@name:kind`, `@name?:kind`, `@name:kind=keyword` | an attribute: required, optional, or with a default |
//! | `{name}`, `{name+}`, `{name*}` | a region of one block, a region of many, or any number of regions |
//! | `{name:op}`, `{name:op?}` | a region that ends in `op`, which custom form may leave out |
//! | `^2`, `^*` | successors |

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::OpKind;
use crate::ir::keywords::{self, Keywords};
use crate::ir::{Attr, Attrs, Handle, Op, Sign, Type, attr};

#[derive(Debug, Default)]
pub struct Signature {
    /// The groups of operands, then those of results.
    pub groups: Vec<Group>,
    pub operand_groups: usize,
    /// The attributes that divide the operands and the results, where more than one group can vary in length.
    pub segments: [Option<&'static str>; 2],
    /// Among the operands and among the results, the first group that can vary in length.
    variadic_group: [Option<usize>; 2],
    pub attrs: Vec<AttrRule>,
    pub regions: Vec<RegionRule>,
    /// `None` allows any number.
    pub successors: Option<usize>,
}

#[derive(Debug)]
pub struct Group {
    pub name: &'static str,
    pub count: Count,
    pub rule: TypeRule,
    /// The text of the rule in the table.
    pub spelling: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    One,
    Optional,
    Many,
}

#[derive(Debug)]
pub enum TypeRule {
    /// A description for error messages, and the predicate.
    Kind(&'static str, fn(&Type) -> bool),
    Fixed(Type),
    /// `=x`
    SameAs(usize),
    /// `elem.x`
    ElementOf(usize),
    /// `part.x`: the type of a complex number's real part.
    PartOf(usize),
    /// `lanes.x`: one value for each element of the vector.
    LanesOf(usize),
    /// `bool.x`: `i1` in the same shape.
    MaskFor(usize),
    /// `of.x`: the type of an attribute.
    OfAttr(&'static str),
}

#[derive(Debug)]
pub struct AttrRule {
    pub name: &'static str,
    pub kind: AttrKind,
    pub optional: bool,
    pub default: Option<Attr>,
}

#[derive(Debug, PartialEq)]
pub enum AttrKind {
    Any,
    Unit,
    Int(Type),
    String,
    /// A string that custom form writes as `@name`.
    Name,
    Symbol,
    Type,
    Array,
    /// `array<iN: …>`
    Ints(u32),
    /// Integers in `[…]` or `dense<…>`.
    IntList,
    Map,
    Set,
    Keyword(&'static Keywords),
}

#[derive(Debug)]
pub struct RegionRule {
    pub name: &'static str,
    pub repeated: bool,
    pub many_blocks: bool,
    pub terminator: Option<OpKind>,
    pub implicit: bool,
}

pub type Types = SmallVec<[Type; 2]>;

impl Signature {
    pub(super) fn parse(text: &'static str) -> Self {
        let mut signature = Self { successors: Some(0), ..Self::default() };
        let is_group = |word: &&str| word.starts_with(char::is_alphabetic);
        let groups: Vec<_> =
            text.split_whitespace().filter(is_group).map(|word| word.split_once(':').expect("name:rule")).collect();
        let position = |name: &str| {
            groups.iter().position(|(group, _)| group.trim_end_matches(['*', '?']) == name).expect("a group")
        };
        for &(name, rule) in &groups {
            let count = if name.ends_with('*') {
                Count::Many
            } else if name.ends_with('?') {
                Count::Optional
            } else {
                Count::One
            };
            signature.groups.push(Group {
                name: name.trim_end_matches(['*', '?']),
                count,
                rule: TypeRule::parse(rule, position),
                spelling: rule,
            });
        }
        signature.operand_groups = text.split_whitespace().take_while(|word| *word != "->").filter(is_group).count();
        let [operands, results] =
            signature.sides().map(|groups| groups.iter().filter(|group| group.count != Count::One).count() > 1);
        signature.segments =
            [operands.then_some(attr::OPERAND_SEGMENTS.name()), results.then_some(attr::RESULT_SEGMENTS.name())];
        signature.variadic_group =
            signature.sides().map(|groups| groups.iter().position(|group| group.count != Count::One));
        for word in text.split_whitespace() {
            match word.split_at(1) {
                ("@", rule) => signature.attrs.push(AttrRule::parse(rule)),
                ("{", rule) => signature.regions.push(RegionRule::parse(rule.trim_end_matches('}'))),
                ("^", count) => signature.successors = count.parse().ok(),
                _ => {}
            }
        }
        signature
    }

    /// The groups of operands, and those of results.
    pub fn sides(&self) -> [&[Group]; 2] {
        self.groups.split_at(self.operand_groups).into()
    }

    pub fn find_group(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group.name == name)
    }

    pub fn group_named(&self, name: &str) -> usize {
        self.find_group(name).unwrap_or_else(|| panic!("no group is called {name}"))
    }

    pub fn attr(&self, name: &str) -> Option<&AttrRule> {
        self.attrs.iter().find(|rule| rule.name == name)
    }

    /// The rule for the region with this `index`.
    pub fn region(&self, index: usize) -> &RegionRule {
        &self.regions[index.min(self.regions.len() - 1)]
    }

    /// The range of `group` in the op's operands or results.
    pub fn range(&self, op: &Op, group: usize) -> Range<usize> {
        let (side, index, total) = match group.checked_sub(self.operand_groups) {
            None => (0, group, op.operands.len()),
            Some(index) => (1, index, op.results.len()),
        };
        if let Some(sizes) = self.segments[side].and_then(|name| op.attrs.get(name)?.as_ints()) {
            let start = sizes[..index].iter().sum::<i64>() as usize;
            return start..start + sizes[index] as usize;
        }
        // At most one group is variadic or optional; it contains the values that the others do not.
        let after = self.sides()[side].len() - index;
        match self.variadic_group[side].map(|variadic| index.cmp(&variadic)) {
            None | Some(Ordering::Less) => index..index + 1,
            Some(Ordering::Equal) => index..total + 1 - after,
            Some(Ordering::Greater) => total - after..total + 1 - after,
        }
    }
}

impl TypeRule {
    fn parse(word: &'static str, position: impl Fn(&str) -> usize) -> Self {
        fn signless(ty: &Type) -> bool {
            matches!(ty.scalar_type(), Type::Int(_, Sign::Signless) | Type::Index)
        }
        if let Some(other) = word.strip_prefix('=') {
            return Self::SameAs(position(other));
        }
        match word.split_once('.').unwrap_or((word, "")) {
            ("elem", other) => Self::ElementOf(position(other)),
            ("part", other) => Self::PartOf(position(other)),
            ("lanes", other) => Self::LanesOf(position(other)),
            ("of", attr) => Self::OfAttr(attr),
            ("bool", "") => Self::Kind("i1 or a vector of i1", |ty| *ty.scalar_type() == Type::I1),
            ("bool", other) => Self::MaskFor(position(other)),
            ("any", _) => Self::Kind("anything", |_| true),
            ("int", _) => Self::Kind("a signless integer, an index or a vector of them", signless),
            ("integer", _) => Self::Kind("an integer or an index", Type::is_integer),
            ("float", _) => Self::Kind("f16, bf16, f32, f64 or a vector of them", |ty| ty.scalar_type().is_float()),
            ("number", _) => Self::Kind("a number or a vector", |ty| ty.scalar_type().bits().is_some()),
            ("complex", _) => Self::Kind("a complex number of floats", |ty| matches!(ty, Type::Complex(_))),
            ("vector", _) => Self::Kind("a vector of a fixed size", Type::is_vector),
            ("matrix", _) => Self::Kind("a !gpu.mma_matrix", |ty| ty.mma_operand().is_some()),
            ("function", _) => Self::Kind("a function", |ty| ty.as_function().is_some()),
            ("memref", _) => Self::Kind("a ranked memref", |ty| ty.as_memref().is_some_and(|memref| memref.ranked)),
            ("anymemref", _) => Self::Kind("a memref", |ty| ty.as_memref().is_some()),
            ("token", _) => Self::Fixed(Type::Token),
            ("sparse", _) => Self::Fixed(Type::Handle(Handle::SparseMatrix)),
            ("dense", _) => Self::Fixed(Type::Handle(Handle::DenseTensor)),
            ("spgemm", _) => Self::Fixed(Type::Handle(Handle::SpGemm)),
            (scalar, _) => Self::Fixed(integer_type(scalar).expect("a type rule")),
        }
    }

    /// The types of a group of `count` values, if the rule determines them from other groups or from `attrs`.
    pub fn infer_types<'t, I: Iterator<Item = &'t Type>>(
        &self,
        count: usize,
        attrs: &Attrs,
        types_of: impl Fn(usize) -> Option<I>,
    ) -> Option<Types> {
        let first = |group: usize| types_of(group)?.next();
        let single = match self {
            Self::Kind(..) => return None,
            Self::Fixed(ty) if count == 1 => ty.clone(),
            Self::Fixed(ty) => return Some(smallvec![ty.clone(); count]),
            Self::SameAs(group) => return Some(types_of(*group)?.cloned().collect()),
            Self::LanesOf(group) => {
                return first(*group).map(|vector| smallvec![vector.scalar_type().clone(); vector.element_count()]);
            }
            Self::ElementOf(group) => first(*group)?.element().clone(),
            Self::PartOf(group) => first(*group)?.without_complex().scalar_type().clone(),
            Self::MaskFor(group) => get_mask_type(first(*group)?),
            Self::OfAttr(name) => attrs.get(name)?.ty()?,
        };
        Some(smallvec![single])
    }
}

/// `i1` in the shape of `ty`, also for the shaped types that lanemap only parses and prints.
fn get_mask_type(ty: &Type) -> Type {
    match ty {
        Type::Tensor(tensor) => Type::tensor(&tensor.shape[..], Type::I1),
        Type::Opaque(text) => text.split_once('<').map_or(Type::I1, |(keyword, body)| {
            let (shape, rest) = body.split_at(body.find(|c: char| c.is_alphabetic() && c != 'x').unwrap_or(0));
            let after_element = rest.trim_start_matches(char::is_alphanumeric);
            // A vector of a fixed size is opaque only for its element type.
            let sizes: Option<Vec<i64>> = shape.split_terminator('x').map(|size| size.trim().parse().ok()).collect();
            match sizes.filter(|_| keyword == "vector") {
                Some(sizes) => Type::vector(sizes, Type::I1),
                None => Type::Opaque(format!("{keyword}<{shape}i1{after_element}").into()),
            }
        }),
        _ => ty.with_scalar_type(Type::I1),
    }
}

fn integer_type(word: &str) -> Option<Type> {
    match word {
        "index" => Some(Type::Index),
        "bool" => Some(Type::I1),
        _ => word.strip_prefix('i')?.parse().ok().map(Type::int),
    }
}

impl AttrRule {
    fn parse(word: &'static str) -> Self {
        let (name, kind) = word.split_once(':').expect("@name:kind");
        let (kind, default) = kind.split_once('=').map_or((kind, None), |(kind, case)| (kind, Some(case)));
        let keywords = keywords::ALL.iter().copied().find(|keywords| keywords.name == kind);
        let default = default
            .zip(keywords)
            .map(|(case, keywords)| Attr::Keyword(keywords, keywords.value_of(case).expect("a keyword")));
        let kind = match kind {
            "any" => AttrKind::Any,
            "unit" => AttrKind::Unit,
            "string" => AttrKind::String,
            "name" => AttrKind::Name,
            "symbol" => AttrKind::Symbol,
            "type" => AttrKind::Type,
            "array" => AttrKind::Array,
            "i32s" => AttrKind::Ints(32),
            "i64s" => AttrKind::Ints(64),
            "ints" => AttrKind::IntList,
            "map" => AttrKind::Map,
            "set" => AttrKind::Set,
            _ => keywords
                .map(AttrKind::Keyword)
                .or_else(|| integer_type(kind).map(AttrKind::Int))
                .expect("an attribute kind"),
        };
        Self { name: name.trim_end_matches('?'), kind, optional: name.ends_with('?'), default }
    }

    /// Whether custom form can leave the attribute out.
    pub fn is_default(&self, attr: &Attr) -> bool {
        let no_flags = matches!(attr, Attr::Keyword(Keywords { generic: keywords::Generic::Flags(_), .. }, 0));
        self.default.as_ref() == Some(attr) || no_flags
    }
}

impl AttrKind {
    /// Describes the expected attribute, if `attr` is not of this kind.
    pub fn describe_mismatch(&self, attr: &Attr) -> Option<String> {
        let (is_valid, expected) = match self {
            Self::Any => return None,
            Self::Int(ty) => {
                return (!matches!(attr, Attr::Int(_, actual) if actual == ty))
                    .then(|| format!("an integer of type {ty}"));
            }
            Self::Ints(bits) => {
                return (!matches!(attr, Attr::Ints(actual, _) if actual == bits))
                    .then(|| format!("an array<i{bits}>"));
            }
            Self::Keyword(keywords) => {
                return (!matches!(attr, Attr::Keyword(..))).then(|| format!("one of {}", keywords.cases.join(", ")));
            }
            Self::Unit => (*attr == Attr::Unit, "a unit attribute"),
            Self::String | Self::Name => (matches!(attr, Attr::Str(_)), "a string"),
            Self::Symbol => (matches!(attr, Attr::Symbol(_)), "a symbol"),
            Self::Type => (matches!(attr, Attr::Type(_)), "a type"),
            Self::Array => (attr.as_array().is_some(), "an array"),
            Self::IntList => (attr.as_ints().is_some(), "a list of integers"),
            Self::Map => (matches!(attr, Attr::Map(_)), "an affine map"),
            Self::Set => (matches!(attr, Attr::Set(_)), "an affine set"),
        };
        (!is_valid).then(|| expected.into())
    }
}

impl RegionRule {
    fn parse(word: &'static str) -> Self {
        let (name, terminator) = word.split_once(':').unwrap_or((word, ""));
        Self {
            name: name.trim_end_matches(['*', '+']),
            repeated: name.ends_with('*'),
            many_blocks: name.ends_with('+'),
            terminator: OpKind::named(terminator.trim_end_matches('?')),
            implicit: terminator.ends_with('?'),
        }
    }
}
