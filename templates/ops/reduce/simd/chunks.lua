-- Reduces chunks that depend on n alone, and merges them in order, so that the bits do not depend
-- on the threads.
local files = require "files"
local real = files.load("linalg/real.lua")

return real.template({
    helpers = files.load("reduce/operators.lua"),
    params = {
        unroll = { 2, 4, 8 },
        -- Steps that are added plainly before a compensated addition. With the tree within a step
        -- (3), compensation (2), the lanes (4) and the result (2), a term is rounded at most 16
        -- times, and 16 * 2^-24 is below 1e-6.
        block_size = { 1, 2, 4, 6 },
        streams = { 1, 2, 4, 8 },
        prefetch = { 0, 512, 2048 },
        chunk_size = { 1 << 15, 1 << 16, 1 << 18, 1 << 20 },
    },
    constraints = { "streams <= unroll" },
    default = function(setting)
        -- Wide vectors outrun the processor's own prefetching from its last cache.
        local is_wide = setting.isa.f32.lanes >= 8
        return { unroll = 4, block_size = 4, streams = is_wide and 2 or 4,
            prefetch = is_wide and 2048 or 0, chunk_size = 1 << 16 }
    end,
})
