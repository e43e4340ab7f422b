#include "tuner/formats/json_file.h"

#include "db/exchange.h"
#include "tuner/terminal/cli.h"

json_t *json_file_read(const char *path, GError **error) {
    g_autoptr(GBufferedInputStream) stream = exchange_open(path, error);
    g_autoptr(GString) text = stream ? exchange_text(G_INPUT_STREAM(stream), path, error) : NULL;
    if (!text)
        return NULL;
    json_error_t syntax;
    json_t *file = json_loadb(text->str, text->len, 0, &syntax);
    if (!file)
        cli_failure(error, "%s:%d: not JSON (%s)", path, syntax.line, syntax.text);
    return file;
}
