---@type TargetProfile
return {
    summary = "The Cortex-A76 and A55 cores of an RK3588",
    backend = "simd",
    match = { { board = "rk3588" } },
    -- The GPU's shapes, so that dispatch can weigh one against the other.
    shapes = require("targets").get("mali-g610").shapes,
}
