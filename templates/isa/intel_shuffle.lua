-- An Intel GPU chooses each kernel's sub-group size, unless it is told. All of them offer 16.

---@type Vocabulary
return {
    extends = "khr_dot",
    rank = 11,
    features = { "cl_khr_integer_dot_product", "cl_khr_subgroups", "cl_khr_subgroup_shuffle",
        "cl_intel_required_subgroup_size" },
    suits = function(device)
        return device.type == "gpu"
    end,
    preamble = "#define kernel __kernel __attribute__((intel_reqd_sub_group_size(16)))\n",
    capabilities = { shuffle = true },
    subgroup = { size = 16, shuffle_xor = "sub_group_shuffle_xor($1, $2)" },
}
