//! Times SpMV against a hand-written kernel with one thread per row, and shows how SpGEMM scales.
//! Every result is checked. `cargo bench --bench sparse -- WORD` runs `spmv` or `spgemm` alone.

mod options;
#[path = "speed/stock.rs"]
mod stock;
#[path = "speed/timing.rs"]
mod timing;

use std::collections::BTreeMap;

use fastrand::Rng;
use lanemap::Device;
use lanemap::sparse::{self, Matrix};
use options::{get_filter, get_gpu_options};
use stock::Baseline;
use timing::{format_duration, measure_median_seconds};

const ENTRY_COUNT: usize = 10_000_000;
const ROW_COUNT: usize = 1_000_000;

/// CSR with small integer values, so that sums are exact in any order.
struct HostMatrix {
    width: usize,
    positions: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f32>,
}

impl HostMatrix {
    fn new<C: IntoIterator<Item = usize>>([rows, width]: [usize; 2], mut columns_of: impl FnMut(usize) -> C) -> Self {
        let (mut positions, mut columns) = (vec![0], Vec::new());
        for row in 0..rows {
            columns.extend(columns_of(row).into_iter().map(|column| column as u32));
            positions.push(columns.len() as u32);
        }
        Self { width, positions, values: generate_values(columns.len()), columns }
    }

    fn banded() -> Self {
        Self::new([ROW_COUNT; 2], |row| (0..ENTRY_COUNT / ROW_COUNT).map(move |step| (row + step) % ROW_COUNT))
    }

    /// The `k`th longest row has a length in proportion to `1 / k`. Rows are shuffled, and columns are random.
    fn power_law() -> Self {
        let scale = ENTRY_COUNT as f64 / (1..=ROW_COUNT).map(|rank| 1.0 / rank as f64).sum::<f64>();
        let mut lengths: Vec<usize> = (1..=ROW_COUNT).map(|rank| (scale / rank as f64).round() as usize).collect();
        Rng::with_seed(1).shuffle(&mut lengths);
        Self::random([ROW_COUNT; 2], |row| lengths[row])
    }

    fn random(shape: [usize; 2], length: impl Fn(usize) -> usize) -> Self {
        let mut random = Rng::with_seed(2);
        Self::new(shape, |row| {
            let mut columns: Vec<_> = (0..length(row)).map(|_| random.usize(..shape[1])).collect();
            columns.sort_unstable();
            columns
        })
    }

    fn rows(&self) -> usize {
        self.positions.len() - 1
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        (self.positions[row] as usize..self.positions[row + 1] as usize)
            .map(|index| (self.columns[index] as usize, self.values[index]))
    }

    fn upload(&self, device: &Device) -> Matrix<f32> {
        let [positions, columns] = [&self.positions, &self.columns].map(|indices| device.buffer(indices).unwrap());
        Matrix::csr([self.rows(), self.width], &positions, &columns, &device.buffer(&self.values).unwrap()).unwrap()
    }
}

fn generate_values(count: usize) -> Vec<f32> {
    let mut random = Rng::with_seed(count as u64);
    (0..count).map(|_| random.i8(-2..=2).into()).collect()
}

fn open_gpu() -> Device {
    Device::open(&get_gpu_options()).unwrap()
}

/// The bytes that the device has allocated, if its backend reports them. This includes pooled buffers that were freed.
fn get_allocated_bytes(device: &Device) -> Option<u64> {
    device.wait().unwrap();
    Some(device.to_wgpu()?.0.generate_allocator_report()?.total_allocated_bytes)
}

fn main() {
    let filter = get_filter();
    let device = open_gpu();
    println!("{}", device.name());
    if "spmv".contains(&filter) {
        println!("\n| SpMV | Entries | lanemap | A row to a thread | Speed-up | lanemap, transposed |");
        println!("|---|--:|--:|--:|--:|--:|");
        spmv(&device, "banded", &HostMatrix::banded());
        spmv(&device, "power law", &HostMatrix::power_law());
    }
    if "spgemm".contains(&filter) {
        println!("\n| SpGEMM | Products | Time | For each | Memory | For each |\n|---|--:|--:|--:|--:|--:|");
        let sizes = [[1 << 12; 2], [1 << 14; 2], [1 << 16; 2], [1 << 14, 1 << 22], [1 << 14, 1 << 30]];
        sizes.into_iter().for_each(|shape| spgemm(&open_gpu(), shape));
    }
}

fn spmv(device: &Device, name: &str, host: &HostMatrix) {
    let (input, zeros) = (generate_values(ROW_COUNT), vec![0.0f32; ROW_COUNT]);
    let (mut expected, mut expected_transposed) = (zeros.clone(), zeros.clone());
    for (row, (column, value)) in (0..ROW_COUNT).flat_map(|row| host.row(row).map(move |entry| (row, entry))) {
        expected[row] += value * input[column];
        expected_transposed[column] += value * input[row];
    }
    let (a, x, y) = (host.upload(device), device.buffer(&input).unwrap(), device.buffer(&zeros).unwrap());
    let run_lanemap = |a: &Matrix<f32>| sparse::spmv(a, &x, &y).and_then(|()| device.wait()).unwrap();
    for (a, expected) in [(&a, &expected), (&a.transposed(), &expected_transposed)] {
        y.write(&zeros).unwrap();
        run_lanemap(a);
        assert!(y.read().unwrap() == *expected, "lanemap's result is wrong");
    }

    let (stock, grid) = (Baseline::open(device.name()), [ROW_COUNT.div_ceil(256) as u32, 1, 1]);
    let buffers =
        [bytemuck::cast_slice(&host.positions), bytemuck::cast_slice(&host.columns), &host.values[..], &input, &zeros];
    let shader = stock.create_shader(include_str!("../shaders/spmv_rows.wgsl"), &[ROW_COUNT as u32], &buffers);
    shader.run(grid, 1);
    assert!(shader.read() == expected, "the WGSL's result is wrong");

    let times = measure_median_seconds([&mut || run_lanemap(&a), &mut || shader.run(grid, 1), &mut || {
        run_lanemap(&a.transposed())
    }]);
    let ([lanemap_time, baseline_time, transposed], speed_up) = (times.map(format_duration), times[1] / times[0]);
    println!("| {name} | {} | {lanemap_time} | {baseline_time} | {speed_up:.2}x | {transposed} |", host.values.len());
}

/// Both factors have eight entries in each row.
fn spgemm(device: &Device, [rows, columns]: [usize; 2]) {
    let (a, b) = (HostMatrix::random([rows; 2], |_| 8), HostMatrix::random([rows, columns], |_| 8));
    let (left, right, products) = (a.upload(device), b.upload(device), rows * 64);
    let mut expected = BTreeMap::<_, f32>::new();
    for (row, (k, factor)) in (0..rows).flat_map(|row| a.row(row).map(move |entry| (row, entry))) {
        b.row(k).for_each(|(column, value)| *expected.entry((row, column as u32)).or_default() += factor * value);
    }
    let before = get_allocated_bytes(device);
    let c = sparse::spgemm(&left, &right).unwrap();
    let memory = get_allocated_bytes(device).zip(before).map_or("unknown | unknown".into(), |(after, before)| {
        format!("{} MiB | {} bytes", (after - before) >> 20, (after - before) / products as u64)
    });
    let entries = c.columns.read().unwrap().into_iter().zip(c.values.read().unwrap());
    assert!(entries.eq(expected.into_iter().map(|((_, column), value)| (column, value))), "the result is wrong");

    let [time] = measure_median_seconds([&mut || sparse::spgemm(&left, &right).and_then(|_| device.wait()).unwrap()]);
    println!(
        "| {rows} x {columns} | {products} | {} | {:.0} ns | {memory} |",
        format_duration(time),
        time * 1e9 / products as f64
    );
}
