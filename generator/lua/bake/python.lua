-- The files of a Python package: the header, the binding, and each op's tables and stubs.
local expander = require "expander"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local interface = require "python.interface"
local names = require "python.names"
local ops = require "ops"
local selection = require "selection"
local util = require "util"

local python = {}

local FOLDER = host.built_in .. "/generator/python/"

local COPIED = { "MANIFEST.in", "pyproject.toml", "setup.py", "package/_pickling.py" }

---Where each file of templates/ goes.
local GENERATED = { "src/contracts.h", "src/ops.c", "package/__init__.py", "package/__init__.pyi" }

---@param text string
---@return string[]
local function lines(text)
    local list = {}
    for line in (text .. "\n"):gmatch("(.-)\n") do
        list[#list + 1] = line
    end
    return list
end

---@param text string
---@return string literal
local function docstring(text)
    local escaped = text:gsub('[\\"]', "\\%0"):gsub("[^\n%C]", " ")
    return '"""' .. escaped .. (escaped:find("\n") and "\n" or "") .. '"""'
end

---@param header string
---@param op_names string[] in the order of the header's catalog
---@param name string of the package
---@param chosen Selection
---@return table<string, string> files the text of each, by its path
function python.files(header, op_names, name, chosen)
    if not names.suits_package(name) then
        util.usage("--prefix %s: Python has a use for that name; give the package another", name)
    end
    local list = util.map(op_names, function(op_name)
        return ops.get(op_name)
    end)
    local scope = { name = name, list = interface.describe(list, selection.choices(chosen, list)),
        most_written = 0, quote = fragments.quote, lines = lines, docstring = docstring }
    for _, op in ipairs(scope.list) do
        scope.most_written = math.max(scope.most_written, #op.written)
    end

    local files = { ["src/tuned.h"] = header, ["package/py.typed"] = "" }
    local function copy(path)
        files[path] = host.read(FOLDER .. path)
    end
    local function expand(path)
        local template = FOLDER .. "templates/" .. path:match("[^/]*$") .. ".in"
        files[path] = expander.expand(template, scope) .. "\n"
    end
    for _, file in ipairs(host.list(FOLDER .. "src")) do
        copy("src/" .. file)
    end
    for _, path in ipairs(COPIED) do
        copy(path)
    end
    for _, path in ipairs(GENERATED) do
        expand(path)
    end
    -- pip passes over a wheel whose version is installed, so other contents get another version.
    scope.hash = host.sha256(table.concat(util.map(util.keys(files), function(path)
        return host.sha256(files[path])
    end))):sub(1, 12)
    expand("setup.cfg")
    return files
end

return python
