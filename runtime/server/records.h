/* The records that travel in messages, to and from JSON. */
#ifndef RUNTIME_SERVER_RECORDS_H
#define RUNTIME_SERVER_RECORDS_H

#include "runtime/machine/json.h"
#include "runtime/measure/request.h"

Machine machine_from_json(const json_t *json);
json_t *machine_to_json(Machine machine);

/* What is missing is "" or 0, even from NULL. */
Facts facts_from_json(json_t *json);

Listing listing_from_json(const json_t *json);
json_t *listing_to_json(const Listing *listing); /* of OpenCL devices */

Sensors sensors_from_json(const json_t *json);
json_t *sensors_to_json(Sensors sensors);

RunnerRequest *request_from_json(const json_t *json);
void request_free(RunnerRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunnerRequest, request_free)

/* NULL gives an ok verdict with nothing measured. */
RunnerReply *reply_from_json(const json_t *json);
json_t *reply_to_json(const RunnerReply *reply);
void reply_free(RunnerReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunnerReply, reply_free)

#endif
