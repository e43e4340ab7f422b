-- The reference function as a template, so that an op with none for the CPU still runs on one.
local calls = require("files").load("plain/calls.lua")

return {
    ---@param op Op
    ---@return Template
    template = function(op)
        return {
            backend = "simd",
            source = "../plain/simd.c.in",
            title = op.reference,
            suits = function(setting)
                return setting.isa.name == "scalar"
            end,
            helpers = { plain_kernel = { file = op.reference, name = "reference",
                arguments = calls.reference_arguments(op) } },
        }
    end,
}
