-- Joins the support code, stored variants and dispatch tables into one header.
local catalog = require "header.catalog"
local host = require "host" --[[@as Host]]
local interface = require "header.interface"
local manual = require "header.manual"
local plan = require "header.plan"
local text = require "header.text"
local util = require "util"

local header = {}

local OPENING = [[
%s
#ifndef TUNED_H
#define TUNED_H

%s
#ifdef __cplusplus
extern "C" {
#endif

%s
#ifdef __cplusplus
}
#endif

#endif /* TUNED_H */

#if defined(TUNED_IMPLEMENTATION) && !defined(TUNED_IMPLEMENTED)
#define TUNED_IMPLEMENTED

%s
]]

local WITHOUT_OPENCL = "#ifndef TUNED_NO_OPENCL\n#define TUNED_NO_OPENCL\n#endif\n\n"

---@param contents Plan
---@return string
local function assemble(contents)
    local declarations, definitions = interface.write(util.map(contents.ops, function(planned)
        return planned.op
    end))
    local has_device = util.find(util.map(contents.targets, plan.is_device), true)
    local pieces = catalog.write(contents)
    table.insert(pieces, 1, OPENING:format(manual.write(contents), text.support({ "api.h" }),
        declarations, (has_device and "" or WITHOUT_OPENCL) .. text.support(text.IMPLEMENTATION)))
    util.append(pieces, "\n", definitions, "\n", text.support({ "epilogue.h" }),
        "\n#endif /* TUNED_IMPLEMENTATION */\n")
    return table.concat(pieces)
end

---@param names string[] of the ops
---@param stored Stored
---@param prefix string in place of "tuned"
---@return {text: string, shapes: integer, variants: integer}
function header.bake(names, stored, prefix)
    local contents = host.unwatched(plan.make, names, stored) --[[@as Plan]]
    local baked = { shapes = #stored.winners, variants = 0 }
    for _, planned in ipairs(contents.ops) do
        for _, entry in ipairs(planned.entries) do
            baked.variants = baked.variants + (entry.is_default and 0 or 1)
        end
    end
    baked.text = assemble(contents)
    if prefix ~= "tuned" then
        baked.text = baked.text:gsub("tuned_", prefix .. "_"):gsub("TUNED_", prefix:upper() .. "_")
    end
    return baked
end

---Source to follow fragment.h, for a library that gives `tune` itself the catalog of one op.
---@param name string
---@param stored Stored
---@param occasion Occasion
---@return string
function header.library(name, stored, occasion)
    local contents = host.unwatched(plan.make, { name }, stored, occasion) --[[@as Plan]]
    -- An untuned variant has never been compiled, so its errors should name the user's files.
    for _, entry in ipairs(contents.ops[1].entries) do
        local code = entry.code --[[@as table]]
        code.text, code.layout_text = code.located or code.text,
            code.located_layout or code.layout_text
    end
    return text.support({ "execute.h", "catalog.h" }) .. table.concat(catalog.write(contents))
        .. "\nconst tuned_catalog *const tuned_library = &tuned_baked;\n"
end

return header
