---@type TargetProfile
return {
    summary = "This machine's processor",
    backend = "simd",
}
