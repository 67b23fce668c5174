/* The field table: names, types, units and descriptions of a device's properties. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A GPU whose `age_ms` reaches this is `unknown`. */
enum { SAMPLE_LIFETIME_MS = 2000 };

enum field_type {
    TYPE_BOOL,
    TYPE_INT,
    TYPE_FLOAT,
    TYPE_STRING,
    TYPE_INTS,
    TYPE_STRINGS,
    TYPE_MAP, /* string to string */
    TYPE_PROCESSES,
    TYPE_LEASES,
};

enum field_unit {
    UNIT_NONE,
    UNIT_BITS,
    UNIT_BYTES,
    UNIT_BYTES_PER_S,
    UNIT_CELSIUS,
    UNIT_FLOPS,
    UNIT_JOULES,
    UNIT_KHZ,
    UNIT_MS,
    UNIT_PERCENT,
    UNIT_WATTS,
};

enum field_group {
    GROUP_IDENTITY,
    GROUP_CAPABILITY,
    GROUP_LIVE,
    GROUP_LINKS,
    GROUP_HEALTH,
    GROUP_VERDICT,
};

/* Who reports the field: the monitor, the worker, either (the monitor first), or the daemon. */
enum field_source { SOURCE_NVML, SOURCE_CUDA, SOURCE_EITHER, SOURCE_DERIVED };

enum field_metric { METRIC_NONE, METRIC_GAUGE, METRIC_COUNTER };

enum field_id {
#define FIELD(name, ...) FIELD_##name,
#include "proto/fields.def"
#undef FIELD
    FIELD_COUNT
};

struct field {
    const char *name;
    enum field_type type;
    enum field_unit unit;
    enum field_group group;
    enum field_source source;
    enum field_metric metric;
    const char *description;
};

extern const struct field fields[FIELD_COUNT];

/* The field of exactly this name, or NULL. Its id is its place in `fields`. */
const struct field *field_find(const char *name);

/* The name of the field that a mistyped `name` most resembles, or NULL. */
const char *field_nearest(const char *name);

/* Whether `value` is a number that something could measure. The largest doubles are not: rounded
 * for a message, they overflow, and the reader rejects the whole message. */
bool is_measurement(const json_t *value);

/* Whether `value` has the field's type. Null suits every field. */
bool field_accepts(const struct field *field, const json_t *value);

/* The field's type in Varlink's notation, such as "[]int". */
const char *field_type_name(const struct field *field);

const char *field_group_name(enum field_group group);
