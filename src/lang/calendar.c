/* The year, month and day of the year of CF times. */
#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/functions.h"
#include "lang/time_units.h"

static calendar_t read_units(evaluator_t *ev, const node_t *input, int64_t part,
                             time_units_t *units)
{
    static const char *const names[] = {"units", "calendar"};
    attribute_t found[2];
    if (source_attributes(input->source, part, names, 2, found, ev->diag) != STATUS_OK)
        give_up(ev);
    const source_part_t where = source_part(input->source, part);
    calendar_t calendar = CALENDAR_STANDARD;
    if (found[1].present && !calendar_parse(found[1].string, &calendar))
        refuse(ev, "%s:%s: unknown calendar '%s'", where.file, where.dataset, found[1].string);
    if (!found[0].present)
        refuse(ev, "%s:%s has no units attribute, so it is not a CF time", where.file,
               where.dataset);
    if (!time_units_parse(found[0].string, calendar, units))
        refuse(ev, "%s:%s: the units '%s' are not like 'days since 1970-01-01 00:00:00'",
               where.file, where.dataset, found[0].string);
    return calendar;
}

/* Times are rounded to microseconds first, so that 0.9999999999999999 days is the next day. */
static node_t *day_numbers(evaluator_t *ev, node_t *input, calendar_t *calendar)
{
    graph_t *graph = ev->graph;
    enum { TIMES, OVER, DAY, MICROSECOND, ROWS };
    const int64_t parts = source_part_count(input->source);
    int64_t *table[ROWS];
    for (int row = 0; row < ROWS; row++)
        table[row] = graph_allocate(graph, parts, sizeof **table);
    for (int64_t part = 0; part < parts; part++) {
        time_units_t units;
        const calendar_t own = read_units(ev, input, part, &units);
        if (part > 0 && own != *calendar)
            refuse(ev, "%s has another calendar than %s", source_part(input->source, part).file,
                   source_part(input->source, 0).file);
        *calendar = own;
        const double over = units.nanoseconds < 1000 ? 1 : 1000;
        table[TIMES][part] = bits_of_real(DTYPE_FLOAT64, units.nanoseconds / over);
        table[OVER][part] = bits_of_real(DTYPE_FLOAT64, 1000 / over);
        table[DAY][part] = units.day;
        table[MICROSECOND][part] = units.microsecond;
    }
    node_t *time = apply(graph, OP_MULTIPLY, unpacked(ev, input),
                         value_by_part(ev, input, DTYPE_FLOAT64, table[TIMES]));
    time = apply(
        graph, OP_RINT,
        apply(graph, OP_DIVIDE, time, value_by_part(ev, input, DTYPE_FLOAT64, table[OVER])), NULL);
    time = checked(graph, cast(graph, time, DTYPE_INT64),
                   apply_real(graph, OP_LESS, apply(graph, OP_ABS, time, NULL), 0x1p62),
                   "a time is missing, or more than 100,000 years from its origin");
    time = apply(graph, OP_ADD, time, value_by_part(ev, input, DTYPE_INT64, table[MICROSECOND]));
    return apply(graph, OP_ADD, apply_number(graph, OP_FLOOR_DIVIDE, time, MICROSECONDS_A_DAY),
                 value_by_part(ev, input, DTYPE_INT64, table[DAY]));
}

/* (times * a + plus) // over */
static node_t *linear(graph_t *graph, node_t *a, int64_t times, int64_t plus, int64_t over)
{
    a = apply_number(graph, OP_ADD, apply_number(graph, OP_MULTIPLY, a, times), plus);
    return apply_number(graph, OP_FLOOR_DIVIDE, a, over);
}

static node_t *field_of_even_years(graph_t *graph, node_t *day, calendar_t calendar, int field)
{
    const int64_t length = calendar_year_length(calendar);
    if (field == FIELD_YEAR)
        return apply_number(graph, OP_FLOOR_DIVIDE, day, length);
    node_t *within = apply_number(graph, OP_REMAINDER, day, length);
    if (field == FIELD_DAY_OF_YEAR)
        return apply_number(graph, OP_ADD, within, 1);
    int64_t months[366];
    for (int64_t i = 0, month = 1; i < length; i++)
        months[i] = month += i == calendar_days_before_month(calendar, month + 1);
    return graph_look_up(graph, graph_literal(graph, DTYPE_INT64, &(shape_t){1, {length}}, months),
                         0, within);
}

/* `days` where the calendar is Gregorian at a point that `reformed` marks in the standard one. */
static node_t *if_gregorian(graph_t *graph, calendar_t calendar, node_t *reformed, node_t *days)
{
    node_t *none = scalar_integer(graph, DTYPE_INT64, 0);
    return calendar == CALENDAR_STANDARD    ? choose(graph, reformed, days, none)
           : calendar == CALENDAR_GREGORIAN ? days
                                            : none;
}

/* Puts back the leap days that the Gregorian calendar drops, and counts four-year cycles that
 * start on 1 March 4717 BC. */
static node_t *field_of_leap_years(graph_t *graph, node_t *day, calendar_t calendar, int field)
{
    node_t *dropped = linear(graph, linear(graph, day, 4, 274277, 146097), 3, (int64_t)-4 * 38, 4);
    node_t *reformed = logical_not(graph, apply_number(graph, OP_LESS, day, FIRST_GREGORIAN_DAY));
    node_t *quarters =
        linear(graph, apply(graph, OP_ADD, day, if_gregorian(graph, calendar, reformed, dropped)),
               4, 4 * 1401 + 3, 1);
    node_t *since_march = linear(graph, apply_number(graph, OP_REMAINDER, quarters, 1461), 1, 0, 4);
    node_t *months = linear(graph, since_march, 5, 2 + 2 * 153, 153); /* since January */
    if (field == FIELD_MONTH)
        return apply_number(graph, OP_ADD, apply_number(graph, OP_REMAINDER, months, 12), 1);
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

static node_t *field_of_input(evaluator_t *ev, node_t *input, const call_t *call)
{
    calendar_t calendar = CALENDAR_STANDARD;
    node_t *day = day_numbers(ev, input, &calendar);
    return (calendar >= CALENDAR_360_DAY ? field_of_even_years : field_of_leap_years)(
        ev->graph, day, calendar, call->function->variant);
}

value_t build_calendar_field(evaluator_t *ev, const call_t *call)
{
    return array_value(
        cast(ev->graph, convert_input(ev, as_array(ev, call->argument[0]), call, field_of_input),
             DTYPE_INT64));
}
