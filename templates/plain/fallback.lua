-- The reference function as a template, so that an op with none for the CPU still runs on one.
return {
    ---@param op Op
    ---@return Template
    template = function(op)
        return {
            backend = "simd",
            source = "../plain/fallback.c.in",
            title = op.reference,
            suits = function(setting)
                return setting.isa.name == "scalar"
            end,
        }
    end,
}
