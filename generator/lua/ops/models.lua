-- Language models: which matrices one token multiplies by, and how often.
local ops = require "ops"
local util = require "util"

local models = {}

---@class ModelTensor
---@field name string
---@field type string
---@field dims integer[] the innermost first
---@field bytes integer

---Tables of which a token reads only one row, by llama.cpp's names.
local LOOKED_UP = { "token_embd.weight", "position_embd.weight", "token_types.weight",
    "per_layer_token_embd.weight" }

---A short prompt, and the most tokens that llama.cpp multiplies at once. Each counts as coming once
---for an answer, which is as long as llama-bench's.
local PROMPTS, ANSWER = { 32, 512 }, 128

---@param tensor ModelTensor
---@param has_output boolean without an output matrix, the embeddings serve as that too
---@param experts_used integer
---@return number used how many of its matrices a token reads
---@return number all
local function use_of(tensor, has_output, experts_used)
    local all = (tensor.dims[3] or 1) * (tensor.dims[4] or 1)
    if util.find(LOOKED_UP, tensor.name) and (has_output or tensor.name ~= LOOKED_UP[1]) then
        return 0, all
    end
    local routed = tensor.name:find("_exps%.") and experts_used > 0
    return routed and math.min(all, experts_used) or all, all
end

---The first op that can multiply by such a matrix.
---@param candidates Op[]
---@param type string
---@param rows integer
---@param cols integer
---@param tokens? integer asks for the whole shape that llama.cpp has for so many
---@return {op: string, shape: string}?
function models.call_for(candidates, type, rows, cols, tokens)
    for _, op in ipairs(candidates) do
        local shape = op.gguf and op.gguf(type, rows, cols, tokens)
        if shape then
            return { op = op.name, shape = shape }
        end
    end
end

---@class ModelCall
---@field op string
---@field shape string
---@field count number for each token that is generated
---@field bytes number

---What a model's weights ask of the ops for each token.
---@class ModelLoad
---@field bytes number that a token reads
---@field calls ModelCall[] with only the fields that the matrices settle
---@field generation ModelCall[] the same, as llama.cpp makes them
---@field prompts ModelCall[] those that its prompts add
---@field skipped {type: string, names: string[], bytes: number}[] matrices that no op takes

---@param file {experts_used: integer, tensors: ModelTensor[]}
---@param names string[] of the ops to choose from
---@return ModelLoad
function models.describe(file, names)
    local candidates = util.map(names, function(name)
        return ops.get(name)
    end)
    local has_output = util.find(util.names(file.tensors), "output.weight") ~= nil
    local model, seen = { bytes = 0, calls = {}, generation = {}, prompts = {}, skipped = {} }, {}

    local function entry(list, key, fresh)
        if not seen[key] then
            seen[key], list[#list + 1] = fresh, fresh
        end
        return seen[key]
    end

    local function add(list, call, count, bytes)
        if call then
            local sum = entry(model[list], ("%s %s %s"):format(list, call.op, call.shape), call)
            sum.count, sum.bytes = (sum.count or 0) + count, (sum.bytes or 0) + bytes
        end
    end

    for _, tensor in ipairs(file.tensors) do
        local used, all = use_of(tensor, has_output, file.experts_used)
        local cols, rows = tensor.dims[1] or 1, tensor.dims[2] or 1
        local bytes = rows * cols * used > 0 and tensor.bytes * (used / all) or 0
        local is_matrix = bytes > 0 and #tensor.dims > 1
        local function call_for(tokens)
            return models.call_for(candidates, tensor.type, rows, cols, tokens)
        end
        if is_matrix and call_for() then
            add("calls", call_for(), used, bytes)
            add("generation", call_for(1), used, bytes)
            -- Only a prompt's last token reaches the output, and experts share its tokens out.
            local is_output = tensor.name == "output.weight" or tensor.name == LOOKED_UP[1]
            for _, tokens in ipairs(is_output and {} or PROMPTS) do
                local busy = math.min(all, tokens * used)
                add("prompts", call_for(tokens * used // busy), busy / ANSWER, 0)
            end
        elseif is_matrix then
            local sum = entry(model.skipped, tensor.type, { type = tensor.type, names = {} })
            sum.names[#sum.names + 1], sum.bytes = tensor.name, (sum.bytes or 0) + bytes
        end
        model.bytes = model.bytes + bytes
    end
    return model
end

---The weights that a token reads: every layer's attention and feed-forward, and the output.
---@param name string
---@param sizes integer[] layers, width, feed-forward width, width of the keys, vocabulary
---@return {name: string, weights: integer}
local function llama_like(name, sizes)
    local layers, width, feed_forward, keys, vocabulary = table.unpack(sizes)
    return { name = name,
        weights = width * (layers * (2 * width + 2 * keys + 3 * feed_forward) + vocabulary) }
end

models.well_known = {
    llama_like("SmolLM2-135M", { 30, 576, 1536, 192, 49152 }),
    llama_like("Qwen2.5-0.5B", { 24, 896, 4864, 128, 151936 }),
    llama_like("Llama-3.2-1B", { 16, 2048, 8192, 512, 128256 }),
    llama_like("Llama-3.2-3B", { 28, 3072, 8192, 1024, 128256 }),
    llama_like("Llama-3.1-8B", { 32, 4096, 14336, 1024, 128256 }),
}

return models
