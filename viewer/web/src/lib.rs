//! The viewer in a web page's canvas.
#![cfg(target_family = "wasm")]

mod address;
mod browser;
mod link;
mod page;

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};

use address::Address;
use browser::Browser;
use eframe::egui::{Context, Ui};
use lanemap_viewer::Viewer;
use lanemap_viewer::model::{Intent, Model, Notice};
use wasm_bindgen::prelude::*;

/// The page stands still during a run in the interpreter, so its budget is far below a desktop's.
const STEPS: u64 = 2_000_000;

/// Shows the session in the page's address, or else the gallery.
#[wasm_bindgen]
pub async fn start(canvas: eframe::web_sys::HtmlCanvasElement) -> Result<(), JsValue> {
    let create = |creation: &eframe::CreationContext| Ok(Box::new(Tab::new(creation.egui_ctx.clone())) as _);
    eframe::WebRunner::new().start(canvas, eframe::WebOptions::default(), Box::new(create)).await
}

struct Tab {
    viewer: Viewer,
    address: Address,
    /// The files that the user has chosen or dropped.
    arrivals: Receiver<Result<PathBuf, String>>,
}

impl Tab {
    fn new(context: Context) -> Self {
        let (browser, (sender, arrivals)) = (Browser::default(), channel());
        let viewer = Viewer::new(open(&page::fragment(), browser.clone()));
        let receive = Closure::<page::Receiver>::new(move |name: String, contents: Option<_>, error| {
            let kept = contents.map(|contents| browser.keep(name.as_ref(), contents));
            _ = sender.send(kept.map(|()| PathBuf::from(&name)).ok_or_else(|| format!("{name}: {error}")));
            context.request_repaint();
        });
        page::on_file(&receive);
        receive.forget();
        Self { viewer, address: Address::default(), arrivals }
    }
}

fn open(fragment: &str, browser: Browser) -> Model {
    match link::decode(fragment) {
        Ok(session) => Model::resume(Box::new(browser), STEPS, session),
        Err(why) => {
            let mut model = Model::new(Box::new(browser), STEPS);
            // Taking up a text clears the notice.
            model.update();
            model.notice = (!fragment.is_empty()).then_some(Notice::Error(why));
            model
        }
    }
}

impl eframe::App for Tab {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        for arrival in self.arrivals.try_iter() {
            match arrival {
                Ok(path) => self.viewer.model.request(Intent::Open(path)),
                Err(why) => self.viewer.model.notice = Some(Notice::Error(why)),
            }
        }
        let before = self.viewer.model.session.clone();
        self.viewer.show(ui);
        self.address.follow(&mut self.viewer.model, ui.ctx());
        let model = &self.viewer.model;
        let status = model.status().map(|(Notice::Success(text) | Notice::Error(text))| text);
        // The work for a change starts in the next frame.
        let is_busy = model.activity().is_some() || model.session != before;
        page::describe(self.viewer.title(), &status.unwrap_or_default(), is_busy);
    }
}
