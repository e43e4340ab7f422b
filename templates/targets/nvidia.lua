---@type TargetProfile
return {
    summary = "An NVIDIA GPU, through its OpenCL driver",
    backend = "opencl",
    match = { { vendor = "NVIDIA" } },
}
