#include "load/plan/shard.h"

#include "base/clock.h"
#include "base/environment.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#define LATEST_SECOND UINT64_C(9999999999)

enum { MOST_SHARDS = 100000 };

struct launcher {
    const char *index, *count;
    const char *first, *step; /* of its indexes, where they are not 0 and 1 */
};

/* Innermost first: mpirun runs inside a Slurm job, and srun inside a task of an array. */
static const struct launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", .count = "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", .count = "PMI_SIZE"},
    {"PMIX_RANK", .count = "PMIX_SIZE"},
    {"SLURM_PROCID", .count = "SLURM_STEP_NUM_TASKS"},
    {"SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT", "SLURM_ARRAY_TASK_MIN",
     "SLURM_ARRAY_TASK_STEP"},
    {"SLURM_PROCID", .count = "SLURM_NTASKS"},
    {"JOB_COMPLETION_INDEX", .count = "JOB_COMPLETIONS"},
    {"JOB_COMPLETION_INDEX", .count = "JOB_COMPLETION_COUNT"},
};

/* Leaves `number` alone if the variable is not set. */
static int read_variable(const char *name, uint64_t *number, struct problem *problem)
{
    const char *value = name ? environment_get(name) : NULL;
    if (value && !slice_to_number(slice_of(value), number))
        return problem_set(problem, -EINVAL, "%s is \"%.40s\", not a number", name, value);
    return 0;
}

/* One that runs a single process says little, as it may stand inside one that runs several. */
static unsigned evidence(const struct launcher *launcher)
{
    const char *count = environment_get(launcher->count);
    if (!environment_get(launcher->index))
        return 0;
    if (!count)
        return strstr(launcher->index, "SLURM") ? 1 : 3; /* Slurm always gives a count */
    return strcmp(count, "1") == 0 ? 2 : 4;
}

/* `count` is 0 unless the user gave it. */
static int detect(uint64_t *index, uint64_t *count, struct problem *problem)
{
    const struct launcher *best = launchers;
    for (size_t i = 1; i < COUNT_OF(launchers); i++)
        if (evidence(&launchers[i]) > evidence(best))
            best = &launchers[i];
    if (!evidence(best))
        return problem_set(problem, -EINVAL,
                           "auto found no variable of a Kubernetes Indexed Job "
                           "(JOB_COMPLETION_INDEX), Slurm or MPI; give K/N");
    uint64_t first = 0, step = 1;
    TRY(read_variable(best->index, index, problem));
    TRY(read_variable(best->first, &first, problem));
    TRY(read_variable(best->step, &step, problem));
    *index = (*index - first) / MAX(step, 1);
    if (*count == 0 && !environment_get(best->count))
        return problem_set(problem, -EINVAL,
                           "%s is set, but not the number of shards: set %s, or give auto/N",
                           best->index, best->count);
    return *count ? 0 : read_variable(best->count, count, problem);
}

static VALUE_PARSER(parse_shard)
{
    struct slice total = slice_of(source->text), part = slice_split(&total, '/');
    bool is_auto = slice_equals(part, SLICE("auto"));
    uint64_t index = 0, count = 0;
    if (strcmp(source->text, "auto") != 0 && (!slice_to_number(total, &count) || count == 0 ||
                                              !(is_auto || slice_to_number(part, &index))))
        return value_refuse(source, "is not K/N, auto or auto/N");
    if (is_auto)
        TRY(detect(&index, &count, source->problem));
    if (index >= count || count > MOST_SHARDS)
        return problem_set(source->problem, -EINVAL,
                           "there is no shard %" PRIu64 " of %" PRIu64
                           ": K counts from 0 to N-1, and N is at most 100k",
                           index, count);
    *(struct shard *)into = (struct shard){(unsigned)index, (unsigned)count};
    return 0;
}

/* Reads the date, if there is one, and the time to the second. Returns what follows, or NULL. */
static const char *read_fields(const char *text, struct tm *fields)
{
    static const char *const forms[] = {"%FT%T", "%Ft%T", "%F %T", "%FT%R", "%F %R", "%T", "%R"};
    time_t now = time(NULL);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *rest = strptime(text, forms[i], localtime_r(&now, fields));
        if (rest && strchr(forms[i], 'R'))
            fields->tm_sec = 0;
        if (rest)
            return rest;
    }
    return NULL;
}

static uint64_t take_fraction_ns(const char **text)
{
    uint64_t fraction_ns = 0;
    if (**text == '.')
        for (uint64_t unit = SECOND / 10; isdigit((unsigned char)*++*text); unit /= 10)
            fraction_ns += unit * (uint64_t)(**text - '0');
    return fraction_ns;
}

/* With no zone the time is local. Returns -1 for a bad zone, or a day that its month lacks. */
static time_t seconds_of(struct tm fields, const char *zone)
{
    struct tm offset = {0};
    const char *rest = *zone ? strptime(strcmp(zone, "z") == 0 ? "Z" : zone, "%z", &offset) : zone;
    int day = fields.tm_mday;
    fields.tm_isdst = -1;
    time_t seconds = *zone ? timegm(&fields) - offset.tm_gmtoff : mktime(&fields);
    return rest && !*rest && fields.tm_mday == day ? seconds : -1;
}

static VALUE_PARSER(parse_moment)
{
    const char *text = source->text + (*source->text == '@');
    struct tm fields;
    const char *rest = read_fields(text, &fields);
    uint64_t seconds = 0, fraction_ns;
    if (rest) {
        fraction_ns = take_fraction_ns(&rest);
        seconds = (uint64_t)seconds_of(fields, rest);
    } else {
        rest = text + strspn(text, "0123456789");
        struct slice digits = {text, (size_t)(rest - text)};
        fraction_ns = take_fraction_ns(&rest);
        /* A short number is more likely a delay than a day before 2001. */
        if (*rest || digits.size < strlen("1000000000") || !slice_to_number(digits, &seconds))
            seconds = 0;
    }
    if (seconds == 0 || seconds > LATEST_SECOND)
        return value_refuse(source, "is not a time such as 2030-01-31T14:30:00Z, 14:30:00 or "
                                    "1896100200 (Unix seconds)");
    *(uint64_t *)into = seconds * SECOND + fraction_ns;
    return 0;
}

const struct value_type value_shard = {"K/N or `auto`", sizeof(struct shard), .parse = parse_shard};
const struct value_type value_moment = {"time", sizeof(uint64_t), .parse = parse_moment};

const char *shard_path(const char *path, unsigned index, struct arena *arena)
{
    static const char mark[] = "{shard}";
    if (!path)
        return NULL;
    TEXT(filled);
    for (const char *at; (at = strstr(path, mark)); path = at + strlen(mark))
        text_format(&filled, "%.*s%u", (int)(at - path), path, index);
    text_add(&filled, slice_of(path));
    return must(arena_string(arena, text_slice(&filled)));
}
