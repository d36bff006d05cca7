//! A first kernel: y += a * x.
use lanemap::{Device, Kernel, Launch, build::*};

fn main() -> lanemap::Result<()> {
    let saxpy = Kernel::new("saxpy", |a: Val<f32>, x: Mem<f32>, y: Mem<f32>| {
        let i = global_id(X);
        when(i.lt(y.len()), || y.set(i, a * x.get(i) + y.get(i)));
    })?;
    let device = Device::new()?;
    let (x, y) = (device.buffer(&[1.0, 2.0])?, device.buffer(&[10.0, 20.0])?);
    device.launch(&saxpy, Launch::threads(y.len()), (3.0, &x, &y))?;
    println!("{:?}", y.read()?); // [13.0, 26.0]
    Ok(())
}
