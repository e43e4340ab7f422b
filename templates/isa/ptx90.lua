-- Hopper added float64 tensor core shapes that run at twice the rate of its multiply-adds.

---@type Vocabulary
return {
    extends = "ptx",
    rank = 40,
    suits = function(device)
        return (device.compute_capability or 0) >= 90
    end,
    capabilities = { mma_f64 = true },
    f64 = {
        mma = { signature = "double4 @(double4 sum, double2 a, double b)", body = [[
    double s0 = sum.x, s1 = sum.y, s2 = sum.z, s3 = sum.w;
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(s0), "+d"(s1), "+d"(s2), "+d"(s3)
                 : "d"(a.x), "d"(a.y), "d"(b));
    return (double4)(s0, s1, s2, s3);]] },
    },
}
