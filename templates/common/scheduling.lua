-- The parameters of Arm's scheduling controls, for OpenCL templates. 0 leaves each to the driver.
local util = require "util"

local scheduling = {}

---Adds `registers`, for each work-item, and `group_batch`, the work-groups that a compute unit is
---handed at once.
---@param device Device
---@param params table<string, Value[]> the template's own
---@return table<string, Value[]>
function scheduling.params(device, params)
    return util.merge({
        registers = device.register_allocation and { 0, 32, 64 } or { 0 },
        group_batch = device.group_batching and { 0, 1, 4, 16 } or { 0 },
    }, params)
end

---The last member of a tuned_cl_launch.
---@param registers integer
---@param group_batch integer
---@return string
function scheduling.member(registers, group_batch)
    return ("{%d, %d}"):format(registers, group_batch)
end

return scheduling
