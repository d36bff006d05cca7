//! The colours, in light and in dark.

use egui::{Color32, Context, CornerRadius, FontId, Stroke, TextStyle, Theme, Ui, vec2};
use lanemap::mapping::COLOURS;

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

/// Text on a coloured cell. Those colours are light in both themes.
pub const CELL_TEXT_COLOUR: Color32 = rgb(0x14171c);
/// A cell that a finding names.
pub const MARKED: Color32 = rgb(0xffc4ad);
pub const READ: Color32 = hue(4);
pub const WRITE: Color32 = hue(1);
pub const READ_AND_WRITE: Color32 = hue(2);

pub const fn hue(number: u64) -> Color32 {
    let [red, green, blue] = COLOURS[(number % COLOURS.len() as u64) as usize];
    Color32::from_rgb(red, green, blue)
}

pub struct Palette {
    /// Behind the picture and the source.
    pub paper: Color32,
    /// Behind the controls.
    pub chrome: Color32,
    pub ink: Color32,
    pub secondary_text: Color32,
    pub rule: Color32,
    /// A cell that takes no part.
    pub inactive: Color32,
    pub accent: Color32,
    pub fault: Color32,
    pub good: Color32,
    pub attribute: Color32,
    pub literal: Color32,
}

const LIGHT: Palette = Palette {
    paper: rgb(0xffffff),
    chrome: rgb(0xf4f5f7),
    ink: rgb(0x14171c),
    secondary_text: rgb(0x535b67),
    rule: rgb(0xd5d9e0),
    inactive: rgb(0xebedf1),
    accent: rgb(0x0062a8),
    fault: rgb(0xc2310a),
    good: rgb(0x00705a),
    attribute: rgb(0x882277),
    literal: rgb(0x8a5a00),
};

const DARK: Palette = Palette {
    paper: rgb(0x15181e),
    chrome: rgb(0x1e222a),
    ink: rgb(0xeceef2),
    secondary_text: rgb(0x9ea7b5),
    rule: rgb(0x373e4a),
    inactive: rgb(0x282d37),
    accent: rgb(0x7dbbf2),
    fault: rgb(0xff7a52),
    good: rgb(0x5fd3b0),
    attribute: rgb(0xe0a3d8),
    literal: rgb(0xe6c677),
};

impl Palette {
    pub fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    /// Blends a colour with the background.
    pub fn blend_with_background(&self, colour: Color32, strength: f32) -> Color32 {
        self.paper.lerp_to_gamma(colour, strength)
    }
}

/// Styles a context, unless that has been done. It shows from the next frame.
pub fn install(context: &Context) {
    for (theme, palette) in [(Theme::Light, &LIGHT), (Theme::Dark, &DARK)] {
        if context.style_of(theme).visuals.panel_fill == palette.chrome {
            continue;
        }
        context.request_repaint();
        context.style_mut_of(theme, |style| {
            style.text_styles.insert(TextStyle::Heading, FontId::proportional(20.0));
            style.text_styles.insert(TextStyle::Small, FontId::proportional(11.5));
            style.text_styles.insert(TextStyle::Monospace, FontId::monospace(12.0));
            (style.spacing.button_padding, style.spacing.item_spacing) = (vec2(7.0, 2.5), vec2(6.0, 5.0));
            style.spacing.interact_size.y = 20.0;
            style.spacing.scroll = egui::style::ScrollStyle::thin();
            style.interaction.selectable_labels = false;
            let visuals = &mut style.visuals;
            (visuals.panel_fill, visuals.window_fill) = (palette.chrome, palette.chrome);
            (visuals.extreme_bg_color, visuals.weak_text_color) = (palette.paper, Some(palette.secondary_text));
            (visuals.hyperlink_color, visuals.error_fg_color) = (palette.accent, palette.fault);
            visuals.selection.bg_fill = palette.blend_with_background(palette.accent, 0.25);
            visuals.selection.stroke = Stroke::new(1.0, palette.ink);
            let widgets = &mut visuals.widgets;
            widgets.noninteractive.bg_stroke.color = palette.rule;
            widgets.inactive.weak_bg_fill = palette.chrome.lerp_to_gamma(palette.rule, 0.6);
            widgets.inactive.bg_fill = palette.rule;
            for state in [&mut widgets.noninteractive, &mut widgets.inactive, &mut widgets.hovered, &mut widgets.open] {
                (state.fg_stroke.color, state.corner_radius) = (palette.ink, CornerRadius::same(4));
            }
        });
    }
}
