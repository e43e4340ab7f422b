local files = require "files"
local util = require "util"

return {
    ---One of gemm's OpenCL templates, reading a b that is already on the device.
    ---@param name string
    ---@return Template
    template = function(name)
        return util.merge(files.load(("gemm/opencl/%s.lua"):format(name)), {
            layout = function(values)
                return "uploaded", { type = values.type }
            end,
        })
    end,
}
