-- Each work-item reduces its elements, and further launches reduce the partial results until one
-- is left. With a device's fence, the last work-group to end does that. The order is fixed either
-- way, so the bits are always the same.
local files = require "files"
local real = files.load("linalg/real.lua")
local scheduling = files.load("scheduling.lua")

return real.template({
    specialise = { "kind", "type" },
    uses = { "shuffle", "device_fence" },
    helpers = files.load("reduce/operators.lua"),
    params = function(setting)
        local shuffles = setting.isa.capabilities.shuffle
        return scheduling.params(setting.device, {
            block_size = { 16, 32, 64, 128, 256, 512, 1024 },
            vector_width = { 1, 2, 4 },
            unroll = { 1, 2, 4, 8 },
            elements_per_item = { 16, 32, 64, 128, 256, 1024 },
            -- Whether a work-group merges its items' results, and through what.
            combine = { "launches", "local", shuffles and "shuffle" or nil },
        })
    end,
    constraints = {
        "block_size <= device.max_group",
        "elements_per_item >= vector_width * unroll",
        "vector_width * bytes_of[shape.type] <= 16",
        "combine ~= 'local' or block_size * 5 * bytes_of[shape.type] <= device.local_memory",
        "combine ~= 'shuffle' or block_size >= isa.subgroup.size",
    },
    default = function(setting)
        local discrete = real.is_discrete(setting.device)
        return {
            block_size = discrete and 512 or 64,
            vector_width = 16 // real.bytes[setting.shape.type],
            unroll = discrete and 4 or 2,
            elements_per_item = discrete and 64 or 256,
            combine = not discrete and "launches"
                or setting.isa.capabilities.shuffle and "shuffle" or "local",
        }
    end,
})
