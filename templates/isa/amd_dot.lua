-- AMD's OpenCL is clang, so it has the builtins of its GPUs. It names a device by its architecture.

---@type Vocabulary
return {
    extends = "portable",
    rank = 25,
    features = { "cl_amd_device_attribute_query", "cl_khr_subgroups" },
    -- Vega 20, CDNA and RDNA up to 2, but for the two RDNA 1 chips that have no dot product.
    suits = function(device)
        local name = device.name
        return (name:find("^gfx90[68a]") or name:find("^gfx9[45]%x") or name:find("^gfx101[12]")
            or name:find("^gfx103%x")) ~= nil
    end,
    options = "-cl-std=CL2.0",
    capabilities = { dot_i8 = true, shuffle = true },
    i8 = { dot = "__builtin_amdgcn_sdot4((int)($2), (int)($3), $1, false)" },
    subgroup = {
        -- A wave has 32 or 64 lanes, and any 16 of them in a row can trade among themselves.
        size = 16,
        shuffle_xor =
            "(uint)__builtin_amdgcn_ds_bpermute(4 * (get_sub_group_local_id() ^ ($2)), $1)",
    },
}
