/* Reads a JSON file as people save it: with a byte-order mark or not, and gzipped or not. */
#ifndef TUNER_FORMATS_JSON_FILE_H
#define TUNER_FORMATS_JSON_FILE_H

#include <glib.h>
#include <jansson.h>

/* The path "-" is stdin. */
json_t *json_file_read(const char *path, GError **error);

#endif
