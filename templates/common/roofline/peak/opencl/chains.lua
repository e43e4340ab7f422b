---@type Template
return {
    uses = { "dot_i8", "mma_i8" },
    specialise = { "type" },
    suits = function(setting)
        return setting.shape.type ~= "f64" or setting.device.fp64 == true
    end,
    params = function(setting)
        local integer = setting.shape.type == "int8"
        return {
            width = { not integer and setting.device.type == "cpu" and 16 or 1 },
            tensor_cores = { integer and setting.isa.capabilities.mma_i8 and 1 or 0 },
        }
    end,
}
