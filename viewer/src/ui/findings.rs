//! The checker's findings, each with a way to its threads and lines.

use egui::{RichText, ScrollArea, Ui};
use lanemap::check::{Finding, Report, Site};

use super::theme::Palette;
use crate::model::Model;
use crate::model::words::count;

const MAX_HEIGHT: f32 = 190.0;

pub fn show(ui: &mut Ui, model: &mut Model) {
    let verdict = match model.report() {
        Some(report) if !report.findings.is_empty() => return list(ui, model, &report),
        Some(report) if report.launches.is_empty() => {
            RichText::new("No kernel was launched, so none was checked.").weak()
        }
        Some(_) => RichText::new("The checker finds nothing wrong.").color(Palette::of(ui).good),
        None if model.activity().is_some() => RichText::new("Checking…").weak(),
        None => RichText::new("Not checked.").weak(),
    };
    ui.label(verdict);
}

fn list(ui: &mut Ui, model: &mut Model, report: &Report) {
    let palette = Palette::of(ui);
    ui.label(RichText::new(count(report.findings.len() as u64, "finding")).size(14.0));
    ScrollArea::vertical().max_height(MAX_HEIGHT).min_scrolled_height(MAX_HEIGHT).auto_shrink([false, true]).show(
        ui,
        |ui| {
            for finding in &report.findings {
                ui.horizontal_wrapped(|ui| {
                    ui.colored_label(palette.fault, finding.kind.to_string());
                    ui.weak(count(finding.count, "time"));
                });
                ui.label(RichText::new(&finding.message).size(12.5));
                ui.horizontal_wrapped(|ui| {
                    for (index, site) in finding.sites.iter().enumerate() {
                        let is_this = |(other, own): (&Finding, usize)| {
                            (other.kind, &other.sites, own) == (finding.kind, &finding.sites, index)
                        };
                        let is_followed = model.followed().is_some_and(is_this);
                        if ui.add(egui::Button::new(name(report, finding, site)).selected(is_followed)).clicked() {
                            model.follow(finding, index);
                        }
                    }
                });
                ui.add_space(4.0);
            }
        },
    );
}

fn name(report: &Report, finding: &Finding, site: &Site) -> String {
    let topology = finding.launch.and_then(|launch| report.launches.get(launch)).map(|(_, topology)| topology);
    let who = match (site.thread, topology) {
        (None, _) => "Host".into(),
        (Some((_, thread)), Some(topology)) if topology.blocks() == 1 => {
            format!("Thread {}", topology.linear_thread(thread))
        }
        (Some((block, thread)), Some(topology)) => {
            format!("Block {}, thread {}", topology.linear_block(block), topology.linear_thread(thread))
        }
        (Some((block, thread)), None) => format!("Block {block:?}, thread {thread:?}"),
    };
    format!("{who}, line {}", site.line)
}
