/* Reads what stats_json.h writes. */
#pragma once

#include "load/result/result.h"
#include "load/util/json_reader.h"

/* Into zeroes. */
void per_op_stats_read(struct json_reader *reader, const json_t *json,
                       struct period_stats *figures);

/* Of a phase or a journey. */
void stanzas_read(struct json_reader *reader, const json_t *json, struct op_stats *stats);

/* For figures whose statistics are already the sum of their parts: reads the times and the target,
 * and checks the sum. */
void period_stats_read_frame(struct json_reader *reader, const json_t *json,
                             struct period_stats *figures);

/* Returns the total of the counts. No bucket may lie outside the two values. */
uint64_t buckets_read(struct json_reader *reader, const json_t *list, struct counts *buckets,
                      unsigned (*bucket_of)(uint64_t), uint64_t least_ns, uint64_t most_ns);
