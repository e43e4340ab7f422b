/* tune bake --format python, with Debian's Python and without a network. */
#include "tests/support/process.h"

#include <criterion/criterion.h>

#define FIXTURES "\"$TUNE_SOURCE/tests/fixtures/python\""
#define BAKE "tune bake --untuned --format python --isa scalar "

TestSuite(python, .init = scratch_enter, .fini = scratch_leave);

Test(python, the_package_makes_a_wheel_that_serves_its_ops) {
    shell_ok(BAKE "knn gemm accrue --templates " FIXTURES "/accrue --only metric=l2,ip,tb=0 "
                  "--prefix fast -o 'my package'");
    shell_ok("export PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_CACHE_DIR=1 TUNED_PARTS=2 "
             "CFLAGS='-O0 -Wall -Wextra -Wshadow -Werror -ffast-math' && "
             "/usr/bin/python3 -m pip wheel --no-build-isolation './my package' >&2 && "
             "/usr/bin/python3 -m zipfile -e fast-*.whl site");
    shell_ok("test -f site/fast/py.typed && /usr/bin/python3 -m ast site/fast/__init__.pyi");
    cr_assert_str_eq(shell_ok("nm -Dj --defined-only site/fast/*.so"), "PyInit__binding");
    shell_ok("PYTHONPATH=site /usr/bin/python3 -B " FIXTURES "/use.py");
}

Test(python, a_prefix_must_be_a_name_that_python_can_import) {
    shell_fails(2, "--prefix class: Python has a use for that name", BAKE "reduce --prefix class");
    cr_assert_not(g_file_test("tuned-python", G_FILE_TEST_EXISTS));
}
