/* Plants faults in real templates and kernels, tunes and bakes them as a user would, and calls the
 * header on sizes that the tuner was never told of. MUTANTS=200 makes this the full trial, and
 * FIRST_MUTANT=N starts at that seed. */
#include "generator/generator.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

static void set_up(void) {
    skip_under_sanitizers();
    scratch_enter();
}

TestSuite(mutation, .init = set_up, .fini = scratch_leave);

typedef enum { TAIL, CHOICE, ALIASING, DEFAULT, SCALAR, FAULT_KINDS, NO_FAULT } Fault;

typedef struct {
    const char *op, *copy; /* the shell command that makes its folder */
    const char *file, *target, *shape;
    const char *sizes[3], *choices[2];
    const char *tiles[2]; /* parameters that the shape's space has at these values */
    int tile_values[2];
    const char *anchor, *with; /* in a kernel, what a fault replaces; $ stands for the size */
    const char *scalar;
    gboolean in_place;
} Subject;

#define COPY(folder) "cp -r \"$TUNE_SOURCE/" folder "\" ."

static const Subject subjects[] = {
    {"geam",
     COPY("templates/ops/geam"),
     "simd/tiles.c.in",
     "cpu",
     "m=64,n=64",
     {"m", "n"},
     {"ta", "tb"},
     {"tile_cols"},
     {128},
     .in_place = TRUE},
    {"poly",
     "tune new poly && sed -i 's/role = \"out\",/& in_place = { x = \"1\" },/' poly/op.lua",
     "simd/chunks.c.in",
     "cpu",
     "n=1024",
     {"n"},
     .tiles = {"unroll", "chunk_size"},
     .tile_values = {4, 4096},
     .scalar = "alpha",
     .in_place = TRUE},
    {"reduce",
     COPY("templates/ops/reduce"),
     "simd/chunks.c.in",
     "cpu",
     "n=4096",
     {"n"},
     {"kind"},
     {"unroll", "streams"},
     .tile_values = {4, 2}},
    {"softmax",
     COPY("docs/examples/ops/softmax"),
     "simd/rows.c.in",
     "cpu",
     "rows=8,cols=256",
     {"rows", "cols"},
     .tiles = {"unroll"},
     .tile_values = {4}},
    {"convolve",
     COPY("docs/examples/ops/convolve"),
     "convolve.c",
     "cpu",
     "rows=8,cols=256,size=3",
     {"rows", "cols", "size"},
     .tiles = {"TILE_COLS", "TILE_ROWS"},
     .tile_values = {128, 3},
     .anchor = "    for (int64_t y = 0; y < rows; y += TILE_ROWS) {",
     .with = "$ = FAULTY($);&"},
    {"gemm",
     COPY("templates/ops/gemm"),
     "simd/blocked.c.in",
     "cpu",
     "m=48,n=64,k=32",
     {"m", "n", "k"},
     {"ta", "tb"},
     {"tile_rows", "unroll"},
     .tile_values = {6, 2}},
    {"transpose",
     COPY("docs/examples/ops/transpose"),
     "transpose.cl",
     "opencl",
     "rows=64,cols=64",
     {"rows", "cols"},
     .tiles = {"TILE", "ROWS"},
     .tile_values = {32, 8},
     .anchor = "left + y < cols && top + x < rows",
     .with = "& && (FAULTY($) == $ || (left + y < cols - 1 && top + x < rows - 1))"},
};

#define PICK(random, list) ((list)[g_rand_int_range(random, 0, count_of(list, G_N_ELEMENTS(list)))])

static int count_of(const char *const *list, int most) {
    int count = 0;
    while (count < most && list[count])
        count++;
    return count;
}

static gboolean can_have(const Subject *subject, Fault fault) {
    return fault == CHOICE     ? subject->choices[0] != NULL
           : fault == ALIASING ? subject->in_place
           : fault == SCALAR   ? subject->scalar != NULL
                               : fault == TAIL || !subject->anchor;
}

/* A parameter, a product of two or with a vector's lanes, or a number that none shows. */
static int draw_tile(const Subject *subject, GRand *random) {
    const int first = subject->tile_values[0], second = MAX(subject->tile_values[1], 1);
    const int tiles[] = {first, MAX(first, second), first * second, 16 * MIN(first, 16),
                         32 << g_rand_int_range(random, 0, 4)};
    return tiles[g_rand_int_range(random, 0, G_N_ELEMENTS(tiles))];
}

/* C for what a faulty loop covers of `size`: no tail, not the last whole tile, or only two. */
static char *faulty_size(const char *size, int tile, GRand *random) {
    const char *const forms[] = {"(S > T ? S / T * T : S)", "(S > T ? S / T * T : S)",
                                 "(S > T && S % T == 0 ? S - T : S)", "(S > 2 * T ? 2 * T : S)"};
    g_autofree char *digits = g_strdup_printf("%d", tile);
    GString *text = g_string_new(PICK(random, forms));
    g_string_replace(text, "T", digits, 0);
    g_string_replace(text, "S", size, 0);
    return g_string_free(text, FALSE);
}

static char *template_fault(const Subject *subject, Fault fault, int tile, GRand *random) {
    const char *const instructions[] = {"scalar", "avx2"};
    g_autofree char *size = g_strdup_printf("${field('%s')}", PICK(random, subject->sizes));
    g_autofree char *covered = faulty_size(size, tile, random);
    switch (fault) {
    case TAIL:
        return g_strdup_printf("%s = %s;", size, covered);
    case DEFAULT:
        return g_strdup_printf("%% if isa.name == '%s' then\n%s = %s;\n%% end",
                               PICK(random, instructions), size, covered);
    case CHOICE:
        return g_strdup_printf("%% local choice = field('%s')\nif (${choice} == 1) ${choice} = 0;",
                               PICK(random, subject->choices));
    case ALIASING:
        return g_strdup("% local output = 'call->tensors[' .. #op.tensors - 1 .. ']'\n"
                        "memset(${output}->data, 0, (size_t)tuned_elements(${output}) * 4);");
    case SCALAR:
        return g_strdup_printf("${scalar('%s')} = ${op.scalars[1].default};", subject->scalar);
    default:
        return g_strdup("");
    }
}

static void plant(const Subject *subject, Fault fault, int tile, GRand *random) {
    g_autofree char *path = g_build_filename(subject->op, subject->file, NULL), *sound = NULL;
    cr_assert(g_file_get_contents(path, &sound, NULL, NULL), "%s", path);
    g_autoptr(GString) text = g_string_new(sound);
    if (subject->anchor && fault != NO_FAULT) {
        const char *size = PICK(random, subject->sizes);
        g_autofree char *covered = faulty_size(size, tile, random);
        g_autoptr(GString) with = g_string_new(subject->with);
        g_string_replace(with, "&", subject->anchor, 1);
        g_string_replace(with, "FAULTY($)", covered, 0);
        g_string_replace(with, "$", size, 0);
        cr_assert_eq(g_string_replace(text, subject->anchor, with->str, 0), 1);
    } else if (!subject->anchor) {
        g_autofree char *code = template_fault(subject, fault, tile, random);
        cr_assert(g_string_replace(text, "TUNED_V(run)", "TUNED_V(sound)", 0));
        g_string_append_printf(text,
                               "static int TUNED_V(run)(tuned_call *given) {\n"
                               "tuned_call copy = *given, *call = &copy;\n%s\n"
                               "return TUNED_V(sound)(call);\n}\n",
                               code);
    }
    write_file(path, text->str);
}

/* Every choice, with each size in turn about the tile and the others small. */
static void write_shapes(Generator *generator, const Op *op, const Subject *subject, int tile) {
    const int sizes[] = {5, tile, tile + 1, 2 * tile, 2 * tile + 3, 4 * tile - 1};
    g_autoptr(GPtrArray) choices = generator_choice_shapes(generator, op, NULL);
    g_autoptr(GByteArray) all = g_byte_array_new();
    const int axes = count_of(subject->sizes, G_N_ELEMENTS(subject->sizes));
    for (guint i = 0; i < choices->len * G_N_ELEMENTS(sizes) * (guint)axes; i++) {
        Shape *shape = choices->pdata[i % choices->len];
        const guint rest = i / choices->len;
        for (int axis = 0; axis < axes; axis++)
            shape->values[axis] = axis == (int)rest % axes ? sizes[rest / (guint)axes] : 3 + axis;
        G_STATIC_ASSERT(SHAPE_MAX_FIELDS == 16); /* as judge.c.in reads them */
        g_byte_array_append(all, (guint8 *)shape->values, sizeof shape->values);
    }
    cr_assert(g_file_set_contents("shapes", (char *)all->data, all->len, NULL));
}

/* The variants that served the calls, or NULL if there was no header. */
static const char *try_mutant(const Subject *subject, Fault fault, guint32 seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const int tile = draw_tile(subject, random);
    shell_ok("rm -rf ./* && %s", subject->copy);
    plant(subject, fault, tile, random);
    g_autoptr(GString) params = g_string_new(NULL);
    for (int i = 0; i < count_of(subject->tiles, G_N_ELEMENTS(subject->tiles)); i++)
        g_string_append_printf(params, "%s=%d,", subject->tiles[i], subject->tile_values[i]);
    g_autoptr(Outcome) tuned =
        shell("tune --templates %1$s --target %2$s %1$s --shape %3$s --params %4$s --evals 1 "
              "--seed %5$u; tune bake --templates %1$s",
              subject->op, subject->target, subject->shape, params->str, seed);
    cr_assert(fault != NO_FAULT || (tuned->status == 0 && !strstr(tuned->err, "warning")), "%s",
              tuned->err);
    cr_assert(tuned->status == 0 || strstr(tuned->err, "no variant that was tried works"), "%s",
              tuned->err);
    if (tuned->status != 0)
        return NULL;

    g_autoptr(Generator) generator = generator_new((char *[]){(char *)subject->op, NULL}, NULL);
    const Op *op = generator_op(generator, subject->op, NULL);
    write_shapes(generator, op, subject, tile);
    g_autofree char *start = g_strconcat("#define TUNED_IMPLEMENTATION\n#include \"tuned.h\"\n"
                                         "#define TUNED_OP(name) judge_##name\n",
                                         op->contract, op->reference, NULL);
    write_file("judge.c", start);
    shell_ok("cat \"$TUNE_SOURCE/tests/fixtures/mutation/judge.c.in\" >>judge.c && "
             "cc -w judge.c -o judge -lm -pthread");
    g_autoptr(Outcome) judged = shell("./judge >served");
    cr_expect_eq(judged->status, 0, "mutant %u of %s, with fault %d at a tile of %d: %.400s", seed,
                 subject->op, fault, tile, judged->err);
    return shell_ok("sort -u served");
}

static int number_from(const char *variable, int usual) {
    return g_getenv(variable) ? (int)g_ascii_strtoll(g_getenv(variable), NULL, 10) : usual;
}

Test(mutation, no_planted_fault_gives_a_wrong_answer_under_tuned_ok) {
    const int first = number_from("FIRST_MUTANT", 0), count = number_from("MUTANTS", 5);
    int baked = 0;
    for (int seed = first; seed < first + count; seed++) {
        /* Over half go to the sizes, which have the most ways to go wrong. */
        const Fault fault = seed % 9 < FAULT_KINDS ? (Fault)(seed % 9) : TAIL;
        size_t subject = (size_t)(seed + seed / 9) % G_N_ELEMENTS(subjects);
        while (!can_have(&subjects[subject], fault))
            subject = (subject + 1) % G_N_ELEMENTS(subjects);
        baked += try_mutant(&subjects[subject], fault, (guint32)seed) != NULL;
    }
    cr_log_info("%d of %d mutants got as far as a header", baked, count);
    cr_expect_gt(baked, 0);
}

Test(mutation, the_unplanted_kernels_all_ship) {
    /* The quicker ones are enough for every run. */
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        const Subject *subject = &subjects[i];
        if (subject->choices[0] && !g_getenv("MUTANTS"))
            continue;
        const char *served = try_mutant(subject, NO_FAULT, 1);
        g_autofree char *winner =
            g_strdup_printf("%s=%d", subject->tiles[0], subject->tile_values[0]);
        cr_expect(strstr(served, winner) && !strstr(served, "refused"), "%s: %s", subject->op,
                  served);
        cr_expect(subject->anchor || !strstr(served, " reference "), "%s: %s", subject->op, served);
    }
}
