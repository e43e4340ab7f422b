-- The methods that a prepared op's class has beside `run`.
local methods = require "python.methods"
local util = require "util"

local members = {}

---@param ... string[] each parameter's name, type and doc
---@return Parameter[]
local function values(...)
    return util.map({ ... }, function(value, index)
        return { name = value[1], kind = "value", index = index - 1, type = value[2],
            doc = value[3] }
    end)
end

---@param op PythonOp
---@return Draft[]
local function file_drafts(op)
    return {
        { name = "save", summary = "Writes one file, which replaces any other in a single step",
            positional = values({ "path", "_Path", "where to write it" }), keywords = {},
            forms = methods.one_form("None") },
        { name = "load", is_of_class = true, summary = "Maps a file that save() has written",
            positional = values({ "path", "_Path", "the file, which must not be edited in place" }),
            keywords = { methods.hints(op), methods.CONTEXT },
            forms = methods.one_form(op.python_name) },
    }
end

---@param op PythonOp
---@param rows PythonTensor
---@return Draft[]
local function index_drafts(op, rows)
    local ids = { "ids", "_Input", "an id, or any array of ids" }
    local like = ("like those of %s, to whose type they are converted"):format(rows.name)
    return {
        { name = "add", summary = "Adds rows, which get the next ids",
            positional = values({ "rows", "_Input", "one or more, " .. like }), keywords = {},
            returns = { "their ids" }, forms = methods.one_form("_npt.NDArray[_numpy.int64]") },
        { name = "remove", summary = "Removes rows, or none if an id is unknown",
            positional = values(ids), keywords = {}, forms = methods.one_form("None") },
        { name = "replace", summary = "Puts a new row under an id",
            positional = values({ "id", "_typing.SupportsIndex", "that of a present row" },
                { "row", "_Input", "its values, " .. like }),
            keywords = {}, forms = methods.one_form("None") },
        { name = "get", summary = "Reads rows back, as they are stored",
            positional = values(ids), keywords = {},
            returns = { "an array with the axes of ids, and then those of a row" },
            forms = methods.one_form(methods.array_type(op, rows)) },
    }
end

---@param op PythonOp
---@return Method[]
function members.of(op)
    local drafts = op.is_prepared and file_drafts(op) or {}
    if op.rows then
        util.append(drafts, table.unpack(index_drafts(op, op.tensors[op.rows.rows_tensor + 1])))
    end
    return util.map(drafts, function(draft)
        return methods.complete(op, draft)
    end)
end

return members
