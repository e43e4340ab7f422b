-- A Mali whose driver also lets the 16 lanes of a warp trade values.

---@type Vocabulary
return {
    extends = "arm_dot",
    rank = 21,
    features = { "cl_arm_integer_dot_product_accumulate_int8", "cl_khr_subgroups",
        "cl_khr_subgroup_shuffle" },
    suits = function(device)
        return device.subgroup_size == 16
    end,
    options = "-cl-std=CL3.0",
    capabilities = { shuffle = true },
    subgroup = { size = 16, shuffle_xor = "sub_group_shuffle_xor($1, $2)" },
}
