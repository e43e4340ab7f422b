#include "tuner/inspect/valhall.h"

#include <stdlib.h>

/* The special-function pipe takes this many times as long as the others for an instruction. */
enum { SFU_COST = 4 };

static gboolean starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return TRUE;
    return FALSE;
}

#define STARTS(text, ...) starts_with_any(text, (const char *const[]){__VA_ARGS__, NULL})

static gboolean is_load(const char *text) {
    return STARTS(text, "LOAD", "LD_", "TEX");
}

static Pipe pipe_of(const char *text) {
    if (STARTS(text, "FMA.", "FMA_", "FADD", "LDEXP", "IDPADD"))
        return PIPE_FMA;
    if (STARTS(text, "LSHIFT", "RSHIFT", "IMUL", "MUX", "CLPER", "FRCP", "FRSQ", "FEXP", "FLOG",
               "FSIN", "FCOS", "POPCOUNT", "BITREV"))
        return PIPE_SFU;
    if (is_load(text) ||
        STARTS(text, "STORE", "ST_", "LEA_", "ATOM", "ACMPXCHG", "AXCHG", "BARRIER", "NOP"))
        return PIPE_NONE;
    return PIPE_CVT;
}

/* LOAD.i128 names its bits. A texture read names only the registers that it fills: @r4:r5. */
static int load_bytes(const char *text) {
    const char *type = text + strcspn(text, ". "), *staging = strchr(text, '@');
    if (g_str_has_prefix(type, ".i") && g_ascii_isdigit(type[2]))
        return (int)strtol(type + 2, NULL, 10) / 8;
    int bytes = 4;
    for (; staging && *staging && *staging != ','; staging++)
        bytes += 4 * (*staging == ':');
    return bytes;
}

static void add_instruction(Kernel *kernel, const char *text) {
    g_autofree char *operation = g_strndup(text, strcspn(text, " "));
    const char *offset = g_str_has_prefix(text, "BRANCHZ") ? strstr(text, "offset:") : NULL;
    /* There is no plain jump, but a test that zero is zero. */
    const gboolean jumps =
        offset && strstr(operation, ".eq") && g_str_has_prefix(text + strlen(operation), " 0x0,");
    const Instruction instruction = {
        .text = g_strdup(text),
        .target = offset ? (int)(kernel->code->len + 1 + strtol(offset + 7, NULL, 10)) : NO_TARGET,
        .ends = jumps || g_str_has_suffix(operation, ".end"),
        .product = STARTS(text, "IDPADD") ? PRODUCT_DOT
                   : STARTS(text, "FMA.") ? PRODUCT_FLOAT
                                          : PRODUCT_NONE,
        .load_bytes = is_load(text) ? load_bytes(text) : 0,
        .pipe = pipe_of(text)};
    g_array_append_val(kernel->code, instruction);
}

/* The number in the first group of `pattern`. */
static int statistic(const char *line, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start;
    return g_regex_match(regex, line, 0, &match) && g_match_info_fetch_pos(match, 1, &start, NULL)
               ? (int)strtol(line + start, NULL, 10)
               : UNKNOWN_COUNT;
}

static void finish(Kernel *kernel, const char *statistics) {
    kernel->registers = statistic(statistics, "(\\d+) registers used");
    kernel->spills = statistic(statistics, "(\\d+):\\d+ spills:fills");
    kernel->fills = statistic(statistics, ":(\\d+) spills:fills");
    kernel_find_loops(kernel);
    for (guint i = 0; i < kernel->loops->len; i++) {
        Loop *loop = kernel->loops->pdata[i];
        const int *pipes = loop->pipes;
        loop->cycles = MAX(MAX(pipes[PIPE_FMA], pipes[PIPE_CVT]), SFU_COST * pipes[PIPE_SFU]);
        loop->share = loop->products ? loop->products / loop->cycles : 0;
    }
}

/* For each kernel Mesa prints NIR under "impl NAME {", its own forms of the code in blocks that end
 * with "}", the disassembly, and a line of statistics. */
GPtrArray *valhall_read(const char *log) {
    GPtrArray *kernels = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_free);
    g_autoptr(Kernel) kernel = kernel_new("");
    for (const char *next = log; *next; next += *next == '\n') {
        g_autofree char *line = g_strndup(next, strcspn(next, "\n"));
        next += strlen(line);
        if (g_str_has_prefix(line, "impl ")) {
            const char *name =
                line + strlen(STARTS(line, "impl __wrapped_") ? "impl __wrapped_" : "impl ");
            g_free(kernel->name);
            kernel->name = g_strndup(name, strcspn(name, " "));
        } else if (*line == '}') {
            g_array_set_size(kernel->code, 0);
        } else if (g_str_has_prefix(line, "   ") && g_ascii_isupper(line[3])) {
            add_instruction(kernel, line + 3);
        } else if (strstr(line, " spills:fills")) {
            finish(kernel, line);
            g_ptr_array_add(kernels, kernel);
            kernel = kernel_new("");
        }
    }
    return kernels;
}
