//! The library's async interface, for `library.test.mjs` to call.
#![cfg(target_family = "wasm")]

use lanemap::build::*;
use lanemap::{Choice, Device, DeviceOptions, Kernel, Launch, Program};
use wasm_bindgen::prelude::*;

fn options(on_gpu: bool) -> DeviceOptions {
    DeviceOptions { choice: if on_gpu { Choice::Gpu } else { Choice::Interpreter }, ..Default::default() }
}

/// The name of the best device.
#[wasm_bindgen]
pub async fn device() -> Result<String, JsError> {
    Ok(Device::open_async(&DeviceOptions::default()).await?.name().into())
}

/// How many adapters can be listed without waiting.
#[wasm_bindgen]
pub fn adapters() -> usize {
    lanemap::adapters().count()
}

/// What `@main` prints.
#[wasm_bindgen]
pub async fn run(text: String, on_gpu: bool) -> Result<String, JsError> {
    let mut printed = Vec::new();
    Program::parse("test.mlir", &text)?.run_async("main", &options(on_gpu), &mut printed).await?;
    Ok(String::from_utf8(printed)?)
}

/// `a * x + y`, from a kernel that is written in Rust.
#[wasm_bindgen]
pub async fn saxpy(a: f32, x: Vec<f32>, y: Vec<f32>, blocks: bool) -> Result<Vec<f32>, JsError> {
    let saxpy = Kernel::new("saxpy", |a: Val<f32>, x: Mem<f32>, y: Mem<f32>| {
        let i = global_id(X);
        when(i.lt(y.len()), || y.set(i, a * x.get(i) + y.get(i)));
    })?;
    let device = Device::open_async(&options(true)).await?;
    let (x, y) = (device.buffer(&x)?, device.buffer(&y)?);
    device.launch(&saxpy, Launch::threads(y.len()), (a, &x, &y))?;
    Ok(if blocks { y.read()? } else { y.read_async().await? })
}
