/* Stored texts: whole, and as the differences that schema 2 kept. */
#include "db/sql.h"
#include "tests/support/process.h"
#include "tests/support/sample_store.h"

#include <criterion/criterion.h>

TestSuite(source, .init = scratch_enter, .fini = scratch_leave);

static void append_noise(GString *text, GRand *random, int count) {
    static const char *const odd[] = {"\n",   "\n", "\r\n",   "\"",     "\\",
                                      "\x01", "\t", "\u00e9", "\u00e8", "\U0001F600"};
    for (int i = 0; i < count; i++)
        if (g_rand_int_range(random, 0, 20))
            g_string_append_c(text, (char)g_rand_int_range(random, ' ', 127));
        else
            g_string_append(text, odd[g_rand_int_range(random, 0, G_N_ELEMENTS(odd))]);
}

/* Texts of one family have the same stretches, with others of their own in between. */
static char *member_of(guint32 family, guint32 member) {
    g_autoptr(GRand) shared = g_rand_new_with_seed(family);
    g_autoptr(GRand) own = g_rand_new_with_seed(member);
    GString *text = g_string_new(NULL);
    for (int stretch = 0; stretch < 20; stretch++) {
        append_noise(text, own, g_rand_int_range(own, 0, 3));
        g_string_append_c(text, '\n');
        for (int line = 0; line < 8; line++)
            g_string_append_printf(text, "    const float x%08x = load(y%08x + z%08x);\n",
                                   g_rand_int(shared), g_rand_int(shared), g_rand_int(shared));
        append_noise(text, shared, 40);
    }
    append_noise(text, own, g_rand_int_range(own, 0, 3));
    return g_string_free(text, FALSE);
}

static StoreId add(Store *store, guint32 family, guint32 member) {
    g_autofree char *text = member_of(family, member);
    StoreId id;
    cr_assert(source_add(store, text, &id, NULL));
    return id;
}

static void expect_member(Store *store, guint32 family, guint32 member) {
    g_autofree char *text = member_of(family, member);
    g_autofree char *stored = source_text(store, sql_text_id(text), NULL);
    cr_assert(stored && g_str_equal(stored, text), "member %u of family %u", member, family);
}

Test(source, every_text_comes_back) {
    g_autoptr(Store) store = store_open("a.db", STORE_WRITE, NULL);
    cr_assert(store_begin(store, NULL));
    for (guint32 member = 0; member < 150; member++)
        add(store, member % 5, member);
    cr_assert(store_end(store, TRUE, NULL));
    for (guint32 member = 0; member < 150; member++)
        expect_member(store, member % 5, member);

    g_autofree char *text = member_of(4, 149);
    write_file("expected", text);
    shell_ok("sqlite3 a.db \"SELECT writefile('got', text) FROM source_text WHERE id = %lld\" && "
             "cmp got expected",
             (long long)sql_text_id(text));
}

Test(source, a_run_keeps_the_text_of_its_winner_and_default_alone) {
    shell_ok("tune --target cpu reduce --shape n=64 --evals 6");
    const char *shipped =
        "SELECT DISTINCT hash FROM variant WHERE id IN"
        " (SELECT variant FROM crowning UNION SELECT variant FROM label) ORDER BY 1";
    cr_expect_str_neq(sample_query("results/tune.db", shipped), "");
    cr_expect_str_eq(
        sample_query("results/tune.db", "SELECT DISTINCT variant FROM sources ORDER BY 1"),
        sample_query("results/tune.db", shipped));
}

/* Stores a member as pieces: the first line that it shares with the base, and the text around. */
static void add_differences(Store *store, guint32 base, guint32 member) {
    g_autofree char *whole = member_of(1, base), *text = member_of(1, member);
    const char *theirs = strstr(whole, "const float"), *ours = strstr(text, "const float");
    const int length = (int)strcspn(ours, "\n");
    json_auto_t *pieces = json_pack("[s%[ii]s]", text, (size_t)(ours - text), (int)(theirs - whole),
                                    length, ours + length);
    cr_assert(sql_run(store, NULL, "INSERT INTO source VALUES (?, 0, CAST(? AS BLOB), ?)", "iji",
                      sql_text_id(text), pieces, sql_text_id(whole)));
}

static void fill(const char *db, guint32 base, guint32 second, guint32 third) {
    g_autoptr(Store) store = store_open(db, STORE_WRITE, NULL);
    add(store, 1, base);
    add_differences(store, base, second);
    add_differences(store, base, third);
}

Test(source, databases_that_chose_other_bases_merge) {
    fill("a.db", 1, 2, 3);
    fill("b.db", 2, 1, 4);
    shell_ok("tune merge a.db b.db --db ab.db && tune merge b.db a.db --db ba.db");
    for (int order = 0; order < 2; order++) {
        g_autoptr(Store) store = store_open(order ? "ab.db" : "ba.db", STORE_READ, NULL);
        for (guint32 member = 1; member <= 4; member++)
            expect_member(store, 1, member);
    }
}

Test(source, a_changed_text_in_a_merged_database_replaces_none) {
    fill("a.db", 1, 2, 3);
    fill("b.db", 2, 1, 4);
    shell_ok(
        "sqlite3 b.db \"UPDATE source SET size = 3, data = CAST('odd' AS BLOB) WHERE base IS NULL\""
        " && tune merge b.db --db a.db");
    g_autoptr(Store) store = store_open("a.db", STORE_READ, NULL);
    for (guint32 member = 1; member <= 3; member++)
        expect_member(store, 1, member);
}
