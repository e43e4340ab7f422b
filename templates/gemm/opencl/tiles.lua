-- A copy, as loading a template writes to it and gemm_prepared has this one too.
return require("util").merge(require("files").load("gemm/opencl/shared/tiles.lua"))
