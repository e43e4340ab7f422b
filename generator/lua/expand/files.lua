-- The tree of templates: the built-in files, with the user's folders laid over them.
local host = require "host" --[[@as Host]]
local util = require "util"

local files = {}

local TEMPLATES = host.built_in .. "/templates/"

---Later mounts come first. `at` is where the folder appears in the tree.
---@type {at: string, folder: string}[]
local mounts = {
    { at = "", folder = TEMPLATES .. "ops" },
    { at = "", folder = TEMPLATES .. "common" },
    { at = "isa/", folder = TEMPLATES .. "isa" },
    { at = "targets/", folder = TEMPLATES .. "targets" },
}
local BUILT_IN_MOUNTS = #mounts

---Whether the work that `files.track` runs has read a file of the user's.
local read_own = false

---@return boolean whether any folder is laid over the built-in files
function files.has_mounts()
    return #mounts > BUILT_IN_MOUNTS
end

---The project's tests vouch only for what is made of built-in files alone.
---@generic T
---@param work fun(...): T
---@param ... any
---@return T result
---@return boolean is_own whether a file of the user's had a part in it
function files.track(work, ...)
    local outer = read_own
    read_own = false
    local result = work(...)
    local is_own = read_own
    read_own = outer or is_own
    return result, is_own
end

---Makes a function that works once for each key, and still tells `files.track` what it read then.
---@generic T
---@param work fun(key: string, ...): T
---@return fun(key: string, ...): T
function files.once(work)
    local results, own = {}, {}
    return function(key, ...)
        if not results[key] then
            results[key], own[key] = files.track(work, key, ...)
        end
        read_own = read_own or own[key]
        return results[key]
    end
end

---Adds a folder of ops, or the folder of one op.
---@param folder string
---@param name string its last component
function files.mount(folder, name)
    folder = folder:gsub("(.)/+$", "%1")
    local is_op = host.read(folder .. "/op.lua")
        or #host.list(folder .. "/simd") + #host.list(folder .. "/opencl") > 0
    table.insert(mounts, 1, { at = is_op and name .. "/" or "", folder = folder })
end

---@param path string in the tree, unless it is absolute
---@return string[] places where the file or folder may be, the one that counts first
local function places(path)
    local is_absolute = path:find("^/") or path:sub(1, #host.built_in) == host.built_in
    return is_absolute and { path } or util.map(mounts, function(mount)
        if path:sub(1, #mount.at) == mount.at then
            return mount.folder .. "/" .. path:sub(#mount.at + 1)
        end
    end)
end

---@param place string
---@return boolean
local function is_built_in(place)
    return place:sub(1, #TEMPLATES) == TEMPLATES
end

---@param path string
---@return string? text of the built-in file, whatever is laid over it
function files.built_in(path)
    for _, place in ipairs(places(path)) do
        local text = is_built_in(place) and host.read(place)
        if text then
            return text
        end
    end
end

---@param folder string "" is the root
---@param ending? string only the names with it, without it
---@return string[] names sorted
function files.list(folder, ending)
    local names = {}
    for _, place in ipairs(places(folder == "" and "" or folder .. "/")) do
        for _, name in ipairs(host.list(place)) do
            local stem_length = #name - #(ending or "")
            if name:sub(1, 1) ~= "." and name:sub(stem_length + 1) == (ending or "") then
                names[name:sub(1, stem_length)] = true
            end
        end
    end
    for _, mount in ipairs(folder == "" and mounts or {}) do
        if mount.at ~= "" then
            names[mount.at:sub(1, -2)] = true
        end
    end
    return util.keys(names)
end

---@param path string
---@return string? text without a byte order mark or carriage returns
---@return string place where it was found, for messages
function files.find(path)
    if type(path) ~= "string" then
        util.fail("a file is named by text, not by %s", tostring(path))
    end
    for _, place in ipairs(places(path)) do
        local text = host.read(place)
        if text then
            text = text:gsub("^\u{feff}", ""):gsub("\r\n?", "\n")
            read_own = read_own or not is_built_in(place) and text ~= files.built_in(path)
            return text, place
        end
    end
    return nil, path
end

---@param text string
---@param position integer
---@return integer
local function line_at(text, position)
    return select(2, text:sub(1, position):gsub("\n", "")) + 1
end

---@param path string
---@return string text
---@return string place
function files.read(path)
    local text, place = files.find(path)
    if not text then
        util.fail("%s: no such file", places(path)[1])
    end
    ---@cast text string
    local bad = select(2, utf8.len(text)) or text:find("%z")
    if bad then
        util.fail("%s:%d: not UTF-8 text", place, line_at(text, bad))
    end
    return text, place
end

---For a file of data, which may be large.
---@param path string
---@return string hash
---@return string place
function files.hash(path)
    for _, place in ipairs(places(path)) do
        local hash = host.hash_file(place)
        if hash then
            read_own = true
            return hash, place
        end
    end
    error(("%s: no such file"):format(places(path)[1]), 0)
end

---@param path string
---@param words string
---@return string place the file, and the first line that has the words if one does
function files.locate(path, words)
    local text, place = files.read(path)
    local position = text:find(words, 1, true)
    return position and place .. ":" .. line_at(text, position) or place
end

---Lua shortens long chunk names in its messages, and gives a stray character as a number.
---@param place string
---@param message any
---@return any message with the whole path, and in words
function files.clarify(place, message)
    if type(message) ~= "string" then
        return message
    end
    message = message:gsub("near '<\\%d%d%d>'$",
        "near a character that is not ASCII, such as a pasted curly quote or no-break space")
    local tail, rest = message:match("^%.%.%.(.-)(:%d+:.*)")
    return tail and place:sub(-#tail) == tail and place .. rest or message
end

---Runs a Lua file once, and gives the table that it returns.
---@type fun(path: string): table
files.load = files.once(function(path)
    local text, place = files.read(path)
    local chunk, problem = load(text, "@" .. place, "t", setmetatable({}, { __index = _G }))
    local ok, result = false, problem --[[@as any]]
    if chunk then
        ok, result = pcall(chunk)
    end
    if not ok and type(result) == "string" and not result:find("%.lua:") then
        util.fail("%s: %s", place, result)
    elseif not ok then
        error(files.clarify(place, result), 0)
    elseif type(result) ~= "table" then
        util.fail("%s: must return a table", place)
    end
    return result
end)

return files
