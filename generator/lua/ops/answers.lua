-- What judges an op that has no reference.c.in, and the inputs and answers that it has in files.
local files = require "files"
local fragments = require "fragments"
local host = require "host" --[[@as Host]]
local util = require "util"

local answers = {}

---@param op Op
---@return boolean
function answers.has_files(op)
    return type(op.answers) == "table" or op.inputs ~= nil
end

---@param op Op
---@param key "inputs"|"answers"
---@return string? problem
local function find_file_problem(op, key)
    local paths = op[key]
    if not util.is_table_of(paths, "string") or not next(paths) or paths[1] then
        return ('`%s` must give files by tensor, as in { x = "x.npy" }'):format(key)
    end
    for name in pairs(paths) do
        local tensor = fragments.tensor(op, name)
        if not tensor or (key == "inputs" and tensor.role == "out")
            or (key == "answers" and not tensor.role:find("out$")) then
            return ("`%s` has %s, which is no %s"):format(key, name,
                key == "inputs" and "input" or "output")
        end
    end
end

---@param op Op
---@return string? problem with a tensor that the answers leave open
local function find_gap(op)
    for _, tensor in ipairs(op.tensors) do
        local name, range = tensor.name, (op.ranges or {})[tensor.name]
        if tensor.role:find("out$") and not op.answers[name] then
            return ("`answers` has no file for the output %s"):format(name)
        elseif tensor.role ~= "out" and not (op.inputs or {})[name]
            and not (range and range[1] == range[2]) then
            return ("answers hold for given inputs only, so name a file for %s in `inputs`, or "
                .. "give it one value, as in ranges = { %s = { 0, 0 } }"):format(name, name)
        end
    end
end

---@param op Op
---@return string? problem
function answers.find_problem(op)
    if op.answers and op.reference then
        return "give `reference` or `answers`, not both"
    elseif op.answers == "default" and not op.plain_template then
        return 'only a plain kernel can have answers = "default"'
    elseif op.trust_default ~= nil and op.answers ~= "default" then
        return '`trust_default` goes with answers = "default"'
    end
    for _, field in ipairs(answers.has_files(op) and op.fields or {}) do
        if field.choices then
            return ("files hold one shape, so %s cannot have choices"):format(field.name)
        end
    end
    return op.inputs and find_file_problem(op, "inputs")
        or op.answers and op.answers ~= "default"
        and (find_file_problem(op, "answers") or find_gap(op)) or nil
end

---Sets the op's `judge`. Files hold one shape, and the op then takes no other.
---@param op Op
function answers.complete(op)
    op.judge = op.reference and "reference" or op.answers == "default" and "default"
        or op.answers and "answers" or op.check and "check" or nil
    if answers.has_files(op) then
        op.probe, op.fields = nil, util.map(op.fields, function(field)
            return util.merge(field, { min = field.default, max = field.default,
                range = { field.default, field.default } })
        end)
    end
end

---@class OpFile
---@field tensor integer from 0
---@field is_answer boolean
---@field path string on disk, perhaps with the name of an array in it
---@field hash string
---@field dims? integer[] those that it must have

---@param op Op
---@return OpFile[]
function answers.files(op)
    local list = {}
    for _, key in ipairs({ "inputs", "answers" }) do
        for _, name in ipairs(type(op[key]) == "table" and util.keys(op[key]) or {}) do
            local written = op[key][name]
            local file, member = written:match("^(.*%.[nN][pP][zZ])(:.*)")
            file, member = file or written, member or ""
            local hash, place = files.hash(file:find("^/") and file or op.name .. "/" .. file)
            list[#list + 1] = { tensor = select(2, fragments.tensor(op, name)),
                is_answer = key == "answers", path = place .. member,
                hash = host.sha256(table.concat({ key, name, hash, member }, " ")) }
        end
    end
    return list
end

---Agreeing with the default does not make a variant right, so the user must say that it will do.
---@param op Op
function answers.require_trust(op)
    if op.judge == "default" and op.trust_default ~= true then
        util.fail("%s has no answers, so its variants were only compared with its default "
            .. "configuration\nIf you know that one to be right (`tune run` shows its results), "
            .. "add this line to %s:\n    trust_default = true,", op.name,
            select(2, files.find(op.name .. "/op.lua")))
    end
end

return answers
