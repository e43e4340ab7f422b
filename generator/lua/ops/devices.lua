-- A device's facts, as templates may see them. Stored facts come from anybody's database, and a
-- template may write a fact into its text, so each keeps only what its kind can hold.
local util = require "util"

local devices = {}

---What the worker knows of a device. Each back end has some of these.
---@class Device
---@field backend Backend
---@field name string
---@field vendor? string
---@field memory? integer bytes
---@field features? string[] of a processor, or OpenCL extensions
---@field arch? string
---@field identity? string a processor's model
---@field board? string
---@field threads? integer
---@field core_sets? string[] hexadecimal masks
---@field l1? integer bytes, or 0 when unknown
---@field l2? integer
---@field l3? integer
---@field index? integer the N of opencl:N
---@field platform? string
---@field version? string
---@field driver? string
---@field type? "gpu"|"cpu"|"other"
---@field compute_units? integer
---@field max_group? integer
---@field local_memory? integer
---@field max_alloc? integer
---@field shared_memory? boolean
---@field fp64? boolean
---@field register_allocation? boolean
---@field group_batching? boolean
---@field compute_capability? integer
---@field subgroup_size? integer
---@field label? string what --driver calls a stand-in
---@field starts? table<string, {template?: string, params: Values}[]> added by the profile

---@param pattern string
---@return fun(list: any): string[]?
local function list_of(pattern)
    return function(list)
        return type(list) == "table" and util.map(list, function(item)
            return type(item) == "string" and item:match(pattern) or nil
        end) or nil
    end
end

---@type table<string, fun(value: any): any> by the names of the facts
local KINDS = {
    ["arch backend board driver identity name platform type vendor version"] = function(text)
        return type(text) == "string" and text:gsub("[^%w .,:()@+-]", "_") or nil
    end,
    ["compute_capability compute_units index l1 l2 l3 local_memory max_alloc max_group memory "
        .. "subgroup_size threads"] = function(number)
        return type(number) == "number" and math.tointeger(number) or nil
    end,
    ["fp64 group_batching register_allocation shared_memory"] = function(flag)
        return flag == true
    end,
    features = list_of("^[%w_]+$"),
    core_sets = list_of("^0x%x+$"),
}

devices.FACTS = table.concat(util.keys(KINDS), " ")

---@param facts table<string, any>
---@return Device
function devices.decode(facts)
    local device = {}
    for names, decode in pairs(KINDS) do
        for name in names:gmatch("%S+") do
            device[name] = decode(facts[name])
        end
    end
    return device
end

return devices
