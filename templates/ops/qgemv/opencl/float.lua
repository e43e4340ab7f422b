-- Weights are decoded to float32: one launch, and no need of a dot product instruction.
return require("files").load("qgemv/shared/lanes.lua").template(false)
