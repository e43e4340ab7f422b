/* Tuning through a real sshd, which each test starts on loopback with keys of its own. */
#include "tests/support/session.h"

#include <arpa/inet.h>
#include <sys/wait.h>

#define OP "twice" SOUND

static GPid server;

static int free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(bind(probe, (struct sockaddr *)&address, size), 0);
    cr_assert_eq(getsockname(probe, (struct sockaddr *)&address, &size), 0);
    close(probe);
    return ntohs(address.sin_port);
}

static void start_server(void) {
    write_file("sshd.log", "");
    server = shell_start("/usr/sbin/sshd -D -f \"$PWD/sshd_config\" -E \"$PWD/sshd.log\"");
    shell_await("grep -q 'Server listening' sshd.log");
}

/* The sessions too, as a reboot would. */
static void stop_server(void) {
    outcome_free(shell("children() { for p in $(cat /proc/$1/task/$1/children); do "
                       "grep -q ^sshd /proc/$p/comm && echo $p $(children $p); done; }; "
                       "kill -9 $(children %d) %d",
                       server, server));
    waitpid(server, NULL, 0);
}

static void enter(void) {
    scratch_enter();
    shell_ok("\"$TUNE_SOURCE/tests/support/loopback-board\" %d \"$TUNE_BUILD\" && rm board-cc",
             free_port());
    /* The board's compiler counts its calls, and stalls on the one that ./stall-at names. */
    write_file("board-cc", "#!/bin/sh\nhere=$(dirname \"$0\"); echo >>\"$here/calls\"\n"
                           "[ $(wc -l <\"$here/calls\") -ge $(cat \"$here/stall-at\") ] &&\n"
                           "    mkdir \"$here/stalled\" 2>/dev/null && sleep 100\n"
                           "exec cc \"$@\"\n");
    shell_ok("chmod +x board-cc; echo 1000 > stall-at");
    g_setenv("TUNE_SSH", "ssh -F ssh_config", TRUE);
    start_server();
}

static void leave(void) {
    stop_server();
    scratch_leave();
}

TestSuite(remote, .init = enter, .fini = leave);

Test(remote, a_run_waits_out_a_reboot_and_bakes) {
    write_file("stall-at", "6");
    const GPid run = shell_start("tune --target cpu " OP
                                 " --shape n=300 --shape n=500 --host board --db t.db >out 2>err");
    shell_await("[ -e stalled ]");
    cr_assert_str_neq(shell_ok("tune sql --db t.db --csv 'select count(*) from results' | tail -1"),
                      "0");
    stop_server();
    shell_await("grep -qs 'trying again' err t.db.log");
    start_server();
    int status;
    waitpid(run, &status, 0);
    cr_assert_eq(status, 0, "%s", shell_ok("cat err"));

    cr_assert_str_eq(
        shell_ok("tune sql --db t.db --csv \"select (select count(*) from winners), "
                 "count(*) from results where status not in ('ok', 'slow')\" | tail -1"),
        "2,0");
    shell_ok("tune bake --db t.db -o tuned.h " OP
             " && cc -fsyntax-only -DTUNED_IMPLEMENTATION -x c tuned.h");
    shell_await("[ -z \"$(ls board-tmp)\" ]");
}

Test(remote, a_board_needs_no_compiler_of_its_own) {
    shell_ok("rm board-cc");
    shell_fails(1, "cannot use the C compiler", "tune check --target cpu " OP " --host board");
    shell_ok("tune check --target cpu " OP " --host board --cc cc");
    cr_assert(strstr(shell_ok("tune targets --host board"), "cpu"));
    cr_assert(strstr(shell_ok("tune doctor --host board --cc cc"), "cpu is"));
}

Test(remote, names_and_paths_are_never_code) {
    shell_ok("ln -s \"$TUNE_BUILD/tune\" 'my tune;$(touch ran)'");
    shell_ok("tune targets --host board --worker \"'$PWD/my tune;\\$(touch ran)'\"");
    shell_fails(2, "is not a host", "tune targets --host '-oProxyCommand=touch ran'");
    shell_fails(2, "is not a host", "tune targets --host 'board;touch ran'");
    shell_fails(2, "is not a host", "tune targets --host '$(touch ran)@board'");
    shell_ok("[ ! -e ran ]");
}

Test(remote, what_is_wrong_with_a_host_is_said_at_once) {
    shell_fails(1, "Install tune there", "tune targets --host board --worker no-such-tune");
    shell_fails(1, "the worker on board is tune 0.0.1",
                "tune targets --host board --worker 'sh -c \"echo tune worker 0.0.1\"'");
    shell_ok("echo \"board $(cat user.pub)\" > known_hosts");
    shell_fails(1, "Host key verification failed", "tune targets --host board");
}
