//! Captions and accessibility labels for the view and its cells.

use std::fmt::Display;

use lanemap::check::{AddressSpace, Cost, Element, Event, Source, Step, Traffic};
use lanemap::mapping::{Mask, Seat, Unit};

use super::analysis::{HARDWARE, Loop};
use super::highlight::{Highlight, HoverTarget};
use super::view_model::ViewModel;
use super::{Mode, Stride};

/// How many items of a list are named.
const MAX_LISTED_ITEMS: usize = 8;

/// As in `1 warp` and `1,024 threads`.
pub fn count(number: impl Into<u64>, noun: impl Display) -> String {
    let digits = number.into().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let noun = noun.to_string();
    let ending = if digits == "1" {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", groups.join(","))
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// In binary while that is easy to read, and else in hexadecimal.
pub fn mask_text(mask: &Mask) -> String {
    if mask.physical_ids() <= 16 { format!("{mask:#b}") } else { mask.to_string() }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = join(items.by_ref().take(MAX_LISTED_ITEMS), ", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn threads<'t>(threads: impl ExactSizeIterator<Item = &'t u32>) -> String {
    format!("{} {}", if threads.len() == 1 { "thread" } else { "threads" }, list(threads))
}

fn tuple<T: Display>(values: &[T]) -> String {
    if values.len() == 1 { join(values, "") } else { format!("({})", join(values, ", ")) }
}

/// What a warp's requests cost, if it makes any.
pub fn traffic(Traffic { global, workgroup }: Traffic) -> String {
    let cost = |cost: Cost, noun: &str, fault: &str| {
        let waste =
            if cost.is_wasteful() { format!(" where {} would do: {fault}", cost.fewest) } else { String::new() };
        (cost.taken > 0).then(|| count(cost.taken, noun) + &waste)
    };
    let costs = [cost(global, "transaction", "uncoalesced"), cost(workgroup, "bank pass", "a bank conflict")];
    join(costs.into_iter().flatten(), "; ")
}

impl Loop {
    /// As in `line 17: threads`.
    pub fn name(&self) -> String {
        format!("line {}: {}s", self.map.line, self.map.unit)
    }

    fn part(&self, seat: &Seat) -> String {
        let unit = if self.map.unit == Unit::Thread { String::new() } else { format!("{} ", self.map.unit) };
        match seat.logical {
            Some(logical) => format!("physical {unit}id {}, logical id {logical}", seat.physical),
            None => format!("physical {unit}id {}, inactive", seat.physical),
        }
    }

    fn work(&self, seat: &Seat) -> Option<String> {
        let (iterations, more) = self.assignment.iterations_of(seat, MAX_LISTED_ITEMS);
        let named = join(iterations.iter().map(|values| tuple(values)), ", ");
        match iterations.len() {
            0 => seat.is_idle().then(|| "No iteration is left for it".into()),
            1 => Some(format!("It runs iteration {named}")),
            _ => Some(format!("It runs iterations {named}{}", if more { " and more" } else { "" })),
        }
    }
}

impl ViewModel {
    /// The picture's title.
    pub fn headline(&self) -> String {
        let all = self.topology.threads();
        match (self.cursor.mode, self.chosen_loop(), self.op()) {
            (_, Some(Loop { map, assignment, .. }), _) => {
                let iterations = assignment.total().map_or("Iterations".into(), |total| count(total, "iteration"));
                let some =
                    (assignment.active_units < assignment.units).then(|| format!("{} of ", assignment.active_units));
                let mask = map.mask.as_ref().and_then(|mask| Some(mask_text(&mask.parse().ok()?)));
                let mask = mask.filter(|mask| mask.len() <= 34).map_or(String::new(), |mask| format!(", mask {mask}"));
                format!("{iterations} over {}{}{mask}", some.unwrap_or_default(), count(assignment.units, map.unit))
            }
            (Mode::Layout, ..) => format!("{} of {}", count(self.topology.blocks(), "block"), count(all, "thread")),
            (.., Some(step)) => {
                let finding = self.followed.as_ref().map(|followed| format!("{} at ", followed.finding.kind));
                let (finding, active) = (finding.unwrap_or_default(), step.threads.len());
                format!("{finding}{}, line {}: {active} of {}", step.op, step.line, count(all, "thread"))
            }
            _ => {
                let end = match self.steps().last() {
                    Some(step) if step.event == Event::Barrier => format!("the barrier on line {}", step.line),
                    _ => "the end".into(),
                };
                format!("{} up to {end}", count(self.step_range().len() as u64, "op"))
            }
        }
    }

    /// Describes the hover target and the highlighted cells. Without a hover target, the finding or the fault.
    pub fn caption(&self, highlight: &Highlight) -> Option<String> {
        let Some(hover_target) = highlight.hover_target else { return self.summary() };
        let elements = highlight
            .elements
            .as_ref()
            .filter(|lit| !lit.is_empty() && !matches!(hover_target, HoverTarget::Element(_)));
        let chosen = self.chosen_loop();
        let iterations = chosen.zip(highlight.iterations.as_ref()).filter(|(_, lit)| !lit.is_empty());
        let sentences = [
            Some(self.label(hover_target)),
            chosen.zip(highlight.seat.as_ref()).and_then(|(chosen, seat)| chosen.work(seat)),
            iterations.filter(|_| matches!(hover_target, HoverTarget::Element(_))).map(|(chosen, lit)| {
                let iterations = lit.iter().filter_map(|&index| chosen.assignment.iteration(index));
                format!("It is touched in iteration {}", list(iterations.map(|iteration| tuple(&iteration.values))))
            }),
            elements.map(|lit| format!("It touches {}", list(lit.iter().map(|&element| self.element_name(element))))),
            (!highlight.related.is_empty())
                .then(|| format!("It shares data with {}", threads(highlight.related.iter()))),
        ];
        Some(join(sentences.into_iter().flatten(), ". ") + ".")
    }

    fn summary(&self) -> Option<String> {
        if let Some((followed, trace)) = self.followed.as_ref().zip(self.trace()) {
            let accesses = self.sightings().filter_map(|seen| {
                let ((element, is_write), line) = (seen.access?, trace.steps[seen.step].line);
                let (verb, name) = (if is_write { "writes" } else { "reads" }, self.element_name(element));
                Some(format!("Thread {} {verb} {name} on line {line}. ", seen.thread))
            });
            return Some(format!("{}The checker says: {}.", join(accesses, ""), followed.finding.message));
        }
        let trace = self.trace()?;
        let error = trace.cut_short.as_ref().filter(|_| self.step_range().end == trace.steps.len())?;
        Some(format!("The trace ends on line {}: {}.", error.location()?.0, error.message()))
    }

    /// What to try next.
    pub fn hint(&self) -> &'static str {
        match (self.cursor.mode, self.cursor.stride) {
            (Mode::Layout, _) => {
                "Point at a cell to see what goes with it, and click to hold that. Ctrl and the wheel zoom."
            }
            (_, Stride::Op) => "Left and Right go from op to op; with Shift, from barrier to barrier.",
            (_, Stride::Phase) => "No barrier lies between these accesses. Point at an element to see who shares it.",
        }
    }

    /// What one cell says.
    pub fn label(&self, hover_target: HoverTarget) -> String {
        let details = match hover_target {
            HoverTarget::Block(block) => {
                let part = self.block_loop().map(|found| found.part(&found.block_seat(block)));
                vec![Some(format!("Block {}", tuple(&self.topology.block_id(block)))), part]
            }
            HoverTarget::Thread(thread) => self.thread_details(thread),
            HoverTarget::Iteration(index) => {
                let found = self.chosen_loop().and_then(|it| Some((it.map.unit, it.assignment.iteration(index)?)));
                let Some((unit, it)) = found else { return "No unit runs this iteration".into() };
                let owner = format!("{unit} {}, logical id {}", it.physical, it.logical);
                vec![Some(format!("Iteration {}", tuple(&it.values))), Some(owner)]
            }
            HoverTarget::Element(element) => self.element_details(element),
        };
        let mut details = details.into_iter().flatten();
        join(details.next().into_iter().chain(Some(join(details, "; ")).filter(|rest| !rest.is_empty())), ": ")
    }

    fn thread_details(&self, thread: u32) -> Vec<Option<String>> {
        let (place, chosen) = (self.topology.place(thread), self.chosen_loop());
        let id = if self.topology.block[1..] == [1, 1] { String::new() } else { format!(" {}", tuple(&place.id)) };
        let has_warpgroups = self.topology.place(self.topology.threads() - 1).warpgroup > 0;
        let warpgroup = if has_warpgroups { format!(", warpgroup {}", place.warpgroup) } else { String::new() };
        vec![
            Some(format!("Thread {thread}{id}")),
            chosen.and_then(|chosen| Some(chosen.part(chosen.seats.get(thread as usize)?))),
            Some(format!("lane {} of warp {}{warpgroup}", place.lane, place.warp)),
            self.op().and_then(|step| describe_activity(step, thread)),
        ]
    }

    fn element_name(&self, Element { buffer, index }: Element) -> String {
        let buffer = self.trace().and_then(|trace| trace.buffers.get(buffer));
        buffer.map_or(String::new(), |buffer| format!("{}[{}]", buffer.name, join(buffer.indices(index), ", ")))
    }

    fn element_details(&self, element: Element) -> Vec<Option<String>> {
        let Some(buffer) = self.trace().and_then(|trace| trace.buffers.get(element.buffer)) else { return Vec::new() };
        let (usage, byte) = (self.footprint.elements.get(&element), element.index * buffer.element_bytes);
        let value = buffer.value(element.index, self.step_range().end.saturating_sub(1));
        vec![
            Some(self.element_name(element)),
            Some(value.map_or("not written yet".into(), |value| format!("holds {value}"))),
            usage.filter(|it| !it.writers.is_empty()).map(|it| format!("written by {}", threads(it.writers.iter()))),
            usage.filter(|it| !it.readers.is_empty()).map(|it| format!("read by {}", threads(it.readers.iter()))),
            match buffer.space {
                AddressSpace::Global => Some(format!("sector {}", HARDWARE.sector(byte))),
                AddressSpace::Workgroup => Some(format!("bank {}", HARDWARE.bank(byte))),
                AddressSpace::Private => None,
            },
        ]
    }
}

fn describe_activity(step: &Step, thread: u32) -> Option<String> {
    let Some(index) = step.position(thread) else { return Some("inactive".into()) };
    let Some(value) = step.values.get(index) else { return (step.event == Event::Barrier).then(|| "waits".into()) };
    Some(match (&step.event, step.accesses_of(thread).last()) {
        (Event::Shuffle { sources, .. }, _) => match sources[index] {
            Source::Thread(source) => format!("receives {value} from thread {source}"),
            Source::Inactive(source) => format!("reads thread {source}, which is inactive"),
            Source::Invalid => format!("invalid, so it keeps {value}"),
        },
        (Event::Reduction { combiner, offered, .. }, _) => {
            format!("brings {} to {combiner}, gets {value}", offered[index])
        }
        (_, Some(access)) => format!("{} {value}", if access.is_write { "writes" } else { "reads" }),
        _ => format!("computes {value}"),
    })
}
