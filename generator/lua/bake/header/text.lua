-- Pieces of C text: the embedded support code, comments and wrapped lists.
local host = require "host" --[[@as Host]]
local util = require "util"

local text = {}

local WIDTH = 100

---The files of runtime/header/ that make an implementation, each after those that it uses: those
---of every part, and those of the first alone.
text.COMMON = { "os/prologue.h", "os/parts.h", "fragment.h" }
text.IMPLEMENTATION = {
    "os/platform.h", "os/posix.c", "os/linux.c", "os/macos.c", "os/windows.c", "os/unplaced.c",
    "os/alarm.c", "os/files.h", "os/files.c",
    "os/system.h", "os/system.c", "os/process.h", "os/process.c", "os/turns.h", "os/turns.c",
    "os/context.h", "os/context.c",
    "tensor/tensor.h", "tensor/tensor.c",
    "threads/callers.h", "threads/callers.c", "threads/gate.h", "threads/gate.c",
    "threads/pool.h", "threads/pool.c",
    "opencl/opencl.h", "opencl/device.h", "opencl/device.c", "opencl/image.c", "opencl/arrays.c",
    "opencl/binaries.c", "opencl/kernels.c", "opencl/launch.c", "opencl/transfer.c",
    "dispatch/execute.h", "dispatch/execute.c", "dispatch/catalog.h", "dispatch/shortcut.h",
    "dispatch/staged.c",
    "dispatch/router.h", "dispatch/targets.c", "dispatch/choose.c", "dispatch/self_check.c",
    "api/record.h", "api/record.c",
    "api/lifetime.h", "api/lifetime.c", "api/storage.h", "api/storage.c", "api/ids.h",
    "api/ids.c", "api/handle.h", "api/handle.c", "api/access.h", "api/dispatch.h", "api/dispatch.c",
    "api/index.h", "api/index.c", "api/checksum.h", "api/archive.h", "api/archive.c", "api/saved.h",
    "api/saved.c",
}

---Support files as one text, without their guards and their includes of one another.
---@param names string[]
---@return string
function text.support(names)
    return table.concat(util.map(names, function(name)
        local source = assert(host.read(host.built_in .. "/runtime/header/" .. name))
        local body, guards = source:gsub("#ifndef TUNED_%u+_H\n#define TUNED_%u+_H\n", "")
        return (body:sub(1, guards > 0 and -#"#endif\n" - 1 or -1)
            :gsub('#include "[%w./_]+"\n', "")
            :gsub("/%* clang%-format %a+ %*/\n", "")
            :gsub("\n\n\n+", "\n\n"))
    end), "\n")
end

---Private names that the generated code and the bindings use too.
local SHARED = [[ tuned_catalog tuned_dispatch tuned_enter tuned_handle tuned_hints tuned_identity
    tuned_layout tuned_op tuned_region tuned_target tuned_timing tuned_variant]]

---@type table<string, "fixed"|"movable">?
local names

---A private name of one word moves aside for an op of that name, such as `gather` or `search`.
---@param name string
---@return ("fixed"|"movable")? use none unless the support code has this identifier
local function use_of(name)
    if not names then
        names = {}
        for word in text.support(text.IMPLEMENTATION):gmatch("tuned_[%w_]+") do
            names[word] = word:find("^tuned_%w+$") and "movable" or "fixed"
        end
        local public = text.support({ "api.h" }) .. text.support(text.COMMON) .. SHARED
        for word in public:gmatch("tuned_[%w_]+") do
            names[word] = "fixed"
        end
    end
    return names[name]
end

---Whether an op's function or type cannot have this identifier.
---@param name string
---@return boolean
function text.is_taken(name)
    return use_of(name) == "fixed"
end

---@param code string private C
---@param public string the ops' declarations
---@return string code with other names for what those have taken
function text.make_way(code, public)
    for name in public:gmatch("%f[%w_]tuned_%w+%f[^%w_]") do
        if use_of(name) == "movable" then
            code = code:gsub("%f[%w_]" .. name .. "%f[^%w_]", "%0_private")
        end
    end
    return code
end

---Makes any text safe inside a comment: printable ASCII that cannot end or nest one.
---@param value any
---@return string
function text.plain(value)
    value = tostring(value)
    if not value:find("[^ -)+->@-%[%]-~]") then
        return value
    end
    return (value:gsub("[^ -~]+", "_"):gsub("\\", "/"):gsub("%*%f[/]", "* ")
        :gsub("/%f[*]", "/ "):gsub("%?%?+", "?"))
end

---@param lines string
---@return string
function text.comment(lines)
    local safe = {}
    for line in (lines .. "\n"):gmatch("(.-)\n") do
        safe[#safe + 1] = (" * " .. text.plain(line)):gsub(" +$", "")
    end
    return "/" .. table.concat(safe, "\n"):sub(2) .. " */\n"
end

---Joins items with commas, going on under the first one when a line is full.
---@param opening string
---@param items string[]
---@param closing string
---@return string
function text.list(opening, items, closing)
    local lines = { opening .. items[1] }
    for index = 2, #items do
        if #lines[#lines] + #items[index] + 5 > WIDTH then
            lines[#lines] = lines[#lines] .. ","
            lines[#lines + 1] = (" "):rep(#opening) .. items[index]
        else
            lines[#lines] = lines[#lines] .. ", " .. items[index]
        end
    end
    return table.concat(lines, "\n") .. closing
end

return text
