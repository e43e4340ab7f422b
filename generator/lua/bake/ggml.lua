-- The files of a ggml back end: the header, the C that serves ggml with it, and a build.
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local ops = require "ops"
local text = require "header.text"
local util = require "util"

local ggml = {}

local FOLDER = host.built_in .. "/generator/ggml/"

---@param header string baked of qgemv alone
---@return table<string, string> files the text of each, by its name
function ggml.files(header)
    local formats = assert(assert(fragments.field(ops.get("qgemv"), "format")).choices)
    local files = { ["tuned.h"] = header,
        ["formats.h"] = "/* By tuned_format. But for their case, these are ggml's names. */\n"
            .. text.list("static const char *const format_names[] = {",
                util.map(formats, function(name) return ("%q"):format(name) end), "};\n") }
    for _, name in ipairs(host.list(FOLDER)) do
        files[name] = host.read(FOLDER .. name)
    end
    return files
end

return ggml
