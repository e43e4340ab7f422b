-- Makes a second copy of a fragment, with #line directives that name the user's files. Only the
-- worker's compiler sees it, so the text that is hashed, stored and baked has no paths.
local host = require "host" --[[@as Host]]

local origins = {}

local MARK, QUOTED_MARK = "\1(%d+)\2", "\3(%d+)\4"

---@type {place: string, line: integer}[]? set while a text is written for the second time
local marks
local met_users_file = false

---Notes where some lines of output come from.
---@param text string
---@param place string
---@param line integer
---@return string
function origins.mark(text, place, line)
    if place:sub(1, #host.built_in) == host.built_in then
        return text
    end
    met_users_file = true
    if not marks then
        return text
    end
    marks[#marks + 1] = { place = place, line = line }
    return (text:gsub("[^\n]+", "%0\1" .. #marks .. "\2"))
end

---@param text string
---@return string
function origins.strip(text)
    return marks and text:gsub(MARK, "") or text
end

---@param line string of an OpenCL program
---@return string mark to go after the C string that holds the line
function origins.quoted_mark(line)
    return marks and "\3" .. (line:match(MARK) or 0) .. "\4" or ""
end

---Follows a compiler's idea of where it is.
---@param name string what to call the lines that no user wrote
---@return fun(line: string, index: string?): string directive what must precede the line, if any
local function follower(name)
    local place, number, count, previous = name, 0, 0, ""
    return function(line, index)
        number, count = number + 1, count + 1
        local origin = index and marks and marks[tonumber(index)] or { place = name, line = count }
        -- A directive inside a comment or a skipped #if had no effect.
        local unsure = index and (previous:find("^%s*#%s*e") or previous:find("*/", 1, true))
        local continued = previous:find("\\%s*$") or previous:find('\\\\\\n",$')
        previous = line:gsub('^ *"', "")
        if continued or not unsure and origin.place == place and origin.line == number then
            return ""
        end
        place, number = origin.place, origin.line
        return ('#line %d "%s"\n'):format(number, place:gsub('[%c"*?\\]', "_"))
    end
end

---@param marked string
---@param name string
---@return string
local function add_directives(marked, name)
    local in_c, in_program = follower(name), follower("program")
    return (marked:gsub("[^\n]*\n", function(line)
        local bare = line:sub(1, -2):gsub(MARK, ""):gsub(QUOTED_MARK, "")
        local quoted = line:match(QUOTED_MARK)
        if quoted then
            local directive = in_program(bare, tonumber(quoted) > 0 and quoted or nil)
            bare = '"' .. directive:gsub('"', '\\"'):gsub("\n", "\\n") .. '"' .. bare
        else
            in_program = follower("program")
        end
        return in_c(bare, not quoted and line:match(MARK) or nil) .. bare .. "\n"
    end))
end

---@param name string what the worker calls this kind of fragment
---@param write fun(): string
---@return string text
---@return string? located the same with directives, if a user's file has a part in it
function origins.trace(name, write)
    met_users_file = false
    local text = write()
    if not met_users_file then
        return text
    end
    marks = {}
    local ok, marked = pcall(write)
    -- A template that edits the text of a block may be misled by the marks.
    local faithful = ok and marked:gsub(MARK, ""):gsub(QUOTED_MARK, "") == text
    local located = faithful and add_directives(marked, name) or nil
    marks = nil
    return text, located
end

return origins
