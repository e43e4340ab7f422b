local x86 = require("files").load("isa/shared/x86.lua")

return x86.vocabulary({ "avx2", "fma", "f16c", "avxvnni" }, {
    extends = "avx2",
    rank = 21,
    capabilities = { dot_i8 = true },
    i8 = x86.vnni(256, "%{vex%} vpdpbusd", "x"),
})
