/* The dates of CF times, the periods that they lie in, and the times of dates. */
#include <stdlib.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "io/conventions/time_units.h"
#include "lang/functions.h"

#define OUT_OF_RANGE "a time is missing, or more than 100,000 years from its origin"

/* What is computed from a time. The last three count on from some distant origin. */
typedef enum {
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY_OF_YEAR,
    FIELD_DAY_OF_MONTH,
    FIELD_HOUR,
    FIELD_HOUR_NUMBER,
    FIELD_DAY_NUMBER,
    FIELD_MONTH_NUMBER, /* a multiple of 12 in January */
} date_field_t;

/* An input of times, with the units and the calendar of each of its parts. */
typedef struct {
    node_t *input;
    const parts_t *parts;
    time_units_t *units;
    int64_t *calendars;
} times_t;

static times_t read_times(evaluator_t *ev, node_t *input)
{
    if (source_part_count(input->source) == 0)
        refuse(ev, "an array in memory has no units attribute, so it is not a CF time");
    times_t times = {.input = input, .parts = parts_to_unpack(ev, input)};
    times.units = graph_allocate(ev->graph, times.parts->count, sizeof *times.units);
    times.calendars = graph_allocate(ev->graph, times.parts->count, sizeof *times.calendars);
    for (int64_t part = 0; part < times.parts->count; part++) {
        const cf_units_t *text = &times.parts->variable[part]->units;
        const source_part_t where = source_part(input->source, part);
        calendar_t calendar = CALENDAR_STANDARD;
        if (!calendar_parse(text->calendar, &calendar))
            refuse(ev, "%s:%s: unknown calendar '%s'", where.file, where.dataset, text->calendar);
        if (!*text->units)
            refuse(ev, "%s:%s has no units attribute, so it is not a CF time", where.file,
                   where.dataset);
        if (!time_units_parse(text->units, calendar, &times.units[part]))
            refuse(ev, "%s:%s: the units '%s' are not like 'days since 1970-01-01 00:00:00'%s",
                   where.file, where.dataset, text->units,
                   units_are_time(text->units)
                       ? ", with a date of its calendar and a unit of fixed length"
                       : "");
        times.calendars[part] = calendar;
    }
    return times;
}

/* A number that follows from each part's units, as an int64 or float64 node. */
static node_t *by_units(graph_t *graph, const times_t *times, dtype_t dtype,
                        int64_t (*number)(const time_units_t *units))
{
    int64_t *bits = graph_allocate(graph, times->parts->count, sizeof *bits);
    for (int64_t part = 0; part < times->parts->count; part++)
        bits[part] = bits_of_integer(dtype, number(&times->units[part]));
    return value_by_part(graph, times->input, dtype, bits);
}

static int64_t unit_nanoseconds(const time_units_t *units)
{
    return units->nanoseconds;
}

static int64_t microseconds_per_unit(const time_units_t *units)
{
    return max64(1, units->nanoseconds / 1000);
}

static int64_t units_per_microsecond(const time_units_t *units)
{
    return max64(1, 1000 / units->nanoseconds);
}

static int64_t days_per_unit(const time_units_t *units)
{
    return max64(1, units->nanoseconds / NANOSECONDS_A_DAY);
}

static int64_t units_per_day(const time_units_t *units)
{
    return max64(1, NANOSECONDS_A_DAY / units->nanoseconds);
}

static int64_t origin_day(const time_units_t *units)
{
    return units->day;
}

static int64_t origin_nanosecond(const time_units_t *units)
{
    return units->nanosecond;
}

static int64_t origin_microsecond(const time_units_t *units)
{
    return floor_div(units->nanosecond, 1000);
}

static int64_t origin_past_microsecond(const time_units_t *units)
{
    return units->nanosecond - 1000 * origin_microsecond(units);
}

/* As float64. Times are rounded to them, as in cftime, so that 0.9999999999999999 days is the next
 * day. Counts of nanoseconds mean what they say, and are rounded down. */
static node_t *whole_microseconds(graph_t *graph, const times_t *times)
{
    node_t *factor = by_units(graph, times, DTYPE_FLOAT64, microseconds_per_unit);
    node_t *time = apply(graph, OP_MULTIPLY, unpacked(graph, times->input, times->parts), factor);
    node_t *over = by_units(graph, times, DTYPE_FLOAT64, units_per_microsecond);
    node_t *rounded = apply(graph, OP_RINT, apply(graph, OP_DIVIDE, time, over), NULL);
    if (over->kind == NODE_CONSTANT && over->number == bits_of_real(DTYPE_FLOAT64, 1))
        return rounded;
    node_t *past = by_units(graph, times, DTYPE_FLOAT64, origin_past_microsecond);
    node_t *nanoseconds = apply(graph, OP_ADD, apply(graph, OP_RINT, time, NULL), past);
    node_t *floored = apply(graph, OP_FLOOR_DIVIDE, nanoseconds, over);
    return choose(graph, apply_real(graph, OP_EQUAL, over, 1), rounded, floored);
}

/* float64 holds narrower integers in microseconds exactly, but not these. */
static bool are_long_counts(const times_t *times)
{
    bool are_long = times->input->dtype == DTYPE_INT64 || times->input->dtype == DTYPE_UINT64;
    for (int64_t part = 0; part < times->parts->count; part++)
        are_long &= !cf_is_packed(&times->parts->variable[part]->cf);
    return are_long;
}

static node_t *days_as_ticks(graph_t *graph, node_t *days, int64_t ticks_a_day)
{
    return ticks_a_day == 1 ? days : apply_number(graph, OP_MULTIPLY, days, ticks_a_day);
}

/* Whole days are split off first, so that the nanoseconds that remain fit int64. */
static node_t *ticks_of_counts(graph_t *graph, const times_t *times, node_t *counts,
                               int64_t ticks_a_day)
{
    node_t *per_day = by_units(graph, times, counts->dtype, units_per_day);
    node_t *days = cast(graph, apply(graph, OP_FLOOR_DIVIDE, counts, per_day), DTYPE_INT64);
    node_t *rest = cast(graph, apply(graph, OP_REMAINDER, counts, per_day), DTYPE_INT64);
    days = apply(graph, OP_MULTIPLY, days, by_units(graph, times, DTYPE_INT64, days_per_unit));
    rest = apply(graph, OP_MULTIPLY, rest, by_units(graph, times, DTYPE_INT64, unit_nanoseconds));
    rest = apply(graph, OP_ADD, rest, by_units(graph, times, DTYPE_INT64, origin_nanosecond));
    return apply(graph, OP_ADD, days_as_ticks(graph, days, ticks_a_day),
                 apply_number(graph, OP_FLOOR_DIVIDE, rest, NANOSECONDS_A_DAY / ticks_a_day));
}

/* The whole days, or parts of days, since the calendar's day 0. */
static node_t *tick_numbers(graph_t *graph, const times_t *times, int64_t ticks_a_day)
{
    node_t *time = whole_microseconds(graph, times);
    node_t *is_valid = apply_real(graph, OP_LESS, apply(graph, OP_ABS, time, NULL), 0x1p62);
    if (are_long_counts(times)) {
        node_t *ticks = ticks_of_counts(
            graph, times, checked(graph, times->input, is_valid, OUT_OF_RANGE), ticks_a_day);
        node_t *origin = by_units(graph, times, DTYPE_INT64, origin_day);
        return apply(graph, OP_ADD, ticks, days_as_ticks(graph, origin, ticks_a_day));
    }
    time = checked(graph, cast(graph, time, DTYPE_INT64), is_valid, OUT_OF_RANGE);
    time = apply(graph, OP_ADD, time, by_units(graph, times, DTYPE_INT64, origin_microsecond));
    node_t *origin = by_units(graph, times, DTYPE_INT64, origin_day);
    return apply(graph, OP_ADD,
                 apply_number(graph, OP_FLOOR_DIVIDE, time, MICROSECONDS_A_DAY / ticks_a_day),
                 days_as_ticks(graph, origin, ticks_a_day));
}

/* (times * a + plus) // over */
static node_t *linear(graph_t *graph, node_t *a, int64_t times, int64_t plus, int64_t over)
{
    a = apply_number(graph, OP_ADD, apply_number(graph, OP_MULTIPLY, a, times), plus);
    return apply_number(graph, OP_FLOOR_DIVIDE, a, over);
}

static node_t *field_of_even_years(graph_t *graph, node_t *day, calendar_t calendar,
                                   date_field_t field)
{
    const int64_t length = calendar_year_length(calendar);
    if (field == FIELD_YEAR)
        return apply_number(graph, OP_FLOOR_DIVIDE, day, length);
    node_t *within = apply_number(graph, OP_REMAINDER, day, length);
    if (field == FIELD_DAY_OF_YEAR)
        return apply_number(graph, OP_ADD, within, 1);
    int64_t table[366];
    for (int64_t i = 0, month = 1; i < length; i++) {
        month += i == calendar_days_before_month(calendar, month + 1);
        table[i] = field == FIELD_DAY_OF_MONTH ? i + 1 - calendar_days_before_month(calendar, month)
                                               : month;
    }
    node_t *value = graph_look_up(
        graph, graph_literal(graph, DTYPE_INT64, &(shape_t){.rank = 1, .extent = {length}}, table),
        0, within);
    if (field != FIELD_MONTH_NUMBER)
        return value;
    return apply(graph, OP_ADD, value, linear(graph, linear(graph, day, 1, 0, length), 12, -1, 1));
}

/* `days` where the calendar is Gregorian at a point that `reformed` marks in the standard one. */
static node_t *if_gregorian(graph_t *graph, calendar_t calendar, node_t *reformed, node_t *days)
{
    node_t *none = scalar_integer(graph, DTYPE_INT64, 0);
    if (calendar == CALENDAR_STANDARD)
        return choose(graph, reformed, days, none);
    return calendar == CALENDAR_GREGORIAN ? days : none;
}

/* Puts back the leap days that the Gregorian calendar drops, and counts four-year cycles that
 * start on 1 March 4717 BC. */
static node_t *field_of_leap_years(graph_t *graph, node_t *day, calendar_t calendar,
                                   date_field_t field)
{
    node_t *dropped = linear(graph, linear(graph, day, 4, 274277, 146097), 3, (int64_t)-4 * 38, 4);
    node_t *reformed = logical_not(graph, apply_number(graph, OP_LESS, day, FIRST_GREGORIAN_DAY));
    node_t *quarters =
        linear(graph, apply(graph, OP_ADD, day, if_gregorian(graph, calendar, reformed, dropped)),
               4, 4 * 1401 + 3, 1);
    node_t *since_march = linear(graph, apply_number(graph, OP_REMAINDER, quarters, 1461), 1, 0, 4);
    if (field == FIELD_DAY_OF_MONTH) /* from March on, five months have 153 days */
        return linear(graph,
                      apply_number(graph, OP_REMAINDER, linear(graph, since_march, 5, 2, 1), 153),
                      1, 5, 5);
    node_t *months = linear(graph, since_march, 5, 2 + 2 * 153, 153); /* since January */
    if (field == FIELD_MONTH)
        return apply_number(graph, OP_ADD, apply_number(graph, OP_REMAINDER, months, 12), 1);
    if (field == FIELD_MONTH_NUMBER)
        return apply(graph, OP_ADD, months,
                     apply_number(graph, OP_MULTIPLY, linear(graph, quarters, 1, 0, 1461), 12));
    node_t *year = apply(graph, OP_ADD, linear(graph, quarters, 1, (int64_t)-4716 * 1461, 1461),
                         linear(graph, months, 1, 0, 12));
    if (field == FIELD_YEAR && calendar == CALENDAR_GREGORIAN)
        return year;
    if (field == FIELD_YEAR) /* these calendars have no year 0 */
        return apply(graph, OP_SUBTRACT, year,
                     cast(graph, apply_number(graph, OP_LESS, year, 1), DTYPE_INT64));
    node_t *eve =
        linear(graph, year, 1461, (int64_t)4 * 1721423 - 1461, 4); /* of the Julian new year */
    node_t *earlier = apply(graph, OP_SUBTRACT, linear(graph, year, 1, -201, 100),
                            linear(graph, year, 1, -1, 400));
    reformed = logical_not(graph, apply_number(graph, OP_LESS, year, 1583));
    return apply(graph, OP_ADD, apply(graph, OP_SUBTRACT, day, eve),
                 if_gregorian(graph, calendar, reformed, earlier));
}

static node_t *field_of_days(graph_t *graph, node_t *day, calendar_t calendar, date_field_t field)
{
    return calendar >= CALENDAR_360_DAY ? field_of_even_years(graph, day, calendar, field)
                                        : field_of_leap_years(graph, day, calendar, field);
}

/* Under `coordinates: ignore` the parts may differ in their calendars. */
static node_t *field_of_input(evaluator_t *ev, node_t *input, const call_t *call)
{
    graph_t *graph = ev->graph;
    const times_t times = read_times(ev, input);
    const date_field_t wanted = (date_field_t)call->function->variant;
    if (wanted == FIELD_HOUR)
        return apply_number(graph, OP_REMAINDER, tick_numbers(graph, &times, 24), 24);
    if (wanted == FIELD_HOUR_NUMBER)
        return tick_numbers(graph, &times, 24);
    node_t *day = tick_numbers(graph, &times, 1), *result = NULL;
    if (wanted == FIELD_DAY_NUMBER)
        return day;
    bool done[CALENDAR_366_DAY + 1] = {false};
    for (int64_t part = 0; part < times.parts->count; part++) {
        const calendar_t calendar = (calendar_t)times.calendars[part];
        if (done[calendar])
            continue;
        done[calendar] = true;
        node_t *field = field_of_days(graph, day, calendar, wanted);
        if (result) {
            node_t *own = value_by_part(graph, input, DTYPE_INT64, times.calendars);
            field = choose(graph, apply_number(graph, OP_EQUAL, own, calendar), field, result);
        }
        result = field;
    }
    return result;
}

static value_t build_field(evaluator_t *ev, const call_t *call)
{
    return array_value(
        cast(ev->graph, convert_input(ev, as_array(ev, call->argument[0]), call, field_of_input),
             DTYPE_INT64));
}

static value_t build_period(evaluator_t *ev, const call_t *call)
{
    /* A period has `length` of the field's units, and one begins `lead` of them before 0. */
    static const struct {
        const char *name;
        date_field_t field;
        int64_t length, lead;
    } periods[] = {{"hour", FIELD_HOUR_NUMBER, 1, 0},
                   {"day", FIELD_DAY_NUMBER, 1, 0},
                   {"month", FIELD_MONTH_NUMBER, 1, 0},
                   {"season", FIELD_MONTH_NUMBER, 3, 1},
                   {"year", FIELD_MONTH_NUMBER, 12, 0}};
    graph_t *graph = ev->graph;
    const value_t name = call->argument[1];
    for (int64_t i = 0; i < COUNT_OF(periods) && name.is == VALUE_IS_STRING; i++) {
        if (strcmp(name.string, periods[i].name) != 0)
            continue;
        const function_t counting = {.name = call->function->name,
                                     .variant = (int)periods[i].field};
        const value_t counts =
            build_field(ev, &(call_t){.function = &counting, .argument = {call->argument[0]}});
        if (shape_count(&counts.node->shape) == 0)
            return counts;
        node_t *numbers = linear(graph, counts.node, 1, periods[i].lead, periods[i].length);
        node_t *first = graph_view(graph, numbers, &(shape_t){0}, &(axis_map_t){0});
        return array_value(apply(graph, OP_SUBTRACT, numbers, first));
    }
    refuse(ev, "the period must be 'hour', 'day', 'month', 'season' or 'year'");
}

/* In the units of the first part, to which the times of the others are converted. */
static value_t build_time_of(evaluator_t *ev, const call_t *call)
{
    node_t *input = as_array(ev, call->argument[0])->origin;
    const value_t date = call->argument[1];
    if (!input->is_input)
        refuse(ev, "time_of reads the attributes of an input, so give it the input itself");
    if (date.is != VALUE_IS_STRING)
        refuse(ev, "the date must be a text, such as '2001-03-01' or '2001-03-01 12:00'");
    const times_t times = read_times(ev, input);
    const time_units_t *units = &times.units[0];
    time_units_t at;
    char *text = mem_format("days since %s", date.string);
    const bool is_date = time_units_parse(text, (calendar_t)times.calendars[0], &at);
    free(text);
    const char *calendar = times.parts->variable[0]->units.calendar;
    if (!is_date)
        refuse(ev, "'%s' is not a date of the calendar '%s', written like '2001-03-01 12:00'",
               date.string, *calendar ? calendar : "standard");
    const wide_t later =
        (wide_t)(at.day - units->day) * NANOSECONDS_A_DAY + at.nanosecond - units->nanosecond;
    const wide_t whole = later / units->nanoseconds, rest = later % units->nanoseconds;
    if (are_long_counts(&times) && rest == 0 && whole == (int64_t)whole)
        return array_value(scalar_integer(ev->graph, DTYPE_INT64, (int64_t)whole));
    return array_value(scalar_real(ev->graph, DTYPE_FLOAT64,
                                   (double)((long double)later / (long double)units->nanoseconds)));
}

#define FIELD_FUNCTION(function, text, field)                                           \
    {                                                                                   \
        .name = (function), .summary = (text), .parameters = "t", .build = build_field, \
        .variant = (field), .use = READS_ATTRIBUTES                                     \
    }

const function_t calendar_functions[] = {
    FIELD_FUNCTION("year_of", "The year of each CF time.", FIELD_YEAR),
    FIELD_FUNCTION("month_of", "The month of each CF time, from 1.", FIELD_MONTH),
    FIELD_FUNCTION("day_of_year", "The day in its year of each CF time, from 1.",
                   FIELD_DAY_OF_YEAR),
    FIELD_FUNCTION("day_of_month", "The day in its month of each CF time, from 1.",
                   FIELD_DAY_OF_MONTH),
    FIELD_FUNCTION("hour_of", "The hour of each CF time, in UTC.", FIELD_HOUR),
    {.name = "period_of",
     .summary = "Numbers the hours, days, months, seasons or years of CF times from 0.",
     .parameters = "t period",
     .build = build_period,
     .use = READS_ATTRIBUTES},
    {.name = "time_of",
     .summary = "A date in the units and the calendar of CF times.",
     .parameters = "t date",
     .build = build_time_of,
     .use = READS_ATTRIBUTES},
    {0},
};
