---@type Template
return {
    params = function(setting)
        return { run = setting.device.type == "cpu" and { 512 } or { 1, 2, 8 } }
    end,
}
