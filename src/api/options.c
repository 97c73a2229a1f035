/* A context's options, by the names that the command gives them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/objects.h"
#include "base/suggest.h"

typedef enum {
    TAKES_FLAG,
    TAKES_TEXT,
    TAKES_COUNT,
    TAKES_INDEX,
    TAKES_SIZE,
    TAKES_SECONDS,
    TAKES_BACKEND
} value_type_t;

typedef struct {
    const char *name;
    value_type_t type;
    size_t offset; /* in run_options_t */
    int64_t most;  /* of a count */
} context_option_t;

#define OPTION(option_name, value_type, member, ...)                                            \
    {                                                                                           \
        .name = (option_name), .type = (value_type), .offset = offsetof(run_options_t, member), \
        __VA_ARGS__                                                                             \
    }

static const context_option_t context_options[] = {
    OPTION("backend", TAKES_BACKEND, backend),
    OPTION("threads", TAKES_COUNT, threads, .most = 4096),
    OPTION("buffers", TAKES_COUNT, buffers, .most = 4096),
    OPTION("streams", TAKES_COUNT, streams, .most = 1024),
    OPTION("batch", TAKES_COUNT, batch, .most = INT64_C(1) << 48),
    OPTION("host-memory", TAKES_SIZE, host_memory),
    OPTION("device-memory", TAKES_SIZE, device_memory),
    OPTION("overwrite", TAKES_FLAG, overwrite),
    OPTION("resume", TAKES_FLAG, resume),
    OPTION("shards", TAKES_FLAG, shards),
    OPTION("no-sync", TAKES_FLAG, no_sync),
    OPTION("follow", TAKES_SECONDS, follow),
    OPTION("snapshot", TAKES_TEXT, snapshot),
    OPTION("rank-timeout", TAKES_SECONDS, rank_timeout),
    OPTION("json", TAKES_FLAG, json),
    OPTION("report", TAKES_TEXT, report),
    OPTION("trace", TAKES_TEXT, trace),
    OPTION("gpu", TAKES_INDEX, device, .most = 1023),
    /* The command sets these three itself. */
    OPTION("bind-cores", TAKES_FLAG, binds_cores),
    OPTION("command", TAKES_TEXT, command),
    OPTION("max-elements", TAKES_COUNT, consumer.most_elements, .most = INT64_MAX),
};

void replace_string(char **string, const char *value)
{
    char *copy = value ? mem_string(value) : NULL;
    free(*string);
    *string = copy;
}

static status_t parse_flag(const char *name, const char *text, bool *flag, diag_t *diag)
{
    if (text && strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return REFUSE(diag, "--%s is true or false, not '%s'", name, text);
    *flag = text && strcasecmp(text, "true") == 0;
    return STATUS_OK;
}

static status_t parse_count(const context_option_t *option, const char *text, int64_t *count,
                            diag_t *diag)
{
    char *end = NULL;
    errno = 0;
    const int64_t number = text ? strtoll(text, &end, 10) : 0;
    const int least = option->type == TAKES_INDEX ? 0 : 1;
    if (text && (errno || *end || end == text || number < least || number > option->most))
        return REFUSE(diag, "--%s takes a whole number from %d to %" PRId64 ", not '%s'",
                      option->name, least, option->most, text);
    *count = text ? number + 1 - least : 0;
    return STATUS_OK;
}

/* 512M, 1.5G, 8GiB or 8GB: all powers of 1024. */
static status_t parse_size(const char *name, const char *text, int64_t *size, diag_t *diag)
{
    static const char units[] = "KMGT";
    if (!text) {
        *size = 0;
        return STATUS_OK;
    }
    char *end = NULL;
    double bytes = strtod(text, &end);
    const bool is_decimal = text + strspn(text, "0123456789.eE+") >= end;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end += strcasecmp(end + 1, "i") == 0 || strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    if (!is_decimal || (*end && strcasecmp(end, "B") != 0) || bytes < 1 || bytes > 0x1p60)
        return REFUSE(diag, "--%s takes a size such as 512M or 8G, not '%s'", name, text);
    *size = (int64_t)bytes;
    return STATUS_OK;
}

static status_t parse_seconds(const char *name, const char *text, double *seconds, diag_t *diag)
{
    char *end = NULL;
    const double number = text ? strtod(text, &end) : 0;
    if (text && (*end || !(number > 0)))
        return REFUSE(diag, "--%s takes a positive number of seconds, not '%s'", name, text);
    *seconds = number;
    return STATUS_OK;
}

static status_t parse_backend(const char *text, backend_choice_t *backend, diag_t *diag)
{
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(text ? text : "auto", names[i]) == 0) {
            *backend = (backend_choice_t)i;
            return STATUS_OK;
        }
    }
    return REFUSE(diag, "--backend is auto, cuda or cpu, not '%s'", text);
}

static status_t store(run_options_t *options, const context_option_t *option, const char *value,
                      diag_t *diag)
{
    void *member = (char *)options + option->offset;
    switch (option->type) {
    case TAKES_FLAG:
        return parse_flag(option->name, value, member, diag);
    case TAKES_COUNT:
    case TAKES_INDEX:
        return parse_count(option, value, member, diag);
    case TAKES_SIZE:
        return parse_size(option->name, value, member, diag);
    case TAKES_SECONDS:
        return parse_seconds(option->name, value, member, diag);
    case TAKES_BACKEND:
        return parse_backend(value, member, diag);
    case TAKES_TEXT:
        replace_string(member, value);
        break;
    }
    return STATUS_OK;
}

static status_t set_option(run_options_t *options, const char *name, const char *value,
                           diag_t *diag)
{
    TRY(REQUIRE(name, diag));
    suggestion_t suggestion = {.word = name};
    for (int64_t i = 0; i < COUNT_OF(context_options); i++) {
        if (strcmp(context_options[i].name, name) == 0)
            return store(options, &context_options[i], value, diag);
        suggestion_offer(&suggestion, context_options[i].name);
    }
    return REFUSE(diag, "a context has no option '%s'%s", name,
                  suggestion_format(&suggestion).chars);
}

h5mill_status h5mill_set_option(h5mill_context *context, const char *name, const char *value)
{
    return call_end(context, set_option(&context->options, name, value, call_begin(context)));
}

void options_free(run_options_t *options)
{
    free(options->report);
    free(options->trace);
    free(options->snapshot);
    free(options->command);
}
