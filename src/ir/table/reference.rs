//! Formats the op table as a page of the manual.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::OpKind;
use super::signature::{Count, Group, Signature, TypeRule};
use crate::diagnostic::commas;

/// The types and ops that lanemap reads, as a page of Markdown.
pub fn op_reference() -> String {
    let mut page = include_str!("reference.md").to_owned();
    let groups = OpKind::public().flat_map(|kind| &kind.signature().groups);
    page.extend(groups.filter_map(format_legend_row).collect::<BTreeSet<_>>());

    // Ops with identical cells share a row.
    let mut dialects: IndexMap<&str, IndexMap<String, Vec<String>>> = IndexMap::new();
    for kind in OpKind::public() {
        let rows = dialects.entry(kind.dialect()).or_default();
        rows.entry(format_cells(kind.signature())).or_default().push(format!("`{}`", kind.name()));
    }
    for (dialect, rows) in dialects {
        page +=
            &format!("\n## {dialect}\n\n| Ops | Operands | Results | Attributes | Regions |\n|---|---|---|---|---|\n");
        page.extend(rows.into_iter().map(|(cells, names)| format!("| {} | {cells} |\n", commas(names))));
    }
    page
}

/// The legend row that explains the type constraint of `group`.
fn format_legend_row(group: &Group) -> Option<String> {
    let TypeRule::Kind(description, _) = group.rule else { return None };
    Some(format!("| {} | {description} |\n", group.spelling))
}

fn format_cells(signature: &Signature) -> String {
    let [operands, results] =
        signature.sides().map(|groups| commas(groups.iter().map(|group| format_group(signature, group))));
    let attrs = signature.attrs.iter().map(|rule| {
        format_name(rule.name, if rule.optional || rule.default.is_some() { Count::Optional } else { Count::One })
    });
    let regions = signature
        .regions
        .iter()
        .map(|rule| format_name(rule.name, if rule.repeated { Count::Many } else { Count::One }));
    [operands, results, commas(attrs), commas(regions)].join(" | ")
}

fn format_group(signature: &Signature, group: &Group) -> String {
    let relate_to = |relation: &str, other: &usize| format!("{relation} `{}`", signature.groups[*other].name);
    let ty = match &group.rule {
        TypeRule::Kind(..) => group.spelling.into(),
        TypeRule::Fixed(ty) => ty.to_string(),
        TypeRule::SameAs(other) => relate_to("as", other),
        TypeRule::ElementOf(other) | TypeRule::LanesOf(other) => relate_to("element of", other),
        TypeRule::PartOf(other) => relate_to("part of", other),
        TypeRule::MaskFor(other) => relate_to("i1 shaped as", other),
        TypeRule::OfAttr(attr) => format!("as `{attr}`"),
    };
    format!("{}: {ty}", format_name(group.name, group.count))
}

fn format_name(name: &str, count: Count) -> String {
    match count {
        Count::One => format!("`{name}`"),
        Count::Optional => format!("`{name}?`"),
        Count::Many => format!("`{name}*`"),
    }
}
