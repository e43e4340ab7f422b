/* Text in backticks, and the names that let a template loop on control lines. */
#include "tests/support/process.h"
#include "tests/support/session.h"

#include <criterion/criterion.h>

static void set_up(void) {
    scratch_enter();
    write_file("demo/op.lua",
               "return { summary = 'test', fields = { { name = 'n', default = 9 } },\n"
               "  tensors = { { name = 'y', role = 'out', type = 'f32', dims = { 'n' } } } }\n");
    write_file("demo/reference.c.in", "");
    write_file("demo/simd/loop.lua", "return { params = { a = { 2 } }, default = { a = 2 } }\n");
}

TestSuite(expander, .init = set_up, .fini = scratch_leave);

#define SHOW "tune show --templates demo demo --target cpu --params isa=scalar"

static void write_template(const char *text) {
    g_autofree char *whole =
        g_strconcat(text, "static int TUNED_V(run)(tuned_call *call);\n", NULL);
    write_file("demo/simd/loop.c.in", whole);
}

static void expect_expansion(const char *text, const char *expected) {
    write_template(text);
    expect_text(shell_ok(SHOW), expected);
}

static void expect_error(const char *text, const char *message) {
    write_template(text);
    shell_fails(1, message, SHOW);
}

Test(expander, backticks_insert_values_on_control_lines_and_in_values) {
    expect_expansion("% local sum = `sum${a}_${a / 2}`\n"
                     "${sum} = ${plus(`x[${plus('i', a)}] % ${a}`, 1)}; ${#``} ${`\"\\n' --`}\n",
                     "\nsum2_1 = x[i + 2] % 2 + 1; 0 \"\\n' --\n");
}

Test(expander, backticks_in_text_strings_and_comments_stay_as_they_are) {
    expect_expansion("% local one, two = \"\\\"`${a}\", '`' -- it's `odd\n"
                     "% local three = [=[]]`\n"
                     "%`]=] --[[ `\n"
                     "` is skipped\n"
                     "% ]]\n"
                     "/* `${a}` ` */ ${one} ${two} ${'`'} ${#three} ${`${a}`}\n",
                     "\n/* `2` ` */ \"`${a} ` ` 5 2\n");
}

Test(expander, mistakes_in_backticks_give_their_line) {
    expect_error("\n% local x = `a\n% local y = `b`\n", "loop.c.in:2: ` is not closed");
    expect_error("\n\n${plus(`a, 1)}\n", "loop.c.in:3: ` is not closed");
    expect_error("% local x = `${a`\n", "loop.c.in:1: ${ in backticks is not closed");
    expect_error("\n% local x = `${isa.nosuch}`\n", "loop.c.in:2: ${isa.nosuch} is nil");
}

Test(expander, each_takes_a_list_and_tree_a_pattern) {
    expect_expansion("${each({ 'a % 2', 7 }, '(#)')}; ${tree(3, 'x#', 'max($1, $2 % 2)')}\n",
                     "\n(a % 2), (7); max(max(x0, x1 % 2), x2 % 2)\n");
}

Test(expander, separated_ends_each_line_of_a_list) {
    expect_expansion("% for i, joint in separated(a, ' +', ';') do\n"
                     "x${i}${joint}\n"
                     "% end\n"
                     "% for name, comma in separated({ 'p', 'q' }, ',') do\n"
                     "${name}${comma}\n"
                     "% end\n",
                     "\nx0 +\nx1;\np,\nq\nstatic");
}

Test(expander, grid_goes_row_by_row_and_when_can_leave_no_line) {
    expect_expansion("% for i, j in grid(2, a) do\n"
                     "c${i}${j}${when(i == j, '!')}\n"
                     "    ${when(false, 'never')}\n"
                     "% end\n"
                     "% for _ in grid(2, 0) do\n"
                     "never\n"
                     "% end\n",
                     "\nc00!\nc01\nc10\nc11!\nstatic");
}

Test(expander, a_templates_own_names_come_before_the_expanders) {
    write_file("demo/simd/loop.lua",
               "return { params = { grid = { 5 } }, default = { grid = 5 } }\n");
    expect_expansion("grid ${grid}\n", "\ngrid 5\n");
}
