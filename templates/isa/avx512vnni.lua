local x86 = require("files").load("isa/shared/x86.lua")

return x86.vocabulary(
    { "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni" }, {
        extends = "avx512",
        rank = 31,
        capabilities = { dot_i8 = true },
        i8 = x86.vnni(512, "vpdpbusd", "v"),
    })
