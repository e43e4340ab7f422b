---@type Vocabulary
return {
    extends = "portable",
    rank = 10,
    features = { "cl_khr_integer_dot_product" },
    -- The extension's functions belong to OpenCL C 3.0, and a build is 1.2 unless told.
    options = "-cl-std=CL3.0",
    capabilities = { dot_i8 = true },
    -- The packed form is the one that every device with the extension has.
    i8 = { dot = "($1 + dot_4x8packed_ss_int($2, $3))" },
}
