//! Keeps the page's address a link to the session.

use std::time::Duration;

use eframe::egui::Context;
use lanemap_viewer::model::{Model, Notice, Session};

use crate::{link, page};

/// Browsers refuse a page that changes its address much more often.
const INTERVAL: Duration = Duration::from_millis(350);

#[derive(Default)]
pub struct Address {
    /// As it was when the address was last written, or else when the first picture was ready.
    session: Option<Session>,
    written_at: f64,
    is_refused: bool,
}

impl Address {
    /// The address that the page was opened with stays until the user changes something, even if it is damaged.
    pub fn follow(&mut self, model: &mut Model, context: &Context) {
        if self.session.is_none() && model.activity().is_none() {
            self.session = Some(model.session.clone());
        }
        let now = context.input(|input| input.time);
        let mut is_stale = self.session.as_ref().is_some_and(|session| *session != model.session);
        if is_stale && now - self.written_at >= INTERVAL.as_secs_f64() {
            (self.session, self.written_at, is_stale) = (Some(model.session.clone()), now, false);
            self.is_refused = link::encode(&model.session).is_none_or(|link| page::set_fragment(&link).is_err());
            if self.is_refused {
                _ = page::set_fragment("");
                model.notice = Some(Notice::Error("This text does not fit in a link; save it to keep it".into()));
            }
        }
        if is_stale {
            context.request_repaint_after(INTERVAL);
        }
        page::warn_on_leaving(model.session.document.is_edited() && (is_stale || self.is_refused));
    }
}
