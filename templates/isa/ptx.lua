-- NVIDIA's OpenCL takes inline PTX. The int8 tensor core shape used here came with Ampere.

---Through L1, and with the rest of 256 bytes fetched to L2: both were faster for short rows.
---@param bytes integer
---@return {signature: string, body: string}
local function copy(bytes)
    return { signature = "void @(local void *to, global const void *from, bool exists)", body = ([[
    asm volatile("{ .reg .pred zeros; setp.eq.s32 zeros, %%2, 0;"
                 "cp.async.ca.shared.global.L2::256B [%%0], [%%1], %d, zeros; }"
                 : : "r"((uint)(size_t)to), "l"(from), "r"((int)exists) : "memory");]]
    ):format(bytes) }
end

---@type Vocabulary
return {
    extends = "portable",
    rank = 30,
    features = { "cl_nv_device_attribute_query" },
    suits = function(device)
        return (device.compute_capability or 0) >= 80
    end,
    capabilities = { dot_i8 = true, mma_i8 = true, mma_bf16 = true, shuffle = true,
        prefetch = true, async_copy = true },
    i8 = {
        dot = { signature = "int @(int sum, uint a, uint b)", body = [[
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;]] },
        mma = { signature = "int4 @(int4 sum, uint4 a, uint2 b)", body = [[
    int s0 = sum.x, s1 = sum.y, s2 = sum.z, s3 = sum.w;
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    return (int4)(s0, s1, s2, s3);]] },
        half_mma = { signature = "int4 @(int4 sum, uint2 a, uint b)", body = [[
    int s0 = sum.x, s1 = sum.y, s2 = sum.z, s3 = sum.w;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3)
                 : "r"(a.x), "r"(a.y), "r"(b));
    return (int4)(s0, s1, s2, s3);]] },
    },
    bf16 = {
        round = { signature = "uint @(float2 pair)", body = [[
    uint bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
    return bits;]] },
        mma = { signature = "float4 @(float4 sum, uint4 a, uint2 b)", body = [[
    float s0 = sum.x, s1 = sum.y, s2 = sum.z, s3 = sum.w;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    return (float4)(s0, s1, s2, s3);]] },
    },
    memory = {
        prefetch = { signature = "void @(global const void *line)", body = [[
    asm volatile("prefetch.global.L2 [%0];" : : "l"(line));]] },
        copy4 = copy(4),
        copy8 = copy(8),
        copy16 = copy(16),
        commit = { signature = "void @(void)",
            body = '    asm volatile("cp.async.commit_group;" : : : "memory");' },
        await = 'asm volatile("cp.async.wait_group $1;" : : : "memory")',
    },
    subgroup = {
        size = 32,
        shuffle_xor = { signature = "uint @(uint value, uint mask)", body = [[
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(mask));
    return value;]] },
    },
}
