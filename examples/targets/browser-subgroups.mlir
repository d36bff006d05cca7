// WebGPU with the `subgroups` feature, on hardware of any subgroup size: a target for `lanemap compile --target`.
module attributes {dlti.target_system_spec = #dlti.target_system_spec<
  "browser" = #dlti.target_device_spec<"subgroup_sizes" = array<i64: 4, 128>>>} {
}
