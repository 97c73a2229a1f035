#include "lang/time_units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/mem.h"

bool calendar_parse(const char *text, calendar_t *calendar)
{
    static const struct {
        const char *name;
        calendar_t calendar;
    } names[] = {{"", CALENDAR_STANDARD},          {"standard", CALENDAR_STANDARD},
                 {"gregorian", CALENDAR_STANDARD}, {"proleptic_gregorian", CALENDAR_GREGORIAN},
                 {"julian", CALENDAR_JULIAN},      {"360_day", CALENDAR_360_DAY},
                 {"365_day", CALENDAR_365_DAY},    {"noleap", CALENDAR_365_DAY},
                 {"366_day", CALENDAR_366_DAY},    {"all_leap", CALENDAR_366_DAY}};
    for (int64_t i = 0; i < COUNT_OF(names); i++) {
        *calendar = names[i].calendar;
        if (strcasecmp(text, names[i].name) == 0)
            return true;
    }
    return false;
}

int64_t calendar_year_length(calendar_t calendar)
{
    return calendar == CALENDAR_360_DAY ? 360 : calendar == CALENDAR_365_DAY ? 365 : 366;
}

int64_t calendar_days_before_month(calendar_t calendar, int64_t month)
{
    if (calendar == CALENDAR_360_DAY)
        return 30 * (month - 1);
    return month <= 2 ? 31 * (month - 1)
                      : (153 * (month - 3) + 2) / 5 + 59 + (calendar == CALENDAR_366_DAY);
}

/* Month 13 is January of the next year. */
static int64_t day_number(calendar_t calendar, int64_t year, int64_t month, int64_t day)
{
    if (calendar >= CALENDAR_360_DAY)
        return year * calendar_year_length(calendar) + calendar_days_before_month(calendar, month) +
               day - 1;
    /* Years that start in March end with their leap day. */
    const int64_t years = year + 4800 - (month <= 2), months = month <= 2 ? month + 9 : month - 3;
    const int64_t julian = day + (153 * months + 2) / 5 + 365 * years + floor_div(years, 4) - 32083;
    const int64_t gregorian = julian - floor_div(years, 100) + floor_div(years, 400) + 38;
    return calendar == CALENDAR_JULIAN ||
                   (calendar == CALENDAR_STANDARD && gregorian < FIRST_GREGORIAN_DAY)
               ? julian
               : gregorian;
}

static double nanoseconds_in(const char *word, size_t length, calendar_t calendar)
{
    static const struct {
        const char *spellings;
        double nanoseconds;
    } units[] = {{" nanoseconds nanosecond ns ", 1},
                 {" microseconds microsecond microsecs microsec us ", 1e3},
                 {" milliseconds millisecond millisecs millisec msecs msec ms ", 1e6},
                 {" seconds second secs sec s ", 1e9},
                 {" minutes minute mins min ", 60e9},
                 {" hours hour hrs hr h ", 3600e9},
                 {" days day d ", 86400e9}};
    const label_t spaced = label_format(" %.*s ", (int)length, word);
    for (int64_t i = 0; i < COUNT_OF(units); i++)
        if (strcasestr(units[i].spellings, spaced.chars))
            return units[i].nanoseconds;
    /* Elsewhere a month has no fixed length. */
    return calendar == CALENDAR_360_DAY && strcasestr(" months month ", spaced.chars) ? 30 * 86400e9
                                                                                      : 0;
}

static bool skip(const char **at, const char *one_of)
{
    const bool found = **at && strchr(one_of, **at);
    *at += found;
    return found;
}

static bool read_number(const char **at, int most_digits, int64_t *number)
{
    int digits = 0;
    for (*number = 0; digits < most_digits && isdigit((unsigned char)**at); digits++)
        *number = 10 * *number + *(*at)++ - '0';
    return digits > 0;
}

/* "[hh[:mm[:ss[.fraction]]]] [Z|UTC|+hh[:mm]]", as microseconds in UTC. */
static bool read_time_of_day(const char *at, int64_t *microsecond)
{
    int64_t hour = 0, minute = 0, second = 0, zone_hours = 0, zone_minutes = 0;
    double fraction = 0, digit = 0.1;
    at += strspn(at, " T_");
    if (read_number(&at, 2, &hour) && skip(&at, ":") && read_number(&at, 2, &minute) &&
        skip(&at, ":") && read_number(&at, 2, &second) && skip(&at, "."))
        for (; isdigit((unsigned char)*at); at++, digit /= 10)
            fraction += (*at - '0') * digit;
    at += strspn(at, " ");
    if (strncasecmp(at, "UTC", 3) == 0 || strncasecmp(at, "GMT", 3) == 0)
        at += 3;
    skip(&at, "Zz");
    const int64_t sign = *at == '-' ? -1 : 1;
    skip(&at, "+-");
    if (read_number(&at, 2, &zone_hours)) {
        skip(&at, ":");
        read_number(&at, 2, &zone_minutes);
    }
    const int64_t minutes = 60 * hour + minute - sign * (60 * zone_hours + zone_minutes);
    *microsecond = (60 * minutes + second) * 1000000 + llrint(fraction * 1e6);
    return at[strspn(at, " ")] == '\0' && hour <= 24 && minute < 60 && second <= 60;
}

bool time_units_parse(const char *text, calendar_t calendar, time_units_t *units)
{
    const char *at = text + strspn(text, " ");
    units->nanoseconds = nanoseconds_in(at, strcspn(at, " "), calendar);
    at += strcspn(at, " ");
    at += strspn(at, " ");
    if (units->nanoseconds == 0 || strncasecmp(at, "since ", 6) != 0)
        return false;
    at += 6 + strspn(at + 6, " ");
    int64_t year = 0, month = 1, day = 1;
    const bool before_zero = skip(&at, "-");
    if (!read_number(&at, 6, &year) ||
        (skip(&at, "-") &&
         (!read_number(&at, 2, &month) || (skip(&at, "-") && !read_number(&at, 2, &day)))))
        return false;
    if (before_zero) /* the standard and the Julian calendar have no year 0 */
        year = (calendar == CALENDAR_STANDARD || calendar == CALENDAR_JULIAN) - year;
    if (month < 1 || month > 12 || day < 1)
        return false;
    units->day = day_number(calendar, year, month, day);
    return units->day < day_number(calendar, year, month + 1, 1) &&
           read_time_of_day(at, &units->microsecond);
}
