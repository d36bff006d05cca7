//! The cells that are highlighted when the pointer hovers over one.

use std::collections::BTreeSet;

use lanemap::check::{Element, Event, Source};
use lanemap::mapping::{Iteration, Seat, Unit};

use super::view_model::ViewModel;

/// A cell that the pointer can hover over, identified by its linear id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HoverTarget {
    Block(u64),
    Thread(u32),
    Iteration(u64),
    Element(Element),
}

/// A cell's relation to the hover target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emphasis {
    /// There is no hover target, or it is unrelated to this kind of cell.
    #[default]
    Plain,
    Highlighted,
    /// A thread that shares an element or a value with the highlighted one.
    Related,
    Dim,
}

/// The highlighted cells. A kind of cell for which it has `None` is left plain.
#[derive(Clone, Debug, Default)]
pub struct Highlight {
    pub hover_target: Option<HoverTarget>,
    pub threads: Option<BTreeSet<u32>>,
    pub related: BTreeSet<u32>,
    pub elements: Option<BTreeSet<Element>>,
    pub iterations: Option<BTreeSet<u64>>,
    /// Its iterations are highlighted too. They may be too many to list.
    pub seat: Option<Seat>,
    pub block: Option<u64>,
}

fn emphasize_if(is_highlighted: Option<bool>) -> Emphasis {
    is_highlighted
        .map_or(Emphasis::Plain, |is_highlighted| if is_highlighted { Emphasis::Highlighted } else { Emphasis::Dim })
}

impl ViewModel {
    /// Whether `hover_target` still exists. A pinned target may outlive an edit.
    pub fn has(&self, hover_target: HoverTarget) -> bool {
        match hover_target {
            HoverTarget::Block(block) => block < self.topology.blocks(),
            HoverTarget::Thread(thread) => thread < self.topology.threads(),
            HoverTarget::Iteration(index) => self.chosen_loop().is_some_and(|it| Some(index) < it.assignment.total()),
            HoverTarget::Element(Element { buffer, index }) => self
                .trace()
                .and_then(|trace| trace.buffers.get(buffer))
                .is_some_and(|it| index < it.shape.iter().product()),
        }
    }

    /// Whether the followed finding names this.
    pub fn marks(&self, hover_target: HoverTarget) -> bool {
        self.sightings().any(|seen| {
            hover_target == HoverTarget::Thread(seen.thread)
                || seen.access.is_some_and(|(it, _)| hover_target == HoverTarget::Element(it))
        })
    }
}

impl Highlight {
    pub fn new(view_model: &ViewModel, hover_target: Option<HoverTarget>) -> Self {
        let highlight = match hover_target {
            Some(HoverTarget::Block(block)) => Self::on_block(view_model, block),
            Some(HoverTarget::Thread(thread)) => Self::on_thread(view_model, thread),
            Some(HoverTarget::Iteration(index)) => Self::on_iteration(view_model, index).unwrap_or_default(),
            Some(HoverTarget::Element(element)) => Self::on_element(view_model, element),
            None => Self::default(),
        };
        Self { hover_target, ..highlight }
    }

    fn on_block(view_model: &ViewModel, block: u64) -> Self {
        let chosen = view_model.chosen_loop().filter(|chosen| chosen.map.unit == Unit::Block);
        Self { block: Some(block), seat: chosen.map(|chosen| chosen.block_seat(block)), ..Self::default() }
    }

    fn on_thread(view_model: &ViewModel, thread: u32) -> Self {
        let touched = || view_model.footprint.elements.iter().filter(|(_, usage)| usage.has(thread));
        let sharers = touched().flat_map(|(_, usage)| usage.threads());
        let partners = view_model.op().into_iter().flat_map(|step| {
            let own = step.position(thread);
            let is_partner = move |&(index, &other): &(usize, &u32)| match &step.event {
                Event::Shuffle { sources, .. } => {
                    sources[index] == Source::Thread(thread)
                        || own.is_some_and(|own| sources[own] == Source::Thread(other))
                }
                Event::Reduction { leaders, .. } => own.is_some_and(|own| leaders[own] == leaders[index]),
                _ => false,
            };
            step.threads.iter().enumerate().filter(is_partner).map(|(_, &other)| other)
        });
        Self {
            threads: Some([thread].into()),
            related: sharers.chain(partners).filter(|&other| other != thread).collect(),
            elements: Some(touched().map(|(&element, _)| element).collect()),
            seat: view_model.chosen_loop().and_then(|chosen| chosen.seats.get(thread as usize)).cloned(),
            ..Self::default()
        }
    }

    fn on_iteration(view_model: &ViewModel, index: u64) -> Option<Self> {
        let chosen = view_model.chosen_loop()?;
        let iteration = chosen.assignment.iteration(index)?;
        let rounds: Vec<_> = chosen.seats.iter().map(|seat| seat.round_of(&iteration)).collect();
        let elements = view_model.steps().flat_map(|step| {
            let is_in_it = |round: &[u64]| step.rounds(chosen.map.line).eq(round.iter().copied());
            let rounds = &rounds;
            step.accesses.iter().filter(move |access| rounds[access.thread as usize].as_deref().is_some_and(is_in_it))
        });
        let is_across_blocks = matches!(chosen.map.unit, Unit::Block | Unit::GridThread);
        Some(Self {
            threads: Some((0..).zip(&rounds).filter(|(_, round)| round.is_some()).map(|(thread, _)| thread).collect()),
            elements: Some(elements.map(|access| access.element).collect()),
            iterations: Some([index].into()),
            block: is_across_blocks.then(|| chosen.assignment.start_of(iteration.physical).0),
            ..Self::default()
        })
    }

    fn on_element(view_model: &ViewModel, element: Element) -> Self {
        let iterations = view_model.chosen_loop().map(|chosen| {
            let rounds = view_model.steps().flat_map(|step| {
                let touching = step.accesses.iter().filter(|access| access.element == element);
                touching.map(|access| (access.thread as usize, step.rounds(chosen.map.line).collect::<Vec<_>>()))
            });
            let rounds: BTreeSet<_> = rounds.collect();
            rounds
                .iter()
                .filter_map(|(thread, round)| chosen.assignment.index_of(&chosen.seats[*thread], round))
                .collect()
        });
        let threads = view_model.footprint.elements.get(&element).into_iter().flat_map(|usage| usage.threads());
        Self { threads: Some(threads.collect()), elements: Some([element].into()), iterations, ..Self::default() }
    }

    pub fn block(&self, block: u64) -> Emphasis {
        emphasize_if(self.block.map(|highlighted| highlighted == block))
    }

    pub fn thread(&self, thread: u32) -> Emphasis {
        match self.related.contains(&thread) {
            true => Emphasis::Related,
            false => emphasize_if(self.threads.as_ref().map(|highlighted| highlighted.contains(&thread))),
        }
    }

    pub fn iteration(&self, index: u64, iteration: &Iteration) -> Emphasis {
        let is_listed = self.iterations.as_ref().map(|highlighted| highlighted.contains(&index));
        emphasize_if(is_listed.or_else(|| self.seat.as_ref().map(|seat| seat.round_of(iteration).is_some())))
    }

    pub fn element(&self, element: Element) -> Emphasis {
        emphasize_if(self.elements.as_ref().map(|highlighted| highlighted.contains(&element)))
    }
}
