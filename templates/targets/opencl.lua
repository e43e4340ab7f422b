---@type TargetProfile
return {
    summary = "The first OpenCL GPU, else the first OpenCL device",
    backend = "opencl",
}
