//! The examples that the viewer opens on.

use super::{Document, InitialView, Playground, Session};

/// A program that shows one idea.
pub struct Example {
    /// The idea.
    pub title: &'static str,
    /// A few words on it.
    pub summary: &'static str,
    source: Source,
    pub(super) opening: InitialView,
}

enum Source {
    Text(&'static str),
    /// The threads of the block, the loop's trips, and its mapping.
    Playground(u32, &'static [u32], &'static str),
}

const fn example(title: &'static str, summary: &'static str, source: Source) -> Example {
    Example { title, summary, source, opening: InitialView::Usual }
}

/// The examples, in the order shown.
pub const GALLERY: [Example; 9] = [
    example("Mask", "0b110100 and its ids", Source::Playground(8, &[12], "#gpu.thread<linear_dim_0>, #gpu.mask<0x34>")),
    example(
        "Masked warps",
        "four of eight at work",
        Source::Playground(256, &[4, 6], "#gpu.warp<linear_dim_1>, #gpu.warp<linear_dim_0>, #gpu.mask<0x9a>"),
    ),
    example("Tiles", "blocks, then threads", Source::Text(include_str!("../../gallery/tiles.mlir"))),
    example("Shuffles", "lanes pass values on", Source::Text(include_str!("../../gallery/shuffles.mlir"))),
    example("Reduction", "clusters, then a block", Source::Text(include_str!("../../gallery/reduction.mlir"))),
    example("Branches", "lanes take turns", Source::Text(include_str!("../../gallery/branches.mlir"))),
    example("Coalescing", "what a stride costs", Source::Text(include_str!("../../gallery/coalescing.mlir"))),
    example("Banks", "a conflict and its cure", Source::Text(include_str!("../../gallery/banks.mlir"))),
    Example {
        opening: InitialView::FirstFinding,
        ..example("Race", "a barrier is missing", Source::Text(include_str!("../../gallery/race.mlir")))
    },
];

impl Example {
    pub(super) fn session(&self) -> Session {
        let name = format!("{}.mlir", self.title.to_lowercase().replace(' ', "-"));
        match self.source {
            Source::Text(text) => {
                Session { document: Document::new(&name, text.replace('\r', "")), ..Session::default() }
            }
            Source::Playground(threads, trips, mapping) => {
                let playground =
                    Playground { grid: [1; 3], block: [threads, 1, 1], trips: trips.into(), mapping: mapping.into() };
                Session::of_playground(&name, playground)
            }
        }
    }
}
