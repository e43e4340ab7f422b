/* Picks the subcommand and turns its failure into a message and an exit code. */
#include "tuner/terminal/cli.h"
#include "tuner/workload/op_files.h"

#include <locale.h>
#include <stdio.h>

static const Command *find_command(const char *name) {
    for (const Command *const *command = cli_commands; *command; command++)
        if (g_str_equal((*command)->name, name))
            return *command;
    return NULL;
}

static void print_help(FILE *stream) {
    fputs("Generate, verify and time kernel variants, and bake the winners into a C header.\n\n"
          "Usage:\n  tune --target TARGET [OP...] [OPTION...]\n  tune COMMAND [OPTION...]\n\n"
          "Commands:\n",
          stream);
    for (const Command *const *command = cli_commands; *command; command++)
        if ((*command)->summary)
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`tune COMMAND --help` lists a command's options; `tune tune --help` those of "
          "tuning.\n",
          stream);
}

int main(int argc, char **argv) {
    /* Only the character set: numbers keep their decimal point in C, JSON and CSV. */
    setlocale(LC_CTYPE, "");
    if (argc == 3 && g_str_equal(argv[1], "help") && find_command(argv[2])) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (argc < 2 || g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h") ||
        g_str_equal(argv[1], "help")) {
        print_help(argc < 2 ? stderr : stdout);
        return argc < 2 ? 2 : 0;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("tune " TUNE_VERSION);
        return 0;
    }

    const Command *command = find_command(argv[1]);
    g_autofree char *name = g_strconcat("tune", command ? " " : NULL, argv[1], NULL);
    g_set_prgname(name);
    if (command) {
        argv[1] = argv[0];
        argc--, argv++;
    } else {
        command = find_command("tune");
    }

    generator_read_files_with(op_file_read);
    g_autoptr(GError) error = NULL;
    if (command->run(command, argc, argv, &error))
        return 0;
    fprintf(stderr, "error: %s\n", error->message);
    return error->domain == G_OPTION_ERROR ? 2 : 1;
}
