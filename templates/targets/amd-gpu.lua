--- What AMD's driver reports of a GPU, so that `tune check` can stand in for it.
---@param name string
---@param compute_units integer
---@return table
local function gpu(name, compute_units)
    return { label = name, name = name, backend = "opencl", type = "gpu",
        vendor = "Advanced Micro Devices, Inc.", platform = "AMD Accelerated Parallel Processing",
        version = "OpenCL 2.0", driver = "HSA1.1,LC", compute_units = compute_units,
        max_group = 256, local_memory = 65536, memory = 8 << 30, max_alloc = 2 << 30,
        shared_memory = false, fp64 = true, subgroup_size = 16,
        features = { "cl_amd_device_attribute_query", "cl_khr_subgroups" } }
end

---@type TargetProfile
return {
    summary = "An AMD GPU, through its OpenCL driver",
    backend = "opencl",
    match = { { vendor = "Advanced Micro Devices", type = "gpu" } },
    stand_ins = { gpu("gfx1030", 30), gpu("gfx1100", 48) },
}
