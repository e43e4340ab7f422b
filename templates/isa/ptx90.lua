-- Hopper added float64 tensor core shapes that run at twice the rate of its multiply-adds.
local mma = require("files").load("isa/shared/mma.lua")

---@type Vocabulary
return {
    extends = "ptx",
    rank = 40,
    suits = function(device)
        return (device.compute_capability or 0) >= 90
    end,
    capabilities = { mma_f64 = true },
    f64 = {
        mma = mma.word("m16n8k4.row.col.f64.f64.f64.f64", "double", "double2", "double"),
    },
}
