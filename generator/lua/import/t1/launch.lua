-- A T1 problem's launch. The standard gives a GlobalSize. Kernel Tuner ignores that, and divides a
-- ProblemSize of its own.
local divisions = require("contract").divisions
local sizes = require "t1.sizes"
local terms = require "expression.terms"
local util = require "util"

local launch = {}

local AXES = { "X", "Y", "Z" }
local BLOCK_SIZES = { block_size_x = 256, block_size_y = 1, block_size_z = 1 }

---@class T1Launch
---@field work_items string[]
---@field group_size string[]
---@field defines table<string, string> the macros that Kernel Tuner gives a kernel

---@param text string
---@return string
local function factor(text)
    return text:find("^[%w_]+$") and text or "(" .. text .. ")"
end

---@param kernel Member
---@param axis integer
---@param group Operand
---@param parameters Parameters
---@return string size
---@return string divisor
local function divided_problem(kernel, axis, group, parameters)
    local function text_of(size) return factor(sizes.in_c(size, parameters)) end
    local divisors = util.map(kernel:get("GridDiv" .. AXES[axis]):one_or_more(), function(divisor)
        return text_of(sizes.read(divisor, parameters))
    end)
    return text_of(parameters.names.ProblemSize[axis] or 1),
        #divisors > 0 and table.concat(divisors, " * ") or text_of(group)
end

---Lets later expressions name ProblemSize, and the block sizes that Kernel Tuner then assumes.
---@param kernel Member
---@param parameters Parameters
function launch.declare_problem_size(kernel, parameters)
    local list = util.map(kernel:get("ProblemSize"):one_or_more(), function(size)
        return sizes.read(size, parameters)
    end)
    if #list > 0 then
        parameters.names = util.merge(BLOCK_SIZES, parameters.names, { ProblemSize = list })
    end
end

---@param kernel Member
---@param parameters Parameters
---@return T1Launch
function launch.read(kernel, parameters)
    local has_problem_size = terms.type_of(parameters.names.ProblemSize or 0) == "list"
    local read = { work_items = {}, group_size = {}, defines = {} }
    for axis, name in ipairs(AXES) do
        local function size_in(key)
            local size = kernel:get(key):get(name)
            return (axis == 1 or size.value) and sizes.read(size, parameters) or 1
        end
        local group = size_in("LocalSize")
        local items = factor(sizes.in_c(group, parameters))
        local function times_items(groups)
            return groups == "1" and items or items == "1" and groups or groups .. " * " .. items
        end
        read.group_size[axis] = sizes.in_lua(group, parameters)
        if has_problem_size then
            local size, divisor = divided_problem(kernel, axis, group, parameters)
            read.work_items[axis] = times_items(size == "1" and size
                or ("divide_up(%s, %s)"):format(size, divisor))
            read.defines.kernel_tuner = "1"
            read.defines["block_size_" .. name:lower()] = divisions(items)
            read.defines["grid_size_" .. name:lower()] = divisions(("((%s + %s - 1) / %s)"):format(
                size, divisor, factor(divisor)))
        else
            local global = sizes.in_c(size_in("GlobalSize"), parameters)
            local unit = kernel:get("GlobalSizeType"):word({ "OpenCL", "CUDA", "Vulkan" }, "OpenCL")
            read.work_items[axis] = unit == "OpenCL" and global or times_items(factor(global))
        end
    end
    for axis = #AXES, 2, -1 do
        if #read.work_items == axis and read.work_items[axis] .. read.group_size[axis] == "11" then
            read.work_items[axis], read.group_size[axis] = nil, nil
        end
    end
    return read
end

return launch
