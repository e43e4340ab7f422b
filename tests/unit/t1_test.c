/* The Python expressions of T1 problems. Python 3 gave the expected values. */
#include "generator/generator.h"

#include <criterion/criterion.h>

static Generator *generator;

static void start(void) {
    generator = generator_new(NULL, NULL);
}

static void stop(void) {
    generator_free(generator);
}

TestSuite(t1, .init = start, .fini = stop);

Test(t1, values_are_pythons) {
    const char *const cases[][2] = {
        {"[1, 2, 4] + list(range(32, 96+1, 32))", "[1, 2, 4, 32, 64, 96]"},
        {"[2**i for i in range(0, 4)]", "[1, 2, 4, 8]"},
        {"[i*j for i in (1, 3) for j in range(3, 0, -1) if i != j]", "[3, 2, 6, 3]"},
        {"sorted({8, 2, 8, 4})[-2:] * 2", "[4, 8, 4, 8]"},
        {"[-7 // 2, -7 % 3, 7 / 2, -2**2, 2**-1, 2**3**2, 3**39]",
         "[-4, 2, 3.5, -4, 0.5, 512, 4052555153018976267]"},
        {"[-9 >> 1, 1 << 2 + 1, 6 ^ 3 | 8, ~5, 0x1f, 0b11, 1_000, 1e3]",
         "[-5, 8, 13, -6, 31, 3, 1000, 1000.0]"},
        {"[round(2.5), round(3.5), int(-2.7), math.ceil(7 / 2), math.log2(8)]",
         "[2, 4, -2, 4, 3.0]"},
        {"[0 or 5, 2 and 3, 0 and 1 / 0, True + True, 1 if '' else 2]", "[5, 3, 0, 2, 2]"},
        {"[1 < 2 < 2, 3 > 2 == 2, 2 not in [1, 3], not 1 == 2, [1] == [1.0]]",
         "[false, true, true, true, true]"},
        {"['a' + \"b\", 'it\\'s', max(3, 9, 4), min([5, 2]), sum(range(4)), len([])]",
         "[\"ab\", \"it's\", 9, 2, 6, 0]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        json_auto_t *expected = json_loads(cases[i][1], 0, NULL);
        json_auto_t *value = generator_call(generator, "expression", "evaluate",
                                            json_pack("[s{}s]", cases[i][0], "test"), &error);
        cr_assert(value, "%s", error->message);
        g_autofree char *text = json_dumps(value, 0);
        cr_expect(json_equal(value, expected), "%s gives %s", cases[i][0], text);
    }
}

/* The sentence about a space with this condition, or the error. */
static char *describe(const char *condition) {
    g_autoptr(GError) error = NULL;
    json_t *arguments = json_pack("[{s{s[{ss ss}{ss ss}{ss ss}] s[{ss}]}}]", "ConfigurationSpace",
                                  "TuningParameters", "Name", "a", "Values", "[-3, 0, 1, 4]",
                                  "Name", "b", "Values", "[0, 2, 3]", "Name", "type", "Values",
                                  "['half', 'float']", "Conditions", "Expression", condition);
    json_auto_t *sentence = generator_call(generator, "t1", "describe", arguments, &error);
    return g_strdup(sentence ? json_string_value(sentence) : error->message);
}

Test(t1, conditions_keep_the_points_where_python_finds_them_true) {
    const struct {
        const char *condition;
        int count;
    } cases[] = {
        {"a and b", 12},
        {"not a or b == 2", 12},
        {"a % b == 0", 8},
        {"b == 0 or a % b == 0", 16},
        {"a / 2 == a // 2", 12},
        {"0 < a * b <= 6", 4},
        {"(a > 0) + (b > 0) == 1", 12},
        {"(a or b) == 2", 2},
        {"a == (4 if b else 1)", 6},
        {"a in (b, -3)", 8},
        {"a >> 1 == -2", 6},
        {"all(a != i for i in range(2))", 12},
        {"type == 'half' or a & 1", 18},
        {"round(a / 2) == 0", 12},
        {"math.log2(a) == b", 4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *said = describe(cases[i].condition);
        g_autofree char *count = g_strdup_printf(": %d of 24 points", cases[i].count);
        cr_expect(strstr(said, count), "%s: %s", cases[i].condition, said);
    }
}

Test(t1, what_is_no_plain_expression_is_refused_with_its_cause) {
    g_autofree char *deep = g_strnfill(500, '(');
    const char *const cases[][2] = {
        {"a > 1 && b > 1", "Conditions[0].Expression: 'a > 1 && b > 1': '&&' is unexpected at "
                           "column 7; Python spells it and"},
        {"__import__('os')", "'__import__' is none of the functions"},
        {"os.exit(3)", "'.' is unexpected"},
        {"a ~= 1", "'~' is unexpected"},
        {"lambda p: True", "'lambda' is unexpected"},
        {"c > 1", "the name 'c' is unknown"},
        {"type * 2", "a string stands where a number must"},
        {"a <", "ends too soon"},
        {"a > 2 ** 64", "too large"},
        {"a in range(10 ** 12)", "over 65536 items"},
        {"any(0 for i in range(9999) for j in range(9999) if 0)", "takes too long"},
        {"a > 4", "no point is left after the condition `a > 4`"},
        {"type == '\") or os.exit(3) or (\"'", "no point is left"},
        {deep, "nested too deeply"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *said = describe(cases[i][0]);
        cr_expect(strstr(said, cases[i][1]), "%s", said);
    }
}
