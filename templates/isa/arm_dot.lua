---@type Vocabulary
return {
    extends = "portable",
    rank = 20,
    features = { "cl_arm_integer_dot_product_accumulate_int8" },
    preamble = "#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable\n",
    capabilities = { dot_i8 = true },
    i8 = { dot = "arm_dot_acc(as_char4($2), as_char4($3), $1)" },
}
