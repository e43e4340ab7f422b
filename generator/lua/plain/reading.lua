-- Joins a plain kernel's files, and those that they include, into one text.
local files = require "files"
local origins = require "origins"
local util = require "util"

local reading = {}

local NAME = "[%a_][%w_]*"
local MAX_FILES = 256

---@param text string
---@param start integer of a slash or a quote
---@return integer? last the end of the comment or literal that starts there, if one does
function reading.span_end(text, start)
    local pair, opener = text:sub(start, start + 1), text:sub(start, start)
    if pair == "/*" then
        return select(2, text:find("*/", start + 2, true)) or #text
    elseif pair == "//" then
        return (text:find("\n", start, true) or #text + 1) - 1
    elseif opener ~= "/" then
        local last = start - 1
        repeat
            last = text:find("[\n\\" .. opener .. "]", last + 2) or #text
        until last == #text or text:sub(last, last) ~= "\\"
        return last
    end
end

---OpenCL C has no raw strings, so a file with any is C++, and they are the kernel.
---@param text string
---@param place string
---@return string text with each line where it was
local function unwrap(text, place)
    local parts, copied = {}, 1
    local at = text:find('R"', 1, true) and text:find("[/\"']")
    while at do
        local delimiter = at > 1 and text:match('^R"([^%s()\\"]*)%(', at - 1)
        local is_raw = delimiter and not text:sub(math.max(at - 4, 1), at - 2):gsub("u8$", "")
            :find("[%w_]$")
        local last = not is_raw and reading.span_end(text, at) or at
        if is_raw then
            local first = at + #delimiter + 2
            local closing = text:find(")" .. delimiter .. '"', first, true)
                or util.fail('%s: a raw string has no closing )%s"', place, delimiter)
            util.append(parts, text:sub(copied, at):gsub("[^\n]+", ""),
                text:sub(first, closing - 1))
            last, copied = closing + #delimiter + 1, closing --[[@as integer]]
        end
        at = text:find("[/\"']", last + 1)
    end
    return #parts > 0 and table.concat(parts) or text
end

---A path in the tree stays under the op's name, since only that leads to the op's folder.
---@param folder string with a slash at its end
---@param name string
---@return string
function reading.join(folder, name)
    name = name:gsub("\\", "/")
    local root, rest = (name:find("^/") and name or folder .. name):match("^([^/]*)/(.*)")
    local parts = { root }
    for part in rest:gmatch("[^/]+") do
        if part == ".." and #parts > 1 and parts[#parts] ~= ".." then
            parts[#parts] = nil
        elseif part ~= "." then
            parts[#parts + 1] = part
        end
    end
    return table.concat(parts, "/")
end

---@class Reading
---@field source Source
---@field is_c boolean
---@field count integer of files
---@field open table<string, boolean> by path
---@field once table<string, boolean> by path
---@field undefined table<string, boolean> by the macro's name

---@param name string
---@param from string the path of the file that includes it
---@param source Source
---@return string? path
local function find_header(name, from, source)
    for _, folder in ipairs({ from:match("^(.*)/"), table.unpack(source.include) }) do
        local path = reading.join(folder .. "/", name)
        if files.find(path) then
            return path
        end
    end
end

---@param path string
---@param state Reading
---@return string
local function gather(path, state)
    local text, place = files.read(path)
    state.count, state.open[path] = state.count + 1, true
    if state.count > MAX_FILES then
        util.fail("%s: more than %d files are included", place, MAX_FILES)
    end
    text = state.is_c and text or unwrap(text, place)
    local lines, dropping, defines = {}, false, state.source.defines
    for line in (text:gsub("\n$", "") .. "\n"):gmatch("([^\n]*)\n") do
        local directive, rest = line:match("^%s*#%s*(%a+)%s*(.*)")
        local header = directive == "include" and rest:match('^["<]([^">]+)')
        header = header and find_header(header, path, state.source)
        local written = origins.mark(line, place, #lines + 1)
        local name = rest and rest:match("^" .. NAME)
        -- Timing is without OpenMP, so a project's -fopenmp must not change what ships.
        if dropping or directive == "define" and defines[name] and not state.undefined[name]
            or directive == "pragma" and rest:find("^omp%s") then
            local opens_comment = line:gsub("/%*.-%*/", ""):gsub("//.*", ""):find("/*", 1, true)
            written, dropping = opens_comment and "/*" or "", line:find("\\%s*$") ~= nil
        elseif directive == "undef" and name then
            state.undefined[name] = true
        elseif directive == "pragma" and rest:find("^once") then
            written, state.once[path] = "", true
        elseif header then
            written = (state.open[header] or state.once[header]) and "" or gather(header, state)
        end
        lines[#lines + 1] = written
    end
    state.open[path] = nil
    return table.concat(lines, "\n")
end

---The files with their own headers in place, and without their definitions of the parameters, but
---for those that follow their own #undef.
---@param source Source
---@param is_c boolean
---@return string
function reading.text(source, is_c)
    local state = { source = source, is_c = is_c, count = 0, open = {}, once = {}, undefined = {} }
    return table.concat(util.map(source.paths, function(path)
        return not state.once[path] and gather(path, state) or nil
    end), "\n")
end

return reading
