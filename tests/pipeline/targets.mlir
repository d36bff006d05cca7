// The software adapters whose tuning and workarounds the tests in this directory select.
module attributes {dlti.target_system_spec = #dlti.target_system_spec<
  "lavapipe" = #dlti.target_device_spec<"i64" = true, "subgroup_sizes" = array<i64: 8, 8>, "block_threads" = 1024,
                                        "is_software" = true, "llvmpipe_version" = 26>,
  "avx512" = #dlti.target_device_spec<"i64" = true, "subgroup_sizes" = array<i64: 16, 16>, "llvmpipe_version" = 26>,
  "mesa22" = #dlti.target_device_spec<"llvmpipe_version" = 22>>} {
}
