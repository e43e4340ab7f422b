-- What the ops that work in both f32 and f64 share.
local scheduling = require("files").load("scheduling.lua")
local util = require "util"

local real = {}

real.scalar = { f32 = "float", f64 = "double" }
real.bytes = { f32 = 4, f64 = 8 }

-- The bytes in a row of an image over a buffer. At a Mali's greatest height, that covers 1 GiB.
local IMAGE_ROW = 16 << 10

---@return Field type a new one each time, as loading an op writes to its fields
function real.field()
    return { name = "type", choices = { "f32", "f64" } }
end

---Completes a template whose text depends on the type. It gets `scalar_of`, `bytes_of`,
---`image_row` and `scheduling`.
---@param template Template
---@return Template
function real.template(template)
    return util.merge({ specialise = { "type" } }, template, {
        helpers = util.merge({ scalar_of = real.scalar, bytes_of = real.bytes,
            image_row = IMAGE_ROW, scheduling = scheduling }, template.helpers),
        suits = function(setting)
            local device = setting.device
            return (device.backend == "simd" or device.fp64 or setting.shape.type == "f32")
                and (not template.suits or template.suits(setting))
        end,
    })
end

---Whether local memory is faster than the cache, as it is not on Mali or on a processor.
---@param device Device
---@return boolean
function real.is_discrete(device)
    return device.type == "gpu" and not device.shared_memory
end

return real
