//! The baseline: hand-written WGSL on unmodified wgpu with its default checks. It uses the API efficiently, with one
//! bind group and all dispatches in one pass.

use wgpu::BufferUsages;
use wgpu::util::DeviceExt;

pub struct Baseline {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

pub struct Shader<'a> {
    stock: &'a Baseline,
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    output: wgpu::Buffer,
}

impl Baseline {
    /// Opens the adapter that lanemap calls `name`.
    pub fn open(name: &str) -> Self {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let is_same = |info: wgpu::AdapterInfo| name.starts_with(&format!("{} on {}", info.name, info.backend));
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
        let adapter = adapters.into_iter().find(|adapter| is_same(adapter.get_info())).expect("the same adapter");
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::SUBGROUP,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Self { device, queue }
    }

    /// Binding 0 is a uniform buffer of `parameters`, and the last of `buffers` is the output.
    pub fn create_shader(&self, wgsl: &str, parameters: &[u32], buffers: &[&[f32]]) -> Shader<'_> {
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(wgsl.into()),
        });
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        };
        let pipeline = self.device.create_compute_pipeline(&descriptor);
        let create = |contents, usage| {
            self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
        };
        let mut bound = vec![create(bytemuck::cast_slice(parameters), BufferUsages::UNIFORM)];
        bound.extend(
            buffers
                .iter()
                .map(|data| create(bytemuck::cast_slice(data), BufferUsages::STORAGE | BufferUsages::COPY_SRC)),
        );
        let entries: Vec<_> = (0..)
            .zip(&bound)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let bind_group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        Shader { stock: self, pipeline, bind_group, output: bound.pop().unwrap() }
    }

    fn submit_and_wait(&self, encoder: wgpu::CommandEncoder, after_submit: impl FnOnce()) {
        self.queue.submit([encoder.finish()]);
        after_submit();
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }
}

impl Shader<'_> {
    pub fn run(&self, [x, y, z]: [u32; 3], dispatch_count: usize) {
        let mut encoder = self.stock.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        (0..dispatch_count).for_each(|_| pass.dispatch_workgroups(x, y, z));
        drop(pass);
        self.stock.submit_and_wait(encoder, || {});
    }

    pub fn read(&self) -> Vec<f32> {
        let (size, usage) = (self.output.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let staging = self.stock.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        let mut encoder = self.stock.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.output, 0, &staging, 0, size);
        self.stock.submit_and_wait(encoder, || staging.map_async(wgpu::MapMode::Read, .., Result::unwrap));
        bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).unwrap())
    }
}
