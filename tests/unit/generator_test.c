#include "generator/generator.h"
#include "runtime/machine/json.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

static const char op_text[] =
    "return { summary = 'test', probe = { n = 5 },\n"
    "  fields = { { name = 'n', default = 100, max = 1000000 },\n"
    "             { name = 'mode', choices = { 'plain', 'fancy' } } },\n"
    "  tensors = { { name = 'y', role = 'out', type = 'f32', dims = { 'n' } } },\n"
    "  flops = function(s) return s.n end, bytes = function(s) return 4 * s.n end }\n";

static const char template_text[] =
    "return { specialise = { 'mode' }, params = { a = { 1, 2, 4, 8 }, b = { 1, 2, 3 } },\n"
    "  constraints = { 'a * b <= 8' }, default = { a = 8, b = 2 },\n"
    "  landmarks = { textbook = { a = 1, b = 1 } } }\n";

static Generator *generator;
static json_t *device;
static Shape *shape;
static GError *error;

static void set_up(void) {
    scratch_enter();
    write_file("my öps/demo/op.lua", op_text);
    write_file("my öps/demo/reference.c.in", "");
    write_file("my öps/demo/simd/loop.lua", template_text);
    generator = generator_new((char *[]){"my öps", NULL}, &error);
    cr_assert(generator);
    device = json_pack("{sssss[sss]}", "backend", "simd", "arch", "x86_64", "features", "avx2",
                       "fma", "f16c");
    const Op *op = generator_op(generator, "demo", &error);
    cr_assert(op, "%s", error->message);
    shape = generator_shape(generator, op, "", &error);
    cr_assert(shape);
}

static void tear_down(void) {
    g_clear_error(&error);
    shape_unref(shape);
    json_decref(device);
    generator_free(generator);
    scratch_leave();
}

TestSuite(generator, .init = set_up, .fini = tear_down);

static void expect_error(const void *result, const char *message) {
    cr_assert_null(result, "expected \"%s\"", message);
    cr_assert(strstr(error->message, message), "\"%s\" lacks \"%s\"", error->message, message);
    g_clear_error(&error);
}

#define ENTRY "static int TUNED_V(run)(tuned_call *call);\n"

static Variant *expand(const char *text) {
    g_autofree char *whole = g_strconcat(text, ENTRY, NULL);
    write_file("my öps/demo/simd/loop.c.in", whole);
    return generator_default_variant(generator, shape, device, &error);
}

Test(generator, expands_control_lines_values_and_blocks) {
    g_autoptr(Variant) variant = expand("% local two = block(function(x)\n"
                                        "        one(${x});\n"
                                        "        two(${x});\n"
                                        "% end)\n"
                                        "% for i = 1, 2 do\n"
                                        "  ${two(i / 1)}\n"
                                        "% end\n"
                                        "  ${''}\n"
                                        "${each(2, 'v#')} ${mode} 5 % ${isa.f32.lanes} \"\\n\"\n");
    cr_assert(variant, "%s", error->message);
    cr_assert(strstr(variant->text,
                     "\n  one(1);\n  two(1);\n  one(2);\n  two(2);\nv0, v1 plain 5 % 8 \"\\n\"\n"),
              "%s", variant->text);
}

Test(generator, reads_crlf_and_a_byte_order_mark_as_clean_text) {
    g_autoptr(Variant) variant = expand("\xef\xbb\xbf% if true then\r\nyes\r\n% end\r\n");
    cr_assert(variant && strstr(variant->text, "\nyes\n") && !strchr(variant->text, '\r'));
}

Test(generator, names_the_line_of_an_unknown_name) {
    expect_error(expand("a\nb ${nosuch}\n"), "my öps/demo/simd/loop.c.in:2: unknown name 'nosuch'");
}

Test(generator, names_the_line_of_a_nil) {
    expect_error(expand("\n\n${isa.nosuch}\n"), "loop.c.in:3: ${isa.nosuch} is nil");
}

Test(generator, names_the_line_of_a_missing_argument) {
    expect_error(expand("\n${isa.f32.add('x')}\n"), "loop.c.in:2: argument 2 of add_f32 is nil");
}

Test(generator, names_the_line_of_a_syntax_error) {
    expect_error(expand("a\n% for i = do\n"), "loop.c.in:2:");
}

Test(generator, stops_an_endless_loop) {
    expect_error(expand("\n% while true do end\n"), "loop.c.in:2: stopped after");
}

Test(generator, stops_runaway_output) {
    expect_error(expand("% while true do\n${('x'):rep(999)}\n% end\n"), "loop.c.in:2: stopped");
}

Test(generator, gives_shapes_one_form) {
    const char *spellings[] = {"mode=fancy,n=1024", " n = 2^10 , mode = FANCY,",
                               "n=1_024,mode=fancy", "n=1.024e3,mode=fancy"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autoptr(Shape) parsed = generator_shape(generator, shape->op, spellings[i], &error);
        cr_assert(parsed, "%s", error->message);
        cr_assert_str_eq(parsed->text, "n=1024,mode=fancy");
        cr_assert(parsed->values[0] == 1024 && parsed->values[1] == 1 && parsed->bytes == 4096);
    }
}

Test(generator, refuses_bad_shapes_by_cause) {
    const char *cases[][2] = {{"n=0", "at least 1"},        {"n=-4", "at least 1"},
                              {"n=1.5", "whole number"},    {"n=99999999999999999999", "at most"},
                              {"n=1,000", "NAME=VALUE"},    {"m=3", "unknown field 'm'"},
                              {"n=1,n=2", "twice"},         {"mode=odd", "plain, fancy"},
                              {"n=\xff", "not valid UTF-8"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_error(generator_shape(generator, shape->op, cases[i][0], &error), cases[i][1]);
    expect_error(generator_op(generator, "nosuch", &error), "unknown op 'nosuch'");
}

Test(generator, parses_or_refuses_any_shape_text) {
    const char *pieces[] = {"n",  "mode", "=", "=", ",",     " ", "7",
                            "1e", "^",    "_", "-", "fancy", "%"};
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? "n=" : "");
        for (int length = g_rand_int_range(dice, 1, 6); length > 0; length--)
            g_string_append(text, pieces[g_rand_int_range(dice, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(Shape) parsed = generator_shape(generator, shape->op, text->str, &error);
        if (parsed) {
            g_autoptr(Shape) again = generator_shape(generator, shape->op, parsed->text, &error);
            cr_assert_str_eq(again->text, parsed->text);
        } else {
            cr_assert_eq(error->domain, G_OPTION_ERROR, "%s: %s", text->str, error->message);
            g_clear_error(&error);
        }
    }
}

Test(generator, lists_valid_points_and_moves_the_default_onto_one) {
    g_autoptr(GPtrArray) spaces = generator_spaces(generator, shape, device, NULL, FALSE, &error);
    cr_assert_eq(spaces->len, 1);
    const Space *space = spaces->pdata[0];
    cr_assert_eq(space->point_count, 9);
    cr_assert_str_eq(json_string_value(json_array_get(space->params[0].values, 0)), "avx2");
    for (size_t point = 0; point < space->point_count; point++) {
        json_auto_t *params = space_params(space, point);
        cr_assert_eq(space_find(space, params), (gssize)point);
    }
    cr_assert_geq(space_find(space, json_array_get(space->starts, 0)), 0);
    cr_assert_geq(space_find(space, json_object_get(space->landmarks, "textbook")), 0);
}

Test(generator, only_equal_spaces_are_shared) {
    const char *const narrow[] = {"a=1:2", "a=1:2", "a=2:4"};
    GPtrArray *lists[3];
    for (int i = 0; i < 3; i++)
        lists[i] = generator_spaces(generator, shape, device, narrow[i], FALSE, &error);
    cr_assert_neq(lists[0]->pdata[0], lists[2]->pdata[0]);
    cr_assert_eq(lists[0]->pdata[0], lists[1]->pdata[0]);
    g_ptr_array_unref(lists[0]);
    g_ptr_array_unref(lists[2]);
    cr_assert_eq(((Space *)lists[1]->pdata[0])->point_count, 6);
    g_ptr_array_unref(lists[1]);
}

Test(generator, narrows_spaces_or_says_why_it_cannot) {
    g_autoptr(GPtrArray) spaces =
        generator_spaces(generator, shape, device, "a=4:8,isa=avx2:scalar", FALSE, &error);
    cr_assert_eq(spaces->len, 2);
    cr_assert_eq(((Space *)spaces->pdata[1])->point_count, 3);
    const char *cases[][2] = {{"a=8,b=3", "no point meets `a * b <= 8`"},
                              {"a=3", "a takes 1, 2, 4, 8"},
                              {"c=1", "unknown parameter 'c'"},
                              {"isa=avx512", "isa takes avx2, scalar"},
                              {"template=x", "unknown template 'x'"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_error(generator_spaces(generator, shape, device, cases[i][0], FALSE, &error),
                     cases[i][1]);
}

Test(generator, ships_the_core_set_in_the_text) {
    json_object_set_new(device, "core_sets", json_pack("[ss]", "0xf0", "0xff"));
    g_autoptr(Variant) variant = expand("");
    cr_assert(strstr(variant->text, "tuned_use_cores(call->ctx, 0xf0u)"));
}

Test(generator, has_a_default_for_each_vocabulary_and_choice) {
    write_file("my öps/demo/simd/loop.c.in", ENTRY);
    const Op *op = generator_op(generator, "demo", &error);
    json_auto_t *refused = json_object();
    const struct {
        const char *arch, *features;
        guint defaults; /* of scalar and each other vocabulary, in two modes */
    } processors[] = {{"x86_64", "avx2 fma f16c avx512f avx512bw avx512dq avx512vl", 6},
                      {"aarch64", "neon", 4}};
    for (size_t i = 0; i < G_N_ELEMENTS(processors); i++) {
        json_auto_t *facts =
            json_pack("{sssss[]}", "backend", "simd", "arch", processors[i].arch, "features");
        g_auto(GStrv) features = g_strsplit(processors[i].features, " ", -1);
        for (char **feature = features; *feature; feature++)
            json_array_append_new(json_object_get(facts, "features"), json_string(*feature));
        g_autoptr(GPtrArray) defaults =
            generator_own_defaults(generator, op, facts, refused, &error);
        cr_assert_eq(defaults->len, processors[i].defaults);
        cr_assert_str_eq(((Default *)defaults->pdata[0])->variant->arch, processors[i].arch);
        cr_assert_null(((Default *)defaults->pdata[defaults->len - 1])->variant->arch);
    }
}
