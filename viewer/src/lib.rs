//! Shows which thread of a kernel does what.
//!
//! [`model`] holds the document and asks lanemap for every number; it has no egui in it. [`Viewer`] draws the model
//! into any egui context. Both reach threads, files and dialogs only through a [`Platform`].

pub mod model;
mod platform;
pub mod raster;
mod ui;

pub use platform::{Dialog, Job, Platform};
pub use ui::Viewer;
