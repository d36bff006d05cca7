//! The functions of `page.js`.

use wasm_bindgen::prelude::*;

/// Takes a file's name, and its contents or else why it cannot be read.
pub type Receiver = dyn FnMut(String, Option<Vec<u8>>, String);

#[wasm_bindgen(module = "/src/page.js")]
extern "C" {
    /// What follows `#` in the address.
    pub fn fragment() -> String;

    #[wasm_bindgen(js_name = setFragment, catch)]
    pub fn set_fragment(text: &str) -> Result<(), JsValue>;

    /// Names the tab, and gives the status line to screen readers.
    pub fn describe(title: &str, status: &str, is_busy: bool);

    #[wasm_bindgen(js_name = warnOnLeaving)]
    pub fn warn_on_leaving(warns: bool);

    #[wasm_bindgen(js_name = afterPaint)]
    pub async fn after_paint();

    #[wasm_bindgen(js_name = chooseFile)]
    pub fn choose_file();

    /// Calls `receive` for each file that is chosen or dropped.
    #[wasm_bindgen(js_name = onFile)]
    pub fn on_file(receive: &Closure<Receiver>);

    pub fn download(name: &str, contents: &[u8]);
}
