//! A `libvulkan.so.1` that forwards to the real loader and injects a failure. `tests/suite/device_loss.rs` builds it.
//!
//! `SHIM_LOADER` is the path of the real loader. The failure that `SHIM_FAILURE` names starts with the dispatch whose
//! zero-based index is `SHIM_FIRST_DISPATCH`:
//!
//! | `SHIM_FAILURE` | Effect |
//! |---|---|
//! | `lose-at-wait` | Waits return `VK_ERROR_DEVICE_LOST` |
//! | `lose-at-submit` | Submissions return `VK_ERROR_DEVICE_LOST` |
//! | `drop-dispatches` | Dispatches are not executed, and the submission signals completion |
//! | `drop-commands` | The same, and nor are copies |
//!
//! If `SHIM_PIPELINE_CACHE` is set, a pipeline cache grows when a pipeline is created, which lavapipe's does not, and
//! the size of each cache's initial data is printed to stderr.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute_copy;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

type Pointer = *const c_void;
type GetProcAddr = unsafe extern "system" fn(Pointer, *const c_char) -> Pointer;

const VK_ERROR_DEVICE_LOST: i32 = -4;
const RTLD_NOW: c_int = 2;

/// The address of the real function behind each intercepted name.
static REAL_FUNCTIONS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
static DISPATCH_COUNT: AtomicUsize = AtomicUsize::new(0);
/// The size of the data of the newest pipeline cache.
static CACHE_BYTES: AtomicUsize = AtomicUsize::new(0);
const COMPILED_CACHE_BYTES: usize = 1000;

#[repr(C)]
struct PipelineCacheCreateInfo {
    structure_type: i32,
    next: Pointer,
    flags: u32,
    initial_data_size: usize,
    initial_data: Pointer,
}

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Pointer;
    fn dlsym(library: Pointer, name: *const c_char) -> Pointer;
}

fn is_injected(failures: &[&str]) -> bool {
    let first_dispatch: usize = std::env::var("SHIM_FIRST_DISPATCH").unwrap().parse().unwrap();
    failures.contains(&&*std::env::var("SHIM_FAILURE").unwrap())
        && DISPATCH_COUNT.load(Ordering::SeqCst) > first_dispatch
}

/// Calls the real function, whose signature is that of the arguments.
macro_rules! forward {
    ($name:literal($($argument:ident: $type:ty),*) -> $result:ty) => {{
        let address = REAL_FUNCTIONS.lock().unwrap()[$name];
        // SAFETY: the loader returned this address for this name, and the arguments are the caller's.
        unsafe { transmute_copy::<usize, unsafe extern "system" fn($($type),*) -> $result>(&address)($($argument),*) }
    }};
}

/// Returns the replacement of the function `name`, or else `real`.
fn intercept(name: *const c_char, real: Pointer) -> Pointer {
    // SAFETY: Vulkan passes a null-terminated name.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap().trim_end_matches("KHR");
    let emulates_cache = std::env::var_os("SHIM_PIPELINE_CACHE").is_some();
    let replacement = match name {
        _ if real.is_null() => return real,
        "vkGetDeviceProcAddr" => get_device_proc_addr as Pointer,
        "vkCmdDispatch" => dispatch as Pointer,
        "vkCmdCopyBuffer" => copy_buffer as Pointer,
        "vkQueueSubmit" => submit as Pointer,
        "vkWaitSemaphores" => wait_for_semaphores as Pointer,
        "vkWaitForFences" => wait_for_fences as Pointer,
        "vkCreatePipelineCache" if emulates_cache => create_pipeline_cache as Pointer,
        "vkCreateComputePipelines" if emulates_cache => create_compute_pipelines as Pointer,
        "vkGetPipelineCacheData" if emulates_cache => get_pipeline_cache_data as Pointer,
        _ => return real,
    };
    REAL_FUNCTIONS.lock().unwrap().insert(name.into(), real as usize);
    replacement
}

#[unsafe(no_mangle)]
extern "system" fn vkGetInstanceProcAddr(instance: Pointer, name: *const c_char) -> Pointer {
    let path = CString::new(std::env::var("SHIM_LOADER").unwrap()).unwrap();
    // SAFETY: the library is a Vulkan loader, which exports this function.
    let real = unsafe {
        let address = dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"vkGetInstanceProcAddr".as_ptr());
        transmute_copy::<Pointer, GetProcAddr>(&address)(instance, name)
    };
    intercept(name, real)
}

extern "system" fn get_device_proc_addr(device: Pointer, name: *const c_char) -> Pointer {
    intercept(name, forward!("vkGetDeviceProcAddr"(device: Pointer, name: *const c_char) -> Pointer))
}

extern "system" fn dispatch(commands: Pointer, x: u32, y: u32, z: u32) {
    DISPATCH_COUNT.fetch_add(1, Ordering::SeqCst);
    if !is_injected(&["drop-dispatches", "drop-commands"]) {
        forward!("vkCmdDispatch"(commands: Pointer, x: u32, y: u32, z: u32) -> ())
    }
}

extern "system" fn copy_buffer(commands: Pointer, source: u64, target: u64, count: u32, regions: Pointer) {
    if !is_injected(&["drop-commands"]) {
        forward!("vkCmdCopyBuffer"(commands: Pointer, source: u64, target: u64, count: u32, regions: Pointer) -> ())
    }
}

extern "system" fn submit(queue: Pointer, count: u32, submissions: Pointer, fence: u64) -> i32 {
    if is_injected(&["lose-at-submit"]) {
        return VK_ERROR_DEVICE_LOST;
    }
    forward!("vkQueueSubmit"(queue: Pointer, count: u32, submissions: Pointer, fence: u64) -> i32)
}

/// The real wait comes first, so that the driver is idle when its resources are destroyed.
fn inject_loss_after_wait(result: i32) -> i32 {
    if is_injected(&["lose-at-wait"]) { VK_ERROR_DEVICE_LOST } else { result }
}

extern "system" fn wait_for_semaphores(device: Pointer, info: Pointer, timeout: u64) -> i32 {
    inject_loss_after_wait(forward!("vkWaitSemaphores"(device: Pointer, info: Pointer, timeout: u64) -> i32))
}

extern "system" fn wait_for_fences(device: Pointer, count: u32, fences: Pointer, all: u32, timeout: u64) -> i32 {
    let result =
        forward!("vkWaitForFences"(device: Pointer, count: u32, fences: Pointer, all: u32, timeout: u64) -> i32);
    inject_loss_after_wait(result)
}

extern "system" fn create_pipeline_cache(
    device: Pointer,
    info: &PipelineCacheCreateInfo,
    allocator: Pointer,
    cache: Pointer,
) -> i32 {
    eprintln!("pipeline cache of {} bytes", info.initial_data_size);
    CACHE_BYTES.store(info.initial_data_size, Ordering::SeqCst);
    let empty_info = PipelineCacheCreateInfo { initial_data_size: 0, ..*info };
    let info = (&raw const empty_info).cast();
    forward!("vkCreatePipelineCache"(device: Pointer, info: Pointer, allocator: Pointer, cache: Pointer) -> i32)
}

extern "system" fn create_compute_pipelines(
    device: Pointer,
    cache: u64,
    count: u32,
    infos: Pointer,
    allocator: Pointer,
    pipelines: Pointer,
) -> i32 {
    CACHE_BYTES.store(COMPILED_CACHE_BYTES, Ordering::SeqCst);
    forward!("vkCreateComputePipelines"(
        device: Pointer, cache: u64, count: u32, infos: Pointer, allocator: Pointer, pipelines: Pointer
    ) -> i32)
}

extern "system" fn get_pipeline_cache_data(_device: Pointer, _cache: u64, size: &mut usize, data: *mut u8) -> i32 {
    *size = CACHE_BYTES.load(Ordering::SeqCst);
    if !data.is_null() {
        // SAFETY: the caller has allocated the size that the previous call returned.
        unsafe { data.write_bytes(1, *size) };
    }
    0
}
