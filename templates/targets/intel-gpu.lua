---@type TargetProfile
return {
    summary = "An Intel GPU, through its OpenCL driver",
    backend = "opencl",
    match = { { vendor = "Intel", type = "gpu" } },
    stand_ins = { {
        label = "arc", name = "Intel(R) Arc(TM) Graphics", backend = "opencl", type = "gpu",
        vendor = "Intel(R) Corporation", platform = "Intel(R) OpenCL Graphics",
        version = "OpenCL 3.0 NEO", driver = "NEO", compute_units = 128, max_group = 1024,
        local_memory = 65536, memory = 8 << 30, max_alloc = 2 << 30, shared_memory = false,
        fp64 = false, subgroup_size = 16,
        features = { "cl_khr_integer_dot_product", "cl_khr_subgroups", "cl_khr_subgroup_shuffle",
            "cl_intel_required_subgroup_size" },
    } },
}
