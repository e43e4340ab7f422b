-- The files that `tune new` writes.
local files = require "files"
local host = require "host" --[[@as Host]]
local text = require "header.text"
local util = require "util"

local starter = {}

local FOLDER = host.built_in .. "/generator/starter/"

local EDITOR_SETTINGS = [[
{
  "runtime.version": "Lua 5.4",
  "workspace.library": [".annotations"]
}
]]

---@param name string of a new op
function starter.check_name(name)
    if not name:find("^%a[%w_]*$") then
        util.usage("'%s' will name C functions: use letters, digits and _, a letter first", name)
    elseif util.find(files.list(""), name) or text.is_taken("tuned_" .. name) then
        util.usage("the name '%s' is taken; choose another", name)
    end
end

---@param name string of the new op
---@return table<string, string> files the text of each, by its path in the op's folder
function starter.files(name)
    starter.check_name(name)
    local written = { [".luarc.json"] = EDITOR_SETTINGS,
        [".annotations/tune.lua"] = host.read(host.built_in .. "/generator/lua/expand/types.lua") }
    for _, folder in ipairs({ "", "simd/", "opencl/" }) do
        for _, file in ipairs(host.list(FOLDER .. folder)) do
            written[folder .. file] = host.read(FOLDER .. folder .. file)
        end
    end
    return written
end

return starter
