-- The files of a ggml back end: the header, the C that serves ggml with it, and a build.
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local ops = require "ops"
local text = require "header.text"
local util = require "util"

local ggml = {}

local FOLDER = host.built_in .. "/generator/ggml/"
local OP, ON_HOST, ON_DEVICE = "qgemv", "layouts/host.c.in", "layouts/device.c.in"

---@return {op: string, only: string} calls what the back end's header must serve
function ggml.calls()
    return { op = OP, only = "act=q8" }
end

---@param sources {file: string, values: Values}[] of the header's layouts
---@return string text
local function layouts_table(sources)
    local on_device = {}
    for index, source in ipairs(sources) do
        if source.file == ON_DEVICE then
            on_device[source.values.format] = index
        end
    end
    local layouts = util.map(sources, function(source)
        -- Fewer rows would leave words where a device cannot load them.
        local is_aligned = source.file == ON_HOST and source.values.panel_rows % 4 == 0
        return { values = source.values, is_on_device = source.file == ON_DEVICE,
            is_in_panels = source.file == ON_HOST or source.file == ON_DEVICE,
            twin = is_aligned and on_device[source.values.format] or nil }
    end)
    return (fragments.expand(ops.get(OP), "layouts/table.c.in", "TUNED_L",
        { layouts = layouts, formats = files.load(OP .. "/shared/formats.lua") }))
end

---@param header string baked of what `calls` names
---@param layouts table[]
---@return table<string, string> files the text of each, by its name
function ggml.files(header, _, _, _, layouts)
    local formats = assert(assert(fragments.field(ops.get(OP), "format")).choices)
    local written = { ["tuned.h"] = header,
        ["formats.h"] = "/* By tuned_format. But for their case, these are ggml's names. */\n"
            .. text.list("static const char *const format_names[] = {",
                util.map(formats, function(name) return ("%q"):format(name) end), "};\n")
            .. "\n" .. layouts_table(layouts) }
    for _, name in ipairs(host.list(FOLDER)) do
        written[name] = host.read(FOLDER .. name)
    end
    return written
end

return ggml
