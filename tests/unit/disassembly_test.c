/* Reading Mesa's and LLVM's listings, on samples small enough to count by eye. */
#include "tuner/inspect/arm64.h"
#include "tuner/inspect/valhall.h"

#include <criterion/criterion.h>

/* What comes before a disassembly has indented lines and instructions of its own. */
static const char two_kernels[] =
    "shader: MESA_SHADER_KERNEL\nimpl __wrapped_dots {\n    block b0:\n}\n\n"
    "block0 {\n   MOV.i32 r0\n} -> block1\n\n"
    "   MOV.i32 r2, u0\n"
    "   FMA.f32 r9, r1, r2, r9\n"
    "   BRANCHZ.reconverge r6^.h0, offset:8\n\n"
    "   LOAD.i128.unsigned.slot0.wait0 @r6:r7:r8:r9, r2, offset:0\n"
    "   LOAD.i16.unsigned.slot0 @r10, r2, offset:-16\n"
    "   TEX_FETCH.slot1.rgba @r12:r13:r14:r15, @r16:r17, r4\n"
    "   IDPADD.v4s8 r5, r6^, r7^, r5^\n"
    "   LSHIFT_AND.i32 r6, r8^, 0x0.b00, r6^\n"
    "   IDPADD.v4s8 r5, r6^, r9^, r5^\n"
    "   FMAX.f32 r3, r3, r4\n"
    "   BRANCHZ.eq.reconverge 0x0, offset:-9\n\n"
    "   NOP\n"
    "   BRANCHZ.reconverge r7.h0, offset:-12\n\n"
    "   STORE.i32.slot1.end @r5, r0^, offset:0\n\n"
    "MESA_SHADER_KERNEL shader: 14 instrs, 2 loops, 3:7 spills:fills, 41 registers used\n"
    "impl __wrapped_copy {\n}\n\n"
    "   LOAD.i64.unsigned.slot0 @r0:r1, r2, offset:0\n"
    "   STORE.i64.slot1.end @r0:r1, r4, offset:0\n\n"
    "MESA_SHADER_KERNEL shader: 2 instrs, 0 loops, 0:0 spills:fills\n";

Test(disassembly, mesa_gives_each_kernel_its_statistics) {
    g_autoptr(GPtrArray) kernels = valhall_read(two_kernels);
    cr_assert_eq(kernels->len, 2);
    const Kernel *dots = kernels->pdata[0], *copy = kernels->pdata[1];
    cr_assert_str_eq(dots->name, "dots");
    cr_assert(dots->code->len == 14 && dots->registers == 41);
    cr_assert(dots->spills == 3 && dots->fills == 7);
    cr_assert_str_eq(copy->name, "copy");
    cr_assert(copy->code->len == 2 && copy->loops->len == 0 && copy->spills == 0);
    cr_assert_eq(copy->registers, UNKNOWN_COUNT);
}

Test(disassembly, the_busiest_pipe_of_the_innermost_loop_sets_the_share) {
    g_autoptr(GPtrArray) kernels = valhall_read(two_kernels);
    const GPtrArray *loops = ((Kernel *)kernels->pdata[0])->loops;
    cr_assert_eq(loops->len, 1);
    const Loop *loop = loops->pdata[0];
    cr_assert(loop->body->len == 9 && loop->products == 2);
    cr_assert(loop->pipes[PIPE_FMA] == 2 && loop->pipes[PIPE_SFU] == 1 &&
              loop->pipes[PIPE_CVT] == 3);
    cr_assert(loop->cycles == 4 && loop->share == 0.5);
    g_autofree char *widths = loop_load_widths(loop);
    cr_assert_str_eq(widths, "2x16 1x2");
}

Test(disassembly, dot_products_come_before_more_float_products) {
    g_autoptr(GPtrArray) kernels = valhall_read("   IDPADD.v4s8 r5, r6, r7, r5\n"
                                                "   FMA.f32 r8, r1, r2, r8\n"
                                                "   FMA.f32 r9, r1, r2, r9\n"
                                                "   BRANCHZ r3.h0, offset:-3\n"
                                                "   BRANCHZ r4.h0, offset:-5\n"
                                                "shader: 0:0 spills:fills\n");
    const GPtrArray *loops = ((Kernel *)kernels->pdata[0])->loops;
    cr_assert_eq(loops->len, 2);
    const Loop *dots = loops->pdata[0], *floats = loops->pdata[1];
    cr_assert(dots->products == 1 && dots->body->len == 5 && floats->products == 2);
}

Test(disassembly, a_damaged_listing_gives_no_loops) {
    g_autoptr(GPtrArray) none = valhall_read("impl \n   BRANCHZ offset:-5\n}");
    g_autoptr(GPtrArray) odd = valhall_read(
        "   BRANCHZ offset:-99\n   BRANCHZ offset:99\n   BRANCHZ\n   LOAD\n spills:fills");
    g_autoptr(GPtrArray) functions =
        arm64_read("10:\tret\n0 <\n 0:\n 4:\tld\n 8:\tb\n c:\tld1 {v0.");
    cr_assert(none->len == 0 && functions->len == 0);
    cr_assert_eq(((Kernel *)odd->pdata[0])->loops->len, 0);
}

/* `dots` enters its loop in the middle, and ends with a rare block that jumps back outside it. */
static const char three_functions[] =
    "\nv.so:\tfile format elf64-littleaarch64\n\nDisassembly of section .text:\n\n"
    "0000000000000100 <copy>:\n"
    "     100:      \tldr\tq0, [x0], #0x10\n"
    "     104:      \tcbnz\tx1, 0x100 <copy>\n"
    "     108:      \tret\n\n"
    "0000000000000200 <floats>:\n"
    "     200:      \tfmla\tv0.4s, v1.4s, v2.s[0]\n"
    "     204:      \tfmla\ts3, s1, v2.s[0]\n"
    "     208:      \ttbnz\tw1, #0x1f, 0x200 <floats>\n"
    "     20c:      \tb\t0x100 <copy>\n\n"
    "0000000000000300 <dots>:\n"
    "     300:      \tcbz\tx3, 0x330 <dots+0x30>\n"
    "     304:      \tb\t0x310 <dots+0x10>\n"
    "     308:      \tldp\tq1, q2, [x0]\n"
    "     30c:      \tld1r\t{ v3.4s }, [x1]\n"
    "     310:      \tld1\t{ v4.16b, v5.16b, v6.16b }, [x2], #48\n"
    "     314:      \tldrh\tw5, [x1, #0x4]\n"
    "     318:      \tsdot\tv0.4s, v1.16b, v2.4b[0]\n"
    "     31c:      \tsdot\tv7.4s, v1.16b, v2.4b[1]\n"
    "     320:      \tfmla\tv8.4s, v0.4s, v3.4s\n"
    "     324:      \tsubs\tx3, x3, #0x1           // =1\n"
    "     328:      \tb.ne\t0x308 <dots+0x8>\n"
    "     32c:      \tret\n"
    "     330:      \tsdot\tv0.4s, v1.16b, v2.16b\n"
    "     334:      \tb\t0x32c <dots+0x2c>\n";

Test(disassembly, arm64_functions_come_hottest_first) {
    g_autoptr(GPtrArray) functions = arm64_read(three_functions);
    cr_assert_eq(functions->len, 2);
    const Kernel *dots = functions->pdata[0], *floats = functions->pdata[1];
    cr_assert_str_eq(dots->name, "dots");
    cr_assert(dots->code->len == 14 && dots->loops->len == 1);
    const Loop *loop = dots->loops->pdata[0];
    cr_assert(loop->body->len == 9 && loop->products == 2 && loop->loads == 4);
    g_autofree char *widths = loop_load_widths(loop);
    cr_assert_str_eq(widths, "1x48 1x32 1x4 1x2");
    cr_assert_eq(((Loop *)floats->loops->pdata[0])->products, 1);

    g_autofree char *regions = arm64_regions(functions);
    cr_assert(
        strstr(regions, "\nsubs x3, x3, #0x1\nb.ne 0x308\n# LLVM-MCA-END\n# LLVM-MCA-BEGIN\nfmla"),
        "%s", regions);
}

#define REGION(cycles) "{\"SummaryView\": {\"Iterations\": 100, \"TotalCycles\": " #cycles "}}"

Test(disassembly, the_cycles_of_llvm_mca_set_the_share) {
    g_autoptr(GPtrArray) functions = arm64_read(three_functions);
    const char *report =
        "{\"CodeRegions\": [" REGION(400) ", " REGION(200) "], \"Unit\": \"L.\\u0000\"}";
    cr_assert(arm64_read_cycles(functions, report, 2, NULL));
    const Loop *dots = ((Kernel *)functions->pdata[0])->loops->pdata[0];
    const Loop *floats = ((Kernel *)functions->pdata[1])->loops->pdata[0];
    cr_assert(dots->cycles == 4 && dots->share == 0.25 && floats->cycles == 2);

    cr_assert_not(arm64_read_cycles(functions, "{\"CodeRegions\": [" REGION(400) "]}", 2, NULL));
    cr_assert_not(arm64_read_cycles(functions, "error", 2, NULL));
}
