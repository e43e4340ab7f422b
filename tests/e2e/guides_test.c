/* The manual: its guides do what they say, and its links lead somewhere. */
#include "tests/support/board.h"
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(guides, .init = toy_enter, .fini = toy_leave);

static char *read_page(const char *path) {
    char *text;
    cr_assert(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return text;
}

static char *replace_all(const char *text, const char *pattern, const char *with) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, with, 0, NULL);
}

/* Measurements, and the columns' widths that follow from them, differ in every run. */
static char *without_measurements(const char *text) {
    g_autofree char *masked =
        replace_all(text, "\\b(\\d[\\d.]* ?([num]?s|KiB)\\b|\\d+\\.\\d+(e-\\d+)?)", "#");
    return replace_all(masked, " +", " ");
}

/* In `shown`, "..." stands for any text. */
static void expect_line(const char *printed, const char *shown) {
    g_autofree char *text = without_measurements(printed), *line = without_measurements(shown);
    g_autofree char *literal = g_regex_escape_string(g_strstrip(line), -1);
    g_autofree char *pattern = replace_all(literal, "(\\\\\\.){3}", ".*");
    cr_expect(g_regex_match_simple(pattern, text, 0, 0), "\"%s\" is not in:\n%s", shown, printed);
}

/* Runs each `sh` block, and looks in what it printed for each line of the `text` block after it.
 * Returns the number of those lines. */
static int follow_guide(const char *name) {
    g_autofree char *path = g_strdup_printf(TUNE_SOURCE_DIR "/docs/guide/%s.md", name);
    g_autofree char *page = read_page(path);
    g_auto(GStrv) parts = g_strsplit(page, "```", -1);
    g_setenv("EXAMPLES", TUNE_SOURCE_DIR "/docs/examples/ops", TRUE);
    const char *printed = "";
    int found = 0;
    for (char **part = parts; *part; part++) {
        if (g_str_has_prefix(*part, "sh\n")) {
            write_file("step.sh", *part + strlen("sh\n"));
            printed = shell_ok("sh -e step.sh > said 2>&1 || { cat said >&2; exit 1; }; cat said");
        } else if (g_str_has_prefix(*part, "text\n")) {
            g_auto(GStrv) lines = g_strsplit(g_strchomp(*part), "\n", -1);
            for (char **line = lines + 1; *line; line++, found++)
                expect_line(printed, *line);
        }
    }
    return found;
}

Test(guides, first_header) {
    cr_assert_geq(follow_guide("first-header"), 6);
}

Test(guides, querying) {
    cr_assert_geq(follow_guide("querying"), 6);
}

Test(guides, add_a_target) {
    cr_assert_geq(follow_guide("add-a-target"), 2);
}

Test(guides, rk3588_on_a_mock_board) {
    board_create();
    toy_use_mali("g13p0", "");
    cr_assert_geq(follow_guide("rk3588"), 6);
}

Test(guides, other_tuners) {
    cr_assert_geq(follow_guide("other-tuners"), 4);
}

Test(guides, own_kernel) {
    cr_assert_geq(follow_guide("own-kernel"), 6);

    /* The floats 1, 2 and 3. The default alpha is 0.5. */
    shell_ok("printf '\\223NUMPY\\1\\0\\166\\0%%-117s\\n\\0\\0\\200?\\0\\0\\0@\\0\\0@@' "
             "\"{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }\" > x.npy && "
             "tune run --templates poly poly --target cpu x.npy -o y.npy");
    cr_assert_str_eq(shell_ok("tail -c 12 y.npy | od -An -f | xargs"), "1.5 4 7.5");
    shell_ok("tune bake --templates . -o all.h poly transpose && ! grep '#line' all.h && "
             "g++ -std=c++17 -Wall -Wextra -Wshadow -Werror -fsyntax-only -DTUNED_IMPLEMENTATION "
             "-xc++ all.h");
}

static gboolean has_anchor(const char *path, const char *anchor) {
    g_autofree char *page = read_page(path), *lower = g_ascii_strdown(page, -1);
    g_autofree char *words = replace_all(lower, "[^\\w\n #-]", "");
    g_autofree char *heading = g_strconcat("#-", anchor, "\n", NULL);
    return strstr(g_strdelimit(words, " ", '-'), heading) != NULL;
}

static void expect_links_resolve(const char *path) {
    g_autofree char *page = read_page(path), *folder = g_path_get_dirname(path);
    g_autoptr(GRegex) link = g_regex_new("\\]\\(([^:#)]*)#?([^:)]*)\\)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(link, page, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *file = g_match_info_fetch(match, 1);
        g_autofree char *anchor = g_match_info_fetch(match, 2);
        g_autofree char *target = *file ? g_build_filename(folder, file, NULL) : g_strdup(path);
        cr_expect(g_file_test(target, G_FILE_TEST_EXISTS) &&
                      (!*anchor || has_anchor(target, anchor)),
                  "%s links to %s#%s", path, file, anchor);
    }
}

Test(guides, relative_links_resolve) {
    g_auto(GStrv) pages = g_strsplit(
        shell_ok("find \"$TUNE_SOURCE\"/*.md \"$TUNE_SOURCE/docs\" -name '*.md'"), "\n", -1);
    cr_assert_geq(g_strv_length(pages), 20);
    for (char **page = pages; *page; page++)
        expect_links_resolve(*page);
}
